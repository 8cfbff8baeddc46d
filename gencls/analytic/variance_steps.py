"""The Gibbs steps of normal columns with no covariances between them. They skip a missing cell."""

import numpy as np

from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.steps import Steps
from gencls.analytic.structure import Structure
from gencls.hyperparameters import NormalInverseWishart
from gencls.result import Params

LARGEST_SAFE_SQUARE = 1e5  # In variances. Up to this, expanding (x − μ)² loses no digit that matters.


class VarianceSteps(Steps[NormalInverseWishart, NormalPosterior]):
    """A posterior's mean and κ are (chain, K, d), and its ν and Ψ are (chain, class or 1, d or 1)."""

    def __init__(self, structure: Structure, X: np.ndarray) -> None:
        self.structure, self.seen, self.X = structure, (~np.isnan(X)).astype(float), np.nan_to_num(X)
        self.squares = self.X**2

    def before_rows(self, prior: NormalInverseWishart, n_classes: int) -> NormalPosterior:
        ones = np.ones((1, n_classes, self.X.shape[1]))
        each = np.ones_like(self._pooled(ones))
        return NormalPosterior(prior.mean * ones, prior.kappa * ones, prior.nu * each, prior.psi * each)

    def _pooled(self, by_class_and_column: np.ndarray) -> np.ndarray:
        return np.moveaxis(self.structure.pool(np.moveaxis(by_class_and_column, 0, -1)), -1, 0)

    def updated(self, posterior: NormalPosterior, membership: np.ndarray) -> NormalPosterior:
        count = membership @ self.seen
        kappa = posterior.kappa + count
        mean = (posterior.kappa * posterior.mean + membership @ self.X) / kappa
        residual = (self.X - np.sign(membership).mT @ mean) * self.seen
        scatter = membership @ residual**2 + posterior.kappa * (posterior.mean - mean) ** 2
        return NormalPosterior(
            mean, kappa, posterior.nu + self._pooled(count), posterior.psi + self._pooled(scatter)
        )

    def has_mean(self, posterior: NormalPosterior) -> bool:
        return bool(posterior.nu.min() > 2)

    def draw(self, posterior: NormalPosterior, rng: np.random.Generator) -> Params:
        var = posterior.psi / rng.chisquare(posterior.nu)
        mu = posterior.mean + np.sqrt(var / posterior.kappa) * rng.standard_normal(posterior.mean.shape)
        return {"mu": mu, "var": var[:, 0] if self.structure.shared else var}

    def log_density(self, params: Params) -> np.ndarray:
        mu, var = params["mu"], params["var"]
        precision = np.broadcast_to(1 / (var[:, None] if self.structure.shared else var), mu.shape)
        of_mean = mu**2 * precision
        if of_mean.max() < LARGEST_SAFE_SQUARE:
            squared = precision @ self.squares.T - 2 * (mu * precision) @ self.X.T + of_mean @ self.seen.T
        else:
            squared = (((self.X - mu[:, :, None]) ** 2 * self.seen) @ precision[..., None])[..., 0]
        return (np.log(precision / (2 * np.pi)) @ self.seen.T - squared) / 2
