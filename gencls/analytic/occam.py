"""What the curvature of logistic regression under a Gaussian prior tells: its evidence, and each row's pull.

Parameters are taken in the prior's own units, and along contrasts of the classes. The prior's precision is
then 2λ for each, or 0 for a free intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import softmax

from gencls.analytic.newton import class_scores
from gencls.hyperparameters import Penalty
from gencls.result import Params
from gencls.sparse import Centred

MOST_EXACT_PARAMETERS = 2000
PROBES, LANCZOS_STEPS = 8, 40
CELLS_AT_A_TIME = 2**20
Matrix = np.ndarray | Centred
OverRows = Callable[[Callable[[Matrix, np.ndarray], np.ndarray]], np.ndarray]
"""Adds up a function of (Z, weight) over pieces of the rows."""


@dataclass(frozen=True, eq=False)
class Occam:
    """`in_memory` is Z, if the rows come in that one piece. A call takes its own λ."""

    over_rows: OverRows
    in_memory: Matrix | None
    prior: Penalty
    n_classes: int
    fit_intercept: bool
    penalize_intercept: bool

    def __call__(self, params: Params, lam: float) -> float:
        """The log of the posterior's volume over the prior's, up to a constant."""
        has_prior = self._has_prior
        if self.is_exact:
            information = self.over_rows(lambda Z, weight: self._information(params, Z, weight))
            log_det = np.linalg.slogdet(information / (2 * lam) + np.diag(has_prior))[1]
        else:

            def times(V: np.ndarray) -> np.ndarray:
                product = self.over_rows(lambda Z, weight: self._information_times(params, Z, weight, V))
                return product / (2 * lam) + has_prior[:, None] * V

            log_det = estimated_log_det(times, len(has_prior))
        return float(-(log_det + (~has_prior).sum() * np.log(2 * lam)) / 2)

    @cached_property
    def _has_prior(self) -> np.ndarray:
        width = (len(self.prior.unit) if self._narrowed is None else self._narrowed.shape[1]) + 1
        has_prior = np.arange(width) < width - 1 + self.penalize_intercept
        # With no intercept, its place is taken by a parameter that only the prior sees, which adds nothing.
        return np.tile(has_prior | (not self.fit_intercept), self.n_classes - 1)

    @property
    def is_exact(self) -> bool:
        """Whether the curvature is small enough to write down."""
        return len(self._has_prior) <= MOST_EXACT_PARAMETERS

    def scores_without(self, params: Params, y: np.ndarray, taken: np.ndarray) -> np.ndarray:
        """Each row's class scores (n, K), one Newton step from the mode to that without `taken` of the row.

        It needs the rows in memory, and a curvature that `is_exact`.
        """
        Z, lam, n_scores = self.in_memory, self.prior.lam, self.n_classes - 1
        assert Z is not None
        information = self.over_rows(lambda Z, weight: self._information(params, Z, weight))
        covariance = np.linalg.inv(information + 2 * lam * np.diag(self._has_prior))
        by_column = covariance.reshape(n_scores, -1, len(covariance)).swapaxes(0, 1)
        D, spread = self._design(Z) if self._narrowed is None else self._narrowed, []
        for start in range(0, len(y), step := max(1, CELLS_AT_A_TIME // (n_scores * len(covariance)))):
            part = slice(start, start + step)
            rows = D.cells[part].toarray() - D.offset if isinstance(D, Centred) else D[part]
            rows = np.pad(rows, ((0, 0), (0, 1)), constant_values=self.fit_intercept)
            halfway = np.tensordot(rows, by_column, 1).reshape(len(rows), n_scores, n_scores, -1)
            spread.append(np.vecdot(halfway, rows[:, None, None]))
        V, scores = np.concatenate(spread), class_scores(params, Z)
        pull = taken[:, None] * (softmax(scores, 1) @ self._contrasts - self._contrasts[y])
        left = np.eye(n_scores) - self._variances(params, Z, taken) @ V
        return scores + (V @ np.linalg.solve(left, pull[..., None]))[..., 0] @ self._contrasts.T

    @cached_property
    def _contrasts(self) -> np.ndarray:
        K = self.n_classes
        return np.array([[0.0], [1.0]]) if K == 2 else scipy.linalg.null_space(np.ones((1, K)))

    def _design(self, Z: Matrix) -> Matrix:
        origin, inverse = self.prior.origin * self.penalize_intercept, 1 / self.prior.unit
        if isinstance(Z, Centred):
            return Centred(Z.cells.multiply(inverse).tocsr(), (Z.offset + origin) * inverse)
        return (Z - origin) * inverse

    @cached_property
    def _narrowed(self) -> np.ndarray | None:
        """A design of n columns with the same inner products of rows, and so the same determinant."""
        if (Z := self.in_memory) is None:
            return None
        if Z.shape[0] >= Z.shape[1] or (Z.shape[0] + 1) * (self.n_classes - 1) > MOST_EXACT_PARAMETERS:
            return None
        if isinstance(D := self._design(Z), Centred):
            halfway = D.cells @ D.offset - D.offset @ D.offset / 2
            products = (D.cells @ D.cells.T).toarray() - halfway - halfway[:, None]
        else:
            products = D @ D.T
        sizes, axes = np.linalg.eigh(products)
        return axes * np.sqrt(sizes.clip(0))

    def _variances(self, params: Params, Z: Matrix, weight: np.ndarray) -> np.ndarray:
        """Of each row's contrasts, shape (n, K − 1, K − 1)."""
        p = softmax(class_scores(params, Z), 1)
        spread = self._contrasts - (p @ self._contrasts)[:, None]
        return (spread.mT * (weight[:, None] * p)[:, None]) @ spread

    def _information(self, params: Params, Z: Matrix, weight: np.ndarray) -> np.ndarray:
        D, variances = (
            self._design(Z) if self._narrowed is None else self._narrowed,
            self._variances(params, Z, weight),
        )
        width, n_scores = D.shape[1] + 1, self.n_classes - 1
        blocks = np.zeros((n_scores, width, n_scores, width))
        for a, b in combinations_with_replacement(range(n_scores), 2):
            v, block = variances[:, a, b], blocks[a, :, b]
            block[:-1, :-1] = D.gram(v) if isinstance(D, Centred) else D.T * v @ D
            if self.fit_intercept:
                block[-1] = block[:, -1] = np.append(_transposed_times(D, v), v.sum())
            blocks[b, :, a] = block
        return blocks.reshape(n_scores * width, -1)

    def _information_times(self, params: Params, Z: Matrix, weight: np.ndarray, V: np.ndarray) -> np.ndarray:
        D, n_scores = self._design(Z), self.n_classes - 1
        theta = np.hstack(np.split(V, n_scores))
        scores = D @ theta[:-1] + self.fit_intercept * theta[-1]
        pulls = self._variances(params, Z, weight) @ scores.reshape(len(scores), n_scores, -1)
        pulls = pulls.reshape(len(scores), -1)
        return np.vstack(
            np.hsplit(np.vstack([_transposed_times(D, pulls), self.fit_intercept * pulls.sum(0)]), n_scores)
        )


