"""CSV and TSV bytes become a grid of cells."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pandas as pd
from bs4 import UnicodeDammit

from gencls.data.files.column import PADDING, warn
from gencls.data.files.layout import TOP_ROWS, Grid

# Commas come last because they also occur inside numbers and names, where the others do not.
DELIMITERS = "\t;|,"
ROWS_PER_BLOCK = 20_000

# Its remark on undecodable bytes would only precede our own error.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_delimited(raw: bytes, source: str, encoding: str | None) -> Grid:
    text = _decode(raw, source, encoding)
    lines = io.StringIO(text, newline="").readlines()
    if lines and (declared := re.match(r'"?sep=(.)"?\s*$', lines[0])):  # Excel's own hint.
        delimiter, lines[0] = declared[1], "\n"
    else:
        delimiter = max(DELIMITERS, key=lambda candidate: _agreeing_rows(lines, candidate))

    records = _records(lines, delimiter, source)
    blocks, widths = [], {}
    # In blocks, so that a large file is never held as one Python string per cell.
    while block := dict(islice(records, ROWS_PER_BLOCK)):
        widest = max(map(len, block.values()))
        padded = [fields + [""] * (widest - len(fields)) for fields in block.values()]
        blocks.append(pd.DataFrame(padded, index=list(block), dtype="str"))
        widths.update({line: len(fields) for line, fields in block.items()})
    cells = pd.concat(blocks).fillna("") if blocks else pd.DataFrame()
    return Grid(source, "line", cells, pd.Series(widths), delimiter)


def _decode(raw: bytes, source: str, encoding: str | None) -> str:
    advice = "save it as UTF-8, or name its encoding with --encoding"
    if encoding is not None:
        try:
            return raw.decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding; try utf-8, cp1251 or shift_jis.") from None
        except UnicodeError:
            raise ValueError(f"{source} is not {encoding} text; {advice}.") from None
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if decoded.contains_replacement_characters or text.count("\x00", 0, 8) > 1:
        raise ValueError(f"{source} is not UTF-8, UTF-16 or Windows-1252 text; {advice}.")
    if not (decoded.original_encoding or "utf").startswith("utf"):
        warn(f"{source} is not UTF-8 and was read as {decoded.original_encoding}; if not, use --encoding.")
    return text


def _agreeing_rows(lines: list[str], delimiter: str) -> int:
    """How many of the first rows this delimiter cuts into the same number of fields."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):  # An open quote is reported when the file is read in earnest.
        for fields in islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 4 * TOP_ROWS):
            widths[len(fields)] += len(fields) > 1
    return max(widths.values(), default=0)


def _records(lines: list[str], delimiter: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for fields in reader:
            if reader.line_num > start + 1:
                # A stray quote swallows the rows below it. Strict parsing tells that from a cell with
                # a line break, but cannot be used throughout: it refuses a space after a closing quote.
                span = lines[start : reader.line_num]
                next(csv.reader(span, delimiter=delimiter, skipinitialspace=True, strict=True))
            if any(field.strip(PADDING) for field in fields):
                yield start + 1, fields
            start = reader.line_num
    except csv.Error:
        raise ValueError(
            f"{source}, line {start + 1}: a quotation mark opens here and is not closed; remove or close it."
        ) from None
