"""Finding the row of column names, below whatever title stands above it."""

from collections.abc import Iterable, Sequence
from itertools import islice

import pandas as pd

from gencls.data.files.column import Cell, quote, warn
from gencls.data.files.missing import MISSING
from gencls.data.files.names import loose_name, tidy_name
from gencls.data.files.numbers import NUMBER

TOP_ROWS = 50  # The header is sought this far down.


def find_header(
    rows: Iterable[tuple[int, Sequence[Cell]]],
    title: str,
    unit: str,
    expected: Sequence[object],
    header_row: int | None,
) -> tuple[int, list[str]]:
    """The header's line and names, from the line and cells of each row that is not blank.

    Names that are `expected` help to tell the header from a title.
    """
    if header_row is None:
        top = dict(islice(rows, 2 * TOP_ROWS))
        if not top:
            raise ValueError(f"{title} is empty.")
        widest = max(map(len, top.values()))
        grid = [[*map(tidy_name, row), *[""] * (widest - len(row))] for row in top.values()]
        header_row = _likeliest(pd.DataFrame(grid, list(top), dtype=object), f"{title}, {unit}", expected)
        rows = top.items()
    line, cells = next((row for row in rows if row[0] >= header_row), (None, ()))
    if line != header_row:
        raise ValueError(f"{title}, {unit} {header_row} is blank, so it cannot be the header (--header-row).")
    return header_row, list(map(tidy_name, cells))


def _likeliest(top: pd.DataFrame, place: str, expected: Sequence[object]) -> int:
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
                f"{place} {header} holds numbers, not column names; add a header above it, "
                f"or pass --header-row {header} if these are the names."
            )
    if header != top.index[0]:
        first = next(cell for cell in top.iloc[0] if cell)
        warn(
            f"{place} {header} was taken as the header, and the text above it ({quote(first)}) "
            "was skipped; choose another with --header-row."
        )
    return int(header)
