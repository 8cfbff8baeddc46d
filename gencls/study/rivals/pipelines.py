"""Pipelines that end in a gencls estimator. Each function also takes a bare estimator."""

from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline


def steps_of(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [estimator]
    return [
        inner for _, step in estimator.steps if step not in (None, "passthrough") for inner in steps_of(step)
    ]


def last_step(estimator: Any) -> Any:
    return [None, *steps_of(estimator)][-1]


def with_settings(estimator: Any, **settings: Any) -> Any:
    """An unfitted copy, whose last step has these."""
    copy = clone(estimator)
    last_step(copy).set_params(**settings)
    return copy


def parts_of(value: Any) -> Iterator[Any]:
    """Every estimator in `value`, those in a search's grid included."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from parts_of(inner)
