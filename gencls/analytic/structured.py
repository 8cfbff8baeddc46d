"""The analytic twin of normal classes whose covariances share some of their volume, shape and orientation.

Each prior is that of unrestricted covariances, once for each class, so a conjugate one only adds to the
counts and the scatters.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gencls.analytic import conjugate, parts_mode
from gencls.analytic.moments import AnyMoments, Reweighted
from gencls.analytic.normal import ExactNormal, Prior
from gencls.analytic.parts_mode import Spectrum
from gencls.arrays import sum_each
from gencls.hyperparameters import Flat, NormalInverseWishart, Penalty
from gencls.linalg import normal_misfit, whitener
from gencls.parts import Parts
from gencls.result import Params

NEXT_TO_NOTHING = 1e-30


@dataclass(frozen=True)
class Structured(ExactNormal):
    """Its `structure` is FULL or DIAGONAL, and says only how statistics and parameters are laid out."""

    parts: Parts

    is_traceable = False

    def n_parameters(self, n_classes: int) -> int:
        return n_classes * self.width + sum(self.parts.sizes(n_classes, self.width))

    @np.errstate(all="ignore")
    def mode(self, statistics: AnyMoments, prior: Prior) -> tuple[Params, Any]:
        if type(prior) is Penalty:
            return self._penalised_mode(statistics, prior)
        mu, count, scatter = self._with_prior(statistics, prior)
        spread, reached = parts_mode.best_spread(self.parts, count, scatter)
        return {"mu": mu, self.structure.site: spread}, reached

    def step(self, statistics: AnyMoments, prior: Prior, params: Params) -> Params:
        """One sweep from where EM stands."""
        parts, site = self.parts, self.structure.site
        if type(prior) is Penalty:
            unit = self._as_spread(self._unit_of_spread(prior))
            own, spread = self._in_units_of(prior, statistics), params[site] / unit
            mu = self._best_mean(own, spread, prior.lam)
            count, scatter = self._scatter_about(mu, own)
            found = parts_mode.sweep(parts, parts_mode.warm_start(parts, spread), count, scatter, prior.lam)
            return {"mu": prior.origin + prior.unit * mu, site: found.spread * unit}
        mu, count, scatter = self._with_prior(statistics, prior)
        if parts_mode.is_closed_form(parts) and not parts.is_diagonal:
            start = parts_mode.cold_start(parts, scatter)
        else:
            start = parts_mode.warm_start(parts, params[site])
        return {"mu": mu, site: parts_mode.sweep(parts, start, count, scatter).spread}

    def _as_spread(self, matrices: Any) -> Any:
        return self.structure.spread(matrices) if np.ndim(matrices) else matrices

    def _with_prior(self, statistics: AnyMoments, prior: Prior) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best means, and the counts and scatters whose MLE is the mode."""
        if isinstance(prior, NormalInverseWishart):
            posterior = conjugate.update(self.structure, statistics, prior)
            count = conjugate.mode_divisor(self.structure, posterior)
            return posterior.mean, count, self._as_spread(posterior.psi)
        assert isinstance(prior, Flat)
        size, scatter = statistics.size, statistics.scatter + self._as_spread(self.ridge(prior))
        negligible = 0.0 if prior.ridge is None else prior.ridge.max()
        return statistics.mean, *self._filled(size > negligible, size, scatter)

    def _filled(self, is_seen: Any, count: Any, scatter: Any) -> tuple[np.ndarray, np.ndarray]:
        """A class that saw next to nothing takes unit variances, as far as its parts are its own."""
        if is_seen.all():
            return count, scatter
        is_known, unit = (
            (is_seen, 1.0) if self.parts.is_diagonal else (is_seen[..., None], np.eye(self.width))
        )
        return np.where(is_seen, count, NEXT_TO_NOTHING), np.where(is_known, scatter, NEXT_TO_NOTHING * unit)

    # The Gaussian prior, in the units in which it is exp(−λ‖θ‖²).

    def _in_units_of(self, prior: Penalty, statistics: AnyMoments) -> Reweighted:
        scatter = statistics.scatter + self._as_spread(self.ridge(prior))
        mean, unit = (statistics.mean - prior.origin) / prior.unit, self._unit_of_spread(prior)
        return Reweighted(statistics.seen, mean, scatter / self._as_spread(unit), statistics.size)

    def _best_mean(self, own: Reweighted, spread: np.ndarray, lam: float) -> np.ndarray:
        """It solves (n I + 2λΣ) μ = n x̄."""
        if self.parts.is_diagonal:
            return own.seen * own.mean / (own.seen + 2 * lam * spread)
        root = whitener(own.seen[..., None] * np.eye(self.width) + 2 * lam * spread)
        return (root.mT @ (root @ (own.seen * own.mean)[..., None]))[..., 0]

    def _scatter_about(self, mu: np.ndarray, own: Reweighted) -> tuple[np.ndarray, np.ndarray]:
        offset = self.structure.pooled_outer(own.seen, self.structure.vectors(own.mean - mu))
        return self._filled(own.size > 0, own.size, own.scatter + self._as_spread(offset))

    def _penalised_mode(self, statistics: AnyMoments, prior: Penalty) -> tuple[Params, bool]:
        """Far from the origin there can be two modes: one near the data, and one near zero with a wide Σ."""
        own, lam = self._in_units_of(prior, statistics), prior.lam
        starts = np.stack([own.mean, np.zeros_like(own.mean)])

        def sweeps(mu: np.ndarray) -> Iterator[Spectrum]:
            now = parts_mode.cold_start(self.parts, self._scatter_about(mu, own)[1])
            while True:
                yield (now := parts_mode.sweep(self.parts, now, *self._scatter_about(mu, own), lam))
                mu = self._best_mean(own, now.spread, lam)

        spread, reached = parts_mode.settled(sweeps(starts))
        mu, stack = self._best_mean(own, spread, lam), starts.shape[:-2]
        count, scatter = self._scatter_about(mu, own)
        misfit = normal_misfit(count, *(self.structure.matrices(one, stack) for one in (spread, scatter)))
        cost = sum_each(misfit, stack) / 2 + lam * (sum_each(mu**2, stack) + sum_each(spread**2, stack))
        best = np.nan_to_num(cost, nan=np.inf).argmin(0)

        def of_best(both: np.ndarray) -> np.ndarray:
            return np.where(np.reshape(best, np.shape(best) + (1,) * (both.ndim - len(stack))), *both[::-1])

        unit = self._as_spread(self._unit_of_spread(prior))
        mu, spread = prior.origin + prior.unit * of_best(mu), of_best(spread) * unit
        return {"mu": mu, self.structure.site: spread}, reached
