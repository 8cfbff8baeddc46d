"""The analytic twin of lognormal columns: that of normal ones on log x, with the Jacobian."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.moments import Moments, Sums
from gencls.analytic.normal import Normal, Prior
from gencls.analytic.normal_rows import Factored
from gencls.analytic.structure import DIAGONAL
from gencls.analytic.variance_steps import VarianceSteps
from gencls.arrays import namespace
from gencls.compute.matrix import Matrix
from gencls.hyperparameters import NormalInverseWishart
from gencls.result import Params


def as_normal(params: Params) -> Params:
    return {name: params[f"lognormal_{name}"] for name in ("mu", "var")}


def as_lognormal(params: Params) -> Params:
    return {f"lognormal_{name}": value for name, value in params.items()}


def _sum_of_logs(statistics: Moments) -> Any:
    return (statistics.seen * statistics.mean).sum()


@dataclass(frozen=True)
class Lognormal(Normal):
    """Its structure is diagonal, and its statistics and posterior are those of log x."""

    def scorer(self, params: Params) -> Factored:
        return super().scorer(as_normal(params))

    def log_density(self, scorer: Factored, X: Any, most_missing: int) -> tuple[Any, Any]:
        xp = namespace(X)
        logs = xp.log(X)
        return super().log_density(scorer, logs, most_missing)[0] - xp.nansum(logs, 1)[:, None], 0.0

    def expectation(self, scorer: Factored, X: Any, membership: Any, most_missing: int) -> Any:
        """A log-t predictive has no mean, so the posterior mean of the variance stands in."""
        var = scorer.whitener**-2 / (1 if scorer.df is None else scorer.df - 2)
        return membership @ namespace(X).exp(scorer.mu + var / 2)

    def sums(self, scorer: Factored, X: Any, membership: Any, most_missing: int) -> Sums:
        return super().sums(scorer, namespace(X).log(X), membership, most_missing)

    def mode(self, statistics: Any, prior: Prior) -> tuple[Params, Any]:
        params, reached = super().mode(statistics, prior)
        return as_lognormal(params), reached

    def log_likelihood(self, params: Params, statistics: Moments) -> Any:
        return super().log_likelihood(as_normal(params), statistics) - _sum_of_logs(statistics)

    def log_prior(self, params: Params, prior: Prior) -> Any:
        return super().log_prior(as_normal(params), prior)

    def standard_errors(self, params: Params, statistics: Moments, prior: Prior) -> Params:
        return as_lognormal(super().standard_errors(as_normal(params), statistics, prior))

    def posterior_mean(self, posterior: NormalPosterior) -> Params:
        return as_lognormal(super().posterior_mean(posterior))

    def log_evidence(self, statistics: Moments, prior: NormalInverseWishart) -> Any:
        return super().log_evidence(statistics, prior) - _sum_of_logs(statistics)

    def draw(self, posterior: NormalPosterior, n: int, rng: np.random.RandomState) -> Params:
        return as_lognormal(super().draw(posterior, n, rng))

    def gibbs_steps(self, X: Matrix) -> VarianceSteps:
        return _Steps(DIAGONAL, np.log(X))


class _Steps(VarianceSteps):
    def draw(self, posterior: NormalPosterior, rng: np.random.Generator) -> Params:
        return as_lognormal(super().draw(posterior, rng))

    def log_density(self, params: Params) -> np.ndarray:
        return super().log_density(as_normal(params)) - self.X.sum(1)
