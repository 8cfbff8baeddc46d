"""Varied first guesses at a mixture's components. No one kind finds the best optimum on all data."""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

MOST_ROWS = 20_000
DECIMALS = 6


def partitions(
    Z: np.ndarray, weight: np.ndarray, n_components: int, n_starts: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield (rows, component, weight) for each start: by k-means++, around random rows, and at random.

    They depend on the standardised rows as a weighted set: not on units, order or how copies are written.
    """
    rng = np.random.RandomState(seed)
    rounded = np.nan_to_num(Z).round(DECIMALS)
    fingerprint = (rounded * rng.standard_normal(Z.shape[1])).sum(1)
    _, first, copies = np.unique(fingerprint, return_index=True, return_inverse=True)
    chosen = rng.permutation(len(first))[:MOST_ROWS]
    points, weight = rounded[first[chosen]], np.bincount(copies, weight)[chosen]
    if len(points) < n_components:
        raise ValueError(
            f"n_components={n_components} needs at least as many distinct rows, and X has {len(points)}."
        )
    for start in range(n_starts):
        kind = (_by_k_means, _around_rows, _at_random)[start % 3]
        yield points, kind(points, weight, n_components, rng).astype(np.int32), weight


def _by_k_means(points: np.ndarray, weight: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    return KMeans(k, n_init=1, max_iter=30, random_state=rng).fit(points, sample_weight=weight).labels_


def _around_rows(points: np.ndarray, weight: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    centres = rng.choice(len(points), k, replace=False, p=weight / weight.sum())
    return pairwise_distances_argmin(points, points[centres])


def _at_random(points: np.ndarray, weight: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    return rng.permutation(len(points)) % k
