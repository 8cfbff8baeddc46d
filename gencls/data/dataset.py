"""Checked, numeric rows, which can still name the user's own row and column in a message."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse

from gencls.compute.batches import Batch, Batches
from gencls.compute.matrix import (
    MOST_CELLS_COPIED,
    Matrix,
    any_on_device,
    is_accelerated,
    pieces,
    positions,
    select,
)
from gencls.data.schema import Schema
from gencls.messages import Column, Row, Wording, say


@dataclass(frozen=True, eq=False)
class Table:
    X: Matrix
    schema: Schema

    def find(
        self, is_bad: Callable[[Any], Any], columns: np.ndarray | None = None
    ) -> tuple[int, int, float] | None:
        """The first bad value, as (the user's row, feature, value). Zero must not be one."""
        if is_accelerated(self.X) and not any_on_device(is_bad, select(self.X, columns=columns)):
            return None
        for span, X in pieces(select(self.X, columns=columns)):
            if scipy.sparse.issparse(X):
                cells = X.tocoo()
                bad = is_bad(cells.data)
                places: Any = cells.row[bad], cells.col[bad]
            else:
                places = np.nonzero(is_bad(X))
            if len(places[0]):
                row, column = places[0][0], places[1][0]
                feature = column if columns is None else columns[column]
                return int(positions(select(self.X, span))[row]), int(feature), X[row, column]
        return None

    def refuse(self, is_bad: Callable[[Any], Any], why: str, columns: np.ndarray | None = None) -> None:
        if found := self.find(is_bad, columns):
            row, feature, value = found
            shown = "NaN" if np.isnan(value) else f"{value:g}"
            column = Column(self.schema.title(feature))
            raise ValueError(say("Column {} holds {}{}. {}", column, shown, Row(row), why))

    def refuse_infinite(self, columns: np.ndarray | None = None) -> None:
        remedy = Wording("make it NaN if it is missing", "empty the cell")
        self.refuse(np.isinf, say("An infinity cannot be modelled: correct it, or {}.", remedy), columns)

    def take(self, rows: slice | np.ndarray) -> Self:
        return type(self)(select(self.X, rows), self.schema)


class Census(NamedTuple):
    """The weight and the number of rows in each class, and last those without a label: shape (K + 1,)."""

    weight: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, batch: Batch, n_classes: int) -> Self:
        codes = batch.y.astype(np.intp)
        if codes.min(initial=0) < 0:
            codes[codes < 0] = n_classes
        rows = np.bincount(codes, minlength=n_classes + 1)
        is_even = batch.weight.strides == (0,)
        weight = rows * batch.weight[:1].sum() if is_even else np.bincount(codes, batch.weight, len(rows))
        return cls(weight.astype(float), rows)

    @property
    def counts(self) -> np.ndarray:
        """The labelled weight of each class."""
        return self.weight[:-1]

    @property
    def is_labelled(self) -> bool:
        return bool(self.rows[-1] == 0)

    @property
    def size(self) -> float:
        """How many rows there are, or stand behind the weights."""
        return float(max(self.rows.sum(), self.weight.sum()))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training rows, all with positive weight. Their y indexes `classes`.

    Attributes:
        full: The rows, with an indicator for first levels too. None once a stream has let them go.
    """

    schema: Schema
    classes: np.ndarray
    census: Census
    full: Batches | None

    @cached_property
    def batches(self) -> Batches:
        """The rows of the numeric matrix."""
        assert self.full is not None
        return self.full.columns(self.schema.features) if self.schema.has_indicators else self.full

    @property
    def is_small(self) -> bool:
        return bool(self.census.rows.sum() * self.schema.width <= MOST_CELLS_COPIED)

    def labelled(self) -> "Dataset":
        assert self.full is not None
        census = Census(*(np.append(part[:-1], 0) for part in self.census))
        return Dataset(self.schema, self.classes, census, self.full.where(lambda batch: batch.y >= 0))

    def check(self, refuse: Callable[[Table], None]) -> None:
        self.batches.fold(lambda batch: refuse(Table(batch.X, self.schema)))
