"""The analytic twin of negative binomial columns, with variance mean + φ mean². φ = 0 is Poisson.

No statistics are sufficient for φ. Each pass sums its score at two nearby values, for a step of Newton's.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gencls.analytic.cellwise import Kernel, Prior, WithoutStatistics, crossing, totals
from gencls.arrays import namespace
from gencls.hyperparameters import Flat, Penalty
from gencls.result import Params
from gencls.stirling import digamma_remainder, log_curvature, log_gamma_remainder, log_gap

NUDGE, LONGEST_STEP, LOG_RANGE, ROUNDING = 1e-4, 4.0, 60.0, 1e-12


class Start(NamedTuple):
    mean: Any
    dispersion: Any


class Scores(NamedTuple):
    seen: Any
    total: Any
    here: Any
    nearby: Any


def _score(x: Any, mean: Any, phi: Any) -> Any:
    """The slope of the log density in φ, times (1 + φ mean)², which makes it nearly linear in φ."""
    of_x, of_mean = 1 + phi * x, 1 + phi * mean
    digammas = x / (2 * of_x) + digamma_remainder(phi) - digamma_remainder(phi / of_x) / of_x**2
    return (x - mean) ** 2 * log_curvature(of_x / of_mean) - of_mean**2 * digammas


def _unit(mean: Any, phi: Any) -> Any:
    """About as much φ as doubles the variance."""
    return phi + 1 / (1 + mean)


@dataclass(frozen=True)
class NegativeBinomial(WithoutStatistics):
    sites = "negative_binomial_mean", "negative_binomial_dispersion"

    def of_cells(self, x: Any, first: Any, second: Any) -> Any:
        """As the density at mean = x, less half the deviance. No large terms cancel, whatever the count."""
        xp, phi = namespace(x, first), second
        mean, count = xp.where(first == 0, 1.0, first), xp.maximum(x, 1.0)
        of_x, of_mean = 1 + phi * count, 1 + phi * mean
        remainders = (
            log_gamma_remainder(phi / of_x) - log_gamma_remainder(phi) - log_gamma_remainder(1 / count)
        )
        # With p and q the chances of a success at those two means, it is x D(p/q) + D((1 − p)/(1 − q))/φ.
        deviance = count * log_gap(mean * of_x / (count * of_mean))
        deviance += phi * ((count - mean) / of_mean) ** 2 * log_curvature(of_x / of_mean)
        of_count = remainders - xp.log(2 * np.pi * count * of_x) / 2 - deviance
        of_zero = -mean / of_mean * (1 + phi * mean / of_mean * log_curvature(1 / of_mean))
        cells = xp.where(first == 0, 0.0, xp.where(x == 0, of_zero, of_count))
        return xp.where(phi < 0, np.nan, cells)  # EM's extrapolation must not leave the family.

    def log_density(self, scorer: Any, X: Any, most_missing: int) -> tuple[Any, Any]:
        """A mean of zero makes each positive count a zero factor."""
        zeros = (X > 0).astype(float) @ (scorer[0] == 0).astype(float).mT
        return super().log_density(scorer, X, most_missing)[0], zeros

    def sums(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Scores:
        seen, x, mean, phi = self.spread_out(scorer, X)
        nearby = phi + NUDGE * _unit(mean, phi)
        return Scores(*totals(membership, seen, x, _score(x, mean, phi), _score(x, mean, nearby)))

    def step(self, statistics: Scores, prior: Prior, params: Params) -> Params:
        (mean, phi), xp = self.scorer(params), namespace(statistics.seen)
        new_phi = self._next_dispersion(statistics, Kernel.of(prior, self.sites[1]), mean, phi)
        new_mean = self._best_mean(statistics, prior, new_phi)
        # EM's tolerance is absolute, and the last digit of a large mean would never meet it.
        new_mean = xp.where(abs(new_mean - mean) < ROUNDING * mean, mean, new_mean)
        if not isinstance(prior, Penalty):
            return self.named(new_mean, new_phi)
        has_counts, is_unknown = statistics.total > 0, (statistics.seen == 0) & (prior.lam == 0)
        return self.named(
            xp.where(is_unknown, mean, xp.where(has_counts, new_mean, 0.0)),
            xp.where(is_unknown, phi, xp.where(has_counts, new_phi, 0.0)),
        )

    def _next_dispersion(self, statistics: Scores, kernel: Kernel, mean: Any, phi: Any) -> Any:
        xp, unit = namespace(phi), _unit(mean, phi)
        here, nearby = (
            score + (1 + at * mean) ** 2 * kernel.slope(at)
            for score, at in ((statistics.here, phi), (statistics.nearby, phi + NUDGE * unit))
        )
        move = xp.where(nearby < here, here * NUDGE * unit / (here - nearby), xp.sign(here) * unit)
        lowest = xp.where((kernel.power > 0) | (phi > unit / 2), phi / LONGEST_STEP, 0.0)
        return xp.clip(phi + move, lowest, phi + LONGEST_STEP * unit)

    def _best_mean(self, statistics: Scores, prior: Prior, phi: Any) -> Any:
        n, total, kernel = statistics.seen, statistics.total, Kernel.of(prior, self.sites[0])
        if isinstance(prior, Flat):
            return total / n
        return crossing(
            lambda mean: total - n * mean + mean * (1 + phi * mean) * kernel.slope(mean),
            namespace(n).full_like(n, -LOG_RANGE),
            2 * LOG_RANGE,
        )

    def log_prior(self, params: Params, prior: Prior) -> Any:
        return sum(Kernel.of(prior, site).log_density(params[site]).sum((-2, -1)) for site in self.sites)
