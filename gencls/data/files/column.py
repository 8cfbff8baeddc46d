"""What one column of a file holds, and how to point at a cell of it."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

# Exports leave no-break spaces, zero-width marks, NULs and DOS's end-of-file mark around values.
PADDING = " \t\r\n\v\f\x00\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"

Cell = Any  # Text, or a number that the format itself calls a number.
Declared = Literal["levels", "nested", "binary"] | None  # What the file itself says that a column holds.


class FileWarning(UserWarning):
    """The file was read, but something in it deserves a look."""


def warn(message: str) -> None:
    warnings.warn(message, FileWarning, stacklevel=2)


def quote(value: object) -> str:
    """A cell or a name, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def tidy_cell(cell: object) -> Cell:
    return cell if type(cell) in (int, float) else str(cell).strip(PADDING)


class Seen(NamedTuple):
    line: int  # The first.
    times: int


@dataclass
class Column:
    """A column's distinct cells in file order, which is all that the rules for reading it need."""

    name: str
    place: str  # Completed by a line number: "data.csv, line".
    n_rows: int = 0
    # Without the empty one. Of very many, it lists the first, and the first of each odd kind.
    cells: dict[Cell, Seen] = field(default_factory=dict)
    unlisted_numbers: int = 0  # How many rows hold the cells that are not listed.
    unlisted_words: int = 0
    declared: Declared = None
    rises: bool = True  # Each row holds a higher number than the row above, up to `highest`.
    highest: float = -float("inf")

    @property
    def text(self) -> list[str]:
        return [cell for cell in self.cells if isinstance(cell, str)]

    @property
    def n_filled(self) -> int:
        return self.rows_with(self.cells) + self.unlisted_numbers + self.unlisted_words

    @property
    def is_unique(self) -> bool:
        return all(seen.times == 1 for seen in self.cells.values())

    def rows_with(self, cells: Iterable[Cell]) -> int:
        return sum(self.cells[cell].times for cell in cells)

    def first(self, test: Callable[[Cell], Any]) -> Cell | None:
        return next(filter(test, self.cells), None)

    def without(self, test: Callable[[Cell], Any]) -> "Column":
        return replace(self, cells={cell: seen for cell, seen in self.cells.items() if not test(cell)})

    def at(self, cell: Cell, line: int | None = None) -> str:
        """The start of a message about one cell, by default where it first occurs."""
        return f"{self.place} {line or self.cells[cell].line}: {quote(cell)} in column {quote(self.name)}"
