"""A CSV or TSV file becomes batches of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import BinaryIO, cast

import numpy as np
import pandas as pd

from gencls.data.files.batch import Batch, Cells, Numeric, batch_rows
from gencls.data.files.column import PADDING
from gencls.data.files.encoding import find_encoding, open_text
from gencls.data.files.file import File
from gencls.data.files.header import TOP_ROWS, find_header
from gencls.data.files.regular import numbers_among, read_regular

# Commas come last because they also occur inside numbers and names, where the others do not.
DELIMITERS = "\t;|,"
CHARACTERS_PER_CELL = 8
FIRST_ROWS = 200  # A short first batch shows which columns need not be read as text.


class Delimited:
    unit = "line"

    def __init__(
        self, file: File, expected: Sequence[object], encoding: str | None, header_row: int | None
    ) -> None:
        self.title, self.size = file.title, file.size
        self._file, self._encoding = file, find_encoding(file, encoding)
        with self._lines() as (_, lines):
            declared = re.match(r'"?sep=(.)"?\s*$', next(lines, ""))  # Excel's own hint.
        self._separator = declared[1] if declared else max(DELIMITERS, key=self._agreeing_rows)
        self.delimiter: str | None = self._separator
        skipped = 1 if declared else 0
        with self._lines() as (_, lines):
            rows = self._rows(islice(lines, skipped, None), skipped)
            filled = ((line, fields) for line, _, fields in rows if _is_filled(fields))
            self._header, self.names = find_header(filled, self.title, self.unit, expected, header_row)
        self.header_row: int | None = self._header

    def batches(
        self, wanted: Collection[int], numeric: Mapping[int, Numeric]
    ) -> Generator[Batch, None, None]:
        width = len(self.names)
        with self._lines() as (text, lines):
            rows = self._rows(islice(lines, self._header - 1, None), self._header - 1)
            _, passed, _ = next(rows)
            size = CHARACTERS_PER_CELL * width * batch_rows(width)
            first = "" if numeric else "".join(islice(text, min(FIRST_ROWS, batch_rows(width))))
            while block := first or text.read(size) + text.readline():
                first = ""
                done = cast(BinaryIO, text.buffer).tell()
                if regular := read_regular(block, self._separator, width, wanted, numeric):
                    n_rows, columns, last = regular
                    yield Batch(np.arange(n_rows) + passed + 1, columns, done, last)
                    passed += n_rows
                else:
                    records, passed = self._records(block, text, passed)
                    if records:
                        yield self._batch(records, wanted, numeric, done)

    @contextmanager
    def _lines(self) -> Iterator[tuple[io.TextIOWrapper, Iterator[str]]]:
        """The open file, and its lines without the byte-order mark that a named encoding may leave."""
        with open_text(self._file, self._encoding) as text:
            yield text, chain([text.readline().removeprefix("\ufeff")], text)

    def _agreeing_rows(self, delimiter: str) -> int:
        """How many of the first rows this delimiter cuts into the same number of fields."""
        widths: Counter[int] = Counter()
        # An open quote is reported when the file is read in earnest.
        with self._lines() as (_, lines), suppress(csv.Error):
            for fields in islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 4 * TOP_ROWS):
                widths[len(fields)] += len(fields) > 1
        return max(widths.values(), default=0)

    def _rows(self, lines: Iterable[str], passed: int) -> Iterator[tuple[int, int, list[str]]]:
        """Each row's first line, last line and fields. No line is taken before it is needed."""
        span: list[str] = []

        def noted() -> Iterator[str]:
            for line in lines:
                span.append(line)
                yield line

        try:
            for fields in csv.reader(noted(), delimiter=self._separator, skipinitialspace=True):
                if len(span) > 1:
                    # A stray quote swallows the rows below it. Strict parsing tells that from a cell with
                    # a line break, but cannot be used throughout: it refuses a space after a closing quote.
                    next(csv.reader(span, delimiter=self._separator, skipinitialspace=True, strict=True))
                yield passed + 1, passed + len(span), fields
                passed += len(span)
                span.clear()
        except csv.Error:
            raise ValueError(
                f"{self.title}, line {passed + 1}: a quotation mark opens here and is not closed; "
                "remove or close it."
            ) from None

    def _records(self, block: str, rest: Iterable[str], passed: int) -> tuple[dict[int, list[str]], int]:
        """The rows that start in `block`, by line, and the line on which the last one ends."""
        lines = io.StringIO(block, newline="").readlines()
        records, end = {}, passed
        for line, end, fields in self._rows(chain(lines, rest), passed):
            if _is_filled(fields):
                records[line] = fields
            if end >= passed + len(lines):
                break
        return records, end

    def _batch(
        self,
        records: dict[int, list[str]],
        wanted: Collection[int],
        numeric: Mapping[int, Numeric],
        done: int,
    ) -> Batch:
        width = len(self.names)
        uneven = [(line, fields) for line, fields in records.items() if len(fields) != width]
        for line, fields in uneven:
            records[line] = (fields + [""] * width)[:width]
        grid = np.array(list(records.values()), object)
        columns = {j: Cells(pd.Series(grid[:, j], dtype=object)) for j in wanted}
        columns |= numbers_among(grid, numeric) if numeric else {}
        return Batch(np.array(list(records)), columns, done, grid[-1].tolist(), uneven)


def _is_filled(fields: list[str]) -> bool:
    return any(field.strip(PADDING) for field in fields)
