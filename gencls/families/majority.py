"""How much of a class has one and the same value in a column, in two passes and constant memory."""

import numpy as np

from gencls.compute.batches import Batch, Batches


def majority_share(rows: Batches, n_classes: int) -> np.ndarray:
    """The commonest value's share of the weight, shape (K, d). It is exact wherever it is over a half."""

    def votes(piece: Batch) -> np.ndarray:
        return np.stack(
            [_vote(piece.X[piece.y == k], piece.weight[piece.y == k]) for k in range(n_classes)], 1
        )

    def weights(piece: Batch) -> np.ndarray:
        member = (piece.y == np.arange(n_classes)[:, None]) * piece.weight
        return np.stack([member @ (piece.X == candidates[piece.y]), member @ ~np.isnan(piece.X)])

    candidates, _ = rows.scan(votes, _merged)
    tied, seen = rows.scan(weights)
    return tied / np.where(seen > 0, seen, 1)


def _vote(X: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Boyer and Moore's majority vote, as a tournament: each column's candidate, and its lead."""
    if len(X) == 0:
        return np.zeros((2, X.shape[1]))
    votes = np.stack([X, weight[:, None] * ~np.isnan(X)])
    while (n := votes.shape[1]) > 1:
        votes = np.concatenate(
            [_merged(votes[:, : n // 2], votes[:, -(n // 2) :]), votes[:, n // 2 : -(n // 2)]], 1
        )
    return votes[:, 0]


def _merged(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    lead = np.where(one[0] == other[0], one[1] + other[1], np.abs(one[1] - other[1]))
    return np.stack([np.where(one[1] >= other[1], one[0], other[0]), lead])
