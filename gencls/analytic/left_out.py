"""What the closed forms of leave-one-out share. They take each row out of the statistics, in NumPy."""

from typing import Any, NamedTuple

import numpy as np

LEAST_LEFT = 1e-6  # Of a weight or a scatter. With less left, the difference has lost too many digits.


class Without(NamedTuple):
    """One block's fit to all rows, and some rows to take out of it, one at a time.

    Attributes:
        Z: Its columns of those rows, in working units, shape (n, width).
        taken: The weight that each row takes from each class, shape (n, K): zero but for its own.
        own_units: Where the prior is on standardised columns: whether each has its own scale. Else None.
    """

    statistics: Any
    prior: Any
    is_bayes: bool
    Z: Any
    y: np.ndarray
    taken: np.ndarray
    own_units: bool | None = None

    @property
    def weight(self) -> np.ndarray:
        return self.taken.sum(1)


class Factors(NamedTuple):
    """Of each row under the fit without it. All are up to a constant for the row.

    Attributes:
        log_product: Of the factors that are not zero, shape (n, K).
        zeros: How many are zero.
        is_doubtful: Which rows the statistics cannot answer for, so that they must be refitted.
    """

    log_product: np.ndarray
    zeros: np.ndarray | float = 0.0
    is_doubtful: np.ndarray | bool = False


def is_used_up(left: np.ndarray, before: np.ndarray) -> np.ndarray:
    """For each row on the first axis, whether next to nothing is left of anything. NaN is nothing."""
    return (~(left > LEAST_LEFT * before) & (left != before)).reshape(len(left), -1).any(1)


def lone_cells(X: np.ndarray) -> np.ndarray:
    """The cells without which their column would not vary, as a mask of shape (n, d)."""
    lone, n_seen = np.zeros(X.shape, bool), (~np.isnan(X)).sum(0)
    lowest, highest = (X == end.reduce(X, 0) for end in (np.fmin, np.fmax))
    for at_one, at_other in (lowest, highest), (highest, lowest):
        lone |= at_one & ~at_other & (at_other.sum(0) == n_seen - 1)
    return lone
