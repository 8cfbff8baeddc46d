"""Labels for the axes of a user's program's sites."""

from collections.abc import Mapping, Sequence
from typing import Any

from gencls.families.family import Axes
from gencls.families.records import Shapes

Dims = dict[str, tuple[str | None, ...]]
KINDS = ("feature", "class", None)


def read_dims(dims: Any) -> Dims:
    example = '{"beta": ["feature"], "mu": ["class", "feature"]}'
    if not isinstance(dims, Mapping | None):
        raise ValueError(f"dims must be a dict such as {example}, but is {dims!r}.")
    read = {name: [kinds] if isinstance(kinds, str) else kinds for name, kinds in (dims or {}).items()}
    for name, kinds in read.items():
        if not isinstance(kinds, Sequence) or any(kind not in KINDS for kind in kinds):
            raise ValueError(
                f"dims[{name!r}] must list 'feature', 'class' or None for each axis, but is {kinds!r}."
            )
    return {name: tuple(kinds) for name, kinds in read.items()}


def site_axes(shapes: Shapes, dims: Dims, features: list[str], classes: list[str]) -> dict[str, Axes]:
    if unknown := [name for name in dims if name not in shapes]:
        raise ValueError(
            f"dims names {unknown}, but the program's parameters are {list(shapes)}. "
            "A deterministic site is one only if it does not depend on X or y."
        )
    labels = {"feature": features, "class": classes}
    return {name: _of_site(name, shape, dims.get(name), labels) for name, shape in shapes.items()}


def _of_site(
    name: str, shape: tuple[int, ...], kinds: tuple[str | None, ...] | None, labels: dict[str, list[str]]
) -> Axes:
    kinds = (None,) * len(shape) if kinds is None else kinds
    if len(kinds) != len(shape):
        raise ValueError(f"dims[{name!r}] is {list(kinds)}, but that site has shape {shape}. Name each axis.")
    axes: Axes = {}
    for at, (kind, size) in enumerate(zip(kinds, shape, strict=True)):
        if kind is not None and len(labels[kind]) != size:
            raise ValueError(
                f"dims[{name!r}] calls an axis of length {size} {kind!r}, but the data has "
                f"{len(labels[kind])} of those. Write None for an axis that has no such labels."
            )
        titles = [*([] if kind is None else [kind, f"other_{kind}"]), f"{name}_dim_{at}"]
        title = next(title for title in titles if title not in axes)
        axes[title] = list(map(str, range(size))) if kind is None else labels[kind]
    return axes
