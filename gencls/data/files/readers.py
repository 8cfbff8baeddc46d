"""Deciding how each column is read: for fitting, or as a fitted model saw it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gencls.data.files import kinds
from gencls.data.files.batch import Cells
from gencls.data.files.column import Cell, Column, quote, warn
from gencls.data.files.labels import match_levels, spelling, warn_of_twins
from gencls.data.files.missing import is_doubtful
from gencls.data.files.names import find_name, list_names
from gencls.data.files.numbers import check_numbers, first_fraction, is_padded, marks_shown, value_of
from gencls.data.files.survey import survey
from gencls.data.files.table import Reader, Table
from gencls.data.files.tally import EXACT_BELOW

_FLAGS = {"true": 1.0, "false": 0.0}
_Test = Callable[[Cell], bool]
_Meaning = Callable[[Cell], object]


class Readers:
    """Goes through the whole table once, so that no fault waits for the batch that holds it.

    `labels` names the columns that may be read as classes or levels although they hold numbers.
    """

    def __init__(self, table: Table, labels: Iterable[object]) -> None:
        self._table, self._markers = table, table.markers
        self.columns = survey(table, set(map(table.find, labels)))
        self.n_rows = next(iter(self.columns.values())).n_rows

    def for_fitting(
        self, target: str | None, drop: Iterable[str], categorical: Iterable[str]
    ) -> dict[str, Reader]:
        """Every column but `drop`, as float64 or as text."""
        target = None if target is None else self._column(target).name
        dropped, marked = set(map(self._table.find, drop)), set(map(self._table.find, categorical))
        if target in dropped:
            raise ValueError(f"Column {quote(target)} is the target, so it cannot be dropped.")
        readers = {}
        for name, column in self.columns.items():
            if name == target:
                readers[name] = self._classes(column, name in marked)
            elif name in dropped:
                continue
            elif not self._present(column).cells:
                warn(f"Column {quote(name)} of {self._table.title} has no values and was left out.")
            elif name not in marked and (reason := kinds.reason_to_skip(column)):
                warn(f"Column {quote(name)} of {self._table.title} {reason} and was left out.")
            else:
                readers[name] = self._labels(column) if name in marked else self._feature(column)
        return readers

    def as_fitted(self, names: Sequence[Any], levels: Mapping[Any, Sequence[object]]) -> dict[Any, Reader]:
        """Just the columns `names`, in that order: those in `levels` as those levels, the rest as numbers."""
        found = {name: self._column(name) for name in names}
        for twice, count in Counter(column.name for column in found.values()).items():
            if count > 1:
                twins = [name for name, column in found.items() if column.name == twice]
                raise ValueError(f"{self._table.title} needs a column for each of {list_names(twins)}.")
        return {
            name: self._levels(column, levels[name]) if name in levels else self.numbers(name)
            for name, column in found.items()
        }

    def numbers(self, name: str) -> Reader:
        """One column as float64. True and false count as 1 and 0."""
        column = self._column(name).without(self._markers.among_numbers)
        if column.text and column.text[0].lower() in _FLAGS:
            column = column.without(lambda cell: str(cell).lower() in _FLAGS)
        return self._numbers(column)

    def verbatim(self, name: str) -> Reader:
        """One column's cells as they were written, such as IDs to carry along."""
        return Reader(self._table.find(name), lambda cells: cells.map(str, object))

    def _column(self, name: Any) -> Column:
        known = name if name in self.columns else find_name(name, list(self.columns), self._table.title)
        return self.columns[known]

    def _present(self, column: Column) -> Column:
        return column.without(self._markers.among_labels)

    def _feature(self, column: Column) -> Reader:
        if not kinds.holds_numbers(self._present(column)):
            kinds.refuse_false_categories(self._present(column))
            return self._labels(column)
        column = column.without(self._markers.among_numbers)
        reader = self._numbers(column)
        kinds.warn_of_false_quantities(column, str(reader.mark))
        return reader

    def _numbers(self, column: Column) -> Reader:
        markers, mark = self._markers, check_numbers(column, self._table.decimal, self._usual_mark)

        def number(cell: Cell) -> float:
            if markers.among_numbers(cell):
                return np.nan
            return _FLAGS.get(cell.lower(), value_of(cell, mark)) if isinstance(cell, str) else cell

        def read(cells: Cells) -> pd.Series:
            return pd.Series(markers.stored(cells)) if cells.is_stored else cells.map(number, float)

        return Reader(column.name, read, mark)

    def _labels(self, column: Column) -> Reader:
        if "NA" not in self._markers.missing | self._markers.not_missing:
            kinds.refuse_doubtful_na(column)
        warn_of_twins(self._present(column))
        return self._text(column, self._markers.among_labels, spelling, str)

    def _levels(self, column: Column, levels: Sequence[object]) -> Reader:
        known = frozenset(map(str, levels))

        def is_missing(cell: Cell) -> bool:
            return self._markers.among_labels(cell, known)

        return self._text(column, is_missing, match_levels(column.without(is_missing), levels), object)

    def _text(self, column: Column, is_missing: _Test, meaning: _Meaning, dtype: type) -> Reader:
        def read(cells: Cells) -> pd.Series:
            return cells.map(lambda cell: np.nan if is_missing(cell) else meaning(cell), dtype)

        self._warn_of_missing(column, lambda cell: is_doubtful(cell) and is_missing(cell))
        return Reader(column.name, read)

    def _warn_of_missing(self, column: Column, test: _Test) -> None:
        if word := column.first(lambda cell: test(cell) and not self._markers.is_declared(cell)):
            warn(f"{column.at(word)} was read as a missing label; if it is a real one, use --not-missing.")

    def _classes(self, column: Column, is_categorical: bool) -> Reader:
        """The target: integers where every label is one, so that 10 sorts after 9, and otherwise text."""
        present = self._present(column)
        if not present.cells:
            raise ValueError(f"The target column {quote(column.name)} of {self._table.title} has no labels.")
        if column.declared in ("nested", "binary") and not is_categorical:
            warn(f"The target column {quote(column.name)} holds {column.declared} values; each is a class.")
        integers = self._integers(column) if not is_categorical and kinds.holds_numbers(present) else None
        reader = integers or self._labels(column)
        is_missing = self._markers.among_numbers if integers else self._markers.among_labels
        self._warn_of_missing(column if integers else column.without(is_doubtful), is_missing)
        return reader

    def _integers(self, column: Column) -> Reader | None:
        """None where that would lose digits or leading zeros."""
        column = column.without(self._markers.among_numbers)
        numbers = self._numbers(column)
        mark = str(numbers.mark)
        if (fraction := first_fraction(column, mark)) is not None:
            raise ValueError(
                f"{column.at(fraction)} is a measurement, not a class; "
                "choose another --target, or mark this one --categorical."
            )
        if any(is_padded(cell) or abs(value_of(cell, mark)) >= EXACT_BELOW for cell in column.cells):
            return None
        dtype = "int64" if column.n_filled == column.n_rows else "Int64"
        return Reader(column.name, lambda cells: numbers.read(cells).astype(dtype), mark)

    @cached_property
    def _marks(self) -> set[str]:
        columns = map(self._present, self.columns.values())
        return {mark for column in columns if kinds.holds_numbers(column) for mark in marks_shown(column)}

    def _usual_mark(self, doubtful: str) -> str | None:
        """The decimal mark for a column of cells like "1.234", if the rest of the file settles it."""
        # Semicolons are the sign of a spreadsheet that writes a thousand as 1.000.
        may_be_continental = self._table.source.delimiter == ";"
        if self._marks == {","}:
            return "," if "," in doubtful or may_be_continental else None
        if self._marks == {"."}:
            return "."
        return "." if not self._marks and "." in doubtful and not may_be_continental else None
