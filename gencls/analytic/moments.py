"""The sufficient statistics of normal classes, centred so that a far origin costs no precision."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gencls.analytic.structure import TIED, Structure
from gencls.arrays import barrier
from gencls.compute.batches import Batch, Batches
from gencls.compute.chunks import FEW_ROWS
from gencls.compute.compiling import SMALL_CELLS
from gencls.compute.matrix import MOST_CELLS_COPIED, Matrix, extent, read, select
from gencls.compute.rows import Kernel, padded_classes, sum_by_class, sum_rows

TINY = np.finfo(float).tiny


class Moments(NamedTuple):
    seen: Any
    """The weight behind each mean: (K, d) under a diagonal structure, which skips NaN, and else (K, 1)."""
    mean: Any
    """(K, d)."""
    scatter: Any
    """About the means: (K, d) if diagonal, (1, d, d) for a shared matrix, and else (K, d, d)."""

    @property
    def size(self) -> Any:
        """The weight behind each class's covariance."""
        return self.seen


class Reweighted(NamedTuple):
    """As `Moments`, of rows that count differently in the mean and scatter than in the size."""

    seen: Any
    mean: Any
    scatter: Any
    size: Any


AnyMoments = Moments | Reweighted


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
        scatter = sums.second - (sums.first.mT @ shift)[..., None, :, :]
    else:
        scatter = sums.second - sums.first[..., None] * shift[..., None, :]
    return Moments(sums.seen, pivot + shift, scatter if structure.diagonal else (scatter + scatter.mT) / 2)


def moments_of(
    structure: Structure, rows: Batches, n_classes: int, fill: np.ndarray | None = None
) -> Moments:
    """`accumulate` over all batches."""
    return rows.fold(lambda batch: accumulate(structure, *batch, n_classes, fill), merged)


def accumulate(
    structure: Structure,
    X: Matrix,
    y: np.ndarray,
    weight: np.ndarray,
    n_classes: int,
    fill: np.ndarray | None = None,
) -> Moments:
    """One pass over labelled rows. An infinity, or a NaN that cannot be skipped, shows in the result.

    With `fill`, shape (K, d), a full covariance reads each missing cell as its class's value there.
    """
    rows = Batch(X, y, weight)
    pivot = _pivots(rows, n_classes) if fill is None else fill
    kernel = _full_sums if fill is None else _filled_sums
    are_few = len(y) <= FEW_ROWS or len(y) * X.shape[1] <= SMALL_CELLS
    if pivot.size == 0 or (are_few and len(y) * pivot.size <= MOST_CELLS_COPIED):
        sums = _sums_of_few(structure, pivot, rows, is_filled=fill is not None)
    elif structure.diagonal:
        sums = _by_class(_diagonal_sums, pivot, rows)
        if np.isnan(sums.first).any():  # Looking out for holes would slow down all data that has none.
            sums = _by_class(_skipping_sums, pivot, rows)
        sums = sums._replace(seen=np.broadcast_to(sums.seen, pivot.shape))
    elif structure.shared:
        sums = _by_class(kernel, pivot, rows)
    else:  # Gathering a class's rows is far cheaper than masking all rows once per class.
        order = np.argsort(y.astype(np.min_scalar_type(n_classes)), kind="stable")
        members = np.split(order, np.bincount(y, minlength=n_classes).cumsum()[:-1])
        parts = [
            accumulate(
                TIED,
                select(X, own),
                np.zeros(len(own), y.dtype),
                weight[own],
                1,
                None if fill is None else fill[[k]],
            )
            for k, own in enumerate(members)
        ]
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))
    with np.errstate(invalid="ignore", over="ignore"):
        return centred(structure, sums, pivot)


def _by_class(kernel: Kernel, pivot: np.ndarray, rows: Batch) -> Sums:
    sums = sum_rows(kernel, np.resize(pivot, (padded_classes(len(pivot)), pivot.shape[1])), *rows)
    return Sums(*(part[: len(pivot)] for part in sums))


@np.errstate(invalid="ignore", over="ignore")
def _sums_of_few(structure: Structure, pivot: np.ndarray, rows: Batch, is_filled: bool) -> Sums:
    """What the kernels below add up, without their calls and their compiling."""
    X, member = read(rows.X), (rows.y == np.arange(len(pivot))[:, None]) * rows.weight
    is_seen, residual = ~np.isnan(X), X - pivot[rows.y]
    if structure.diagonal or is_filled:
        residual = np.where(is_seen, residual, 0.0)
    if structure.diagonal:
        return Sums(member @ is_seen, member @ residual, member @ residual**2)
    weights = rows.weight[None] if structure.shared else member
    return Sums(member.sum(1, keepdims=True), member @ residual, (weights[:, None] * residual.T) @ residual)


