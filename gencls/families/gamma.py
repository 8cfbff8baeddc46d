"""Gamma columns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpyro.distributions.transforms import Transform

from gencls.analytic import gamma
from gencls.analytic.cellwise import Prior
from gencls.analytic.moments import Moments
from gencls.analytic.structure import DIAGONAL
from gencls.data.schema import Schema
from gencls.families import singular
from gencls.families.cellwise import around, weak_gamma, within_classes
from gencls.families.family import Rows
from gencls.families.positive import Positive
from gencls.families.records import Shapes, require
from gencls.hyperparameters import Named, Penalty
from gencls.models import families
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params

MEAN, DISPERSION = gamma.Gamma.sites


@dataclass(frozen=True, eq=False)
class Gamma(Positive[dict[str, Named]]):
    """Its unit is the mean. Unlike shape and rate, a class's mean and dispersion are nearly independent."""

    name, rank = "gamma", 70
    prior_type = dict
    summarise, merged = staticmethod(gamma.summarise), staticmethod(gamma.merged)

    @classmethod
    def of(cls, columns: np.ndarray, pooled: Moments) -> Self:
        return cls(columns, pooled.mean, 2 * pooled.scatter / pooled.seen)

    def in_working_units(self, means: np.ndarray) -> np.ndarray:
        return np.nan_to_num(means / self.scales, nan=1.0)

    @property
    def density(self) -> families.Gamma:
        return families.Gamma(len(self.columns))

    @property
    def twin(self) -> gamma.Gamma:
        return gamma.Gamma(len(self.columns))

    def shapes(self, n_classes: int) -> Shapes:
        return dict.fromkeys((MEAN, DISPERSION), (n_classes, len(self.columns)))

    def default_prior(self, settings: Conjugate, statistics: Moments, is_labelled: bool) -> dict[str, Named]:
        usual = within_classes(statistics.seen, 2 * statistics.scatter, self.spreads)
        return {
            MEAN: weak_gamma(statistics.mean, np.ones_like(usual)),
            DISPERSION: Named("InverseGamma", concentration=2.0, rate=2 * usual),
        }

    def gaussian_prior(self, settings: Gaussian | None) -> Penalty:
        prior = super().gaussian_prior(settings)
        return replace(prior, unit=1 / self.scales) if settings and not settings.standardize else prior

    def prior_in_data_units(self, prior: Prior) -> Prior:
        if isinstance(prior, Penalty):
            return replace(prior, unit=prior.unit * self.scales)
        numbers = prior[MEAN].arguments
        return prior | {MEAN: Named("Gamma", **numbers | {"rate": numbers["rate"] / self.scales})}

    def with_ridge(self, prior: Penalty, ridge: np.ndarray) -> Penalty:
        return replace(prior, ridge=ridge * self.spreads)

    def why_singular(
        self, found: Moments | Params, sizes: np.ndarray, owners: list[str], names: np.ndarray
    ) -> list[str]:
        spread = singular.spread_of(DIAGONAL, found) if isinstance(found, Moments) else found[DISPERSION]
        return singular.why_singular(DIAGONAL, spread, sizes, owners, names)

    def coordinates(self, rows: Rows, prior: Prior) -> dict[str, Transform]:
        width = np.sqrt(np.minimum(self.spreads, 1))
        return {MEAN: around(np.ones_like(width), width), DISPERSION: around(self.spreads)}

    def inside(self, params: Params) -> Params:
        return {MEAN: params[MEAN], DISPERSION: params[DISPERSION]}

    def publish(self, params: Params, schema: Schema) -> Params:
        return {MEAN: params[MEAN] * self.scales, DISPERSION: params[DISPERSION]}

    def readable(self, params: Params, schema: Schema) -> Params:
        return self.inside(params)

    def check_estimate(self, params: Params) -> None:
        require((params[MEAN] > 0).all() and (params[DISPERSION] > 0).all(), "a gamma column is invalid")
