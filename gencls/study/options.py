"""Reading the arguments of a study."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gencls.checks import check_choice, check_count


def whole_number(name: str, value: Any, least: int) -> int:
    check_count(name, value, least)
    return int(value)


def read_seed(random_state: Any) -> int:
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    if (seed := whole_number("random_state", random_state, 0)) >= 2**32:
        raise ValueError(f"random_state must be below 2**32, but is {seed}.")
    return seed


def one_or_many(name: str, value: Any) -> list[Any]:
    """`value` as a list that is not empty."""
    several = isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "fit")
    values = list(value) if several else [value]
    if not values:
        raise ValueError(f"{name} is empty. Give at least one, or leave it out for the default.")
    return values


def one_of(name: str, value: Any, known: Sequence[str]) -> str:
    """`value` in lower case, if it is among the `known` names."""
    lowered = value.lower() if isinstance(value, str) else None
    choice = lowered if lowered in known else value
    check_choice(name, choice, known)
    return str(choice)


def counted(number: int, noun: str) -> str:
    """For example '1 row' or '1,200 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
