"""What families and models have in common in a saved file."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from gencls.data.units import Units
from gencls.hyperparameters import Flat, Penalty

T = TypeVar("T")
Record = dict[str, Any]
"""A part of a saved file: the manual's words, each for a number, a text, an array, or more of these."""
Shapes = dict[str, tuple[int, ...]]
PENALTIES = {"flat": Flat, "gaussian": Penalty}


class ContradictionError(ValueError):
    """Two fields of a saved file cannot both be right."""


class UndefinedError(ValueError):
    """A saved file names something that no imported module defines."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ContradictionError(otherwise)


def require_shapes(arrays: Mapping[str, Any], shapes: Shapes, what: str) -> None:
    for name, shape in shapes.items():
        found = np.shape(arrays[name])
        require(found == shape, f"{name!r} in its {what} has shape {found}, where the rest implies {shape}")


def defined(name: str, known: Mapping[str, T], what: str) -> T:
    if name not in known:
        raise UndefinedError(f"the {what} {name!r}")
    return known[name]


def prior_record(prior: Any) -> Record:
    """Of a penalty, or of a family's default prior: a named tuple or a dict."""
    if isinstance(prior, Penalty):
        kind = "flat" if isinstance(prior, Flat) else "gaussian"
        return {
            "kind": kind,
            "lam": prior.lam,
            "origin": prior.origin,
            "unit": prior.unit,
            "ridge": prior.ridge,
        }
    return {"kind": "default", **(prior if isinstance(prior, dict) else prior._asdict())}


def read_prior(record: Record, default: Callable[..., T]) -> T | Penalty:
    numbers = {name: value for name, value in record.items() if name != "kind"}
    return default(**numbers) if record["kind"] == "default" else PENALTIES[record["kind"]](**numbers)


def units_record(units: Units) -> Record:
    return {name: getattr(units, name) for name in ("centre", "scale", "kept", "redundant", "loadings")}


def read_units(record: Record, width: int) -> Units:
    units = Units(**record)
    require_shapes(record, {"centre": (width,), "scale": (width,)}, "units")
    used = np.concatenate([units.kept, units.redundant])
    require(len(np.intersect1d(used, np.arange(width))) == len(used), "its units name columns that it lacks")
    require((units.scale > 0).all() and np.isfinite(units.kept_centre).all(), "a column has no valid unit")
    if len(units.redundant):
        require_shapes(record, {"loadings": (len(units.redundant), len(units.kept))}, "units")
    return units
