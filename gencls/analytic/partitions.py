"""Varied first guesses at a mixture's components. No one kind finds the best optimum on all data."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from gencls.compute.batches import Batch, Batches
from gencls.messages import say

MOST_ROWS = 20_000
DECIMALS = 6


class _Sample(NamedTuple):
    fingerprint: np.ndarray
    points: np.ndarray
    weight: np.ndarray


def partitions(
    rows: Batches,
    standardise: Callable[[np.ndarray], np.ndarray],
    width: int,
    n_components: int,
    n_starts: int,
    seed: int,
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
    if len(points) < n_components:
        template = "{n_components} needs at least as many distinct rows, and {X} has {}."
        raise ValueError(say(template, len(points), n_components=int(n_components)))
    for start in range(n_starts):
        kind = (_by_k_means, _around_rows, _at_random)[start % 3]
        yield points, kind(points, weight, n_components, rng).astype(np.int32), weight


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
    from sklearn.cluster import KMeans  # Slow to import, and only mixtures need it.

    return KMeans(k, n_init=1, max_iter=30, random_state=rng).fit(points, sample_weight=weight).labels_


def _around_rows(points: np.ndarray, weight: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    centres = rng.choice(len(points), k, replace=False, p=weight / weight.sum())
    return pairwise_distances_argmin(points, points[centres])


def _at_random(points: np.ndarray, weight: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    return rng.permutation(len(points)) % k
