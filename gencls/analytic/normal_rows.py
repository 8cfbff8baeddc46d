"""Normal and Student-t classes on a block of rows, with missing cells marginalised."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln

from gencls import linalg
from gencls.analytic.moments import Sums, weighted_outer
from gencls.analytic.structure import Structure
from gencls.compute import devices


class Factored(NamedTuple):
    """Class densities with the work that does not depend on the rows already done."""

    mu: Any
    whitener: Any
    """W, with Wᵀ W = Σ⁻¹: (class or 1, d, d). If diagonal, one over the standard deviations, (K, d)."""
    df: Any = None
    """For a Student-t, its degrees of freedom, (class or 1, block)."""
    stretch: Any = None
    """For a Student-t, the factor by which its scale exceeds Σ, (K, block)."""


def factor(structure: Structure, mu: Any, spread: Any) -> Factored:
    if structure.diagonal:
        return Factored(mu, jnp.broadcast_to(spread**-0.5, mu.shape))
    return Factored(mu, linalg.whitener(spread.reshape(-1, *spread.shape[-2:])))


def log_density(structure: Structure, classes: Factored, X: Any, most_missing: int) -> Any:
    """log p(observed cells | y = k), shape (n, K). With `most_missing` 0, a NaN cell gives NaN."""
    mu, whitener = classes.mu, classes.whitener
    if structure.diagonal:
        squared = ((X[:, None, :] - mu) * whitener) ** 2
        if classes.df is None and not most_missing:  # With the logarithms kept out of the inner loop.
            return _radial(classes, squared.sum(-1), X.shape[1]) + jnp.log(whitener).sum(-1)
        cells = _radial(classes, squared, 1) + jnp.log(whitener)
        return (jnp.where(jnp.isnan(X)[:, None, :], 0.0, cells) if most_missing else cells).sum(-1)
    log_det_whitener = -linalg.log_det_from(whitener) / 2
    if most_missing:
        holes = _complete(classes, X, most_missing)
        white = (holes.residual @ whitener.mT).swapaxes(0, 1)
        # |Σ_oo| = |Σ| |Λ_mm|, for observed cells o, missing cells m and Λ = Σ⁻¹.
        log_det_whitener -= linalg.log_det_from(holes.root).T / 2
        n_seen = (~jnp.isnan(X)).sum(1)[:, None, None]
    else:
        n_seen = X.shape[1]
        side_by_side = jax.lax.optimization_barrier(whitener.reshape(-1, n_seen).T)  # See `weighted_outer`.
        projected = (X @ side_by_side).reshape(len(X), -1, n_seen)
        white = projected - (whitener @ mu[..., None])[..., 0]
    return _radial(classes, (white**2).sum(-1, keepdims=True), n_seen)[..., 0] + log_det_whitener


def _radial(classes: Factored, squared: Any, p: Any) -> Any:
    """The log density of a standard normal or t in p dimensions, at this squared radius."""
    if classes.df is None:
        return -(squared + p * jnp.log(2 * jnp.pi)) / 2
    df, width = classes.df, classes.df * classes.stretch
    # With so many degrees of freedom the log gammas cancel to noise, and their series is exact.
    series = p / 2 * jnp.log(df / 2) + p * (p - 2) / (4 * df)
    gamma_ratio = jnp.where(df > 1e8, series, gammaln((df + p) / 2) - gammaln(df / 2))
    constant = gamma_ratio - p / 2 * jnp.log(jnp.pi * width)
    return constant - (df + p) / 2 * jnp.log1p(squared / width)


class _Completed(NamedTuple):
    residual: Any
    """x − μ_k, with each missing cell at its conditional mean, (K, n, d)."""
    slots: Any
    """Each row's missing columns, then padding, (n, most_missing)."""
    used: Any
    """Which pairs of slots are not padding."""
    root: Any
    """R, where Rᵀ R = Λ_mm⁻¹ is the covariance of the missing cells given the rest."""


def _complete(classes: Factored, X: Any, most_missing: int) -> _Completed:
    """Each row solves a system only as large as its holes, so patterns need not repeat to be cheap."""
    missing = jnp.isnan(X)
    slots = jnp.argsort(~missing, axis=1)[:, :most_missing]
    is_hole = jnp.take_along_axis(missing, slots, 1)
    used = is_hole[:, :, None] & is_hole[:, None, :]
    precision = classes.whitener.mT @ classes.whitener
    among_holes = precision[:, slots[:, :, None], slots[:, None, :]]
    root = linalg.whitener(jnp.where(used, among_holes, jnp.eye(most_missing)))
    residual = jnp.where(missing, 0.0, X - classes.mu[:, None, :])
    pull = jnp.take_along_axis(residual @ precision, slots[None], 2) * is_hole
    fill = -(root.mT @ (root @ pull[..., None]))[..., 0]
    return _Completed(residual.at[:, jnp.arange(len(X))[:, None], slots].add(fill), slots, used, root)


def expected_residuals(structure: Structure, classes: Factored, X: Any, most_missing: int) -> Any:
    """E[x − μ_k | observed cells, y = k], shape (K, n, d)."""
    if most_missing and not structure.diagonal:
        return _complete(classes, X, most_missing).residual
    residual = X - classes.mu[:, None, :]
    return jnp.where(jnp.isnan(X), 0.0, residual) if most_missing else residual


def expected_sums(
    structure: Structure, classes: Factored, X: Any, membership: Any, most_missing: int
) -> Sums:
    """EM's statistics about the present means, for weighted class memberships of shape (n, K)."""
    residual = expected_residuals(structure, classes, X, most_missing)
    if structure.diagonal:
        weighted, seen = membership.T[:, :, None] * residual, membership.T @ (~jnp.isnan(X)).astype(float)
        return Sums(seen, weighted.sum(1), (weighted * residual).sum(1))
    if most_missing or not devices.on_cpu():
        first, second = jax.vmap(_powers)(residual, membership.T)
    else:  # One class's residuals stay in cache.
        first, second = jax.lax.map(lambda one: _powers(X - one[0], one[1]), (classes.mu, membership.T))
    if most_missing:  # Filling in a mean leaves out the cell's own variance.
        holes = _complete(classes, X, most_missing)
        leftover = holes.root.mT @ holes.root * holes.used * membership.T[:, :, None, None]
        rows, columns = holes.slots[:, :, None], holes.slots[:, None, :]
        second = jax.vmap(lambda total, part: total.at[rows, columns].add(part))(second, leftover)
    second = second.sum(0, keepdims=True) if structure.shared else second
    return Sums(membership.sum(0)[:, None], first, second)


def _powers(residual: Any, weight: Any) -> tuple[Any, Any]:
    return weight @ residual, weighted_outer(residual, weight)
