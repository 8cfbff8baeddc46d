"""Choosing the inverse-Wishart's ν and scale by maximum evidence.

With Ψ = c · base, the evidence depends on the rows only through some eigenvalues, so the search is cheap.
It finds roots of derivatives, which pins the answer to rounding error, where comparing values would not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax.numpy as jnp
import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, gammaln

from gencls.analytic.conjugate import scatter_about_prior
from gencls.analytic.moments import Moments
from gencls.analytic.structure import Structure
from gencls.compute.precision import compiled
from gencls.linalg import eigh, whitener

# Collinear columns make the evidence unbounded, so the search is not.
EXCESS_BOUNDS = (2.0, 1e4)  # ν − p − 1
MULTIPLE_BOUNDS = (0.01, 3.0)  # E[Σ] as a multiple of the base
GRID_POINTS = 10


@compiled
def _spectrum(structure: Structure, moments: Moments, mean: Any, kappa: Any, base: Any) -> tuple[Any, Any]:
    inverse_root = whitener(structure.matrices(base))
    scatter = inverse_root @ scatter_about_prior(structure, moments, mean, kappa) @ inverse_root.mT
    return structure.pool(moments.seen)[..., None], jnp.maximum(eigh(scatter)[0], 0)


@dataclass(frozen=True)
class _Evidence:
    """The part of the log evidence that depends on ν and c, and its slopes."""

    count: np.ndarray
    eigenvalues: np.ndarray

    def _gamma_ratio(self, function: Callable[[Any], Any], nu: float) -> float:
        halves = (nu - np.arange(self.eigenvalues.shape[-1])) / 2
        return float((function(halves + self.count / 2) - function(halves)).sum())

    def value(self, nu: float, c: float) -> float:
        fit = self.count * np.log(c) + (nu + self.count) * np.log1p(self.eigenvalues / c)
        return self._gamma_ratio(gammaln, nu) - fit.sum() / 2

    def slope_in_log_c(self, nu: float, c: float) -> float:
        return float(((nu * self.eigenvalues - self.count * c) / (c + self.eigenvalues)).sum() / 2)

    def slope_in_nu(self, nu: float, c: float) -> float:
        return (self._gamma_ratio(digamma, nu) - np.log1p(self.eigenvalues / c).sum()) / 2


def tune(
    structure: Structure,
    moments: Moments,
    mean: Any,
    kappa: float,
    nu: float | None,
    base: Any,
    fit_scale: bool,
) -> tuple[float, float]:
    """The best (ν, c) for Ψ = c · base. A given ν stays as it is, and without `fit_scale` c is 1."""
    evidence = _Evidence(*_spectrum(structure, moments, mean, kappa, base))
    p = evidence.eigenvalues.shape[-1]

    def best_c(nu: float, excess: float) -> float:
        if not fit_scale:
            return 1.0
        bounds = np.log(MULTIPLE_BOUNDS) + np.log(excess)
        return float(np.exp(_peaks(lambda log_c: evidence.slope_in_log_c(nu, np.exp(log_c)), bounds)[0]))

    if nu is not None:
        return nu, best_c(nu, max(nu - p - 1, 1.0))

    def at(log_excess: float) -> tuple[float, float]:
        excess = float(np.exp(log_excess))
        return excess + p + 1, best_c(excess + p + 1, excess)

    def slope(log_excess: float) -> float:
        nu, c = at(log_excess)
        # Where c sits on a bound, it moves with ν. Elsewhere this term is zero.
        along_bound = evidence.slope_in_log_c(nu, c) if fit_scale else 0.0
        return evidence.slope_in_nu(nu, c) * np.exp(log_excess) + along_bound

    grid = np.log(np.geomspace(*EXCESS_BOUNDS, GRID_POINTS))
    return max(map(at, _peaks(slope, grid)), key=lambda pair: evidence.value(*pair))


def _peaks(slope: Callable[[float], float], grid: np.ndarray) -> list[float]:
    """The local maxima, ends included, of a function with this slope."""
    slopes = [slope(point) for point in grid]
    peaks = [grid[0]] if slopes[0] <= 0 else []
    for (left, right), (rising, falling) in zip(pairwise(grid), pairwise(slopes), strict=True):
        if rising > 0 >= falling:
            peaks.append(brentq(slope, left, right, xtol=1e-13))
    return [*peaks, grid[-1]] if slopes[-1] > 0 else peaks
