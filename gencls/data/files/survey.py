"""The first pass over a table, which learns all that decides how its cells are read."""

from collections.abc import Collection
from contextlib import closing

from gencls.data.files import tally as trait
from gencls.data.files.batch import Numeric
from gencls.data.files.column import Column
from gencls.data.files.kinds import ID_NAME
from gencls.data.files.layout import UNNAMED, Layout
from gencls.data.files.table import Table
from gencls.data.files.tally import MOST_NUMBERS, Tally
from gencls.data.labels import MOST_LEVELS


def survey(table: Table, labels: Collection[str]) -> dict[str, Column]:
    """The table's columns by name. Those in `labels` have all their levels listed, though they be numbers."""
    # Unless commas stand in numbers, a point can only be a decimal point, and nothing has to prove it.
    # Nearly every file is so, and the others are begun again as soon as they show it.
    columns = _survey(table, labels, trusts_points=table.source.delimiter != ";" and table.decimal != ",")
    columns = columns or _survey(table, labels, trusts_points=False) or {}
    return {column.name: column for column in columns.values()}


def _survey(table: Table, labels: Collection[str], trusts_points: bool) -> dict[int, Tally] | None:
    source = table.source
    tallies = {j: _tally(table, name, labels) for j, name in enumerate(source.header.names)}
    layout = None if source.header.origin is None else Layout(source)
    numeric: dict[int, Numeric] = {}
    with closing(table.batches("Checking", tallies, numeric)) as batches:
        for batch in batches:
            for j, tally in tallies.items():
                tally.add(batch.columns[j], batch.lines)
            if layout is not None:
                layout.add(batch)
            if trusts_points and any(tally.has(trait.ANY_COMMA) for tally in tallies.values()):
                if numeric:
                    return None
                trusts_points = False
            for j, tally in tallies.items():
                mark = "." if trusts_points or tally.has(trait.POINT_ONLY) else ","
                if tally.has_many_numbers and (mark == "." or tally.has(trait.COMMA_ONLY)):
                    numeric[j] = Numeric(mark, unless_padded=not tally.has(trait.FRACTION | trait.PADDED))

    if not tallies or not tallies[0].n_rows:
        below = "" if layout is None else f" below {source.header.origin}"
        raise ValueError(f"{source.title} has no rows of data{below}.")
    return tallies if layout is None else layout.checked(tallies)


def _tally(table: Table, name: str, labels: Collection[str]) -> Tally:
    # Where a column's numbers may name classes, levels or rows, each one matters.
    most = MOST_LEVELS if name in labels or name in UNNAMED or ID_NAME.fullmatch(name) else MOST_NUMBERS
    return Tally(name, table.place, markers=table.markers, most_numbers=most)
