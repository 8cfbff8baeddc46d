"""The Gaussian prior on logistic regression's coefficients. With λ = 0 it is the flat prior of the MLE."""

from dataclasses import dataclass, replace
from typing import Self

import jax
import numpy as np

from gencls.analytic import newton
from gencls.data.dataset import Dataset
from gencls.data.units import Units
from gencls.families.coefficients import CoefficientPrior, prior_units
from gencls.families.family import Rows
from gencls.families.records import Record, prior_record, read_prior, require_shapes
from gencls.hyperparameters import Flat, Penalty
from gencls.models.coefficients import GaussianSites
from gencls.priors import Gaussian
from gencls.result import Params, Result

FLAT = Gaussian(0.0, standardize=True)
USUAL_LAM = 0.5


@dataclass(frozen=True, eq=False)
class Ridge(CoefficientPrior[Gaussian, Penalty]):
    penalize_intercept: bool

    name, settings_type = "gaussian", Gaussian

    @classmethod
    def of(cls, settings: Gaussian, units: Units, fit_intercept: bool, data: Dataset | None = None) -> Self:
        """A λ that is left to the evidence is the usual one, until the plan has searched."""
        if settings.penalize_intercept and not fit_intercept:
            raise ValueError("penalize_intercept=True needs an intercept, but fit_intercept is False.")
        if not settings.lam:
            return cls(units.penalty(0.0, True), False)
        lam = USUAL_LAM if isinstance(settings.lam, str) else float(settings.lam)
        return cls(Penalty(lam, *prior_units(units, settings.standardize, data)), settings.penalize_intercept)

    def at(self, lam: float) -> Self:
        return replace(self, numbers=replace(self.numbers, lam=lam))

    @classmethod
    def keeps_constants(cls, settings: Gaussian) -> bool:
        return bool(settings.lam) and settings.penalize_intercept and not settings.standardize

    @property
    def sites(self) -> GaussianSites:
        return GaussianSites(self.penalize_intercept)

    def in_data_units(self, units: Units) -> Penalty:
        prior, scale = self.numbers, units.kept_scale
        return replace(prior, origin=units.kept_centre + scale * prior.origin, unit=scale * prior.unit)

    def log_density(self, params: Params) -> jax.Array:
        return newton.log_prior(params, self.numbers, self.penalize_intercept)

    def mode(self, rows: Rows, n_classes: int, fit_intercept: bool) -> Result:
        Z, y, weight = rows
        return newton.fit(
            Z,
            y,
            weight,
            self.numbers,
            n_classes=n_classes,
            fit_intercept=fit_intercept,
            penalize_intercept=self.penalize_intercept,
        )

    @property
    def curvature(self) -> np.ndarray:
        return 2 * self.numbers.lam * self.numbers.unit**2

    @property
    def is_flat(self) -> bool:
        return isinstance(self.numbers, Flat)

    @property
    def holds_intercepts(self) -> bool:
        return self.penalize_intercept

    @property
    def is_quadratic(self) -> bool:
        return True

    def record(self) -> Record:
        return {"penalty": prior_record(self.numbers), "penalize_intercept": self.penalize_intercept}

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        require_shapes(record["penalty"], {"origin": (width,), "unit": (width,)}, "prior")
        return cls(read_prior(record["penalty"], Penalty), record["penalize_intercept"])
