"""The nested training sets of a learning curve."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from gencls.messages import say
from gencls.study.design.dataset import StudyData
from gencls.study.design.plan import Split
from gencls.study.options import counted, one_or_many


def nested_subsets(
    data: StudyData, pools: list[Split], train_sizes: Any, seed: int
) -> dict[int, list[Split]]:
    """For each size, each of the `pools` with so many of its training rows."""
    rng = np.random.default_rng(seed)
    sizes = _sizes(train_sizes, data, min(len(pool.train) for pool in pools))
    orders = np.array([_stratified_order(pool.train, data.codes, sizes[-1], rng) for pool in pools])
    return {
        size: [pool._replace(train=rows) for pool, rows in zip(pools, np.sort(orders[:, :size]), strict=True)]
        for size in sizes
    }


def _stratified_order(rows: np.ndarray, codes: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` of `rows`, shuffled so that each long enough prefix has every class, in about its proportion."""
    rows = rng.permutation(rows)
    position, codes = np.empty(len(rows)), codes[rows]
    counts = np.bincount(codes)
    for code, count in enumerate(counts):
        members = np.flatnonzero(codes == code)
        position[members] = np.arange(0.5, count) / count
        position[members[:1]] = 0
    early = np.flatnonzero(position <= (size + len(counts)) / len(rows))  # No later row can be among them.
    return rows[early[np.argsort(position[early], kind="stable")[:size]]]


def _sizes(train_sizes: Any, data: StudyData, most: int) -> list[int]:
    fewest, sizes = 2 if data.classes is None else len(data.classes), set()
    for given in one_or_many("train_sizes", train_sizes):
        if isinstance(given, Integral):
            size = int(given)
        elif isinstance(given, Real) and 0 < float(given) <= 1:
            size = round(float(given) * most)
        elif isinstance(given, Real) and float(given).is_integer():
            size = round(float(given))
        else:
            raise ValueError(
                say("{train_sizes} takes whole numbers of rows or fractions up to 1, not {!r}.", given)
            )
        if not fewest <= size <= most:
            template = "{train_sizes} asks for {}, but a training set here can have from {} to {}."
            raise ValueError(say(template, counted(size, "row"), fewest, most))
        sizes.add(size)
    return sorted(sizes)
