"""A family on a block of columns: the place where its density and its analytic twin are paired."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import scipy.sparse
from numpyro.distributions.transforms import Transform

from gencls.analytic.family import Scoring
from gencls.compute.matrix import Matrix
from gencls.data.cells import NUMBER
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.families.records import Record, Shapes
from gencls.families.survey import Earlier, Survey
from gencls.hyperparameters import Flat, Penalty
from gencls.models.families import Density
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params

Axes = dict[str, list[str]]
"""A parameter's axes in order, each with its labels."""
P = TypeVar("P")
S = TypeVar("S")
FAMILIES: dict[str, type["Family"]] = {}


class Rows(NamedTuple):
    """Training rows in the model's working units. They are a private copy."""

    Z: Matrix
    y: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class Family(ABC, Generic[P, S]):
    """P is the type of its default prior, and S that of its statistics. Giving it a `name` registers it.

    One with no closed form starts from `ByDensity`, which supplies most of this.
    """

    columns: np.ndarray
    """Its columns in the numeric matrix."""

    name: ClassVar[str]
    rank: ClassVar[int] = 100
    """Orders the blocks of a model, and so its parameters."""
    usual_for: ClassVar[tuple[str, ...]] = ()
    """The kinds of column that get it by default; "sparse" stands for all of a sparse X."""
    reads: ClassVar[str | None] = NUMBER
    """The kind that its columns are read as, or None for whichever their type suggests."""
    takes_sparse: ClassVar[bool] = False
    """Whether it can be the one family of a sparse X."""
    refuses_negatives: ClassVar[bool] = False
    has_totals: ClassVar[bool] = True
    """Whether its survey can leave totals for `partial_fit` to add to."""
    is_discrete: ClassVar[bool] = True
    needs_every_class: ClassVar[bool] = False
    """Whether the Gaussian prior, too, has no mode for a class that never has a value in a column."""
    conjugate_settings: ClassVar[tuple[str, ...]] = ()
    """The fields of `priors.Conjugate` that it reads."""
    stores: ClassVar[dict[str, str]] = {}
    """The saved file's word for each of its fields beside `columns`."""
    prior_type: ClassVar[Callable[..., Any]]
    statistics_type: ClassVar[Callable[..., Any]]
    posterior_type: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    @classmethod
    @abstractmethod
    def survey(cls, data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey[Self]:
        """Check the user's `columns`, and set the family on those that vary."""

    @property
    @abstractmethod
    def density(self) -> Density:
        """Its part of the naive Bayes program."""

    @property
    @abstractmethod
    def twin(self) -> Scoring:
        """It earns closed forms and EM by being `Exact`, and an exact posterior by being `Conjugate`."""

    @abstractmethod
    def check(self, table: Table) -> None:
        """Refuse a value that the family cannot produce."""

    @abstractmethod
    def default_prior(self, settings: Conjugate, statistics: S, is_labelled: bool) -> P:
        """With defaults filled in from the labelled rows' statistics. `is_labelled` if those are all rows."""

    @abstractmethod
    def shapes(self, n_classes: int) -> Shapes:
        """Of its sites in the program."""

    # Names and units. The defaults suit a family that models its columns as they are.

    def publish(self, params: Params, schema: Schema) -> Params:
        """Its parameters under their public names and in the data's units. Leading axes pass through."""
        return {name: params[name] for name in self.shapes(1)}

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        return dict.fromkeys(self.shapes(1), by_class | {f"{self.name}_feature": self.feature_names(schema)})

    def readable(self, params: Params, schema: Schema) -> Params:
        """Under their public names, but in working units."""
        return self.publish(params, schema)

    def feature_names(self, schema: Schema) -> list[str]:
        return [schema.feature_names[j] for j in self.columns]

    @property
    def kept(self) -> np.ndarray:
        """The columns that the program sees."""
        return self.columns

    @property
    def possible_row(self) -> np.ndarray:
        """A made-up row in working units. Even at no weight, one outside the support would give NaN."""
        return np.zeros(len(self.kept))

    @property
    def centre_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(len(self.columns)), np.ones(len(self.columns))

    def restore(self, Z: np.ndarray) -> np.ndarray:
        """All of its columns in the data's units, from the kept ones in working units."""
        return Z

    def in_units(self, units: Units) -> Self | None:
        """Itself on other rows, whose units may lead with an axis of fits; None if those need a survey."""
        return None

    # Priors and solvers.

    def gaussian_prior(self, settings: Gaussian | None) -> Penalty:
        return Penalty(float(settings.lam)) if settings and settings.lam else Flat(0.0)

    def prior_in_data_units(self, prior: P | Penalty) -> P | Penalty:
        return prior

    def coordinates(self, rows: Rows, prior: P | Penalty) -> dict[str, Transform]:
        """Whitening, from its own columns of the rows and never from their labels."""
        return {}

    def coordinates_of_mode(self, rows: Rows, prior: P | Penalty) -> dict[str, Transform]:
        """For a point estimate, which needs no Jacobian and may lie on a boundary."""
        return self.coordinates(rows, prior)

    def inside(self, params: Params) -> Params:
        """With zero probabilities and rates nudged up, since no unconstrained point maps to them."""
        return {name: np.maximum(params[name], 1e-6) for name in self.shapes(1)}

    @property
    def shared(self) -> tuple[str, ...]:
        """The sites that have no class axis."""
        return ()

    def why_singular(
        self, found: S | Params, sizes: np.ndarray, owners: list[str], names: np.ndarray
    ) -> list[str]:
        """Why these statistics, or these parameters, make the likelihood unbounded. `sizes` counts rows."""
        return []

    def with_ridge(self, prior: Penalty, ridge: np.ndarray) -> Penalty:
        """The prior under which it has a mode even so. `ridge` is by class and kept column."""
        return prior

    # Sampling.

    def simulate(
        self, draws: Params, which: np.ndarray, y: np.ndarray, rng: np.random.RandomState
    ) -> scipy.sparse.csr_array | None:
        """A row for each label, from `draws[which]`; or None to leave that to the program."""
        return None

    def with_levels(
        self, X: np.ndarray, y: np.ndarray, params: Params, schema: Schema, rng: np.random.RandomState
    ) -> np.ndarray:
        """Its columns of a sample, with real levels wherever the density only stands in for them."""
        return X

    # Saving.

    def record(self) -> Record:
        return {word: getattr(self, field) for word, field in self.stores.items()}

    @classmethod
    def from_record(cls, columns: np.ndarray, record: Record, schema: Schema) -> Self:
        return cls(columns, **{field: record[word] for word, field in cls.stores.items()})

    def check_estimate(self, params: Params) -> None:
        """Refuse saved parameters that it cannot have."""
        return

    @classmethod
    def check_totals(cls, totals: Record, columns: np.ndarray, schema: Schema, n_classes: int) -> None:
        """Refuse saved totals that do not go with these columns and classes."""
        return


def family_names() -> list[str]:
    return sorted(FAMILIES, key=lambda name: (FAMILIES[name].rank, name))
