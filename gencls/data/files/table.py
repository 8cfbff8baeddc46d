"""A user's file, opened and then typed: for fitting, or as a fitted model saw it."""

import codecs
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from gencls.data.files import kinds
from gencls.data.files.column import MISSING, Column, quote, warn
from gencls.data.files.delimited import read_delimited
from gencls.data.files.labels import match_levels, read_labels
from gencls.data.files.layout import find_columns
from gencls.data.files.names import find_name, list_names, loose_name
from gencls.data.files.numbers import NUMBER, marks_shown, plain_numbers, read_numbers
from gencls.data.files.parquet import columns_of, read_parquet
from gencls.data.files.workbook import read_workbook

_UNREADABLE = {b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file", b"\x1f\x8b": "compressed"}


@dataclass(frozen=True)
class RawTable:
    """Named columns whose cells have not yet been read as numbers or labels."""

    source: str
    columns: Mapping[str, Column]
    delimiter: str | None = None
    decimal: str | None = None
    missing: frozenset[str] = frozenset()
    not_missing: frozenset[str] = frozenset()

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str) -> "RawTable":
        return cls(source, _by_name(columns_of(frame, source), source))

    def has(self, name: object) -> bool:
        return loose_name(name) in map(loose_name, self.columns)

    def find(self, name: object) -> str:
        """The file's spelling of a column name."""
        if isinstance(name, str) and name in self.columns:
            return name
        return find_name(name, list(self.columns), self.source)

    def to_frame(
        self, target: str | None = None, drop: Iterable[str] = (), categorical: Iterable[str] = ()
    ) -> pd.DataFrame:
        """Every column but `drop`, as float64 or as text."""
        target = None if target is None else self.find(target)
        dropped, marked = set(map(self.find, drop)), set(map(self.find, categorical))
        if target in dropped:
            raise ValueError(f"Column {quote(target)} is the target, so it cannot be dropped.")
        typed = {}
        for name in self.columns:
            if name == target:
                typed[name] = self._classes(name, name in marked)
            elif name in dropped:
                continue
            elif name not in marked and (values := self._plain(name)) is not None:
                kinds.warn_of_row_numbers(name, values)
                typed[name] = values
            elif self._present(name).is_empty:
                warn(f"Column {quote(name)} of {self.source} has no values and was left out.")
            else:
                typed[name] = self._labels(name) if name in marked else self._feature(name)
        return pd.DataFrame(typed).reset_index(drop=True)

    def as_fitted(self, names: Sequence[object], levels: Mapping[object, Sequence[object]]) -> pd.DataFrame:
        """Just the columns `names`, in that order: those in `levels` as those levels, the rest as numbers."""
        found = [self.find(name) for name in names]
        for spelling, count in Counter(found).items():
            if count > 1:
                twins = [name for name, match in zip(names, found, strict=True) if match == spelling]
                raise ValueError(f"{self.source} needs a column for each of {list_names(twins)}.")
        typed = {}
        for name, spelling in zip(names, found, strict=True):
            if name in levels:
                column = self._present(spelling, keep=frozenset(map(str, levels[name])))
                typed[name] = match_levels(column, levels[name])
            else:
                typed[name] = self.numbers(spelling)
        return pd.DataFrame(typed).reset_index(drop=True)

    def numbers(self, name: str) -> pd.Series:
        """One column as float64, indexed by line. True and false count as 1 and 0."""
        name = self.find(name)
        if (values := self._plain(name)) is not None:
            return values
        column = self._present(name)
        if len(column.text) and column.text.iloc[0].lower() in ("true", "false"):
            digits = column.text.str.lower().map({"true": "1", "false": "0"})
            column = replace(column, text=digits.fillna(column.text).astype("str"))
        return read_numbers(column, self.decimal, self._usual_mark)

    def verbatim(self, name: str) -> pd.Series:
        """One column's cells as they were written, such as IDs to carry along."""
        column = self.columns[self.find(name)]
        cells = pd.concat([column.text, column.stored.astype("str")])
        return cells.reindex(column.lines).reset_index(drop=True).rename(column.name)

    def _plain(self, name: str) -> pd.Series | None:
        return None if self.missing or self.decimal == "," else plain_numbers(self.columns[name])

    def _present(self, name: str, keep: frozenset[str] = frozenset()) -> Column:
        """The column without its missing cells."""
        column = self.columns[name].without(MISSING - self.not_missing - keep | self.missing)
        # A numeric marker such as -999 is also written -999.0, or stored as a number.
        codes = [marker for marker in self.missing if NUMBER.fullmatch(marker)]
        if not codes:
            return column

        def is_code(cells: pd.Series) -> pd.Series:
            return _plain_value(cells).isin(_plain_value(pd.Series(codes)).dropna())

        return replace(
            column, text=column.text[~is_code(column.text)], stored=column.stored[~is_code(column.stored)]
        )

    def _feature(self, name: str) -> pd.Series:
        column = self._present(name)
        if kinds.holds_numbers(column):
            values = read_numbers(column, self.decimal, self._usual_mark)
            kinds.warn_of_row_numbers(name, values)
            kinds.warn_of_codes(column)
            return values
        kinds.refuse_false_categories(column)
        return self._labels(name)

    def _labels(self, name: str) -> pd.Series:
        if "NA" not in self.missing | self.not_missing:
            kinds.refuse_doubtful_na(self.columns[name])
        return read_labels(self._present(name))

    def _classes(self, name: str, is_categorical: bool) -> pd.Series:
        """The target: integers where every label is one, so that 10 sorts after 9, and otherwise text."""
        column = self._present(name)
        if column.is_empty:
            raise ValueError(f"The target column {quote(name)} of {self.source} has no labels.")
        is_numeric = not is_categorical and kinds.holds_numbers(column)
        if is_numeric:
            values = read_numbers(column, self.decimal, self._usual_mark).dropna()
            if (values % 1 != 0).any():
                raise ValueError(
                    f"{column.at((values % 1 != 0).idxmax())} is a measurement, not a class; "
                    "choose another --target, or mark this one --categorical."
                )
        if is_numeric and values.abs().max() < 2**53 and not column.text.str.match("0[0-9]").any():
            classes = values.astype("int64" if len(values) == len(column.lines) else "Int64")
            classes = classes.reindex(column.lines)
        else:
            classes = self._labels(name)
        spelled = self.columns[name].text
        spelled = spelled[classes.isna()[spelled.index] & ~spelled.isin(self.missing)]
        if len(spelled):
            warn(
                f"{self.columns[name].at(spelled.index[0])} was read as a missing label; if it is a class, "
                "declare it with --not-missing."
            )
        return classes

    @cached_property
    def _marks(self) -> set[str]:
        columns = (self._present(name) for name in self.columns)
        return {mark for column in columns if kinds.holds_numbers(column) for mark in marks_shown(column)}

    def _usual_mark(self, doubtful: str) -> str | None:
        """The decimal mark for a column of cells like "1.234", if the rest of the file settles it."""
        # Semicolons are the sign of a spreadsheet that writes a thousand as 1.000.
        may_be_continental = self.delimiter == ";"
        if self._marks == {","}:
            return "," if "," in doubtful or may_be_continental else None
        if self._marks == {"."}:
            return "."
        return "." if not self._marks and "." in doubtful and not may_be_continental else None


