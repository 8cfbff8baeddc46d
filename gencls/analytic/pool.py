"""The posterior of a pool's few weights, by importance sampling on quasi-random points, in NumPy.

The points are laid out in the weights themselves. Members that agree leave a narrow ridge, which is straight
there and would be curved in their logarithms.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit, softmax
from scipy.stats import qmc

from gencls.arrays import namespace
from gencls.result import Params, Report, Result, mean_of

CELLS_AT_A_TIME = 2**16
MOST_STEPS, MOST_ROUNDS = 200, 3
SPREAD = 0.75  # Of a logistic proposal, in standard deviations: wide enough for an exponential's tail.
GOOD_SHARE, SMALLEST_ESS = 0.2, 100
CHAINS = 4


def pooled_scores(params: Params, X: Any) -> Any:
    """Shape (n, K), after any leading axes of the weights."""
    weight = params["weight"]
    parts = X.reshape(len(X), weight.shape[-1] + 1, -1)
    return parts[:, 0] + namespace(weight, X).tensordot(weight, parts[:, 1:] - parts[:, :1], (-1, 1))


@dataclass(frozen=True, eq=False)
class Posterior:
    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    n_members: int
    rate: float

    @cached_property
    def _margins(self) -> tuple[np.ndarray, np.ndarray]:
        """How far each other class is ahead of a row's own: by its share, (K − 1, n), and by each member."""
        parts = self.X.reshape(len(self.y), self.n_members + 1, -1).transpose(2, 0, 1)
        each, n_classes = np.arange(len(self.y)), len(parts)
        ahead = parts[(self.y + np.arange(1, n_classes)[:, None]) % n_classes, each] - parts[self.y, each]
        return ahead[..., 0], ahead[..., 1:] - ahead[..., :1]

    def log_likelihood(self, points: np.ndarray) -> np.ndarray:
        """For weights of shape (point, member)."""
        (base, slopes), total = self._margins, np.zeros(len(points))
        step = max(1, CELLS_AT_A_TIME // (len(base) * len(points)))
        for start in range(0, len(self.y), step):
            part = slice(start, start + step)
            ahead = slopes[:, part] @ points.T + base[:, part, None]
            peak = ahead.max(0, initial=0.0)
            total -= self.weight[part] @ (peak + np.log(np.exp(-peak) + np.exp(ahead - peak).sum(0)))
        return total

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return self.log_likelihood(points) - self.rate * points.sum(1)

    def centre(self) -> tuple[np.ndarray, np.ndarray]:
        """The peak and inverse curvature of the density times Π w, by Newton's method.

        That peak is never at zero, and for an exponential density they are its very mean and variance.
        """

        def height(w: np.ndarray) -> float:
            return float(self.log_density(w[None])[0] + np.log(w).sum()) if (w > 0).all() else -np.inf

        (base, slopes), w = self._margins, np.full(self.n_members, 1 / self.rate)
        for _ in range(MOST_STEPS):
            p = softmax(np.pad(base + slopes @ w, ((1, 0), (0, 0))), 0)[1:, :, None]
            mean, flat = (p * slopes).sum(0), slopes.reshape(-1, len(w))
            curvature = flat.T * (p[..., 0] * self.weight).ravel() @ flat - mean.T * self.weight @ mean
            curvature += np.diag(w**-2)
            gradient = 1 / w - self.rate - self.weight @ mean
            step, floor = np.linalg.solve(curvature, gradient), height(w)
            if step @ gradient < 1e-9:
                break
            w = next((to for k in range(60) if height(to := w + step / 2**k) >= floor), w)
        return w, np.linalg.inv(curvature)


def fit(posterior: Posterior, n_points: int, n_draws: int) -> Result:
    """Each round after the first lays its points by the mean and covariance that the last one found."""
    uniform = qmc.Sobol(posterior.n_members, seed=0).random_base2((n_points - 1).bit_length()) + 2.0**-31
    mean, covariance = posterior.centre()
    rounds = []
    for _ in range(MOST_ROUNDS):
        points, log_proposal = _positive_points(uniform, mean, SPREAD * np.linalg.cholesky(covariance))
        shares = softmax(posterior.log_density(points) - log_proposal)
        rounds.append((ess := 1 / (shares @ shares), points, shares))
        if not 2 * len(mean) < ess < GOOD_SHARE * len(points):
            break
        mean = shares @ points
        covariance = (points - mean).T * shares @ (points - mean)
    ess, points, shares = max(rounds, key=lambda one: one[0])
    draws = {
        "weight": _resampled(points, shares, CHAINS * -(-n_draws // CHAINS)).reshape(CHAINS, -1, len(mean))
    }
    params = mean_of(draws)
    height = float(posterior.log_likelihood(params["weight"][None])[0])
    report = Report("quadrature", bool(ess >= SMALLEST_ESS), len(rounds), height, ess=float(ess))
    return Result(params, report, draws)


def _positive_points(
    uniform: np.ndarray, mean: np.ndarray, root: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Points mean + root z and their log density, each z a logistic, cut off where its weight is zero."""
    z, log_density = np.zeros(uniform.shape), np.zeros(len(uniform))
    for j, row in enumerate(root):
        room = (mean[j] + z @ row) / row[j]
        z[:, j] = -logit(np.maximum(uniform[:, j] * expit(room), np.finfo(float).tiny))
        log_density += log_expit(z[:, j]) + log_expit(-z[:, j]) - log_expit(room)
    return np.maximum(mean + z @ root.T, np.finfo(float).tiny), log_density


def _resampled(points: np.ndarray, shares: np.ndarray, n: int) -> np.ndarray:
    """Evenly along the total weight, which matters most; and then shuffled, to read like any other draws."""
    order = np.argsort(points.sum(1))
    chosen = order[np.searchsorted(shares[order].cumsum(), (np.arange(n) + 0.5) / n)]
    return points[np.random.RandomState(0).permutation(chosen)]
