"""Finding values among known levels or classes, even if they have come back in another type."""

import datetime
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from numbers import Number

import numpy as np
import pandas as pd

from gencls.checks import listing
from gencls.exceptions import warn
from gencls.messages import AboutTheData

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# A bare number has no unit, and pandas would read the months of P1M as minutes.
DURATION_TEXT = re.compile(r"-?P(?![^T]*[YM])[-T\d]|[-+]?\d+(:\d\d:\d\d|(\.\d+)? ?[A-Za-z])")


def match(values: Sequence[Hashable], known: Sequence[Hashable]) -> np.ndarray:
    """Each value's index among `known`, or −1. Two values of one type match only if they are equal."""
    index = {level: place for place, level in enumerate(known)}
    places = [index.get(value, -1) for value in values]
    by_form: dict[type, dict[Hashable, int]] = {}
    for at, value in enumerate(values):
        if places[at] < 0:
            if (form := _form(value)) not in by_form:
                by_form[form] = _by_alias(known, form)
            if aliases := by_form[form]:
                places[at] = next((aliases[alias] for alias in _aliases(value) if alias in aliases), -1)
    return np.array(places, int)


def as_objects(values: np.ndarray) -> list[Hashable]:
    """`tolist` would make the same time a date in one unit and a number in another."""
    return (pd.Index(values) if values.dtype.kind in "mM" else values).tolist()


def warn_of_no_known_level(
    values: Sequence[Hashable], levels: Sequence[Hashable], title: str, is_all_there_is: bool
) -> None:
    """One new level is ordinary, unless it is an old one in disguise or `is_all_there_is` to go on."""
    is_one_new_level = (
        len(values) == 1
        and _form(values[0]) in set(map(_form, levels))
        and _loosely(values[0]) not in set(map(_loosely, levels))
    )
    if is_all_there_is or not is_one_new_level:
        message = (
            f"No value in column {title} is a level from training, so all count as missing. It holds "
            f"{listing(values, most=3)}, and the levels are {listing(levels, most=3)}. "
            "Code the column as it was coded in training."
        )
        warn(AboutTheData(message))


def _form(value: Hashable) -> type:
    if isinstance(value, Enum):
        return type(value)
    usual = (str, bytes, datetime.datetime, datetime.timedelta, Number)
    return next((form for form in usual if isinstance(value, form)), type(value))


def _by_alias(known: Iterable[Hashable], but_form: type) -> dict[Hashable, int]:
    """An alias that two levels share stands for neither."""
    index: dict[Hashable, int] = {}
    for place, level in enumerate(known):
        if _form(level) is not but_form:
            for alias in _aliases(level):
                index[alias] = place if index.get(alias, place) == place else -1
    return index


def _aliases(value: object) -> Iterator[Hashable]:
    """What a value may have become on its way through a file or another library."""
    if isinstance(value, Enum):
        yield from (value.name, f"{type(value).__name__}.{value.name}")
        value = value.value
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    if isinstance(value, str | Number):
        yield value
    with suppress(ValueError, OverflowError):
        if isinstance(value, pd.Period | pd.Interval):
            yield str(value)
        if isinstance(value, pd.Period):
            yield value.start_time
        is_text = isinstance(value, str)
        if isinstance(value, datetime.date | np.datetime64) or (is_text and _ISO_DATE.match(str(value))):
            yield pd.Timestamp(value)
        elif isinstance(value, datetime.timedelta | np.timedelta64) or (
            is_text and DURATION_TEXT.match(str(value))
        ):
            yield pd.Timedelta(value)


def _loosely(value: Hashable) -> str:
    """Without what is often lost or added on the way: case, padding, quotes, a time zone."""
    if isinstance(value, datetime.datetime):
        value = value.replace(tzinfo=None)
    return str(value).strip().strip("'\"").casefold()
