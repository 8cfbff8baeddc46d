"""How the lines of a text file are cut into fields, and how its first lines show that."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, tee
from statistics import fmean, mode

from gencls.data.files.names import loose_name
from gencls.data.files.numbers import is_number

FIELD_END, LINE_END = "\x1f", "\x1e"  # ASCII's own separators, between which nothing needs quotes.
DELIMITERS = "\t;|,"  # Commas come last: they also occur inside numbers and names.
LONGEST_FIELD = 2**24  # It bounds what a stray quote can swallow.
_QUOTED = re.compile(r"""(?<![^\s;|,])(?:(["'])(?:\\.|(?!\1).)*+\1|"(?:[^"]|"")*+")(?![^\s;|,])""")


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # A space stands for any run of spaces and tabs.
    quote: str = '"'

    def cut(self, block: str, rest: Iterator[str]) -> Iterator[str]:
        """Whole lines, with the two ends marked. A row of several, even from `rest`, goes on its first."""
        marked = self._mark(block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block)
        if not self._needs_parsing(marked):
            yield marked.removesuffix("\n").replace("\n", LINE_END) + LINE_END
            return
        pending = zip(io.StringIO(block, newline=""), marked.split("\n"), strict=False)
        following = chain((line for line, _ in pending), rest)
        for line, row in pending:
            fields, n_lines = self._parse(line, following) if self._needs_parsing(row) else ([row], 1)
            yield FIELD_END.join(fields) + LINE_END * n_lines

    def _mark(self, block: str) -> str:
        """Quotes that merely wrap a field are dropped, so that few lines need parsing."""
        q, gap = self.quote, self.delimiter
        edge, least = (r"\s", "+") if gap == " " else (re.escape(gap) + "\n", "*")
        wrapped = rf"{q}(?<![^{edge}]{q})([^{q}\n\t\\]{least}){q}(?![^{edge}])"
        parts = re.split(wrapped, block) if q in block else [block]
        parts[::2] = [part.replace(gap, FIELD_END) for part in parts[::2]]
        if gap != " ":
            return "".join(parts)
        lines = "".join(parts).replace("\t", FIELD_END).split("\n")
        return "\n".join(FIELD_END.join(filter(None, line.split(FIELD_END))) for line in lines)

    def _needs_parsing(self, marked: str) -> bool:
        return self.quote in marked

    def _parse(self, line: str, following: Iterator[str]) -> tuple[list[str], int]:
        lines: Iterator[str] = chain([line], following)
        if self.delimiter == " " or self.quote == "'":  # R and Weka put a backslash before an inner quote.
            lines = (line.replace("\\" + self.quote, 2 * self.quote) for line in lines)
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        (lines, again), usual_limit = tee(lines), csv.field_size_limit(LONGEST_FIELD)
        try:
            reader = csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=True)
            fields = next(reader)
            # A stray quote swallows the rows below it. Strict parsing tells that from a cell with
            # a line break, but cannot be used throughout: it refuses a space after a closing quote.
            if reader.line_num > 1:
                next(csv.reader(again, reader.dialect, strict=True))
        except csv.Error:
            raise ValueError("a quotation mark opens here and is not closed; remove or close it.") from None
        finally:
            csv.field_size_limit(usual_limit)
        return fields, reader.line_num


def find_dialect(top: str, expected: Sequence[object], delimiter: str | None) -> Dialect:
    if delimiter is None:
        bare = _QUOTED.sub("text", top)
        best = max((_Trial(bare, mark) for mark in DELIMITERS), key=lambda trial: trial.agreeing)
        is_one_column = loose_name(top.partition("\n")[0]) in map(loose_name, expected)
        delimiter = " " if not is_one_column and _Trial(bare, " ").beats(best) else best.delimiter
    edge = r"\s" if delimiter == " " else re.escape(delimiter) + "\n"
    rest, n_quoted = re.subn(rf"(?<![^{edge}]) *'(?:\\.|''|[^'\n])*+' *(?![^{edge}])", "", top)
    return Dialect(delimiter, "'" if n_quoted and not re.search(f"(?<![^{edge}]) *['\"]", rest) else '"')


class _Trial:
    """What one delimiter makes of some lines."""

    def __init__(self, text: str, delimiter: str) -> None:
        rows = [line.split(delimiter.strip(" ") or None) for line in text.split("\n") if line.strip()]
        self.delimiter, self.widths = delimiter, list(map(len, rows))
        self.width = mode([n for n in self.widths if n > 1] or [0])
        self.agreeing = self.widths.count(self.width)
        self.is_even = set(self.widths[len(rows) - self.agreeing :]) <= {self.width}  # Below any title.
        cells = [cell for row in rows[1:] if len(row) == self.width for cell in row[:100]]
        self.share_of_numbers = fmean([is_number(cell.strip()) for cell in cells] or [0])

    def beats(self, other: "_Trial") -> bool:
        """Names and labels hold spaces too, so spaces separate fields only where nothing else does well."""
        if self.agreeing > 2 * other.agreeing:
            share = self.agreeing / len(self.widths)
            return share > 0.5 if self.width > 2 else share > 0.75 and self.widths[0] > 1
        mends_tabs = other.delimiter == "\t" and not other.is_even
        finds_numbers = self.share_of_numbers > 0.5 and self.share_of_numbers >= 2 * other.share_of_numbers
        return self.agreeing >= other.agreeing and self.is_even and (mends_tabs or finds_numbers)
