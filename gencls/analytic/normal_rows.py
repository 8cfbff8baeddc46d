"""Normal and Student-t classes on a block of rows, with missing cells marginalised.

Normal classes may be NumPy arrays, and may have leading axes for a stack of them, which the results keep.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from gencls import linalg
from gencls.analytic.moments import Sums, weighted_outer
from gencls.analytic.structure import Structure
from gencls.arrays import added_at, barrier, namespace, rows_times, special
from gencls.compute import devices

MOST_UNROLLED = 32  # With more columns the product is most of the work, and unrolling slows the compiling.


class Factored(NamedTuple):
    """Class densities with the work that does not depend on the rows already done."""

    mu: Any
    whitener: Any
    """W, with Wᵀ W = Σ⁻¹: (class or 1, d, d). If diagonal, one over the standard deviations, (K, d)."""
    df: Any = None
    """For a Student-t, its degrees of freedom, (class or 1, block)."""
    stretch: Any = None
    """For a Student-t, the factor by which its scale exceeds Σ, (K, block)."""
    holes: "_Completed | None" = None
    """The holes of one block of rows, if `for_rows` has worked them out."""


def factor(structure: Structure, mu: Any, spread: Any) -> Factored:
    stack, d = mu.shape[:-2], mu.shape[-1]
    if structure.diagonal:
        by_class = spread.reshape(*stack, -1, spread.shape[-1])
        return Factored(mu, namespace(spread).broadcast_to(by_class**-0.5, mu.shape))
    return Factored(mu, linalg.whitener(spread.reshape(*stack, -1, d, d)))


def for_rows(structure: Structure, classes: Factored, X: Any, most_missing: int) -> Factored:
    """For use on these rows only, with the work that their density and their sums share."""
    if structure.diagonal or not most_missing:
        return classes
    return classes._replace(holes=_complete(classes, X, most_missing))


def log_density(structure: Structure, classes: Factored, X: Any, most_missing: int) -> Any:
    """log p(observed cells | y = k), shape (n, K). With `most_missing` 0, a NaN cell gives NaN."""
    mu, whitener = classes.mu, classes.whitener
    xp = namespace(X, mu, whitener)
    if structure.diagonal:
        mu, whitener = mu[..., None, :, :], whitener[..., None, :, :]
        filled = xp.where(xp.isnan(X), 0.0, X) if most_missing else X  # A masked NaN would reach a gradient.
        squared = ((filled[:, None, :] - mu) * whitener) ** 2
        if classes.df is None and not most_missing:  # With the logarithms kept out of the inner loop.
            return _radial(classes, squared.sum(-1), X.shape[1]) + xp.log(whitener).sum(-1)
        cells = _radial(classes, squared, 1) + xp.log(whitener)
        return (xp.where(xp.isnan(X)[:, None, :], 0.0, cells) if most_missing else cells).sum(-1)
    squared, log_det_whitener, n_seen = distances(structure, classes, X, most_missing)
    return _radial(classes, squared[..., None], xp.asarray(n_seen)[..., None])[..., 0] + log_det_whitener


class Distances(NamedTuple):
    """Of each row's observed cells from each class. All three broadcast to (n, K)."""

    squared: Any
    log_det_whitener: Any
    n_seen: Any


def distances(structure: Structure, classes: Factored, X: Any, most_missing: int) -> Distances:
    mu, whitener = classes.mu, classes.whitener
    xp, stack = namespace(X, mu, whitener), mu.shape[:-2]
    if structure.diagonal:
        seen = (~xp.isnan(X)).astype(float) if most_missing else xp.ones((1, X.shape[1]))
        white = expected_residuals(structure, classes, X, most_missing) * whitener[..., None, :]
        return Distances((white**2).sum(-1).mT, seen @ xp.log(whitener).mT, seen.sum(1, keepdims=True))
    log_det_whitener = -linalg.log_det_from(whitener)[..., None, :] / 2
    if most_missing:
        holes = classes.holes or _complete(classes, X, most_missing)
        white = (holes.residual @ whitener.mT).swapaxes(-3, -2)
        # |Σ_oo| = |Σ| |Λ_mm|, for observed cells o, missing cells m and Λ = Σ⁻¹.
        log_det_whitener = log_det_whitener - linalg.log_det_from(holes.root).mT / 2
        n_seen = (~xp.isnan(X)).sum(1, keepdims=True)
    elif xp is not np and devices.on_cpu() and not stack and X.shape[1] <= MOST_UNROLLED:
        return Distances(_unrolled_squares(mu, whitener, X), log_det_whitener, X.shape[1])
    else:
        n_seen = X.shape[1]
        side_by_side = whitener.reshape(*stack, -1, n_seen).mT
        projected = rows_times(X, side_by_side).reshape(*stack, len(X), -1, n_seen)
        white = projected - (whitener @ mu[..., None])[..., None, :, :, 0]
    return Distances((white**2).sum(-1), log_det_whitener, n_seen)


