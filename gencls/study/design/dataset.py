"""The rows of a study: checked once, before any fit, and kept with their own columns and labels."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from gencls.checks import listing
from gencls.compute.matrix import read
from gencls.data.cells import LEVELS, Cells, kind_of, read_cells
from gencls.data.dataset import Table
from gencls.data.labels import (
    check_classes,
    class_codes,
    encode_labels,
    is_categorical,
    read_labels,
    read_weights,
    refuse_identifiers,
    warn_of_fractions,
)
from gencls.data.order import warn_of_row_order
from gencls.data.records import refuse_series
from gencls.data.schema import Schema
from gencls.messages import Message, Row, message_of, say, with_rows

UNLABELLED = -1
ReadsColumn = Callable[[Hashable, int], bool]
"""Whether some estimator has its own way to read the column with this name and position."""


@dataclass(frozen=True, eq=False)
class StudyData:
    """`codes` (n,) index `classes`. A study of mixtures has no classes, and every code is 0.

    `refusal` says why a column can be read only by the estimators that have their own way to.
    `positions` (n,) says where each row is in the user's data, or in their test set, of `n_given` rows.
    """

    cells: Cells
    schema: Schema
    codes: np.ndarray
    classes: np.ndarray | None
    weights: np.ndarray
    weighted: bool
    positions: np.ndarray
    n_given: int
    refusal: str | None = None
    is_test_set: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def X(self) -> Any:
        """(n, d): a pandas frame, a numeric array or a CSR array."""
        return self.cells.values

    @property
    def scorable(self) -> np.ndarray:
        return self.codes != UNLABELLED

    @property
    def labels(self) -> np.ndarray | None:
        """The labels as the user wrote them, with None where one is missing."""
        if self.classes is None:
            return None
        labels = self.classes[self.codes]
        if not self.scorable.all():
            labels = labels.astype(object)
            labels[~self.scorable] = None
        return labels

    @property
    def missing_cells(self) -> int:
        return int(np.asarray(pd.isna(self.X.data if sparse.issparse(self.X) else self.X)).sum())

    def take(self, rows: np.ndarray) -> Self:
        codes, weights, positions = self.codes[rows], self.weights[rows], self.positions[rows]
        return replace(self, cells=self.cells.take(rows), codes=codes, weights=weights, positions=positions)

    def labelled(self) -> Self:
        return self if self.scorable.all() else self.take(np.flatnonzero(self.scorable))

    def with_users_rows(self, message: str) -> str:
        """A message about these rows, with any that it names as the user would count it."""
        if not any(isinstance(part, Row) for part in Message(message).parts):
            return message
        message = with_rows(message, lambda row: replace(row, position=int(self.positions[row.position])))
        return in_test_set(message) if self.is_test_set else message

    def without_labels(self) -> Self:
        return replace(self, codes=np.zeros(len(self), int), classes=None)


def read_dataset(X: Any, y: Any, sample_weight: Any, is_read: ReadsColumn) -> StudyData:
    refuse_series(X)
    cells = read_cells(X)
    n = cells.values.shape[0]
    weights = read_weights(sample_weight, n)
    kept = np.flatnonzero(weights)
    size = max(len(kept), weights.sum())
    refusals = _refusals(cells, kept, size, is_read)
    schema = Schema.learn(cells, kept, False, dict.fromkeys(refusals, LEVELS))
    schema = replace(schema, levels=schema.levels | dict.fromkeys(refusals, ()))
    schema.refuse_identifiers(size)
    data = _weighted_rows(cells, schema, weights, sample_weight is not None)
    data = replace(data, refusal=next(iter(refusals.values()), None))
    warn_of_row_order(X, y, sample_weight)
    if y is None:
        return data
    classes, codes = encode_labels(read_labels(y, n)[kept])
    check_classes(classes, size)
    if not is_categorical(y):
        warn_of_fractions(classes)
    return replace(data, codes=codes, classes=classes)


def _refusals(cells: Cells, kept: np.ndarray, size: float, is_read: ReadsColumn) -> dict[int, str]:
    """By position, what is wrong with each column that only an estimator with its own way can read."""
    refusals = {}
    for j, name in enumerate(cells.values.columns if cells.is_frame else ()):
        if is_read(name, j):
            try:
                if kind_of(cells.column(j), repr(name)) == LEVELS:
                    refuse_identifiers(f"Column {name!r}", cells.column(j).iloc[kept].nunique(), size)
            except (TypeError, ValueError) as error:
                refusals[j] = str(error)
    return refusals


def read_test_set(test: Any, train: StudyData) -> StudyData:
    parts = test if isinstance(test, tuple) else (test,)
    X, y, weights = (*parts, None, None)[:3] if 1 <= len(parts) <= 3 else (None, None, None)
    if X is None or (y is None and train.classes is not None):
        raise ValueError("test must be a tuple (X_test, y_test) or (X_test, y_test, weights).")
    try:
        return replace(_read_test_rows(X, y, weights, train), is_test_set=True)
    except ValueError as error:
        raise ValueError(in_test_set(message_of(error))) from None


def in_test_set(message: str) -> str:
    return Message("In the test set: ", with_rows(message, partial(replace, is_of_test_set=True)))


def label_codes(y: Any, n: int, classes: np.ndarray) -> np.ndarray:
    """Each of n labels' index among known `classes`, and UNLABELLED for a missing one."""
    labels = read_labels(y, n)
    codes = class_codes(labels, classes)
    if len(unknown := pd.unique(labels[(codes == UNLABELLED) & pd.notna(labels)])):
        template = "{y} holds {}, but the training classes are {}. Correct those labels or remove their rows."
        raise ValueError(say(template, listing(unknown), listing(classes)))
    return codes


def _read_test_rows(X: Any, y: Any, sample_weight: Any, train: StudyData) -> StudyData:
    cells = train.schema.align(read_cells(X), "the study")
    if sparse.issparse(cells.values) != sparse.issparse(train.X):
        raise ValueError("X must be sparse if and only if the training X is.")
    # In the form of the training rows, which is all that a baseline will take.
    if train.cells.is_frame:
        cells = replace(train.cells, values=pd.DataFrame(cells.values).set_axis(train.X.columns, axis=1))
    else:
        cells = replace(train.cells, values=read(train.schema.encode(cells), dtype=None))
    n = cells.values.shape[0]
    weights = read_weights(sample_weight, n)
    data = _weighted_rows(cells, train.schema, weights, sample_weight is not None)
    warn_of_row_order(X, None if train.classes is None else y, sample_weight)
    if train.classes is None:
        return data
    codes = label_codes(read_labels(y, n)[weights > 0], len(data), train.classes)
    if (codes == UNLABELLED).all():
        raise ValueError("No row has a label, so there is nothing to score.")
    return replace(data, codes=codes, classes=train.classes)


def _weighted_rows(cells: Cells, schema: Schema, weights: np.ndarray, weighted: bool) -> StudyData:
    """Weight 0 is no row, for the folds too."""
    kept, n = np.flatnonzero(weights), len(weights)
    data = StudyData(cells, schema, np.zeros(n, int), None, weights, weighted, np.arange(n), n)
    data = data if weights.all() else data.take(kept)
    Table(schema.encode(cells), schema).take(kept).refuse_infinite()
    return data
