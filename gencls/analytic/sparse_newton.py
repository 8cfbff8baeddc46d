"""Logistic regression on sparse rows by Newton's method and conjugate gradients: the witness for optax."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import log_softmax

from gencls.hyperparameters import Penalty
from gencls.result import Report, Result
from gencls.sparse import Centred

MOST_STEPS, MOST_INNER_STEPS = 200, 2000


class _Loss(NamedTuple):
    """Of θ, shape (columns + 1, K − 1): coefficients, then an intercept that stays 0 unless it `is_free`."""

    Z: Centred
    one_hot: np.ndarray
    weight: np.ndarray
    contrasts: np.ndarray
    prior: Penalty
    penalize_intercept: bool
    is_free: bool

    def scores(self, theta: np.ndarray) -> np.ndarray:
        return (self.Z @ theta[:-1] + theta[-1]) @ self.contrasts.T

    def pulled_back(self, by_score: np.ndarray) -> np.ndarray:
        by_row = by_score @ self.contrasts * self.weight[:, None]
        of_coef = self.Z.cells.T @ by_row - np.outer(self.Z.offset, by_row.sum(0))
        return np.vstack([of_coef, self.is_free * by_row.sum(0)])

    def precision_times(self, theta: np.ndarray) -> np.ndarray:
        product = np.r_[self.prior.unit**2, 0.0][:, None] * theta
        if self.penalize_intercept:
            origin = np.r_[self.prior.origin, 1.0]
            product += np.outer(origin, origin @ theta)
        return 2 * self.prior.lam * product

    def heights(self, theta: np.ndarray) -> tuple[float, float]:
        """The log posterior and the log-likelihood."""
        log_likelihood = self.weight @ (self.one_hot * log_softmax(self.scores(theta), 1)).sum(1)
        return log_likelihood - (theta * self.precision_times(theta)).sum() / 2, log_likelihood

    def newton_step(self, theta: np.ndarray) -> np.ndarray:
        p, shape = np.exp(log_softmax(self.scores(theta), 1)), (theta.size, theta.size)

        def hessian_times(vector: np.ndarray) -> np.ndarray:
            change = self.scores(vector := vector.reshape(theta.shape))
            of_rows = self.pulled_back(p * (change - (p * change).sum(1, keepdims=True)))
            return (of_rows + self.precision_times(vector)).ravel()

        variance = self.weight * (1 - (p**2).sum(1)) / p.shape[1]
        of_coef = self.Z.gram(variance, diagonal=True) + 2 * self.prior.lam * self.prior.unit**2
        diagonal = np.repeat(np.r_[of_coef, variance.sum()], theta.shape[1])
        gradient = self.pulled_back(self.one_hot - p) - self.precision_times(theta)
        hessian, guess = LinearOperator(shape, hessian_times), LinearOperator(shape, lambda v: v / diagonal)
        return cg(hessian, gradient.ravel(), rtol=1e-4, maxiter=MOST_INNER_STEPS, M=guess)[0].reshape(
            theta.shape
        )


def fit(
    Z: Centred,
    y: np.ndarray,
    weight: np.ndarray,
    prior: Penalty,
    *,
    n_classes: int,
    fit_intercept: bool,
    penalize_intercept: bool,
) -> Result:
    """As `newton.fit`."""
    contrasts = np.array([[0.0], [1.0]]) if n_classes == 2 else null_space(np.ones((1, n_classes)))
    loss = _Loss(Z, np.eye(n_classes)[y], weight, contrasts, prior, penalize_intercept, fit_intercept)
    theta, converged = np.zeros((Z.shape[1] + 1, n_classes - 1)), False
    trace = [loss.heights(theta)[0]]
    while len(trace) <= MOST_STEPS and not converged:
        step, length = loss.newton_step(theta), 1.0
        while length > 1e-10 and not loss.heights(theta + length * step)[0] >= trace[-1] * (1 + 1e-12):
            length /= 2
        theta = theta + length * step
        trace.append(loss.heights(theta)[0])
        converged = bool(np.abs(step).max() < 1e-9 * max(1, np.abs(theta).max()))
    report = Report(
        "newton", converged, len(trace) - 1, float(loss.heights(theta)[1]), trace=np.array(trace[1:])
    )
    theta = theta.T if n_classes == 2 else contrasts @ theta.T
    return Result({"coef": theta[:, :-1]} | ({"intercept": theta[:, -1]} if fit_intercept else {}), report)
