"""Numbers as people write them: with a decimal point or comma, and perhaps thousands separators."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from gencls.data.files.column import MISSING, Column

_GAPS = " \xa0\u2009\u202f'’"
_MISSING_WORDS = frozenset(
    spelling(word) for word in (*MISSING, "none") for spelling in (str, str.lower, str.upper, str.title)
)


def _pattern(decimal: str, thousands: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+)"
    return f"(?:[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+−]?[0-9]+)?)"


_WRITTEN_WITH = {".": _pattern(".", ","), ",": _pattern(",", ".")}
NUMBER = re.compile(f"(?:{'|'.join(_WRITTEN_WITH.values())})")
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_WITH_COMMA = re.compile(_WRITTEN_WITH[","])


def plain_numbers(column: Column) -> pd.Series | None:
    """The values of a column that a program wrote and that leaves no doubt, else None.

    A shortcut past the rest of this module, whose checks cost minutes on thousands of columns.
    """
    cells = column.text.tolist()
    if column.is_category or bool(cells) == bool(len(column.stored)) or not all(map(_PLAIN.fullmatch, cells)):
        return None
    pointed = [cell for cell in cells if "." in cell]
    if pointed and all(map(_WITH_COMMA.fullmatch, pointed)):
        return None
    values = np.array(cells, dtype=float) if cells else column.stored.to_numpy(float)
    if not np.isfinite(values).all():
        return None
    return pd.Series(values, (column.text if cells else column.stored).index).reindex(column.lines)


def without_missing_words(column: Column) -> Column:
    """Among numbers, "None" or "na" can only mean a missing cell; among labels they may be levels."""
    return column.without(_MISSING_WORDS)


def parse_numbers(column: Column, decimal: str) -> pd.Series:
    """The cells that are numbers when `decimal` is the decimal mark, in file order."""
    text = column.text[column.text.str.fullmatch(_WRITTEN_WITH[decimal])]
    text = text.str.replace(f"[{',' if decimal == '.' else '.'}{_GAPS}]", "", regex=True)
    text = text.str.replace(",", ".").str.replace("−", "-")
    return pd.concat([text.astype(float), column.stored.astype(float)]).sort_index()


def marks_shown(column: Column) -> dict[str, int]:
    """Each decimal mark that some cell proves to be in use, with the first such line."""
    text = column.text[column.text.str.contains("[.,]")]
    point, comma = (text.str.fullmatch(_WRITTEN_WITH[mark]) for mark in ".,")
    proofs = {".": text.index[point & ~comma], ",": text.index[comma & ~point]}
    return {mark: lines[0] for mark, lines in proofs.items() if len(lines)}


def read_numbers(column: Column, decimal: str | None, usual_mark: Callable[[str], str | None]) -> pd.Series:
    """The column as float64, with NaN for missing cells.

    Without `decimal` the column's own cells decide. Where they cannot ("1,234"), `usual_mark` is asked
    what the rest of the file says about a cell like that one.
    """
    column = without_missing_words(column)
    stray = column.text.index[~column.text.str.fullmatch(NUMBER.pattern)]
    if len(stray):
        others = f" (nor are {len(stray) - 1} more cells)" if len(stray) > 1 else ""
        raise ValueError(
            f"{column.at(stray[0])} is not a number{others}; correct it, declare it with --missing, "
            "or fit with the column marked --categorical."
        )
    values = parse_numbers(column, decimal or _decimal_mark(column, usual_mark))
    unread = column.text.index.difference(values.index)
    if len(unread):
        raise ValueError(f"{column.at(unread[0])} is not a number with --decimal {decimal!r}; correct it.")
    if np.isinf(values).any():
        raise ValueError(f"{column.at(np.isinf(values).idxmax())} is infinite; correct or empty the cell.")
    return values.reindex(column.lines)


def _decimal_mark(column: Column, usual_mark: Callable[[str], str | None]) -> str:
    shown = marks_shown(column)
    if len(shown) == 2:
        earlier, later = sorted(shown.values())
        raise ValueError(
            f"{column.at(later)} does not have the decimal mark of {column.text[earlier]!r} above it; "
            "use a point or a comma throughout."
        )
    if shown:
        return next(iter(shown))
    doubtful = column.text[column.text.str.contains("[.,]")]
    if doubtful.empty:
        return "."
    mark = usual_mark(doubtful.iloc[0])
    if mark is None:
        raise ValueError(
            f"{column.at(doubtful.index[0])} could have a decimal mark or a thousands separator; "
            "say which mark is the decimal one with --decimal . or --decimal ,"
        )
    return mark
