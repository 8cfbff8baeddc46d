"""Finding the table in a grid of cells: its header, its columns and its last row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gencls.data.files.column import MISSING, Column, column_from_cells, quote, warn
from gencls.data.files.names import loose_name, tidy_name
from gencls.data.files.numbers import NUMBER, parse_numbers

TOP_ROWS = 50  # The header is sought this far down.
SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|mean|average|median):?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """The rows of a file that are not blank, indexed by line number. An empty cell is ""."""

    source: str
    unit: str  # What the user's editor calls a row.
    cells: pd.DataFrame
    widths: pd.Series | None = None  # Fields on each line, where lines can differ.
    delimiter: str | None = None

    @property
    def place(self) -> str:
        return f"{self.source}, {self.unit}"


def find_columns(grid: Grid, expected: Sequence[object], header_row: int | None) -> list[Column]:
    """The table's columns. Names that are `expected` help to tell the header from a title."""
    if grid.cells.empty:
        raise ValueError(f"{grid.source} is empty.")
    if header_row is None:
        header_row = _find_header(grid, expected)
    elif header_row not in grid.cells.index:
        raise ValueError(f"{grid.place} {header_row} is blank, so it cannot be the header (--header-row).")
    names = [tidy_name(cell) for cell in grid.cells.loc[header_row]]
    body = grid.cells.loc[header_row + 1 :]
    if body.empty:
        raise ValueError(f"{grid.source} has no rows of data below its header on {grid.unit} {header_row}.")
    cells = [column_from_cells(name, grid.place, body[j]) for j, name in enumerate(names)]

    _refuse_ragged_rows(grid, header_row, cells)
    columns = _named_columns(grid, header_row, cells)
    _refuse_repeated_header(columns)
    _refuse_footer(columns)
    return columns


def _find_header(grid: Grid, expected: Sequence[object]) -> int:
    top = grid.cells.head(2 * TOP_ROWS).map(tidy_name)
    # The lower half is taken to be data, and shows which columns the table has.
    used = (top.iloc[len(top) // 2 :] != "").any()
    filled = top.loc[:, used] != ""
    is_number = top.loc[:, used].map(lambda cell: bool(NUMBER.fullmatch(cell)))
    is_numeric = is_number.iloc[len(top) // 2 :].any()
    is_word = filled & ~is_number & ~top.loc[:, used].isin(MISSING)

    # A title fills few cells. A header fills all but perhaps the first, which may head row numbers.
    is_complete = filled.iloc[:, 1:].all(axis=1)
    candidates = top.index[is_complete | (2 * filled.sum(axis=1) > used.sum())][:TOP_ROWS]
    header = candidates[0] if len(candidates) else top.index[0]
    wanted = set(map(loose_name, expected))
    found = {line: len(wanted.intersection(map(loose_name, top.loc[line]))) for line in candidates}
    if any(found.values()):
        header = max(found, key=found.__getitem__)
    elif is_numeric.any():
        complete = is_complete.idxmax()
        if is_complete[complete] and is_word.loc[complete].iloc[1:].all():
            header = complete
        counts_columns = list(top.loc[header, used]) == [str(j) for j in range(used.sum())]
        if not is_word.loc[header, is_numeric].any() and not counts_columns:
            raise ValueError(
                f"{grid.place} {header} holds numbers, not column names; add a header above it, "
                f"or pass --header-row {header} if these are the names."
            )
    if header != top.index[0]:
        first = next(cell for cell in top.iloc[0] if cell)
        warn(
            f"{grid.place} {header} was taken as the header, and the text above it ({quote(first)}) "
            "was skipped; choose another with --header-row."
        )
    return int(header)


def _refuse_ragged_rows(grid: Grid, header_row: int, columns: list[Column]) -> None:
    """A line with a field too few or too many puts values under the wrong names."""
    if grid.widths is None:
        return
    needed = max(j for j, column in enumerate(columns, 1) if column.name)
    widths = grid.widths.loc[header_row + 1 :]
    # Spare separators are harmless, unless a few lines have them: there a value was split in two.
    usual = max(grid.widths[header_row], widths.mode()[0])
    spilled = [column.text.index[0] for column in columns[grid.widths[header_row] :] if not column.is_empty]
    ragged = [*widths.index[(widths < needed) | (widths > usual)][:1], *spilled]
    if ragged:
        line = min(ragged)
        text = (grid.delimiter or "").join(grid.cells.loc[line].iloc[: widths[line]])
        raise ValueError(
            f"{grid.place} {line}: {quote(text)} has {widths[line]} field{'s' * int(widths[line] > 1)}, but "
            f"the header on line {header_row} has {needed}; correct or delete the line, and put quotes "
            f"around any value that contains {grid.delimiter!r}."
        )


def _named_columns(grid: Grid, header_row: int, columns: list[Column]) -> list[Column]:
    columns = [column for column in columns if column.name or not column.is_empty]
    first = columns[0]
    if first.name in ("", "Unnamed: 0") and first.text.is_unique and first.stored.is_unique:
        # pandas and R write their row labels so. Anything with a fraction is a measurement.
        values = parse_numbers(first, ".")
        if len(columns) > 1 and (values % 1 == 0).all():
            warn(f"The first column of {grid.source} has no name; it was skipped as row labels.")
            columns = columns[1:]
    for column in columns:
        if not column.name:
            line = column.text.index.union(column.stored.index)[0]
            raise ValueError(
                f"{grid.place} {line}: {quote(column.cell(line))} is in a column that has no name on "
                f"{grid.unit} {header_row}; name or delete the column, or give the header with --header-row."
            )
    return columns


def _refuse_repeated_header(columns: list[Column]) -> None:
    lines = columns[0].lines
    for column in columns:
        lines = lines.intersection(column.text.index[column.text == column.name])
        if lines.empty:
            return
    if len(columns) > 1:
        raise ValueError(f"{columns[0].place} {lines[0]} repeats the header; delete it.")


def _refuse_footer(columns: list[Column]) -> None:
    """Totals and notes below a table would otherwise be fitted as one more observation."""
    last = columns[0].lines[-1]
    filled = [column for column in columns if last in column.text.index or last in column.stored.index]
    words = [column for column in filled if not _is_number(column, last)]
    novel = [column for column in words if (column.text == column.text[last]).sum() == 1]
    for column in novel:
        is_note = len(filled) == 1 and len(columns) > 2 and " " in column.text[last]
        if is_note or SUMMARY.fullmatch(column.text[last]):
            raise ValueError(f"{column.at(last)} looks like a total or a note below the table; delete it.")
    numeric = [column for column in filled if _is_number(column, last)]
    if numeric and len(words) == len(novel) and all(_ends_in_its_sum(column) for column in numeric):
        raise ValueError(f"{numeric[0].at(last)} is the sum of the cells above it; delete the row of totals.")


def _ends_in_its_sum(column: Column) -> bool:
    for decimal in ".,":
        values = parse_numbers(column, decimal).to_numpy()
        # Fewer terms add up to the next by chance too often.
        if np.count_nonzero(values[:-1]) > 5 and np.isclose(values[:-1].sum(), values[-1], rtol=1e-9, atol=0):
            return True
    return False


def _is_number(column: Column, line: int) -> bool:
    return line in column.stored.index or bool(NUMBER.fullmatch(column.text[line]))
