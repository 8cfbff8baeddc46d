"""A text file becomes batches of cells."""

import csv
import io
import re
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from statistics import mode
from typing import Any, BinaryIO, cast

import numpy as np
import pandas as pd

from gencls.data.files.arff import read_declarations
from gencls.data.files.batch import Batch, Cells, Numerics, Source, batch_rows
from gencls.data.files.column import PADDING
from gencls.data.files.dialect import FIELD_END, LINE_END, find_dialect
from gencls.data.files.encoding import find_encoding, open_text
from gencls.data.files.file import File
from gencls.data.files.foreign import LAYOUTS, refuse_foreign
from gencls.data.files.header import find_header
from gencls.data.files.missing import MISSING_AMONG_NUMBERS

CHARACTERS_PER_CELL = 8
FIRST_ROWS = 200  # They show the dialect, and then which columns need not be read as text.
_PADDED = re.compile(rb"0(?<![0-9.]0)(?<![eE][-+]0)[0-9]")  # It starts with a plain byte, for speed.
_BLANK_ROW = re.compile(f"{LINE_END}[{PADDING}{FIELD_END}]*+{LINE_END}")
# Before 3.1, pandas by default drops a number's last digits, and all of them after 17 leading zeros.
EVERY_DIGIT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}


class Delimited(Source):
    unit = "line"

    def __init__(self, file: File, expected: Sequence[object], encoding: str | None, row: int | None) -> None:
        self.title, self.size = file.title, file.size
        self._file, self._encoding = file, encoding or find_encoding(file)
        with open_text(file, self._encoding) as text:
            lines = [_tidy(line).rstrip("\r\n") + "\n" for line in islice(text, FIRST_ROWS)]
            arff, top = read_declarations(chain(lines, text), self.title), "".join(lines)
        if arff and row is not None:
            raise ValueError(f"{self.title} is ARFF, so omit --no-header and --header-row.")
        refuse_foreign(top, self.title, LAYOUTS)
        hint = re.match(r'"?sep=(.)"?[ \t]*\n', top)  # Excel's own.
        self._dialect = arff[0] if arff else find_dialect(top, expected, hint[1] if hint else None)
        self.delimiter = self._dialect.delimiter
        with closing(self._blocks(int(bool(hint)), 1, 1)) as blocks:
            rows = chain.from_iterable(_filled_rows(block, passed) for passed, block, _ in blocks)
            self.header = arff[1] if arff else find_header(rows, self.title, self.unit, expected, row)

    def batches(self, wanted: Collection[int], numeric: Numerics) -> Generator[Batch]:
        width = len(self.header.names)
        size, n_first = CHARACTERS_PER_CELL * width * batch_rows(width), min(FIRST_ROWS, batch_rows(width))
        for passed, block, done in self._blocks(self.header.passed, size, n_first):
            octets = np.frombuffer(raw := block.encode(), np.uint8)
            cuts, ends = (np.flatnonzero(octets == ord(end)) for end in (FIELD_END, LINE_END))
            lines, uneven = passed + 1 + np.arange(len(ends)), []
            widths = np.diff(cuts.searchsorted(ends), prepend=0) + 1
            if (widths != width).any() or _BLANK_ROW.search(LINE_END + block):
                rows = dict(_filled_rows(block, passed))
                lines, uneven = np.array(list(rows)), [row for row in rows.items() if len(row[1]) != width]
                rows.update((line, (fields + [""] * width)[:width]) for line, fields in uneven)
                raw = "".join(FIELD_END.join(fields) + LINE_END for fields in rows.values()).encode()
            if raw:
                columns = _columns(raw, wanted, numeric) if wanted else {}
                columns |= {j: Cells(columns[j].values, "levels") for j in self.header.levels if j in columns}
                last = raw[raw.rfind(LINE_END.encode(), 0, -1) + 1 : -1].decode().split(FIELD_END)
                yield Batch(lines, columns, done, last, uneven)

    def _blocks(self, passed: int, size: int, n_first: int) -> Generator[tuple[int, str, int]]:
        """Below `passed` lines, each block: the lines above it, its cut text and the bytes read so far."""
        with open_text(self._file, self._encoding) as text:
            block = "".join(islice(text, passed, passed + n_first))
            while block:
                rows: list[str] = []
                try:
                    rows.extend(self._dialect.cut(_tidy(block), map(_tidy, text)))
                except ValueError as error:
                    line = passed + "".join(rows).count(LINE_END) + 1
                    raise ValueError(f"{self.title}, line {line}: {error}") from None
                yield passed, (block := "".join(rows)), cast(BinaryIO, text.buffer).tell()
                passed += int(np.count_nonzero(np.frombuffer(block.encode(), np.uint8) == ord(LINE_END)))
                block = text.read(size) + text.readline()


def _tidy(text: str) -> str:
    """Without the characters that would end a cell too soon, or hide a quote."""
    return text.replace("\0", "").replace(FIELD_END, " ").replace(LINE_END, " ").removeprefix("\ufeff")


def _filled_rows(block: str, passed: int) -> Iterator[tuple[int, list[str]]]:
    rows = enumerate(block.split(LINE_END), passed + 1)
    return ((line, row.split(FIELD_END)) for line, row in rows if row.strip(PADDING + FIELD_END))


def _columns(rows: bytes, wanted: Collection[int], numeric: Numerics) -> dict[int, Cells]:
    """Fields that are already cut, as text, or as numbers where they may be and are all finite."""
    mark = mode([one.mark for one in numeric.values()] or ".")  # pandas takes only one.
    padded = any(one.unless_padded for one in numeric.values()) and _PADDED.search(rows)
    stored = {j for j, one in numeric.items() if one.mark == mark and not (padded and one.unless_padded)}
    frame = pd.read_csv(
        io.BytesIO(rows),
        sep=FIELD_END,
        lineterminator=LINE_END,
        quoting=csv.QUOTE_NONE,
        header=None,
        usecols=list(wanted),
        decimal=mark,
        dtype={j: object for j in wanted if j not in stored},
        na_values=dict.fromkeys(stored, ("", *MISSING_AMONG_NUMBERS)),
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
        **EVERY_DIGIT,
    )
    # Text keeps the spelling of whatever is not a finite number, for the message.
    spoilt = [j for j in stored if frame[j].dtype.kind not in "if" or np.isinf(frame[j].to_numpy()).any()]
    return {j: Cells(values) for j, values in frame.items()} | (_columns(rows, spoilt, {}) if spoilt else {})
