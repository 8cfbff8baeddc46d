"""The lasso and the elastic net on logistic regression's coefficients."""

from dataclasses import dataclass
from typing import Self

import jax
import numpy as np

from gencls import priors
from gencls.data.dataset import Dataset
from gencls.data.units import Units
from gencls.families.coefficients import CoefficientPrior, prior_units
from gencls.families.records import Record, require_shapes
from gencls.hyperparameters import ElasticNet
from gencls.models import coefficients
from gencls.result import Params


@dataclass(frozen=True, eq=False)
class Lasso(CoefficientPrior[priors.Lasso, ElasticNet]):
    name, settings_type = "lasso", priors.Lasso

    @classmethod
    def of(cls, settings: priors.Lasso, units: Units, fit_intercept: bool, data: Dataset) -> Self:
        _, unit = prior_units(units, settings.standardize, data)
        return cls(ElasticNet(float(settings.lam), float(settings.ridge), unit))

    @property
    def sites(self) -> coefficients.Sites:
        return coefficients.lasso

    def in_data_units(self, units: Units) -> ElasticNet:
        return self.numbers._replace(unit=units.kept_scale * self.numbers.unit)

    def log_density(self, params: Params) -> jax.Array:
        return -(abs(params["coef"]) @ self.corners + params["coef"] ** 2 @ self.curvature / 2).sum()

    @property
    def curvature(self) -> np.ndarray:
        return 2 * self.numbers.ridge * self.numbers.unit**2

    @property
    def corners(self) -> np.ndarray:
        return self.numbers.lam * self.numbers.unit

    def record(self) -> Record:
        return self.numbers._asdict()

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        require_shapes(record, {"lam": (), "ridge": (), "unit": (width,)}, "prior")
        return cls(ElasticNet(*(record[name] for name in ElasticNet._fields)))
