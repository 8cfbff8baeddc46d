"""Dates and durations as seconds, in whatever type they come."""

import datetime
import re

import numpy as np
import pandas as pd

from gencls.data.matching import DURATION_TEXT
from gencls.exceptions import warn
from gencls.messages import AboutTheData, Column, Row, say

_OFFSET = re.compile(r"[T ]\d\d.*[-+Z]")


def seconds_since_1970(column: pd.Series, title: str, zone: str | None = None) -> np.ndarray:
    """Times without a zone are in UTC. `zone` is the one that the column had in training."""
    is_typed = column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in ("date", "datetime")
    cells = column if is_typed else column.astype(object).map(_as_date, na_action="ignore")
    times = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce")
    _refuse_unread(column, times, title, "times", "'2024-03-01' or '2024-03-01T09:30:00'")
    if zone not in (None, "UTC") and cells.count() and not _has_zone(cells.dropna().iloc[0]):
        message = (
            f"The times in column {title} have no time zone, so they are taken as UTC, but in training they "
            f"were in {zone}. Say which is meant with .dt.tz_localize."
        )
        warn(AboutTheData(message))
    return (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()


def seconds(column: pd.Series, title: str) -> np.ndarray:
    cells = column if column.dtype.kind == "m" else column.astype(object).map(_as_span, na_action="ignore")
    spans = pd.to_timedelta(cells if cells.count() else cells.astype(object), errors="coerce")
    _refuse_unread(column, spans, title, "durations", "'P1DT2H' or '1 days 02:00:00'")
    return spans.dt.total_seconds().to_numpy()


def _as_date(cell: object) -> object:
    if isinstance(cell, pd.Period):
        return cell.start_time
    if isinstance(cell, str):  # pandas would take a bare number for a year, and "now" for now.
        return cell.strip() if "-" in cell else None
    return cell if isinstance(cell, datetime.date | np.datetime64) else None


def _as_span(cell: object) -> object:
    if isinstance(cell, str):
        return cell.strip() if DURATION_TEXT.match(cell.strip()) else None
    return cell if isinstance(cell, datetime.timedelta | np.timedelta64) else None


def _has_zone(cell: object) -> bool:
    return bool(_OFFSET.search(cell) if isinstance(cell, str) else getattr(cell, "tzinfo", None))


def _refuse_unread(column: pd.Series, read: pd.Series, title: str, held: str, example: str) -> None:
    for row in np.flatnonzero(read.isna().to_numpy() & column.notna().to_numpy()):
        cell = column.iloc[row : row + 1].tolist()[0]
        if not (isinstance(cell, str) and cell.strip() in ("", "NaT")):
            template = "Column {} held {} in training, but now holds {!r}{}. Convert it, or write it like {}."
            raise ValueError(say(template, Column(title), held, cell, Row(int(row)), example))
