"""Varied first guesses at a mixture's components. No one kind finds the best optimum on all data."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from gencls.compute.batches import Batch, Batches
from gencls.compute.blas import one_blas_thread
from gencls.messages import say

MOST_ROWS = 20_000
DECIMALS = 6
K_MEANS_STEPS, K_MEANS_TOLERANCE = 30, 1e-4
_shared: ContextVar[dict[Hashable, list[np.ndarray]]] = ContextVar("shared_partitions")


class _Sample(NamedTuple):
    fingerprint: np.ndarray
    points: np.ndarray
    weight: np.ndarray


@contextmanager
def sharing_partitions() -> Iterator[None]:
    """Within it, fits that would work out the same partitions do so only once."""
    token = _shared.set({})
    try:
        yield
    finally:
        _shared.reset(token)


def partitions(
    rows: Batches,
    standardise: Callable[[np.ndarray], np.ndarray],
    width: int,
    n_components: int,
    n_starts: int,
    seed: int,
    may_leave_empty: bool = False,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield (points, component, weight) for each start: by k-means++, around random rows, and at random.

    They depend on the standardised rows as a weighted set: not on units, order, how copies are written, or
    how the rows are split into batches.
    """
    rng = np.random.RandomState(seed)
    direction = rng.standard_normal(width)

    def of_piece(piece: Batch) -> _Sample:
        Z = standardise(piece.X)
        rounded = np.where(np.isnan(Z), 0.0, Z).round(DECIMALS)
        return _Sample((rounded * direction).sum(1), rounded, piece.weight)

    sample = _joined(rows.scan(of_piece, _joined))
    chosen = rng.permutation(len(sample.weight))
    points, weight = sample.points[chosen], sample.weight[chosen]
    if may_leave_empty:
        n_components = min(n_components, len(points))
    elif len(points) < n_components:
        template = "{n_components} needs at least as many distinct rows, and {X} has {}."
        raise ValueError(say(template, len(points), n_components=int(n_components)))
    known = _shared.get({})
    key = sample.fingerprint.tobytes(), weight.tobytes(), n_components, n_starts, seed
    if key not in known:
        kinds = islice(cycle((_by_k_means, _around_rows, _at_random)), n_starts)
        with one_blas_thread:
            known[key] = [kind(points, weight, n_components, rng).astype(np.int32) for kind in kinds]
    for component in known[key]:
        yield points, component, weight


def _joined(*samples: _Sample) -> _Sample:
    """The distinct rows with the lowest lottery numbers, in the order of their fingerprints."""
    fingerprint, points, weight = map(np.concatenate, zip(*samples, strict=True))
    distinct, first, copies = np.unique(fingerprint, return_index=True, return_inverse=True)
    lottery = distinct * 10.0 ** (DECIMALS + 2) % 1
    drawn = lottery <= (
        np.partition(lottery, MOST_ROWS - 1)[MOST_ROWS - 1] if len(lottery) > MOST_ROWS else 1
    )
    return _Sample(distinct[drawn], points[first[drawn]], np.bincount(copies, weight)[drawn])


def _by_k_means(points: np.ndarray, weight: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    centres = _spread_centres(points, weight, k, rng)
    settled = K_MEANS_TOLERANCE * points.var(0).mean()
    for _ in range(K_MEANS_STEPS):
        members = (_nearest(points, centres) == np.arange(k)[:, None]) * weight
        sizes, before = members.sum(1, keepdims=True), centres
        centres = np.divide(members @ points, sizes, out=before.copy(), where=sizes > 0)
        if ((centres - before) ** 2).sum() <= settled:
            break
    return _nearest(points, centres)


def _spread_centres(points: np.ndarray, weight: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    """Greedy k-means++: each centre is the best of a few drawn far from the rest."""
    lengths = (points**2).sum(1)

    def squared_distances(rows: np.ndarray) -> np.ndarray:
        return np.maximum(lengths[rows, None] - 2 * points[rows] @ points.T + lengths, 0)

    chosen = [rng.choice(len(points), p=weight / weight.sum())]
    (gaps,) = squared_distances(np.array(chosen))
    while len(chosen) < k:
        odds = np.cumsum(weight * gaps)
        drawn = np.searchsorted(odds, odds[-1] * rng.uniform(size=2 + int(np.log(k))))
        gaps_with = np.minimum(gaps, squared_distances(drawn))
        best = (gaps_with @ weight).argmin()
        chosen.append(drawn[best])
        gaps = gaps_with[best]
    return points[chosen]


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (points @ centres.T - (centres**2).sum(1) / 2).argmax(1)


def _around_rows(points: np.ndarray, weight: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    centres = rng.choice(len(points), k, replace=False, p=weight / weight.sum())
    return _nearest(points, points[centres])


def _at_random(points: np.ndarray, weight: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    return rng.permutation(len(points)) % k
