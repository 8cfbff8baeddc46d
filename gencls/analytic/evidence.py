"""Choosing the normal-inverse-Wishart's ν, scale and κ by maximum evidence.

With Ψ = c · base, one eigendecomposition of each scatter makes every later evaluation cheap.

A prior mean that was taken from the rows is not known. Treating it as known makes the class means look closer
together than they are, and with many columns that shrinks them into one. So the search integrates it out, as
restricted maximum likelihood does: exactly for a shared covariance, and else by charging each class its share
of the one row that the mean uses up.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln

from gencls.analytic.moments import TINY, Moments
from gencls.analytic.structure import Structure
from gencls.compute.blas import one_blas_thread

# Collinear columns make the evidence unbounded, so the search is not.
EXCESS_BOUNDS = (2.0, 1e4)  # ν − p − 1
MULTIPLE_BOUNDS = (0.01, 3.0)  # E[Σ] as a multiple of the base
KAPPA_BOUNDS = (0.01, 100.0)
# With a row or two a class, the evidence cannot tell κ from the scale. This leans it towards κ = 1.
LOG_KAPPA_SD = 2.0
STARTS = (5.0, 100.0), (0.1, 0.7), (1.0,)
NEWTON_STEPS, DIFFERENCE = 2, 1e-6


@dataclass(frozen=True)
class _Evidence:
    """Arrays lead with the (class, block) axes of a covariance, and end with (p, means that share it)."""

    eigenvalues: np.ndarray
    offsets: np.ndarray
    """Of the class means from the prior mean, along the scatter's eigenvectors."""
    seen: np.ndarray
    is_restricted: bool
    class_axis: int

    @classmethod
    def of(cls, structure: Structure, moments: Moments, mean: np.ndarray | None, base: np.ndarray) -> Self:
        inverse_root = np.linalg.inv(np.linalg.cholesky(structure.matrices(base)))
        scatter = structure.pool(structure.matrices(moments.scatter))
        eigenvalues, axes = np.linalg.eigh(inverse_root @ scatter @ inverse_root.mT)
        offsets = structure.vectors(moments.mean if mean is None else moments.mean - mean)[..., None]
        seen = moments.seen[..., None, None]
        if structure.shared:
            offsets, seen = offsets.swapaxes(0, 3), seen.swapaxes(0, 3)
        if structure.spherical:
            offsets, seen = offsets.swapaxes(1, 3), seen.swapaxes(1, 3)
        along_axes = axes.mT @ (inverse_root @ offsets)
        return cls(
            np.maximum(eigenvalues, 0)[..., None], along_axes, seen, mean is None, 3 * structure.shared
        )

    @cached_property
    def count(self) -> np.ndarray:
        """The rows behind each covariance."""
        has_rows = self.seen > 0
        used_up = self.is_restricted * has_rows / np.maximum(has_rows.sum(self.class_axis, keepdims=True), 1)
        return np.maximum((self.seen - used_up).sum(3, keepdims=True), 0)

    def at(self, nu: float, c: float, kappa: float) -> tuple[float, float, float, float]:
        """The log evidence up to a constant, and its slopes in ν, log c and log κ."""
        p, n_means = self.offsets.shape[2:]
        count, spread, offsets = self.count, c + self.eigenvalues, self.offsets
        from_rows = self.seen / (kappa + self.seen)
        behind_mean = np.maximum(from_rows.sum(self.class_axis, keepdims=True), TINY)
        if self.is_restricted and self.class_axis and n_means > 1:
            # This centre minimises the determinant, so it adds no slope.
            offsets = offsets - (from_rows * offsets).sum(3, keepdims=True) / behind_mean
        # The means add a low-rank term V Vᵀ, whose determinant is taken on its smaller side.
        V = offsets * np.sqrt(kappa * from_rows / spread)
        short = V if p <= n_means else V.mT
        gram = np.eye(short.shape[2]) + short @ short.mT
        leverage = np.linalg.solve(gram, short) * short
        leverage = leverage if p <= n_means else leverage.mT
        log_det = np.log1p(self.eigenvalues / c) + np.linalg.slogdet(gram)[1][..., None, None] / p

        halves, power = (nu - np.arange(p)[:, None]) / 2, (nu + count) / 2
        value = (
            gammaln(halves + count / 2) - gammaln(halves) - count / 2 * np.log(c) - power * log_det
        ).sum()
        value -= p / 2 * np.log1p(self.seen / kappa).sum()
        by_nu = (digamma(halves + count / 2) - digamma(halves) - log_det).sum() / 2
        by_c = (power * (self.eigenvalues + c * leverage.sum(3, keepdims=True)) / spread - count / 2).sum()
        by_kappa = (from_rows * (0.5 - power * leverage)).sum()
        if self.is_restricted:
            value -= p / 2 * np.log(kappa * behind_mean[behind_mean > TINY]).sum()
            by_kappa -= p / 2 * (from_rows**2 / behind_mean).sum()
        return value, by_nu, by_c, by_kappa


