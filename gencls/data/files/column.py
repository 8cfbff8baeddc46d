"""One column as the file holds it, and how to point at a cell of it."""

import warnings
from dataclasses import dataclass, replace

import pandas as pd

# Spreadsheets and fixed-width exports leave no-break spaces, zero-width marks and NULs around values.
PADDING = " \t\r\n\x00\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
MISSING = frozenset({"?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
_NO_TEXT, _NO_NUMBERS = pd.Series(dtype="str"), pd.Series(dtype=float)


class FileWarning(UserWarning):
    """The file was read, but something in it deserves a look."""


def warn(message: str) -> None:
    warnings.warn(message, FileWarning, stacklevel=2)


def quote(value: object) -> str:
    """A cell or a name, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True)
class Column:
    """Cells indexed by their line in the file. Each is in `text`, in `stored`, or missing."""

    name: str
    place: str  # Completed by a line number: "data.csv, line".
    lines: pd.Index
    text: pd.Series
    stored: pd.Series  # Numbers that the format itself calls numbers, so they need no parsing.
    is_category: bool = False

    def cell(self, line: int) -> object:
        return self.text[line] if line in self.text.index else self.stored[line]

    def at(self, line: int) -> str:
        """The start of a message about one cell."""
        return f"{self.place} {line}: {quote(self.cell(line))} in column {quote(self.name)}"

    def without(self, markers: frozenset[str]) -> "Column":
        """The column with these spellings counted as missing cells."""
        return replace(self, text=self.text[~self.text.isin(markers)])

    @property
    def is_empty(self) -> bool:
        return self.text.empty and self.stored.empty


def column_from_cells(name: str, place: str, cells: pd.Series) -> Column:
    """Sort cells into text and stored numbers. Dates and booleans count as text."""
    if pd.api.types.is_any_real_numeric_dtype(cells.dtype):
        return Column(name, place, cells.index, _NO_TEXT, cells.dropna())
    text, stored = cells.dropna(), _NO_NUMBERS
    if cells.dtype == object:
        is_number = text.map(lambda cell: type(cell) in (int, float)).astype(bool)
        text, stored = text[~is_number], text[is_number]
    if not isinstance(text.dtype, pd.StringDtype):
        text = text.astype(object).map(str)
    text = text.astype("str").str.strip(PADDING)
    is_category = isinstance(cells.dtype, pd.CategoricalDtype)
    return Column(name, place, cells.index, text[text != ""], stored, is_category)
