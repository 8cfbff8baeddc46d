"""Dates and durations in a file, for a model that was fitted to such columns in Python."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from gencls.data.cells import DURATION, TIME
from gencls.data.files import Reader, Readers, Table
from gencls.data.files.batch import Cells
from gencls.data.files.column import Cell, Column, warn
from gencls.data.files.numbers import is_number
from gencls.data.schema import Schema

# Only a leading year or a month's name tells the day from the month.
_CLEAR_DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?(?!\d)|\d{8}(T|$)"
    r"|(?i:(?=.*\b\d{4}\b).*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))"
)
_FORMS = {
    TIME: "a date; write it as 2024-01-31 or 2024-01-31 18:30",
    DURATION: "a duration; write it as 2 days 06:30:00",
}


def time_readers(schema: Schema, readers: Readers, table: Table, names: Sequence[str]) -> dict[str, Reader]:
    """A reader for each of the model's columns `names` that held dates or durations."""
    found = {}
    for j, (name, kind) in enumerate(zip(names, schema.kinds, strict=True)):
        if kind in _FORMS:
            column = readers.columns[table.find(name)].without(table.markers.among_numbers)
            found[name] = _reader(column, kind, schema.zones.get(j), table.markers.among_numbers)
    return found


def _reader(column: Column, kind: str, zone: str | None, is_missing: Callable[[Cell], bool]) -> Reader:
    def value(cell: Cell) -> pd.Timestamp | pd.Timedelta | None:
        if is_missing(cell) or cell == "NaT":
            return None
        try:
            return _duration(cell) if kind == DURATION else _instant(str(cell), zone)
        except (ValueError, OverflowError):
            where = column.at(cell) if cell in column.cells else f"{cell!r} in column {column.name!r}"
            offset = ", with its offset if the clocks changed then" if zone else ""
            raise ValueError(f"{where} is not clearly {_FORMS[kind]}{offset}.") from None

    # This refuses a bad cell before any row is written.
    dated = [cell for cell in column.cells if value(cell) is not None]
    if zone not in (None, "UTC") and (bare := [cell for cell in dated if pd.Timestamp(str(cell)).tz is None]):
        warn(f"{column.at(bare[0])} has no time zone, and was taken to be in {zone}, as in training.")
    return Reader(column.name, partial(Cells.map, meaning=value, dtype=object))


def _instant(text: str, zone: str | None) -> pd.Timestamp:
    if not _CLEAR_DATE.match(text):
        raise ValueError(text)
    stamp = pd.Timestamp(text)
    return (stamp if stamp.tz else stamp.tz_localize(zone or "UTC")).tz_convert("UTC")


def _duration(cell: Cell) -> pd.Timedelta:
    if is_number(cell):  # pandas would take it for nanoseconds.
        raise ValueError(cell)
    return pd.Timedelta(cell)