def _transposed_times(D: Matrix, right: np.ndarray) -> np.ndarray:
    if isinstance(D, Centred):
        return D.cells.T @ right - np.multiply.outer(D.offset, right.sum(0))
    return D.T @ right


def estimated_log_det(times: Callable[[np.ndarray], np.ndarray], size: int) -> Any:
    """Of a positive definite matrix, by stochastic Lanczos quadrature.

    The probes are always the same, so that their error hardly changes from one λ to the next.
    """
    vector = np.random.RandomState(0).choice([-1.0, 1.0], (size, PROBES)) / np.sqrt(size)
    before, link = np.zeros_like(vector), np.zeros(PROBES)
    tridiagonal = np.zeros((PROBES, LANCZOS_STEPS + 1, LANCZOS_STEPS + 1))
    for step in range(LANCZOS_STEPS):
        rest = times(vector) - link * before
        tridiagonal[:, step, step] = own = np.einsum("ip,ip->p", rest, vector)
        rest -= own * vector
        tridiagonal[:, step + 1, step] = link = np.linalg.norm(rest, axis=0)
        before, vector = vector, rest / np.maximum(link, 1e-300)
    sizes, axes = np.linalg.eigh(tridiagonal[:, :-1, :-1])
    return size * (axes[:, 0] ** 2 * np.log(sizes.clip(1e-300))).sum(1).mean()