def _unrolled_squares(mu: Any, whitener: Any, X: Any) -> Any:
    """With the rows last and the sum written out, XLA makes one vector loop of it, at twice the speed."""
    d = X.shape[1]
    projected = (whitener.reshape(-1, d) @ barrier(X.T)).reshape(-1, d, len(X))
    centre = whitener @ mu[..., None]
    squares: Any = sum((projected[:, j] - centre[:, j]) ** 2 for j in range(d))
    return barrier(squares).T


def _radial(classes: Factored, squared: Any, p: Any) -> Any:
    """The log density of a standard normal or t in p dimensions, at this squared radius."""
    if classes.df is None:
        return -0.5 * (squared + p * np.log(2 * np.pi))
    return log_student(classes.df, squared, p, classes.stretch)


def log_student(df: Any, squared: Any, p: Any, stretch: Any = 1.0) -> Any:
    xp = namespace(squared)
    log_gamma, width = special(xp).gammaln, df * stretch
    # With so many degrees of freedom the log gammas cancel to noise, and their series is exact.
    series = p / 2 * xp.log(df / 2) + p * (p - 2) / (4 * df)
    gamma_ratio = xp.where(df > 1e8, series, log_gamma((df + p) / 2) - log_gamma(df / 2))
    constant = gamma_ratio - p / 2 * xp.log(xp.pi * width)
    return constant - (df + p) / 2 * xp.log1p(squared / width)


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
    xp = namespace(X, classes.mu, classes.whitener)
    missing, rows = xp.isnan(X), xp.arange(len(X))[:, None]
    slots = xp.argsort(~missing, axis=1, stable=True)[:, :most_missing]
    is_hole = missing[rows, slots]
    used = is_hole[:, :, None] & is_hole[:, None, :]
    precision = classes.whitener.mT @ classes.whitener
    among_holes = precision[..., slots[:, :, None], slots[:, None, :]]
    root = linalg.whitener(xp.where(used, among_holes, xp.eye(most_missing)))
    residual = xp.where(missing, 0.0, X - classes.mu[..., None, :])
    pull = (residual @ precision)[..., rows, slots] * is_hole
    fill = -(root.mT @ (root @ pull[..., None]))[..., 0]
    return _Completed(added_at(residual, rows, slots, fill), slots, used, root)


def expected_residuals(structure: Structure, classes: Factored, X: Any, most_missing: int) -> Any:
    """E[x − μ_k | observed cells, y = k], shape (K, n, d)."""
    if most_missing and not structure.diagonal:
        return (classes.holes or _complete(classes, X, most_missing)).residual
    residual = X - classes.mu[..., None, :]
    xp = namespace(residual)
    return xp.where(xp.isnan(X), 0.0, residual) if most_missing else residual


def expected_sums(
    structure: Structure, classes: Factored, X: Any, membership: Any, most_missing: int, trust: Any = None
) -> Sums:
    """EM's statistics about the present means, for weighted class memberships of shape (n, K).

    A row's `trust` under a class, also (n, K), multiplies its precision there.
    """
    xp, by_class = (
        namespace(X, classes.mu, membership),
        (membership if trust is None else membership * trust).mT,
    )
    residual = expected_residuals(structure, classes, X, most_missing)
    if structure.diagonal:
        weighted, seen = by_class[..., None] * residual, by_class @ (~xp.isnan(X)).astype(float)
        return Sums(seen, weighted.sum(-2), (weighted * residual).sum(-2))
    if most_missing or xp is np or not devices.on_cpu():
        first, second = _powers(residual, by_class)
    else:  # One class's residuals stay in cache.
        first, second = jax.lax.map(lambda one: _powers(X - one[0], one[1]), (classes.mu, by_class))
    if most_missing:  # Filling in a mean leaves out the cell's own variance.
        holes = classes.holes or _complete(classes, X, most_missing)
        leftover = holes.root.mT @ holes.root * holes.used * membership.mT[..., None, None]
        second = added_at(second, holes.slots[:, :, None], holes.slots[:, None, :], leftover)
    second = second.sum(-3, keepdims=True) if structure.shared else second
    return Sums(by_class.sum(-1, keepdims=True), first, second)


def _powers(residual: Any, weight: Any) -> tuple[Any, Any]:
    return namespace(residual, weight).vecmat(weight, residual), weighted_outer(residual, weight)
