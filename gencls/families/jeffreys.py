"""Jeffreys's prior for logistic regression, whose mode is Firth's estimate."""

from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from gencls import priors
from gencls.analytic.newton import information
from gencls.data.dataset import Dataset
from gencls.data.units import Units
from gencls.families.coefficients import CoefficientPrior
from gencls.families.family import Rows
from gencls.families.records import Record
from gencls.models.coefficients import JeffreysSites
from gencls.result import Params


@dataclass(frozen=True, eq=False)
class Jeffreys(CoefficientPrior[priors.Jeffreys, None]):
    width: int

    name, settings_type, reads_rows = "jeffreys", priors.Jeffreys, True

    @classmethod
    def of(cls, settings: priors.Jeffreys, units: Units, fit_intercept: bool, data: Dataset) -> Self:
        return cls(None, len(units.kept))

    @property
    def sites(self) -> JeffreysSites:
        return JeffreysSites(self.width)

    def in_data_units(self, units: Units) -> None:
        return None

    def log_density(self, params: Params) -> jax.Array:
        raise ValueError("Jeffreys's prior has no density apart from the rows.")

    def log_density_given(self, rows: Rows, params: Params) -> jax.Array:
        is_free = np.ones((len(params["coef"]), self.width + 1), bool)
        is_free[:, -1] = "intercept" in params
        is_free[0] &= len(is_free) == 1  # With a score for each class, one of them is redundant.
        free = np.flatnonzero(is_free)
        return jnp.linalg.slogdet(information((lambda Z: Z, params), *rows)[np.ix_(free, free)])[1] / 2

    def record(self) -> Record:
        return {}

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        return cls(None, width)
