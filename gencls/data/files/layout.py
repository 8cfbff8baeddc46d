"""What can be wrong with the rows below a header that a person typed."""

import re
from collections import Counter
from collections.abc import Mapping
from math import isclose, isfinite
from statistics import mode

from gencls.data.files.batch import Batch, Row, Source
from gencls.data.files.column import PADDING, Cell, quote, tidy_cell, warn
from gencls.data.files.numbers import MARKS, first_fraction, is_number, value_of
from gencls.data.files.tally import Tally

SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|mean|average|median):?", re.IGNORECASE)
UNNAMED = ("", "Unnamed: 0")


class Layout:
    """Watches the batches go by. Most faults can only be judged once the last is in."""

    def __init__(self, source: Source) -> None:
        self._source, self._place = source, f"{source.title}, {source.unit}"
        self._widths: Counter[int] = Counter()
        self._uneven: dict[tuple[int, bool], Row] = {}  # The first row of each sort.
        self._last_line = 0
        self._last: list[Cell] = []

    def add(self, batch: Batch) -> None:
        width = len(self._source.header.names)
        self._widths[width] += len(batch.lines) - len(batch.uneven)
        for line, fields in batch.uneven:
            self._widths[len(fields)] += 1
            spills = any(field.strip(PADDING) for field in fields[width:])
            self._uneven.setdefault((len(fields), spills), (line, fields))
        self._last_line, self._last = int(batch.lines[-1]), list(batch.last)

    def checked(self, tallies: Mapping[int, Tally]) -> dict[int, Tally]:
        """The columns that belong to the table."""
        self._refuse_ragged_rows()
        columns = self._named(tallies)
        repeats = [seen.line for column in columns.values() if (seen := column.cells.get(column.name))]
        if len(repeats) > 1 and 2 * repeats.count(line := mode(repeats)) > len(columns):
            raise ValueError(f"{self._place} {line} repeats the header; delete it, or pass --no-header.")
        self._refuse_footer(columns)
        return columns

    def _refuse_ragged_rows(self) -> None:
        """A line with a field too few or too many puts values under the wrong names."""
        header, delimiter = self._source.header, self._source.delimiter or ""
        needed = max(j for j, name in enumerate(header.names, 1) if name)
        # Spare separators are harmless, unless a few lines have them: there a value was split in two.
        usual = max(len(header.names), max(sorted(self._widths), key=self._widths.__getitem__))
        for (width, spills), (line, fields) in self._uneven.items():
            if spills or not needed <= width <= usual:
                raise ValueError(
                    f"{self._place} {line}: {quote(delimiter.join(fields))} has {width} "
                    f"field{'s' * (width > 1)}, but {header.origin} has {needed}; "
                    f"correct or delete the line, and put quotes around any value that holds {delimiter!r}."
                )

    def _named(self, columns: Mapping[int, Tally]) -> dict[int, Tally]:
        source = self._source
        columns = {j: column for j, column in columns.items() if column.name or column.cells}
        position, first = next(iter(columns.items()))
        # pandas and R write their row labels so. Anything with a fraction is a measurement.
        are_labels = first.is_unique and first_fraction(first, ".") is None
        if first.name in UNNAMED and are_labels and len(columns) > 1:
            warn(f"The first column of {source.title} has no name; it was skipped as row labels.")
            del columns[position]
        for column in columns.values():
            if not column.name:
                cell, seen = next(iter(column.cells.items()))
                raise ValueError(
                    f"{self._place} {seen.line}: {quote(cell)} is in a column that has no name in "
                    f"{source.header.origin}; name or delete the column, or see --header-row and --no-header."
                )
        return columns

    def _refuse_footer(self, columns: Mapping[int, Tally]) -> None:
        """Totals and notes below a table would otherwise be fitted as one more observation."""
        last = {j: tidy_cell(self._last[j]) for j in columns}
        filled = [j for j, cell in last.items() if cell != ""]
        words = [j for j in filled if not is_number(last[j])]
        novel = [j for j in words if last[j] not in columns[j].cells or columns[j].cells[last[j]].times == 1]
        for j in novel:
            is_note = len(filled) == 1 and len(columns) > 2 and " " in last[j]
            if is_note or SUMMARY.fullmatch(last[j]):
                where = columns[j].at(last[j], self._last_line)
                raise ValueError(f"{where} looks like a total or a note below the table; delete it.")
        numeric = [j for j in filled if is_number(last[j])]
        if numeric and words == novel and all(_is_sum(last[j], columns[j]) for j in numeric):
            where = columns[numeric[0]].at(last[numeric[0]], self._last_line)
            raise ValueError(f"{where} is the sum of the cells above it; delete the row of totals.")


def _is_sum(last: Cell, tally: Tally) -> bool:
    for mark, total, n_terms in zip(MARKS, tally.sums.tolist(), tally.n_terms, strict=True):
        value = value_of(last, mark)
        # Fewer terms add up to the next by chance too often.
        if isfinite(total) and n_terms - (value != 0) > 5 and isclose(total - value, value, rel_tol=1e-9):
            return True
    return False
