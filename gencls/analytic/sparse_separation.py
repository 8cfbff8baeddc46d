"""Whether logistic regression's MLE exists on sparse rows, in memory proportional to their non-zeros.

As in `separation`, a separating direction leaves alone the margins that are in doubt at a nearly optimal fit.
Such directions are too many to list here, so least squares projects onto them.
"""

import numpy as np
import scipy.sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import lsqr
from scipy.special import softmax

from gencls.analytic.separation import IN_DOUBT, NO_CHANGE, REAL_CHANGE, warn_untested

PROJECTION_ERROR, MOST_PROJECTION_STEPS = 1e-13, 5000
MOST_SECONDS = 60.0


def direction(design: scipy.sparse.csr_array, y: np.ndarray, theta: np.ndarray) -> np.ndarray | None:
    """A separating direction, shaped as the nearly optimal `theta` (K, columns), or None."""
    rows, rivals = np.nonzero(y[:, None] != np.arange(len(theta)))
    scores = design @ theta.T
    if (scores[rows, y[rows]] > scores[rows, rivals]).all():
        return theta
    in_doubt = softmax(scores, 1)[rows, rivals] > IN_DOUBT
    if in_doubt.all():
        return None
    # A row for each margin, and a column for each coefficient but the first class's, which stay at zero.
    signs = (1.0 * (y[rows] == k) - (rivals == k) for k in range(1, len(theta)))
    margins = scipy.sparse.hstack([scipy.sparse.diags_array(sign) @ design[rows] for sign in signs], "csr")
    found = _raising(margins[~in_doubt], margins[in_doubt], (theta[1:] - theta[0]).ravel())
    return None if found is None else np.r_[np.zeros(theta.shape[1]), found].reshape(theta.shape)


def _raising(
    settled: scipy.sparse.csr_array, doubtful: scipy.sparse.csr_array, guess: np.ndarray
) -> np.ndarray | None:
    """A direction that raises a settled margin, lowers none, and changes no doubtful one."""

    def projected(vector: np.ndarray) -> np.ndarray:
        limits = {"atol": PROJECTION_ERROR, "btol": PROJECTION_ERROR, "iter_lim": MOST_PROJECTION_STEPS}
        return vector - lsqr(doubtful, doubtful @ vector, conlim=0, **limits)[0]

    def separates(vector: np.ndarray) -> bool:
        rises = settled @ vector
        worst = max(-rises.min(), np.abs(doubtful @ vector).max(initial=0))
        return bool(rises.max() > REAL_CHANGE and worst < NO_CHANGE * rises.max())

    gain = settled.sum(0)
    if np.linalg.norm(projected(gain)) <= NO_CHANGE * np.linalg.norm(gain):
        return None  # No direction that is left raises the settled margins' sum.
    if separates(guess := projected(guess)):
        return guess
    zeros = np.zeros(settled.shape[0]), np.zeros(doubtful.shape[0])
    best = linprog(
        -gain, -settled, zeros[0], doubtful, zeros[1], (-1, 1), options={"time_limit": MOST_SECONDS}
    )
    if not best.success:
        warn_untested()
        return None
    return best.x if (settled @ best.x).max() > REAL_CHANGE else None
