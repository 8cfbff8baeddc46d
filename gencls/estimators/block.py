"""A block of columns in one family: the place where its density and its analytic twin are paired."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpyro.distributions.transforms import Transform

from gencls.analytic.family import Family
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.estimators.model import Axes, Rows
from gencls.hyperparameters import Flat, Penalty
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params


@dataclass(frozen=True, eq=False)
class Block(ABC):
    columns: np.ndarray
    """Its columns in the numeric matrix."""

    conjugate_settings: ClassVar[tuple[str, ...]]
    """The fields of `priors.Conjugate` that it reads."""
    is_discrete: ClassVar[bool] = True

    @property
    @abstractmethod
    def twin(self) -> Family: ...

    @property
    @abstractmethod
    def density(self) -> Any:
        """Its family in the naive Bayes program."""

    @abstractmethod
    def conjugate_prior(self, settings: Conjugate, statistics: Any, is_labelled: bool) -> Any:
        """With defaults filled in from the labelled rows' statistics. `is_labelled` if those are all rows."""

    @abstractmethod
    def publish(self, params: Params, schema: Schema) -> Params: ...

    @abstractmethod
    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]: ...

    def gaussian_prior(self, settings: Gaussian | None) -> Penalty:
        return Penalty(float(settings.lam)) if settings and settings.lam else Flat(0.0)

    # The rest suits a family that models its columns as they are.

    @property
    def kept(self) -> np.ndarray:
        """The columns that the program sees."""
        return self.columns

    @property
    def centre_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(len(self.columns)), np.ones(len(self.columns))

    def restore(self, Z: np.ndarray) -> np.ndarray:
        """All of its columns in the data's units, from the kept ones in working units."""
        return Z

    def prior_in_data_units(self, prior: Any) -> Any:
        return prior

    def coordinates(self, rows: Rows, prior: Any) -> dict[str, Transform]:
        """Whitening, from its own columns of the rows and never from their labels."""
        return {}

    def check(self, table: Table) -> None:
        """Refuse a value that the family cannot produce."""
        return

    def feature_names(self, schema: Schema) -> list[str]:
        return [schema.feature_names[j] for j in self.columns]
