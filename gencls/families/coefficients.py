"""A prior on logistic regression's coefficients: what the model, the solvers and the witness ask of one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

import jax
import numpy as np
from numpyro.distributions.transforms import Transform

from gencls.data.cells import FLAG, LEVELS
from gencls.data.dataset import Dataset
from gencls.data.units import Units
from gencls.families.family import Rows
from gencls.families.records import Record, Shapes
from gencls.models.coefficients import Sites
from gencls.priors import Conjugate, Gaussian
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
    why_no_other_method: ClassVar[str] = ""
    reads_rows: ClassVar[bool] = False
    """If so, its `numbers` stand for the rows' weights. It needs all rows, and no redundant column."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            COEFFICIENT_PRIORS[cls.name] = cls

    @classmethod
    @abstractmethod
    def of(cls, settings: T, units: Units, fit_intercept: bool, data: Dataset) -> Self:
        """The units of a quadratic one may lead with an axis of fits."""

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

    def log_density_given(self, rows: Rows, params: Params) -> jax.Array:
        """For one that reads the rows."""
        return self.log_density(params)

    def hyperparameters(self, n_scores: int) -> Shapes:
        """Its sites beside `coef` and `intercept`."""
        return {}

    def coordinates(self, information: np.ndarray) -> dict[str, Transform]:
        """Asked only if it `has_own_coordinates`. `information` is about what the rows say of each column."""
        return {}

    def mode(self, rows: Rows, n_classes: int, fit_intercept: bool) -> Result | None:
        """The estimate, found without the program, if there is a way."""
        return None

    @property
    def curvature(self) -> np.ndarray | float:
        """Minus the second derivative of the log density in each coefficient, roughly, for whitening."""
        return 0.0

    @property
    def corners(self) -> np.ndarray | None:
        """The weight of |coefficient| in minus its log density, for each column; None if it is smooth."""
        return None

    @property
    def bounds(self) -> np.ndarray | None:
        """The least and the most that each column's coefficient can be, shape (2, d), if any is finite."""
        return None

    @property
    def has_own_coordinates(self) -> bool:
        """Whether whitening, which mixes the columns, would not do."""
        return False

    @property
    def has_peak(self) -> bool:
        """Whether the posterior is about normal around its mode."""
        return self.corners is None

    @property
    def why_no_mode(self) -> str | None:
        return None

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


def prior_units(units: Units, standardize: bool | str, data: Dataset | None) -> tuple[np.ndarray, np.ndarray]:
    """The origin and the unit, in working units, of the columns whose coefficients a prior is on."""
    if standardize == "numeric":
        assert data is not None
        widths = [span.stop - span.start for span in data.schema.spans]
        is_raw = np.repeat([kind in (FLAG, LEVELS) for kind in data.schema.kinds], widths)[units.kept]
    elif standardize:
        return np.zeros(len(units.kept)), np.ones(len(units.kept))
    else:
        is_raw = np.array(True)
    scale = units.kept_scale
    return np.where(is_raw, -units.kept_centre / scale, 0.0), np.where(is_raw, 1 / scale, 1.0)


def is_for_logistic_regression(settings: Prior | None) -> bool:
    """Whether no generative model can take it."""
    if isinstance(settings, Gaussian):
        return settings.lam == "evidence" or settings.standardize == "numeric"
    return not isinstance(settings, Conjugate | None)


def coefficient_prior(settings: Prior) -> type[CoefficientPrior] | None:
    return next((one for one in COEFFICIENT_PRIORS.values() if isinstance(settings, one.settings_type)), None)