def tune(
    structure: Structure,
    moments: Moments,
    mean: np.ndarray | None,
    base: np.ndarray,
    nu: float | None,
    c: float | None,
    kappa: float | None,
    most_excess: float = np.inf,
) -> tuple[float, float, float]:
    """The best (ν, c, κ) for Ψ = c · base. Those given stay as they are. ν − p − 1 ≤ `most_excess`.

    `mean` is None if the prior mean is that of these very rows, which must then be centred.
    """
    if nu is not None and c is not None and kappa is not None:
        return nu, c, kappa
    evidence = _Evidence.of(structure, moments, mean, base)
    p = evidence.offsets.shape[2]
    free = np.array([nu is None, c is None, kappa is None])

    def values(free_logs: np.ndarray) -> tuple[float, float, float]:
        logs = np.zeros(3)
        logs[free] = free_logs
        excess, multiple, found_kappa = np.exp(logs).tolist()
        excess = excess if nu is None else max(nu - p - 1, 1.0)
        return nu or excess + p + 1, c or excess * multiple, kappa or found_kappa

    def loss(free_logs: np.ndarray) -> tuple[float, np.ndarray]:
        here = values(free_logs)
        value, by_nu, by_c, by_kappa = evidence.at(*here)
        lean = np.log(here[2]) / LOG_KAPPA_SD
        by_excess = by_nu * (here[0] - p - 1) + by_c * free[1]
        return lean**2 / 2 - value, -np.array([by_excess, by_c, by_kappa - lean / LOG_KAPPA_SD])[free]

    starts = [
        np.log(start) for start in product(*(one for one, chosen in zip(STARTS, free, strict=True) if chosen))
    ]
    excess_bounds = EXCESS_BOUNDS[0], np.clip(most_excess, *EXCESS_BOUNDS)
    bounds = np.log([excess_bounds, MULTIPLE_BOUNDS, KAPPA_BOUNDS])[free]
    start = min(starts, key=lambda start: loss(start)[0]).clip(*bounds.T)
    with one_blas_thread:  # L-BFGS-B wakes BLAS's threads, which then spin.
        found = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 0, "gtol": 1e-6, "maxls": 10})
    return values(_polish(lambda logs: loss(logs)[1], found.x, bounds))


def _polish(gradient: Callable[[np.ndarray], Any], x: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Comparing values leaves half the digits open. Newton steps on the gradient settle the rest."""
    inside = (bounds[:, 0] < x) & (x < bounds[:, 1])
    if not inside.any():
        return x
    slope = gradient(x)[inside]
    hessian = (
        np.array([gradient(x + DIFFERENCE * axis)[inside] - slope for axis in np.eye(len(x))[inside]])
        / DIFFERENCE
    )
    for _ in range(NEWTON_STEPS):
        moved = x.copy()
        moved[inside] -= np.linalg.lstsq(hessian, slope)[0]
        moved = moved.clip(*bounds.T)
        if not np.abs(new_slope := gradient(moved)[inside]).max() < np.abs(slope).max():
            break
        x, slope = moved, new_slope
    return x
