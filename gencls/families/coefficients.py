"""A prior on logistic regression's coefficients: what the model, the solvers and the witness ask of one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

import jax
import numpy as np

from gencls.data.units import Units
from gencls.families.family import Rows
from gencls.families.records import Record
from gencls.models.coefficients import Sites
from gencls.result import Params, Result
from gencls.settings import Prior

T = TypeVar("T", bound=Prior)
N = TypeVar("N")
COEFFICIENT_PRIORS: dict[str, type["CoefficientPrior"]] = {}


@dataclass(frozen=True, eq=False)
class CoefficientPrior(ABC, Generic[T, N]):
    """T is the type of its public settings. Giving it a `name` registers it."""

    numbers: N
    """A pytree, in working units, so that other values compile nothing."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Prior]]
    methods: ClassVar[tuple[str, ...]] = ("map", "bayes")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            COEFFICIENT_PRIORS[cls.name] = cls

    @classmethod
    @abstractmethod
    def of(cls, settings: T, units: Units, fit_intercept: bool) -> Self:
        """The units may lead with an axis of fits."""

    @classmethod
    def keeps_constants(cls, settings: T) -> bool:
        """Whether a constant column is more than an idle copy of the intercept."""
        return False

    @property
    @abstractmethod
    def sites(self) -> Sites:
        """Its part of the program, which is given `numbers`."""

    @abstractmethod
    def in_data_units(self, units: Units) -> N: ...

    @abstractmethod
    def log_density(self, params: Params) -> jax.Array:
        """Up to a constant, and written apart from `sites`, which it is the witness for."""

    def mode(self, rows: Rows, n_classes: int, fit_intercept: bool) -> Result | None:
        """The estimate, found without the program, if there is a way."""
        return None

    @property
    def curvature(self) -> np.ndarray | float:
        """Minus the second derivative of the log density in each coefficient, roughly, for whitening."""
        return 0.0

    @property
    def is_flat(self) -> bool:
        return False

    @property
    def holds_intercepts(self) -> bool:
        """If not, those of more than two classes sum to zero."""
        return False

    @property
    def is_quadratic(self) -> bool:
        """The loss is then smooth and convex, and at its mode the coefficients sum to zero over classes."""
        return False

    @abstractmethod
    def record(self) -> Record: ...

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record, width: int) -> Self: ...


def coefficient_prior(settings: Prior) -> type[CoefficientPrior] | None:
    return next((one for one in COEFFICIENT_PRIORS.values() if isinstance(settings, one.settings_type)), None)
