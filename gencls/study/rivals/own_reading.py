"""Estimators that say for themselves how a table's columns are read."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from sklearn.compose import ColumnTransformer

from gencls.estimators.naive_bayes import NaiveBayes
from gencls.estimators.pool import Pool
from gencls.study.design.dataset import ReadsColumn
from gencls.study.rivals.pipelines import steps_of


def table_reader(estimator: Any) -> ColumnTransformer | NaiveBayes | None:
    """The part that is first to see X, inside any pipelines and searches, if it reads tables."""
    first = next(iter(steps_of(estimator)), None)
    if isinstance(first, ColumnTransformer | NaiveBayes):
        return first
    # Searches and calibrators hand on rows as they are. An ensemble may make an array of them.
    return table_reader(getattr(first, "estimator", None)) if hasattr(first, "cv") else None


def own_reading(estimators: Any) -> ReadsColumn:
    """For estimators as the user gave them: alone, or in lists and dicts."""
    readers = [reader for reader in map(table_reader, _each(estimators)) if reader is not None]

    def is_read(name: Hashable, position: int) -> bool:
        return any(
            isinstance(reader, ColumnTransformer)
            or isinstance(reader.families, str)
            or (
                isinstance(reader.families, Mapping)
                and not reader.families.keys().isdisjoint([name, position])
            )
            for reader in readers
        )

    return is_read


def _each(given: Any) -> Iterator[Any]:
    if isinstance(given, Mapping | list | tuple):
        for one in given.values() if isinstance(given, Mapping) else given:
            yield from _each(one)
    elif isinstance(given, Pool):
        yield from _each(given.estimators)
    else:
        yield given