def _pivots(rows: Batch, n_classes: int) -> np.ndarray:
    """A real row of each class, so that a column that is constant there has a scatter of exactly zero."""
    X, y, weight = rows
    if len(y) == 0:
        return np.zeros((n_classes, X.shape[1]))
    chosen = np.zeros(n_classes, int)
    chosen[y[:1024]] = np.arange(len(y[:1024]))
    if (y[chosen] != np.arange(n_classes)).any():
        chosen[y] = np.arange(len(y))
    if weight.strides != (0,) and weight.min() < 1e-3 * weight.max():
        # A row of negligible weight may lie far from its class.
        typical = np.flatnonzero(weight >= 1e-3 * weight.max())
        chosen[y[typical]] = typical
    pivot = np.array(read(select(X, chosen)))
    for k in np.flatnonzero(np.isnan(pivot).any(1)):
        holes = np.flatnonzero(np.isnan(pivot[k]))
        pivot[k, holes] = extent(select(X, np.flatnonzero(y == k), holes))[1]
    return np.where(np.isfinite(pivot), pivot, 0.0)


def _residual(pivot: Any, X: Any, y: Any) -> Any:
    return X - pivot[0] if len(pivot) == 1 else X - pivot.at[y].get(mode="promise_in_bounds")


def _diagonal_sums(pivot: Any, X: Any, y: Any, weight: Any) -> Sums:
    residual = _residual(pivot, X, y)
    weighted = weight[:, None] * residual
    return Sums(
        *(sum_by_class(part, y, len(pivot)) for part in (weight[:, None], weighted, weighted * residual))
    )


def _skipping_sums(pivot: Any, X: Any, y: Any, weight: Any) -> Sums:
    seen = jnp.where(jnp.isnan(X), 0.0, weight[:, None])
    residual = jnp.where(seen > 0, _residual(pivot, X, y), 0.0)
    return Sums(*(sum_by_class(seen * part, y, len(pivot)) for part in (1, residual, residual**2)))


def _full_sums(pivot: Any, X: Any, y: Any, weight: Any) -> Sums:
    residual = _residual(pivot, X, y)
    member = (y == jnp.arange(len(pivot))[:, None]) * weight
    return Sums(member.sum(1, keepdims=True), member @ residual, weighted_outer(residual, weight)[None])


def weighted_outer(rows: Any, weight: Any) -> Any:
    """Σ weight · x xᵀ."""
    return barrier(rows.mT * (weight[..., None, :] if np.ndim(weight) else weight)) @ rows


def _filled_sums(pivot: Any, X: Any, y: Any, weight: Any) -> Sums:
    return _full_sums(pivot, jnp.where(jnp.isnan(X), pivot[y], X), y, weight)


@np.errstate(invalid="ignore", over="ignore")
def merged(one: Moments, other: Moments) -> Moments:
    """The moments of both sets of rows. Only differences of means enter, so a far origin costs nothing."""
    seen = one.seen + other.seen
    share = other.seen / np.where(seen > 0, seen, 1)
    gap = np.where((one.seen > 0) & (other.seen > 0), other.mean - one.mean, 0.0)
    mean = np.where(share < 0.5, one.mean + share * gap, other.mean - one.seen / np.maximum(seen, TINY) * gap)
    pull = one.seen * share * gap
    if one.scatter.ndim == 2:
        between = pull * gap
    else:
        between = (pull.T @ gap)[None] if len(one.scatter) == 1 else pull[:, :, None] * gap[:, None, :]
        between = (between + between.mT) / 2
    return Moments(seen, mean, one.scatter + other.scatter + between)


@np.errstate(invalid="ignore", over="ignore")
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


def is_complete(moments: Moments, counts: np.ndarray) -> bool:
    """Whether no cell was missing, given each class's weight, which was summed in another order."""
    return np.allclose(moments.seen, counts[:, None], rtol=1e-9, atol=0)


def compress(moments: Moments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A few weighted rows (X, y, weight) with these very moments, and so with the same likelihood.

    Each class is pairs of points either side of its mean: d pairs along the axes of its covariance, or
    a single pair where only variances matter. Every cell must have been seen.
    """
    count = moments.seen[:, 0]
    n_classes, d = moments.mean.shape
    if moments.scatter.ndim == 2:
        offsets = np.sqrt(moments.scatter / np.maximum(moments.seen, TINY))[:, None, :]
    else:
        behind = np.maximum(count if len(moments.scatter) > 1 else count.sum(keepdims=True), TINY)
        sizes, axes = np.linalg.eigh(moments.scatter / behind[:, None, None])
        offsets = (axes * np.sqrt(d * np.maximum(sizes, 0))[:, None, :]).mT
    points = moments.mean[:, None, :] + np.concatenate([offsets, -offsets], 1)
    each = points.shape[1]
    return (
        points.reshape(-1, d),
        np.repeat(np.arange(n_classes, dtype=np.int32), each),
        np.repeat(count / each, each),
    )
