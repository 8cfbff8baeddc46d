"""Numbers as people write them: with a decimal point or comma, and perhaps thousands separators."""

import re
from collections.abc import Callable
from math import isinf, isnan, nan

from gencls.data.files.column import Cell, Column

MARKS = ".,"
_GAPS = " \xa0\u2009\u202f'’"


def _pattern(decimal: str, thousands: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+)"
    return f"(?:[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+−]?[0-9]+)?)"


_WRITTEN_WITH = {".": re.compile(_pattern(".", ",")), ",": re.compile(_pattern(",", "."))}
_AS_PYTHON = {".": str.maketrans("−", "-", "," + _GAPS), ",": str.maketrans(",−", ".-", "." + _GAPS)}
NUMBER = re.compile(f"(?:{_pattern('.', ',')}|{_pattern(',', '.')})")


def is_number(cell: Cell) -> bool:
    return not isinstance(cell, str) or bool(NUMBER.fullmatch(cell))


def is_padded(cell: Cell) -> bool:
    return isinstance(cell, str) and len(cell) > 1 and cell[0] == "0" and cell.isdecimal()


def value_of(cell: Cell, mark: str) -> float:
    """The number that `cell` is when `mark` is the decimal mark, or NaN."""
    if not isinstance(cell, str) or (cell.isdecimal() and cell.isascii()):
        return float(cell)
    return float(cell.translate(_AS_PYTHON[mark])) if _WRITTEN_WITH[mark].fullmatch(cell) else nan


def first_fraction(column: Column, mark: str) -> Cell | None:
    return column.first(lambda cell: value_of(cell, mark) % 1 > 0)


def marks_shown(column: Column) -> dict[str, str]:
    """Each decimal mark that some cell proves to be in use, with the first such cell, in file order."""
    shown: dict[str, str] = {}
    for cell in column.text:
        marks = [mark for mark in MARKS if _WRITTEN_WITH[mark].fullmatch(cell)]
        if len(marks) == 1:
            shown.setdefault(marks[0], cell)
    return shown


def check_numbers(column: Column, decimal: str | None, usual_mark: Callable[[str], str | None]) -> str:
    """Refuse any cell that is not a finite number, and give the column's decimal mark.

    Without `decimal` the column's own cells decide. Where they cannot ("1,234"), `usual_mark` is asked
    what the rest of the file says about a cell like that one.
    """
    if words := [cell for cell in column.cells if not is_number(cell)]:
        more = column.rows_with(words) + column.unlisted_words - 1
        others = f" (nor are {more} more cells)" if more else ""
        raise ValueError(
            f"{column.at(words[0])} is not a number{others}; correct it, declare it with --missing, "
            "or fit with the column marked --categorical."
        )
    mark = decimal or _decimal_mark(column, usual_mark)
    for cell in column.cells:
        if isnan(value := value_of(cell, mark)):
            raise ValueError(f"{column.at(cell)} is not a number with --decimal {decimal!r}; correct it.")
        if isinf(value):
            raise ValueError(f"{column.at(cell)} is infinite; correct or empty the cell.")
    return mark


def _decimal_mark(column: Column, usual_mark: Callable[[str], str | None]) -> str:
    shown = marks_shown(column)
    if len(shown) == 2:
        earlier, later = shown.values()
        raise ValueError(
            f"{column.at(later)} does not have the decimal mark of {earlier!r} above it; "
            "use a point or a comma throughout."
        )
    if shown:
        return next(iter(shown))
    doubtful = next((cell for cell in column.text if "." in cell or "," in cell), None)
    if doubtful is None:
        return "."
    mark = usual_mark(doubtful)
    if mark is None:
        raise ValueError(
            f"{column.at(doubtful)} could have a decimal mark or a thousands separator; "
            "say which mark is the decimal one with --decimal . or --decimal ,"
        )
    return mark