def open_table(
    path: str | os.PathLike[str],
    expected: Sequence[object] = (),
    *,
    missing: Iterable[str] = (),
    not_missing: Iterable[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
) -> RawTable:
    """Find the table in a file. Column names that are `expected` help to find its sheet and header."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ',', not {decimal!r}.")
    missing, not_missing = frozenset(_several(missing)), frozenset(_several(not_missing))
    if missing & not_missing:
        raise ValueError(f"{quote(min(missing & not_missing))} cannot be both --missing and --not-missing.")
    source, raw = os.fspath(path), _read_bytes(Path(path).expanduser())

    # By content, since "report.xls" is often a CSV and "data.csv" sometimes a workbook.
    delimiter = None
    if raw.startswith(b"PAR1"):
        _refuse_options(source, "Parquet", encoding=encoding, sheet=sheet, header_row=header_row)
        columns = read_parquet(raw, source, expected)
    elif raw.startswith(b"PK\x03\x04"):
        _refuse_options(source, "a workbook", encoding=encoding)
        columns = find_columns(read_workbook(raw, source, sheet, expected), expected, header_row)
    else:
        _refuse_options(source, "a text file", sheet=sheet)
        grid = read_delimited(raw, source, encoding)
        columns, delimiter = find_columns(grid, expected, header_row), grid.delimiter
    return RawTable(source, _by_name(columns, source), delimiter, decimal, missing, not_missing)


def read_table(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    drop: Iterable[str] = (),
    categorical: Iterable[str] = (),
    missing: Iterable[str] = (),
    not_missing: Iterable[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet or xlsx file into float64 and text columns, with NaN for missing cells.

    Whatever is ambiguous raises `ValueError` with the line, the value and the fix; whatever is merely
    suspicious gives a `FileWarning`. Messages name these arguments as the command does: `--not-missing`
    is `not_missing`. Column names are matched in any letter case.

    Args:
        path: The file.
        target: The column of class labels. It stays in the frame under the name given here, so
            `y = frame.pop(target)` takes it out.
        drop: Columns to leave out, such as IDs and dates.
        categorical: Columns whose values are levels even though they look like numbers.
        missing: Further spellings of a missing cell, such as "-999".
        not_missing: Usual spellings of a missing cell, such as "NA", that are labels in this file.
        decimal: "." or ",", for a file whose numbers do not show which it is.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        sheet: The name of the sheet, where a workbook has several tables.
        header_row: The line of the column names, counting from 1.
    """
    drop, categorical = _several(drop), _several(categorical)
    table = open_table(
        path,
        [*([] if target is None else [target]), *drop, *categorical],
        missing=missing,
        not_missing=not_missing,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header_row=header_row,
    )
    frame = table.to_frame(target, drop, categorical)
    return frame if target is None else frame.rename(columns={table.find(target): target})


def _several(values: Iterable[object]) -> list[str]:
    return [values] if isinstance(values, str) else [str(value) for value in values]


def _plain_value(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.astype("str").str.replace(",", "."), errors="coerce")


def _read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a CSV, TSV, Parquet or xlsx file.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    raw = path.read_bytes()
    if not raw.removeprefix(codecs.BOM_UTF8):
        raise ValueError(f"{path} is empty.")
    for signature, kind in _UNREADABLE.items():
        if raw.startswith(signature):
            raise ValueError(f"{path} is {kind}; save the table as CSV, TSV, Parquet or xlsx.")
    return raw


def _refuse_options(source: str, kind: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{source} is {kind}, so --{name.replace('_', '-')} does not apply; omit it.")


def _by_name(columns: list[Column], source: str) -> dict[str, Column]:
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise ValueError(f"{source} has {count} columns named {quote(name)}; give each its own name.")
    return {column.name: column for column in columns}
