"""Lognormal columns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpyro.distributions.transforms import AffineTransform, Transform

from gencls.analytic import lognormal, moments
from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.moments import Moments
from gencls.analytic.structure import DIAGONAL
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.families.cellwise import around
from gencls.families.covariance import COVARIANCES
from gencls.families.family import Rows
from gencls.families.normal import Normal
from gencls.families.positive import Positive
from gencls.families.records import Shapes
from gencls.hyperparameters import NormalInverseWishart, Penalty
from gencls.models import families
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params

MU, VAR = "lognormal_mu", "lognormal_var"


@dataclass(frozen=True, eq=False)
class Lognormal(Positive[NormalInverseWishart]):
    """Its unit is the geometric mean, so that the logarithms are centred."""

    name, rank = "lognormal", 60
    conjugate_settings = ("kappa", "nu")
    prior_type, posterior_type = NormalInverseWishart, NormalPosterior
    merged = staticmethod(moments.merged)

    @staticmethod
    def summarise(X: np.ndarray, y: np.ndarray, weight: np.ndarray, n_classes: int) -> Moments:
        return moments.accumulate(DIAGONAL, np.log(X), y, weight, n_classes)

    @classmethod
    def of(cls, columns: np.ndarray, pooled: Moments) -> Self:
        return cls(columns, np.exp(pooled.mean), pooled.scatter / pooled.seen)

    def in_working_units(self, means: np.ndarray) -> np.ndarray:
        return np.nan_to_num(means - np.log(self.scales))

    @property
    def _of_logs(self) -> Normal:
        units = replace(Units.plain(len(self.columns)), centre=np.log(self.scales), variances=self.spreads)
        return Normal(self.columns, units, COVARIANCES["diag"])

    @property
    def density(self) -> families.Lognormal:
        return families.Lognormal()

    @property
    def twin(self) -> lognormal.Lognormal:
        return lognormal.Lognormal(len(self.columns), DIAGONAL)

    def shapes(self, n_classes: int) -> Shapes:
        return dict.fromkeys((MU, VAR), (n_classes, len(self.columns)))

    def default_prior(
        self, settings: Conjugate, statistics: Moments, is_labelled: bool
    ) -> NormalInverseWishart:
        """`mean` and `psi` are in the units of the Gaussian columns, and so are not for these."""
        return self._of_logs.default_prior(replace(settings, mean=None, psi=None), statistics, is_labelled)

    def gaussian_prior(self, settings: Gaussian | None) -> Penalty:
        prior = self._of_logs.gaussian_prior(settings)
        return replace(prior, unit=np.sqrt(self.spreads)) if settings and settings.standardize else prior

    def prior_in_data_units(self, prior: NormalInverseWishart | Penalty) -> NormalInverseWishart | Penalty:
        return self._of_logs.prior_in_data_units(prior)

    def with_ridge(self, prior: Penalty, ridge: np.ndarray) -> Penalty:
        return replace(prior, ridge=ridge * self.spreads)

    def why_singular(
        self, found: Moments | Params, sizes: np.ndarray, owners: list[str], names: np.ndarray
    ) -> list[str]:
        found = found if isinstance(found, Moments) else lognormal.as_normal(found)
        return self._of_logs.why_singular(found, sizes, owners, names)

    def coordinates(self, rows: Rows, prior: NormalInverseWishart | Penalty) -> dict[str, Transform]:
        return {MU: AffineTransform(0.0, np.sqrt(self.spreads)), VAR: around(self.spreads)}

    def inside(self, params: Params) -> Params:
        return {MU: params[MU], VAR: params[VAR]}

    def publish(self, params: Params, schema: Schema) -> Params:
        return {MU: params[MU] + np.log(self.scales), VAR: params[VAR]}

    def readable(self, params: Params, schema: Schema) -> Params:
        return {MU: params[MU] / np.sqrt(self.spreads), VAR: params[VAR] / self.spreads}

    def check_estimate(self, params: Params) -> None:
        self._of_logs.check_estimate(lognormal.as_normal(params))
