"""The sufficient statistics of normal classes, centred so that a far origin costs no precision."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gencls.analytic.structure import DIAGONAL, TIED, Structure
from gencls.compute.rows import Matrix, sum_rows


class Moments(NamedTuple):
    seen: Any
    """The weight behind each mean: (K, d) under a diagonal structure, which skips NaN, and else (K, 1)."""
    mean: Any
    """(K, d)."""
    scatter: Any
    """About the means: (K, d) if diagonal, (1, d, d) for a shared matrix, and else (K, d, d)."""


class Sums(NamedTuple):
    """Additive over rows: the weight, and the first and second powers of x − pivot."""

    seen: Any
    first: Any
    second: Any


def centred(structure: Structure, sums: Sums, pivot: Any) -> Moments:
    """For NumPy and JAX arrays alike."""
    xp = sums.first.__array_namespace__()
    shift = sums.first / xp.where(sums.seen > 0, sums.seen, 1)
    if structure.diagonal:
        scatter = xp.maximum(sums.second - sums.first * shift, 0)
    elif structure.shared:
        scatter = sums.second - sums.first.T @ shift
    else:
        scatter = sums.second - sums.first[:, :, None] * shift[:, None, :]
    return Moments(sums.seen, pivot + shift, scatter if structure.diagonal else (scatter + scatter.mT) / 2)


def accumulate(structure: Structure, X: Matrix, y: np.ndarray, weight: np.ndarray, n_classes: int) -> Moments:
    """One pass over labelled rows. An infinity, or a NaN that cannot be skipped, shows in the result."""
    pivot = _pivots(X, y, weight, n_classes)
    if structure.diagonal or structure.shared:
        sums = sum_rows(_block_sums, (DIAGONAL if structure.diagonal else TIED, pivot), X, y, weight)
    else:  # Gathering a class's rows is far cheaper than masking all rows once per class.
        members = np.split(
            np.argsort(y.astype(np.min_scalar_type(n_classes)), kind="stable"), _ends(y, n_classes)
        )
        zeros = np.zeros_like(y)
        parts = [
            sum_rows(_block_sums, (TIED, pivot[k : k + 1]), X, zeros, weight, rows)
            if len(rows)
            else Sums(np.zeros((1, 1)), np.zeros((1, X.shape[1])), np.zeros((1, X.shape[1], X.shape[1])))
            for k, rows in enumerate(members)
        ]
        sums = Sums(*map(np.concatenate, zip(*parts, strict=True)))
    with np.errstate(invalid="ignore", over="ignore"):
        return centred(structure, sums, pivot)


def _ends(y: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(y, minlength=n_classes).cumsum()[:-1]


def _pivots(X: Matrix, y: np.ndarray, weight: np.ndarray, n_classes: int) -> np.ndarray:
    """A real row of each class, so that a column that is constant there has a scatter of exactly zero."""
    # A row of negligible weight may lie far from its class.
    typical = np.flatnonzero(weight >= 1e-3 * weight.max()) if weight.min() < 1e-3 * weight.max() else None
    chosen = np.zeros(n_classes, int)
    chosen[y[:1024]] = np.arange(len(y[:1024]))
    if (y[chosen] != np.arange(n_classes)).any():
        chosen[y] = np.arange(len(y))
    if typical is not None:
        chosen[y[typical]] = typical
    pivot = np.array(X[chosen], float)
    for k in np.flatnonzero(np.isnan(pivot).any(1)):
        holes = np.flatnonzero(np.isnan(pivot[k]))
        pivot[k, holes] = np.fmax.reduce(X[np.ix_(y == k, holes)], 0, float, initial=np.nan)
    return np.where(np.isfinite(pivot), pivot, 0.0)


def _block_sums(constants: tuple[Structure, Any], X: Any, y: Any, weight: Any) -> Sums:
    structure, pivot = constants
    member = (y == jnp.arange(len(pivot))[:, None]) * weight
    residual = X - pivot[y]
    if structure.diagonal:
        seen = ~jnp.isnan(X) & (weight > 0)[:, None]
        residual = jnp.where(seen, residual, 0.0)
        return Sums(member @ seen.astype(float), member @ residual, member @ residual**2)
    return Sums(member.sum(1, keepdims=True), member @ residual, ((residual.T * weight) @ residual)[None])


def overall(moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """The mean (d,) over all classes, and the covariance (d, d) or the variances (d,), with divisor n."""
    total = moments.seen.sum(0)
    total = np.where(total > 0, total, 1)
    pivot = np.take_along_axis(moments.mean, moments.seen.argmax(0)[None], 0)[0]
    offset = np.where(moments.seen > 0, moments.mean - pivot, 0)
    shift = (moments.seen * offset).sum(0) / total
    offset -= shift
    weighted = moments.seen * offset
    between = (weighted * offset).sum(0) if moments.scatter.ndim == 2 else weighted.T @ offset
    return pivot + shift, (moments.scatter.sum(0) + between) / total


def standardised(moments: Moments, kept: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Moments:
    """The moments of (X[:, kept] − centre) / scale."""
    if moments.scatter.ndim == 2:
        seen, scatter = moments.seen[:, kept], moments.scatter[:, kept] / scale**2
    else:
        seen, scatter = moments.seen, moments.scatter[:, kept[:, None], kept] / np.outer(scale, scale)
    return Moments(seen, np.where(seen > 0, (moments.mean[:, kept] - centre) / scale, 0), scatter)


def compress(moments: Moments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A few weighted rows (X, y, weight) with these very moments, and so with the same likelihood.

    Each class is pairs of points either side of its mean: d pairs along the axes of its covariance, or
    a single pair where only variances matter. Every cell must have been seen.
    """
    count = moments.seen[:, 0]
    n_classes, d = moments.mean.shape
    if moments.scatter.ndim == 2:
        offsets = np.sqrt(moments.scatter / np.maximum(moments.seen, np.finfo(float).tiny))[:, None, :]
    else:
        behind = np.maximum(
            count if len(moments.scatter) > 1 else count.sum(keepdims=True), np.finfo(float).tiny
        )
        sizes, axes = np.linalg.eigh(moments.scatter / behind[:, None, None])
        offsets = (axes * np.sqrt(d * np.maximum(sizes, 0))[:, None, :]).mT
    points = moments.mean[:, None, :] + np.concatenate([offsets, -offsets], 1)
    each = points.shape[1]
    return (
        points.reshape(-1, d),
        np.repeat(np.arange(n_classes, dtype=np.int32), each),
        np.repeat(count / each, each),
    )
