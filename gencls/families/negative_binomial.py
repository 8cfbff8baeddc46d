"""Negative binomial columns: counts that vary more than Poisson ones."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from numpyro.distributions import constraints
from numpyro.distributions.transforms import Transform

from gencls.analytic import negative_binomial
from gencls.analytic.cellwise import Prior
from gencls.analytic.moments import moments_of, overall
from gencls.analytic.negative_binomial import Start
from gencls.analytic.structure import DIAGONAL
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.data.units import Units, doubtful_ends
from gencls.families.cellwise import WORTH, around, weak_gamma
from gencls.families.counting import refuse_all_but_counts
from gencls.families.family import Family, Rows
from gencls.families.records import Shapes, require
from gencls.families.survey import Earlier, Survey, Surveyed
from gencls.hyperparameters import Named, Penalty
from gencls.models import families
from gencls.priors import Conjugate
from gencls.result import Params

MEAN, DISPERSION = negative_binomial.NegativeBinomial.sites


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Family[dict[str, Named], Start]):
    """`means` and `dispersions` are each column's over all rows, by moments."""

    means: np.ndarray
    dispersions: np.ndarray

    name, rank = "negative_binomial", 80
    refuses_negatives, has_totals = True, False
    stores: ClassVar = {"means": "means", "dispersions": "dispersions"}
    prior_type = dict

    @classmethod
    def survey(cls, data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey[Self]:
        data.check(cls(columns, np.empty(0), np.empty(0)).check)
        rows = data.batches.columns(columns)
        mean, variance = overall(moments_of(DIAGONAL, rows.unlabelled(), 1))
        units = Units.of(
            mean, variance, doubtful_ends(rows, variance), lambda j: data.schema.title(columns[j])
        )
        if len(kept := units.kept) == 0:
            return Survey(columns, [], None, units.centre)
        family = cls(columns[kept], mean[kept], _by_moments(mean[kept], variance[kept]))
        labelled = rows.columns(kept).where(lambda batch: batch.y >= 0)
        seen, means, scatter = moments_of(DIAGONAL, labelled, len(data.classes))
        means = (seen * means + WORTH) / (seen + WORTH / family.means)  # EM never leaves a mean of zero.
        start = Start(means, _by_moments(means, scatter / np.where(seen > 0, seen, 1)))
        return Survey(columns, [Surveyed(family, start, seen)], None, units.centre)

    @property
    def density(self) -> families.Overdispersed:
        return families.Overdispersed(len(self.columns))

    @property
    def twin(self) -> negative_binomial.NegativeBinomial:
        return negative_binomial.NegativeBinomial(len(self.columns))

    def check(self, table: Table) -> None:
        refuse_all_but_counts(table, self.columns, "negative binomial")

    def shapes(self, n_classes: int) -> Shapes:
        return dict.fromkeys((MEAN, DISPERSION), (n_classes, len(self.columns)))

    def default_prior(self, settings: Conjugate, statistics: Start, is_labelled: bool) -> dict[str, Named]:
        return {
            MEAN: weak_gamma(statistics.mean, self.means),
            DISPERSION: weak_gamma(statistics.dispersion, self.dispersions),
        }

    def coordinates(self, rows: Rows, prior: Prior) -> dict[str, Transform]:
        width = np.sqrt(np.minimum(1 / self.means + self.dispersions, 1))
        return {MEAN: around(self.means, width), DISPERSION: around(self.dispersions)}

    def coordinates_of_mode(self, rows: Rows, prior: Prior) -> dict[str, Transform]:
        usual = self.coordinates(rows, prior)
        if not isinstance(prior, Penalty):  # The default prior keeps the mode off the boundary.
            return usual
        return usual | {DISPERSION: _Folded(1 / (1 + self.means), self.dispersions)}

    def inside(self, params: Params) -> Params:
        least = 1e-6 / (1 + self.means)
        return {MEAN: np.maximum(params[MEAN], 1e-6), DISPERSION: np.maximum(params[DISPERSION], least)}

    def readable(self, params: Params, schema: Schema) -> Params:
        """A dispersion of zero has no relative error, and one beside a mean of zero is not determined."""
        mean = params[MEAN]
        return {MEAN: mean, "negative_binomial_variance": mean + params[DISPERSION] * mean**2}

    def check_estimate(self, params: Params) -> None:
        is_valid = (params[MEAN] >= 0).all() and (params[DISPERSION] >= 0).all()
        require(is_valid, "a negative binomial column is invalid")


def _by_moments(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """A dispersion that stays clear of the Poisson limit, from which an optimiser could not start."""
    return np.maximum((variance - mean) / mean**2, WORTH / (1 + mean))


class _Folded(Transform):
    """u ↦ unit · sinh²(u + c), which is `start` at 0. It is not one to one, so not for a posterior.

    It makes the Poisson limit an ordinary peak, which an optimiser reaches and which has a curvature.
    """

    domain, codomain = constraints.real, constraints.nonnegative

    def __init__(self, unit: Any, start: Any) -> None:
        self.unit, self.start = unit, start

    def _angle(self, value: Any) -> Any:
        return jnp.arcsinh(jnp.sqrt(value / self.unit))

    def __call__(self, u: Any) -> Any:
        return self.unit * jnp.sinh(u + self._angle(self.start)) ** 2

    def _inverse(self, value: Any) -> Any:
        return self._angle(value) - self._angle(self.start)

    def log_abs_det_jacobian(self, u: Any, value: Any, intermediates: Any = None) -> Any:
        return 0.0  # A mode does not read it.

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.unit, self.start), (("unit", "start"), {})
