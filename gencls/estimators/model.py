"""What an estimator needs to know about the model that it has fitted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gencls.compute.batches import Batch, Batches, Place, stack
from gencls.compute.matrix import Matrix, is_sparse, pieces, read
from gencls.compute.memory import require_memory
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.estimators.scoring import Finish, Standardiser
from gencls.inference.problem import Problem, Term
from gencls.result import Params, Result

Axes = dict[str, list[str]]
"""A parameter's axes in order, each with its labels."""
NO_LABEL, HOLES = 1, 2


class Rows(NamedTuple):
    """Training rows in the model's working units. They are a private copy."""

    Z: Any
    y: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A program with its prior filled in, and the map between its working units and the data's."""

    n_classes: int

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @property
    def likelihood_of(self) -> str:
        return "y"

    @abstractmethod
    def program(self) -> Any:
        """In the data's units."""

    @property
    @abstractmethod
    def standardiser(self) -> Standardiser:
        """From rows of the numeric matrix to working units."""

    @abstractmethod
    def term(self, rows: Rows) -> Term:
        """The rows, with the program that reads them in working units."""

    @abstractmethod
    def problem(self, rows: Rows, method: str) -> Problem: ...

    @abstractmethod
    def publish(self, params: Params, schema: Schema) -> Params:
        """Under their public names and in the data's units. Leading axes pass through; the map is affine."""

    @abstractmethod
    def axes(self, schema: Schema, classes: list[str]) -> dict[str, Axes]: ...

    @abstractmethod
    def scores(
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Any = 0.0
    ) -> np.ndarray:
        """`finish` of log p(x, y = k) + shift, shape (n, K), up to a constant for each row."""

    def standardise(self, X: Matrix) -> Any:
        """A private copy on the host, in working units."""
        if is_sparse(X):
            return read(X, None).astype(float)
        Z = np.empty((X.shape[0], self.standardiser.width(X.shape[1])))
        for span, values in pieces(X):
            Z[span] = self.standardiser(values)
        return Z

    def rows(self, data: Dataset) -> Rows:
        if data.batches.place is Place.PROCESSES:
            raise ValueError("This needs all rows in one process, but they are spread over several.")
        if data.schema.container != "sparse":
            what = f"Holding {data.census.rows.sum():,} rows for this solver"
            remedy = "A closed form, 'em', 'lbfgs', 'laplace' and any solver with a batch_size need no copy."
            require_memory(3 * data.census.rows.sum() * data.schema.width, what, remedy)
        return Rows(*stack(*(batch._replace(X=self.standardise(batch.X)) for batch in data.batches)))

    def kinds(self, batch: Batch) -> np.ndarray:
        """What each row lacks that the program must sum out: a sum of NO_LABEL and HOLES."""
        return NO_LABEL * (batch.y < 0)

    def groups(self, rows: Batches, one_row: Rows) -> list[tuple[Rows, Batches]]:
        """The rows of each kind, so that each pays only for its own gaps, beside one row of that kind."""
        return [
            (
                Rows(
                    one_row.Z + (np.nan if kind & HOLES else 0), one_row.y - (kind & NO_LABEL), one_row.weight
                ),
                group,
            )
            for kind, group in rows.split(self.kinds).items()
        ]

    def log_jacobian(self, Z: Any) -> Any:
        """What each row's log-likelihood gains on the way from working units to the data's."""
        return 0.0

    def publish_changes(self, changes: Params, schema: Schema) -> Params:
        """The linear part of `publish`."""
        # Scaled up first, so that a far origin does not round small changes away.
        large = self.publish({name: value * 2.0**40 for name, value in changes.items()}, schema)
        origin = self.publish({name: np.zeros_like(value[:1]) for name, value in changes.items()}, schema)
        return {name: (value - origin[name]) / 2.0**40 for name, value in large.items()}
