"""Whether logistic regression's MLE exists.

It does not if some direction of the coefficients lowers no row's margin over any other class and raises
one: the classes are then completely or quasi-completely separated. Finding it is a linear programme.
A nearly optimal fit shrinks that programme, most often to nothing, because a separating direction
cannot change the margins that are still in doubt there.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from scipy.linalg import null_space
from scipy.optimize import linprog
from scipy.special import softmax

from gencls.compute.batches import Batch, Batches
from gencls.compute.memory import require_memory

IN_DOUBT = 1e-5  # The probability of a wrong class, from which that margin counts as in doubt.
UNCHANGED = 1e-11  # The relative, squared change of those margins below which a direction leaves them be.
NO_CHANGE, REAL_CHANGE = 1e-7, 1e-5  # Of one margin.
ROWS_PER_PARAMETER = 20
MOST_NEW_CONSTRAINTS = 5000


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
        """A separating direction, shaped as `theta`, or None."""
        n_classes, width = self.theta.shape
        step = n_rows // (ROWS_PER_PARAMETER * max(width, 10) * n_classes)
        if step > 1 and replace(self, rows=self.rows.thinned(step))._free_directions().size == 0:
            return None  # If a part of the rows pins every direction down, all of them do.
        if self.rows.scan(lambda part: (self.margins(part, self.theta) <= 0).sum() - len(part.y)) == 0:
            return self.theta
        free = self._free_directions()
        if free.size == 0:
            return None
        return self._best_of(
            np.einsum("ka,aim->kim", self._contrasts, free.reshape(n_classes - 1, width, -1))
        )

    def margins(self, part: Batch, theta: np.ndarray) -> np.ndarray:
        """Each row's score for its own class, less that for each class: shape (n, K)."""
        scores = self.design(part.X) @ theta.T
        return scores[np.arange(len(scores)), part.y][:, None] - scores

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
        require_memory(4 * self.theta.size**2, what, "Use method='map', whose estimate always exists.")

        def by_pair(part: Batch) -> np.ndarray:
            design, in_doubt = self.design(part.X), self._rivals(part, in_doubt=True)
            grams = np.zeros((n_classes, n_classes, width, width))
            for own in np.unique(part.y):
                members, doubts = design[part.y == own], in_doubt[part.y == own]
                for rival in np.flatnonzero(doubts.any(0)):
                    doubtful = members[doubts[:, rival]]
                    grams[own, rival] = doubtful.T @ doubtful
            return grams

        gaps = self._contrasts[:, None] - self._contrasts
        gram = np.tensordot(gaps[..., None] * gaps[..., None, :], self.rows.scan(by_pair), ((0, 1), (0, 1)))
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

        gain = np.tensordot(self.rows.scan(pull), directions, 2)
        mix, constraints = np.sign(gain), np.empty((0, len(gain)))
        while True:
            lowest, tightest, highest = self._tightest(directions, mix)
            wider = np.unique(np.concatenate([constraints, tightest]), axis=0)
            if lowest.min(initial=0) > -NO_CHANGE or len(wider) == len(constraints):
                return directions @ mix if highest > REAL_CHANGE else None
            constraints = wider
            best = linprog(
                -gain, scipy.sparse.csr_array(-constraints), np.zeros(len(constraints)), bounds=(-1, 1)
            )
            if not best.success:
                return None
            mix = best.x

    def _tightest(self, directions: np.ndarray, mix: np.ndarray) -> tuple[Any, ...]:
        """The least rises of settled margins under `mix`, each direction's part in them, and the largest."""

        def of_part(part: Batch) -> tuple[Any, ...]:
            rows, rivals = np.nonzero(self._rivals(part, in_doubt=False))
            changes = self.margins(part, directions @ mix)[rows, rivals]
            least = np.argsort(changes)[:MOST_NEW_CONSTRAINTS]
            rows, rivals, each = rows[least], rivals[least], np.arange(len(least))
            by_class = np.tensordot(self.design(part.X[rows]), directions, (1, 1))
            vectors = by_class[each, part.y[rows]] - by_class[each, rivals]
            return changes[least], np.where(np.abs(vectors) < NO_CHANGE, 0.0, vectors), changes.max(initial=0)

        def joined(*two: tuple[Any, ...]) -> tuple[Any, ...]:
            changes, vectors, highest = zip(*two, strict=True)
            least = np.argsort(np.concatenate(changes))[:MOST_NEW_CONSTRAINTS]
            return np.concatenate(changes)[least], np.concatenate(vectors)[least], max(highest)

        return self.rows.scan(of_part, joined)
