"""Whether logistic regression's MLE exists.

It does not if some direction of the coefficients lowers no row's margin over any other class and raises
one: the classes are then completely or quasi-completely separated. Finding it is a linear programme.
A nearly optimal fit shrinks that programme, most often to nothing, because a separating direction
cannot change the margins that are still in doubt there.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np
import scipy.sparse
from scipy.linalg import null_space
from scipy.optimize import linprog
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from gencls.compute.batches import Batch, Batches
from gencls.compute.memory import require_memory
from gencls.compute.rows import add
from gencls.exceptions import warn
from gencls.messages import Message, say

T = TypeVar("T")
_USE_MAP = say("Use {method}, whose estimate always exists.", method="map")
IN_DOUBT = 1e-5  # The probability of a wrong class, from which that margin counts as in doubt.
UNCHANGED = 1e-11  # The relative, squared change of those margins below which a direction leaves them be.
NO_CHANGE, REAL_CHANGE = 1e-7, 1e-5  # Of one margin.
ROWS_PER_PARAMETER = 20
MOST_NEW_CONSTRAINTS = 5000
MOST_MARGINS = 2**20  # That are worked out at once.
PROGRAMME_METHODS = ("highs", True), ("highs-ipm", True), ("highs-ds", False)  # With or without presolving.


@dataclass(frozen=True, eq=False)
class Separation:
    """Attributes:
    design: From rows of the numeric matrix to the columns that the coefficients multiply.
    theta: Nearly optimal coefficients, shape (K, columns).
    """

    rows: Batches
    design: Callable[[np.ndarray], np.ndarray]
    theta: np.ndarray

    def direction(self, n_rows: int) -> np.ndarray | None:
        """A separating direction, shaped as `theta`, or None. It warns if it cannot tell."""
        n_classes, width = self.theta.shape
        step = n_rows // (ROWS_PER_PARAMETER * max(width, 10) * n_classes)
        if step > 1 and replace(self, rows=self.rows.thinned(step))._free_directions().size == 0:
            return None  # If a part of the rows pins every direction down, all of them do.
        if self._scan(lambda part: (self.margins(part, self.theta) <= 0).sum() - len(part.y)) == 0:
            return self.theta
        free = self._free_directions()
        if free.size == 0:
            return None
        return self._best_of(np.tensordot(self._contrasts, free.reshape(n_classes - 1, width, -1), 1))

    def margins(self, part: Batch, theta: np.ndarray) -> np.ndarray:
        """Each row's score for its own class, less that for each class: shape (n, K)."""
        scores = self.design(part.X) @ theta.T
        return scores[np.arange(len(scores)), part.y][:, None] - scores

    def _scan(self, of_part: Callable[[Batch], T], merge: Callable[..., Any] = add) -> T:
        """As `Batches.scan`, in parts that stay small with a margin for every class."""
        step = max(1, MOST_MARGINS // len(self.theta))

        def of_piece(piece: Batch) -> T:
            spans = (slice(start, start + step) for start in range(0, max(len(piece.y), 1), step))
            return reduce(merge, (of_part(Batch(*(column[span] for column in piece))) for span in spans))

        return self.rows.scan(of_piece, merge)

    @cached_property
    def _contrasts(self) -> np.ndarray:
        return null_space(np.ones((1, len(self.theta))))

    def _rivals(self, part: Batch, in_doubt: bool) -> np.ndarray:
        """Each row's wrong classes that are, or are not, in doubt."""
        is_doubtful = softmax(-self.margins(part, self.theta), 1) > IN_DOUBT
        return (is_doubtful == in_doubt) & (part.y[:, None] != np.arange(len(self.theta)))

    def _free_directions(self) -> np.ndarray:
        """An orthonormal basis of the directions that change no margin in doubt."""
        n_classes, width = self.theta.shape
        what = f"Testing {self.theta.size:,} coefficients for separation"
        require_memory(4 * self.theta.size**2, what, _USE_MAP)

        def by_pair(part: Batch) -> np.ndarray:
            design, in_doubt = self.design(part.X), self._rivals(part, in_doubt=True)
            grams = np.zeros((n_classes, n_classes, width, width))
            for own in np.unique(part.y):
                members, doubts = design[part.y == own], in_doubt[part.y == own]
                for rival in np.flatnonzero(doubts.any(0)):
                    doubtful = members[doubts[:, rival]]
                    grams[own, rival] = doubtful.T @ doubtful
            return grams

        # A pair's margins read the difference of its classes' coefficients, as in a graph's Laplacian.
        gram = self._scan(by_pair)
        gram = -(gram + gram.swapaxes(0, 1))
        gram[np.diag_indices(n_classes)] = -gram.sum(1)
        for _ in range(2):
            gram = np.tensordot(self._contrasts, gram, (0, 1))
        gram = gram.swapaxes(1, 2).reshape((n_classes - 1) * width, -1)
        sizes = np.linalg.eigvalsh(gram)
        if sizes[0] > UNCHANGED * sizes[-1]:
            return np.empty((len(gram), 0))
        sizes, directions = np.linalg.eigh(gram)
        return directions[:, sizes <= UNCHANGED * sizes[-1]]

    def _best_of(self, directions: np.ndarray) -> np.ndarray | None:
        """The mix that raises the settled margins most and lowers none, adding constraints as they bind."""

        def pull(part: Batch) -> np.ndarray:
            signs = -self._rivals(part, in_doubt=False).astype(float)
            signs[np.arange(len(signs)), part.y] = -signs.sum(1)
            return signs.T @ self.design(part.X)

        gain = np.tensordot(self._scan(pull), directions, 2)
        mix, constraints = np.sign(gain), np.empty((0, len(gain)))
        while True:
            lowest, tightest, highest = self._tightest(directions, mix)
            wider = np.unique(np.concatenate([constraints, tightest]), axis=0)
            if lowest.min(initial=0) > -NO_CHANGE or len(wider) == len(constraints):
                return directions @ mix if highest > REAL_CHANGE else None
            constraints = wider
            if (mix := _most_gainful(gain, constraints)) is None:
                warn_untested()
                return None

    def _tightest(self, directions: np.ndarray, mix: np.ndarray) -> tuple[Any, ...]:
        """The least rises of settled margins under `mix`, each direction's part in them, and the largest."""

        def of_part(part: Batch) -> tuple[Any, ...]:
            rows, rivals = np.nonzero(self._rivals(part, in_doubt=False))
            changes = self.margins(part, directions @ mix)[rows, rivals]
            least = np.argsort(changes)[:MOST_NEW_CONSTRAINTS]
            rows, rivals = rows[least], rivals[least]
            design, vectors = self.design(part.X[rows]), np.zeros((len(rows), len(mix)))
            for k, of_class in enumerate(directions):
                for chosen, sign in (part.y[rows] == k, 1), (rivals == k, -1):
                    vectors[chosen] += sign * design[chosen] @ of_class
            return changes[least], np.where(np.abs(vectors) < NO_CHANGE, 0.0, vectors), changes.max(initial=0)

        def joined(*two: tuple[Any, ...]) -> tuple[Any, ...]:
            changes, vectors, highest = zip(*two, strict=True)
            least = np.argsort(np.concatenate(changes))[:MOST_NEW_CONSTRAINTS]
            return np.concatenate(changes)[least], np.concatenate(vectors)[least], max(highest)

        return self._scan(of_part, joined)


def warn_untested() -> None:
    doubt = (
        "The classes may be separated: the linear programme that tests for it failed. If they "
        "are, no maximum-likelihood estimate exists and the largest coefficients are arbitrary. "
    )
    warn(Message(doubt, _USE_MAP), ConvergenceWarning)


def _most_gainful(gain: np.ndarray, constraints: np.ndarray) -> np.ndarray | None:
    """The best mix in the unit box that makes no constraint negative, or None if every method fails.

    Zero is feasible and the box is bounded, so a failure is always numerical.
    """
    matrix, limits = scipy.sparse.csr_array(-constraints), np.zeros(len(constraints))
    for method, presolve in PROGRAMME_METHODS:
        best = linprog(-gain, matrix, limits, bounds=(-1, 1), method=method, options={"presolve": presolve})
        if best.success:
            return best.x
    return None
