"""The analytic twin of gamma columns, with variance φ mean².

Their statistics are `Moments` whose scatter is Σ D(x/x̄), with D(t) = t − 1 − log t. That says what the sums
of x and log x say, but has no unit, and keeps its digits where x hardly varies.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import polygamma

from gencls.analytic.cellwise import Cellwise, Kernel, Prior, crossing, totals
from gencls.analytic.moments import Moments, Sums, accumulate
from gencls.analytic.simplex import positive_root
from gencls.analytic.structure import DIAGONAL
from gencls.arrays import namespace
from gencls.hyperparameters import Flat, Penalty
from gencls.result import Params
from gencls.stirling import digamma_remainder, log_gamma_remainder, log_gap

GRID_STEP = 0.5
LOG_DISPERSIONS = np.arange(-70, 20, GRID_STEP)


@np.errstate(over="ignore", invalid="ignore")
def summarise(X: np.ndarray, y: np.ndarray, weight: np.ndarray, n_classes: int) -> Moments:
    """Of labelled rows on the host. A class that is constant in a column has no scatter at all."""
    seen, mean, _ = accumulate(DIAGONAL, X, y, weight, n_classes)
    mean, member = np.where(seen > 0, mean, 1.0), (y == np.arange(n_classes)[:, None]) * weight
    return Moments(seen, mean, member @ log_gap(np.where(np.isnan(X), 1.0, X / mean[y])))


def merged(one: Moments, other: Moments) -> Moments:
    seen = one.seen + other.seen
    mean = (one.seen * one.mean + other.seen * other.mean) / np.where(seen > 0, seen, 1)
    mean = np.select(
        [other.seen == 0, (one.seen == 0) | (one.mean == other.mean)], [one.mean, other.mean], mean
    )
    mean = np.where(seen > 0, mean, 1.0)
    return Moments(seen, mean, scatter_about(mean, one) + scatter_about(mean, other))


def scatter_about(mean: Any, moments: Moments) -> Any:
    """Σ D(x/mean)."""
    ratio = namespace(mean).where(moments.seen > 0, moments.mean / mean, 1.0)
    return moments.scatter + moments.seen * log_gap(ratio)


def _log_constant(phi: Any) -> Any:
    """a log a − a − log Γ(a), for the shape a = 1/φ."""
    return -namespace(phi).log(2 * np.pi * phi) / 2 - log_gamma_remainder(phi)


@dataclass(frozen=True)
class Gamma(Cellwise):
    sites = "gamma_mean", "gamma_dispersion"

    def of_cells(self, x: Any, first: Any, second: Any) -> Any:
        return _log_constant(second) - log_gap(x / first) / second - namespace(x).log(x)

    def sums(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Sums:
        seen, x, mean, _ = self.spread_out(scorer, X)
        return Sums(*totals(membership, seen, x / mean, log_gap(x / mean)))

    def statistics(self, scorer: Any, sums: Sums) -> Moments:
        xp = namespace(sums.seen)
        ratio = xp.where(sums.seen > 0, sums.first / sums.seen, 1.0)
        return Moments(sums.seen, scorer[0] * ratio, xp.maximum(sums.second - sums.seen * log_gap(ratio), 0))

    def _kernels(self, prior: Prior) -> tuple[Kernel, Kernel]:
        of_mean, of_phi = Kernel.of(prior, self.sites[0], has_unit=True), Kernel.of(prior, self.sites[1])
        if isinstance(prior, Penalty) and prior.ridge is not None:
            return of_mean, of_phi._replace(inverse=prior.ridge / 2)
        return of_mean, of_phi

    def mode(self, statistics: Moments, prior: Prior) -> tuple[Params, Any]:
        """The best mean for each φ is a closed form, which leaves one root."""
        (n, average, _), (of_mean, of_phi), xp = statistics, self._kernels(prior), namespace(statistics.seen)

        def best_mean(phi: Any) -> Any:
            if isinstance(prior, Flat):
                return average
            if isinstance(prior, Penalty):  # The root of 2λφ m³ + n m = n x̄.
                knee = xp.sqrt(n / (6 * of_mean.lam * phi))
                return 2 * knee * xp.sinh(xp.arcsinh(1.5 * average / knee) / 3)
            return positive_root(of_mean.rate, n / phi - of_mean.power, n * average / phi)

        def slope(phi: Any) -> Any:
            excess = scatter_about(best_mean(phi), statistics) - n * phi * (
                0.5 + phi * digamma_remainder(phi)
            )
            return excess / phi**2 + of_phi.slope(phi)

        # A prior far from the data gives a second peak, where a wide class sits near the prior's mean.
        grid = xp.exp(LOG_DISPERSIONS).reshape(-1, *[1] * n.ndim)
        means = best_mean(grid)
        heights = n * _log_constant(grid) - scatter_about(means, statistics) / grid
        highest = (heights + of_mean.log_density(means) + of_phi.log_density(grid)).argmax(0)
        phi = crossing(slope, xp.asarray(LOG_DISPERSIONS)[highest] - GRID_STEP, 2 * GRID_STEP)
        if not isinstance(prior, Penalty):
            return self.named(best_mean(phi), phi), True
        # A class that never saw a column is given about that of all rows, whose mean is 1 here.
        pooled = (
            2 * scatter_about(xp.ones_like(n), statistics).sum(-2, keepdims=True) / n.sum(-2, keepdims=True)
        )
        return self.named(xp.where(n > 0, best_mean(phi), 1.0), xp.where(n > 0, phi, pooled)), True

    def log_likelihood(self, params: Params, statistics: Moments) -> Any:
        (mean, phi), (n, average, scatter) = self.scorer(params), statistics
        sum_of_logs = n * namespace(average).log(average) - scatter
        return (n * _log_constant(phi) - scatter_about(mean, statistics) / phi - sum_of_logs).sum()

    def log_prior(self, params: Params, prior: Prior) -> Any:
        (mean, phi), (of_mean, of_phi) = self.scorer(params), self._kernels(prior)
        return (of_mean.log_density(mean) + of_phi.log_density(phi)).sum((-2, -1))

    def standard_errors(self, params: Params, statistics: Moments, prior: Prior) -> Params:
        """From the curvature in the logarithms of the mean and of φ."""
        (mean, phi), (of_mean, of_phi), n = self.scorer(params), self._kernels(prior), statistics.seen
        ratio, scatter = statistics.mean / mean, scatter_about(mean, statistics)
        # For the shape a, this is a² ψ′(a) − a (1 + log a − ψ(a)), which cancels where φ is small.
        bend = (polygamma(1, 1 / phi) / phi - 1) / phi - 0.5 - phi * digamma_remainder(phi)
        by_phi = (scatter + of_phi.inverse) / phi + n * np.where(phi < 1e-4, phi / 12, bend)
        by_mean, by_both = n * ratio / phi + of_mean.rate * mean, n * (ratio - 1) / phi
        determinant = by_mean * by_phi - by_both**2
        return self.named(mean * np.sqrt(by_phi / determinant), phi * np.sqrt(by_mean / determinant))
