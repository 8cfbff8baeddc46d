"""Whether logistic regression's MLE exists.

It does not if some direction of the coefficients lowers no row's margin over any other class and raises
one: the classes are then completely or quasi-completely separated. Finding it is a linear programme.
A nearly optimal fit shrinks that programme, most often to nothing, because a separating direction
cannot change the margins that are still in doubt there.
"""

import numpy as np
import scipy.sparse
from scipy.linalg import null_space
from scipy.optimize import linprog
from scipy.special import softmax

from gencls.compute.memory import require_memory

IN_DOUBT = 1e-5  # The probability of a wrong class, from which that margin counts as in doubt.
UNCHANGED = 1e-11  # The relative, squared change of those margins below which a direction leaves them be.
ROWS_PER_PARAMETER = 20


def separating_direction(design: np.ndarray, y: np.ndarray, theta: np.ndarray) -> np.ndarray | None:
    """A separating direction or None, given nearly optimal coefficients. Both have shape (K, columns)."""
    contrasts = null_space(np.ones((1, len(theta))))
    some = np.linspace(
        0, len(y) - 1, min(len(y), ROWS_PER_PARAMETER * max(design.shape[1], 10) * len(theta))
    ).astype(int)
    if len(some) < len(y) and _free_directions(design[some], y[some], theta, contrasts).size == 0:
        return None  # If a part of the rows pins every direction down, all of them do.
    scores = design @ theta.T
    if ((scores[np.arange(len(y)), y][:, None] > scores).sum(1) == len(theta) - 1).all():
        return theta
    free = _free_directions(design, y, theta, contrasts)
    if free.size == 0:
        return None
    directions = np.einsum("ka,aim->kim", contrasts, free.reshape(len(theta) - 1, design.shape[1], -1))
    rows, rivals = np.nonzero(~_in_doubt(scores, y) & (y[:, None] != np.arange(len(theta))))
    changes = np.einsum("ni,kim->nkm", design, directions, optimize=True)
    margins = changes[rows, y[rows]] - changes[rows, rivals]
    margins[np.abs(margins) < 1e-7] = 0
    margins = margins[margins.any(1)]
    if margins.size == 0:
        return None
    best = linprog(-margins.sum(0), scipy.sparse.csr_array(-margins), np.zeros(len(margins)), bounds=(-1, 1))
    return directions @ best.x if best.success and (margins @ best.x).max() > 1e-5 else None


def _in_doubt(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (softmax(scores, 1) > IN_DOUBT) & (y[:, None] != np.arange(scores.shape[1]))


def _free_directions(
    design: np.ndarray, y: np.ndarray, theta: np.ndarray, contrasts: np.ndarray
) -> np.ndarray:
    """An orthonormal basis of the directions that change no margin in doubt."""
    in_doubt = _in_doubt(design @ theta.T, y)
    n_classes, width = theta.shape
    what = f"Testing {theta.size:,} coefficients for separation"
    require_memory(4 * theta.size**2, what, "Use method='map', whose estimate always exists.")
    gram = np.zeros((n_classes, width, n_classes, width))
    for own in range(n_classes):
        members, doubts = design[y == own], in_doubt[y == own]
        for rival in np.flatnonzero(doubts.any(0)):
            part = members[doubts[:, rival]].T @ members[doubts[:, rival]]
            gram[own, :, own] += part
            gram[rival, :, rival] += part
            gram[own, :, rival] -= part
            gram[rival, :, own] -= part
    reduced = np.einsum("ka,kilj,lb->aibj", contrasts, gram, contrasts, optimize=True)
    sizes, directions = np.linalg.eigh(reduced.reshape((n_classes - 1) * width, -1))
    return directions[:, sizes <= UNCHANGED * sizes[-1]]
