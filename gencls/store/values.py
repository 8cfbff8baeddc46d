"""A record as JSON and plain arrays. Nothing but what is named here can be built from a file."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpyro.distributions import Distribution

from gencls.families.records import defined
from gencls.hyperparameters import Named
from gencls.scalar_distributions import built, named
from gencls.settings import SETTINGS

Json = Any

# Labels and levels that JSON lacks: tag, type, to text, and back. Subclasses come first.
TEXTS: list[tuple[str, type, Callable[[Any], str], Callable[[str], object]]] = [
    ("$timestamp", datetime.datetime, lambda value: value.isoformat(), pd.Timestamp),
    ("$date", datetime.date, lambda value: value.isoformat(), datetime.date.fromisoformat),
    ("$duration", datetime.timedelta, lambda value: pd.Timedelta(value).isoformat(), pd.Timedelta),
    ("$decimal", Decimal, str, Decimal),
    ("$bytes", bytes, bytes.hex, bytes.fromhex),
    ("$float", float, repr, float),
]


@dataclass
class Codec:
    """Arrays are kept beside the JSON, which refers to them by position."""

    arrays: list[np.ndarray] = field(default_factory=list)

    def encode(self, value: Any) -> Json:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if value is None or type(value) in (bool, int, str) or (type(value) is float and np.isfinite(value)):
            return value
        if isinstance(value, np.ndarray) and value.dtype != object:
            self.arrays.append(value)
            return {"$array": len(self.arrays) - 1}
        if isinstance(value, dict | pd.Series):
            if all(type(key) is str and not key.startswith("$") for key, _ in value.items()):
                return {key: self.encode(item) for key, item in value.items()}
            return {"$mapping": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, list):
            return list(map(self.encode, value))
        tag, content = _tagged(value)
        return {tag: self.encode(content)}

    def decode(self, node: Json) -> Any:
        if isinstance(node, list):
            return list(map(self.decode, node))
        if not isinstance(node, dict):
            return node
        if not any(key.startswith("$") for key in node):
            return {key: self.decode(item) for key, item in node.items()}
        ((tag, content),) = node.items()
        return self.arrays[content] if tag == "$array" else _untagged(tag, self.decode(content))


def _tagged(value: Any) -> tuple[str, Any]:
    if isinstance(value, np.ndarray | tuple):
        return "$tuple" if isinstance(value, tuple) else "$objects", list(value)
    if isinstance(value, pd.Interval):
        return "$interval", [value.left, value.right, value.closed]
    if isinstance(value, pd.Period):
        return "$period", [value.ordinal, value.freqstr]
    if isinstance(value, Named):
        return "$distribution", [value.name, value.arguments]
    if isinstance(value, Distribution):
        if (in_numbers := named(value)) is None:
            raise TypeError(
                f"The prior's {type(value).__name__} cannot be saved, since a file holds only names and "
                "numbers, never code. Use one of NumPyro's own distributions whose arguments are numbers."
            )
        return "$numpyro", in_numbers
    for name, kind in SETTINGS.items():
        if type(value) is kind:
            return "$settings", [name, vars(value)]
    for tag, kind, to_text, _ in TEXTS:
        if isinstance(value, kind):
            return tag, to_text(value)
    raise TypeError(
        f"{value!r}, of type {type(value).__name__}, cannot be saved without pickle. "
        "Use text, numbers or dates for labels, levels and column names."
    )


def _untagged(tag: str, content: Any) -> object:
    match tag:
        case "$mapping":
            return dict(content)
        case "$tuple":
            return tuple(content)
        case "$objects":
            return np.fromiter(content, object)
        case "$interval":
            return pd.Interval(*content)
        case "$period":
            return pd.Period(ordinal=content[0], freq=content[1])
        case "$distribution":
            return Named(content[0], **content[1])
        case "$numpyro":
            return built(content)
        case "$settings":
            return defined(content[0], SETTINGS, "setting")(**content[1])
    return {name: from_text for name, _, _, from_text in TEXTS}[tag](content)
