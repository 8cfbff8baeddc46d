"""Checked, numeric rows, which can still name the user's own row and column in a message."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse

from gencls.data.schema import Schema


@dataclass(frozen=True, eq=False)
class Table:
    """Attributes:
    X: A numeric array of any type and layout, or a CSR array. It may be the user's own: never write to it.
    positions: Each row's position in the user's X, if some were left out.
    """

    X: Any
    schema: Schema
    positions: np.ndarray | None = field(default=None, kw_only=True)

    def columns(self, columns: np.ndarray) -> Any:
        return self.X if np.array_equal(columns, np.arange(self.X.shape[1])) else self.X[:, columns]

    def find(self, is_bad: Callable[[Any], Any], columns: np.ndarray | None = None) -> tuple[int, int] | None:
        """The first (row, feature) with a bad value. Zero must not be one."""
        X = self.X if columns is None else self.columns(columns)
        if scipy.sparse.issparse(X):
            cells = X.tocoo()
            bad = is_bad(cells.data)
            places: Any = cells.row[bad], cells.col[bad]
        else:
            places = np.nonzero(is_bad(X))
        if len(places[0]) == 0:
            return None
        return int(places[0][0]), int(places[1][0] if columns is None else columns[places[1][0]])

    def refuse(self, is_bad: Callable[[Any], Any], why: str, columns: np.ndarray | None = None) -> None:
        if place := self.find(is_bad, columns):
            value = "NaN" if np.isnan(self.X[place]) else f"{self.X[place]:g}"
            row = place[0] if self.positions is None else self.positions[place[0]]
            raise ValueError(f"Column {self.schema.title(place[1])} holds {value} in row {row}. {why}")

    def refuse_infinite(self, columns: np.ndarray | None = None) -> None:
        self.refuse(
            np.isinf, "An infinity cannot be modelled: correct it, or make it NaN if it is missing.", columns
        )

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self, X=self.X[rows], positions=rows if self.positions is None else self.positions[rows]
        )


@dataclass(frozen=True, eq=False)
class Dataset(Table):
    """Training rows, all with positive weight. y holds indices into `classes`, and −1 for no label."""

    y: np.ndarray
    weight: np.ndarray
    classes: np.ndarray

    @cached_property
    def is_labelled(self) -> bool:
        return bool(self.y.min() >= 0)

    @cached_property
    def counts(self) -> np.ndarray:
        """The labelled weight of each class."""
        return np.bincount(self.y + 1, self.weight, len(self.classes) + 1)[1:]

    def take(self, rows: np.ndarray) -> Self:
        positions = rows if self.positions is None else self.positions[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], weight=self.weight[rows], positions=positions)

    def labelled(self) -> Self:
        return self if self.is_labelled else self.take(np.flatnonzero(self.y >= 0))

    def has_more_distinct_rows_than(self, count: int) -> bool:
        seen: set[tuple[bytes, int]] = set()
        for row, label in zip(self.X, self.y, strict=True):
            seen.add((row.tobytes(), label))
            if len(seen) > count:
                return True
        return False
