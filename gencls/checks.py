"""Checks of settings, with messages that name the argument."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from gencls.messages import Setting, Wording, say


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(
            say("{} must be a whole number of at least {}, but is {!r}.", Setting(name), least, value)
        )


def check_number(name: str, value: Any, *, zero_allowed: bool = False) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or value < 0 or (value == 0 and not zero_allowed):
        kind = "non-negative" if zero_allowed else "positive"
        raise ValueError(say("{} must be a finite, {} number, but is {!r}.", Setting(name), kind, value))


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(say("{} must be True or False, but is {!r}.", Setting(name), value))


def check_choice(name: str | Wording, value: Any, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        what = Setting(name) if isinstance(name, str) else name
        raise ValueError(say("{} must be one of {}, but is {!r}.", what, listing(choices, most=20), value))


def listing(items: Iterable[Any], most: int = 5) -> str:
    """The first few items, quoted, and how many more there are."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def columns(names: np.ndarray) -> str:
    return f"column{'s' * (len(names) > 1)} {listing(names)}"


def check_seed(random_state: Any) -> None:
    is_seed = isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32
    if not is_seed and not isinstance(random_state, np.random.RandomState | np.random.Generator | None):
        raise ValueError(
            "random_state must be None, a whole number from 0 to 2**32 − 1 or a NumPy generator, "
            f"but is {random_state!r}."
        )


def seed_from(random_state: Any) -> int:
    check_seed(random_state)
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int((random_state or np.random).randint(2**31))
