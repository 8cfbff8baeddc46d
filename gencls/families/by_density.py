"""A family with no closed form. Its density alone earns it prediction, the generic solvers and saving."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions.constraints import Constraint

from gencls.analytic.family import Scoring
from gencls.analytic.moments import Moments, moments_of, overall
from gencls.analytic.structure import DIAGONAL
from gencls.data.dataset import Dataset
from gencls.data.units import Units, doubtful_ends
from gencls.families.family import Family
from gencls.families.records import Shapes
from gencls.families.survey import Earlier, Survey, Surveyed
from gencls.hyperparameters import Named
from gencls.inference.reading import exclusive_tracing
from gencls.models.distributions import log_density_by_class
from gencls.models.families import Cellwise
from gencls.result import Params


@dataclass(frozen=True, eq=False)
class ByDensity(Family[dict[str, Named], Moments]):
    """A subclass gives `name`, `parameters`, `likelihood`, `check` and `default_prior`.

    The last can scale itself by `means` and `variances`, which are each column's over all rows.
    """

    means: np.ndarray
    variances: np.ndarray

    parameters: ClassVar[dict[str, Constraint]]
    """The support of each. All have shape (K, columns), and a name that no other family uses."""
    is_discrete = False
    stores: ClassVar = {"means": "means", "variances": "variances"}
    prior_type = dict

    @staticmethod
    @abstractmethod
    def likelihood(params: Params) -> dist.Distribution:
        """The distribution of each cell given its class."""

    @classmethod
    def survey(cls, data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey[Self]:
        rows, unknown = data.batches.columns(columns), np.empty(0)
        data.check(lambda table: table.refuse_infinite(columns))
        data.check(cls(columns, unknown, unknown).check)
        mean, variance = overall(moments_of(DIAGONAL, rows.unlabelled(), 1))
        units = Units.of(
            mean, variance, doubtful_ends(rows, variance), lambda j: data.schema.title(columns[j])
        )
        kept = units.kept
        moments = moments_of(
            DIAGONAL, rows.columns(kept).where(lambda batch: batch.y >= 0), len(data.classes)
        )
        found = Surveyed(cls(columns[kept], mean[kept], variance[kept]), moments, moments.seen)
        return Survey(columns, [found] if len(kept) else [], None, units.centre)

    @property
    def density(self) -> Cellwise:
        return Cellwise(type(self), len(self.columns))

    @property
    def twin(self) -> "_Scoring":
        return _Scoring(len(self.columns), self.density)

    @property
    def possible_row(self) -> np.ndarray:
        zeros = np.zeros(len(self.columns))
        with exclusive_tracing():
            params = {name: support.feasible_like(zeros) for name, support in self.parameters.items()}
            return np.asarray(self.likelihood(params).support.feasible_like(zeros), float)

    def shapes(self, n_classes: int) -> Shapes:
        return dict.fromkeys(self.parameters, (n_classes, len(self.columns)))


@dataclass(frozen=True)
class _Scoring(Scoring):
    density: Cellwise

    def n_parameters(self, n_classes: int) -> int:
        return n_classes * self.width * len(self.density.family.parameters)

    def scorer(self, params: Params) -> Params:
        return {name: params[name] for name in self.density.family.parameters}

    def log_density(self, scorer: Params, X: jax.Array, most_missing: int) -> tuple[jax.Array, float]:
        with exclusive_tracing():
            return log_density_by_class(self.density.at(scorer), X), 0.0

    def expectation(
        self, scorer: Params, X: jax.Array, membership: jax.Array, most_missing: int
    ) -> jax.Array:
        with exclusive_tracing():
            return membership @ self.density.at(scorer).mean
