"""The quick way through CSV: pandas' C parser, for text in which each line is one full row.

That parser pads a short row and cannot tell a row's line. So it is only believed where counting shows
that there was nothing of the kind, and everything else is left to the `csv` module.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gencls.data.files.batch import Cells, Numeric
from gencls.data.files.missing import MISSING_AMONG_NUMBERS

_MISSING = ["", *MISSING_AMONG_NUMBERS]
_PADDED = re.compile(rb"0(?<![0-9.]0)(?<![eE][-+]0)[0-9]")  # It starts with a plain byte, for speed.


def read_regular(
    block: str, delimiter: str, width: int, wanted: Collection[int], numeric: Mapping[int, Numeric]
) -> tuple[int, dict[int, Cells], list[str]] | None:
    """The number of rows, the columns and the last row; or None if the text is not regular."""
    if delimiter == " " or not delimiter.isascii() or "\x00" in block or "\ufeff" in block:
        return None
    block = block.replace("\r\n", "\n") if "\r" in block else block
    if "\r" in block:
        return None
    raw = block.encode()
    mark, stored = _stored_columns(raw, delimiter, numeric)
    try:
        columns = _parse(raw, delimiter, width, mark, stored)
        # Text keeps the spelling of whatever is not a finite number, for the message.
        if spoilt := [j for j in stored if j in columns and not _are_numbers(columns[j].values)]:
            columns |= _parse(raw, delimiter, width, mark, (), usecols=spoilt)
        last = block[block.rfind("\n", 0, -1) + 1 :]
        fields = next(csv.reader([last], delimiter=delimiter, skipinitialspace=True))
    except (ValueError, OverflowError, IndexError, csv.Error):
        return None

    n_rows, octets = len(columns[0].values), np.frombuffer(raw, np.uint8)
    if len(columns) != width or n_rows != np.count_nonzero(octets[:-1] == ord("\n")) + 1:
        return None
    # A long row is an error to the parser, so where the separators add up, no row is short.
    spare = np.count_nonzero(octets == ord(delimiter)) - n_rows * (width - 1)
    if spare != (_quoted(columns.values(), delimiter) if '"' in block else 0) or _has_blank_row(columns):
        return None
    return n_rows, {j: columns[j] for j in wanted}, fields


def numbers_among(grid: np.ndarray, numeric: Mapping[int, Numeric]) -> dict[int, Cells]:
    """The `numeric` columns of cells that the `csv` module has cut, where they are all plain numbers."""
    block = "".join("\t".join(row) + "\tx\n" for row in grid[:, list(numeric)].tolist())  # No row is blank.
    width, by_place = len(numeric) + 1, dict(enumerate(numeric.values()))
    regular = None if '"' in block else read_regular(block, "\t", width, by_place, by_place)
    if regular is None or regular[0] != len(grid):
        return {}
    return {j: cells for j, cells in zip(numeric, regular[1].values(), strict=True) if cells.is_stored}


def _stored_columns(raw: bytes, delimiter: str, numeric: Mapping[int, Numeric]) -> tuple[str, set[int]]:
    """The parser takes one decimal mark, so it gets the commonest."""
    marks = Counter(column.mark for column in numeric.values() if column.mark != delimiter)
    mark = max(marks, key=marks.__getitem__, default=".")
    stored = {j for j, column in numeric.items() if column.mark == mark}
    watched = {j for j in stored if numeric[j].unless_padded}
    return mark, stored - watched if watched and _PADDED.search(raw) else stored


def _parse(
    raw: bytes, delimiter: str, width: int, mark: str, stored: Collection[int], **options: Any
) -> dict[int, Cells]:
    frame = pd.read_csv(
        io.BytesIO(raw),
        sep=delimiter,
        decimal=mark,
        header=None,
        dtype={j: object for j in range(width) if j not in stored},
        na_values=dict.fromkeys(stored, _MISSING),
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        engine="c",
        **options,
    )
    return {j: Cells(values) for j, values in frame.items()}


def _are_numbers(values: pd.Series) -> bool:
    return values.dtype.kind in "if" and not np.isinf(values.to_numpy()).any()


def _quoted(columns: Collection[Cells], delimiter: str) -> int:
    """How often the delimiter stands inside a cell."""
    return sum("".join(cells.values.to_numpy()).count(delimiter) for cells in columns if not cells.is_stored)


def _has_blank_row(columns: Mapping[int, Cells]) -> bool:
    """Also if a row holds only missing numbers, whose spelling is lost."""
    blank: Any = True
    for cells in columns.values():
        if cells.is_stored:
            blank &= np.isnan(cells.values.to_numpy())
        else:
            codes, distinct = cells.coded
            blank &= (np.array(distinct, object) == "")[codes]
        if not blank.any():
            return False
    return True
