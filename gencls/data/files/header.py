"""Finding the row of column names, below whatever title stands above it."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile, islice, zip_longest
from statistics import mode

import pandas as pd

from gencls.data.files.batch import Header, Row
from gencls.data.files.column import quote, warn
from gencls.data.files.missing import MISSING
from gencls.data.files.names import loose_name, tidy_name
from gencls.data.files.numbers import is_number, value_of

TOP_ROWS = 50  # The header is sought this far down.


def find_header(
    rows: Iterable[Row], title: str, unit: str, expected: Sequence[object], given: int | None
) -> Header:
    """From the rows that are not blank. A `given` line of 0 says that there is no header."""
    rows = islice(dropwhile(lambda row: row[0] < (given or 0), rows), 2 * TOP_ROWS)
    top, place = {line: list(map(tidy_name, cells)) for line, cells in rows}, f"{title}, {unit}"
    if given and given not in top:
        raise ValueError(f"{place} {given} is blank, so it cannot be the header (--header-row).")
    if not top:
        raise ValueError(f"{title} is empty.")
    width = mode(map(len, top.values()))
    if given == 0:
        line = max(top, key=lambda line: len(top[line]) == width and (width < 3 or any(top[line][1:])))
        header = Header([f"V{j + 1}" for j in range(width)], line - 1, f"the data from {unit} {line}")
    else:
        _align_names(top, width)
        line = given or _likeliest(top, place, expected)
        header = Header(top[line], line, f"the header on {unit} {line}")
    if line != min(top):
        warn(
            f"{place} {line} was taken as the {'first row' if given == 0 else 'header'}, and the text above "
            f"it ({quote(next(filter(None, top[min(top)]), ''))}) was skipped; --header-row names the header."
        )
    return header


def _is_word(cell: str) -> bool:
    return cell != "" and cell not in MISSING and not is_number(cell)


def _align_names(top: dict[int, list[str]], width: int) -> None:
    """R writes no field above its row labels, and NumPy writes a # before the names."""
    last = max((line for line, row in top.items() if len(row) != width), default=min(top))
    names, below = top[last], [row for line, row in top.items() if line > last]
    if len(names) == width + 1 and names[0] == "#":
        del names[0]
    elif len(names) == width - 1 and any(row[-1] for row in below) and any(map(is_number, below[0])):
        is_title = any(_is_word(a) and is_number(b) for a, b in zip(below[0], below[-1], strict=True))
        labels = {row[0] for row in below if not value_of(row[0], ".") % 1 > 0}
        if len(labels) == len(below) and not is_title and not is_number(names[0]):
            names.insert(0, "")


def _likeliest(rows: dict[int, list[str]], place: str, expected: Sequence[object]) -> int:
    """Names that are `expected` help to tell the header from a title."""
    top = pd.DataFrame(zip_longest(*rows.values(), fillvalue=""), columns=list(rows), dtype=object).T
    # The lower half is taken to be data, and shows which columns the table has.
    top = top.loc[:, (top.iloc[len(top) // 2 :] != "").any()]
    filled, numbers, words = top != "", top.map(is_number), top.map(_is_word)
    is_numeric = numbers.iloc[len(top) // 2 :].any()

    # A title fills few cells. A header fills all but perhaps the first, which may head row numbers.
    is_complete = filled.iloc[:, 1:].all(axis=1)
    candidates = top.index[is_complete | (2 * filled.sum(axis=1) > top.shape[1])][:TOP_ROWS]
    line = candidates[0] if len(candidates) else top.index[0]
    wanted = set(map(loose_name, expected))
    found = {row: len(wanted.intersection(map(loose_name, top.loc[row]))) for row in candidates}
    if any(found.values()):
        line = max(found, key=found.__getitem__)
    elif is_numeric.any() and is_complete.any() and words.loc[is_complete.idxmax()].iloc[1:].all():
        line = is_complete.idxmax()

    # Data shows itself by cells that recur below, and by numbers that are not in order, as years would be.
    names, same = top.loc[line], top.loc[line + 1 :] == top.loc[line]
    values = names[numbers.loc[line]].map(lambda cell: value_of(cell, "."))
    are_in_order = values.is_unique and (values.is_monotonic_increasing or values.is_monotonic_decreasing)
    are_names = are_in_order and (len(values) > 3 or not (values % 1).any())
    like_data = filled.loc[line] & same[~same.all(axis=1)].any() | numbers.loc[line] & (not are_names)
    has_proof = words.loc[line, is_numeric].any() or list(names) == list(map(str, range(len(names))))
    fix = f"pass --no-header, or --header-row {line} if these are the names."
    if not has_proof and filled.loc[line, is_numeric].any() and not any(found.values()):
        raise ValueError(f"{place} {line} holds numbers, not column names; {fix}")
    if like_data.mean() > (0.5 if has_proof else 0):
        warn(f"{place} {line} is the header, but {quote(names[like_data].iloc[0])} looks like data; {fix}")
    return int(line)
