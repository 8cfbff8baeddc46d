"""The best covariances of a structure, given each class's count n_k and scatter S_k, in NumPy.

They minimise Σ_k n_k log |Σ_k| + tr(Σ_k⁻¹ S_k) + 2λ‖Σ_k‖². A sweep improves the orientation, the shape and
the volume in turn. Counts are (..., K, 1) and scatters (..., K, d, d); a diagonal structure takes scatters
(..., K, d), and counts that may differ by column.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from gencls.linalg import eigh
from gencls.parts import EQUAL, IDENTITY, VARYING, Parts

MOST_SWEEPS = 10_000
TOLERANCE, STALLED = 1e-13, 1e-9
SMALLEST_SUM = 1e-60  # A collapse then gives tiny variances, and not NaN in every class that shares a part.
PENALISED_STEPS = 4


class Spectrum(NamedTuple):
    """Σ_k = axes_k diag(exp(logs_k)) axes_kᵀ."""

    logs: np.ndarray
    """(..., K, d)."""
    axes: np.ndarray | None
    """(..., K or 1, d, d), or None for the columns themselves."""

    @property
    def spread(self) -> np.ndarray:
        if self.axes is None:
            return np.exp(self.logs)
        root = self.axes * np.exp(self.logs / 2)[..., None, :]
        return root @ root.mT


@np.errstate(all="ignore")
def best_spread(parts: Parts, count: np.ndarray, scatter: np.ndarray) -> tuple[np.ndarray, bool]:
    """The maximum-likelihood covariances, shaped as `scatter`, and whether they were reached."""

    def sweeps(now: Spectrum) -> Iterator[Spectrum]:
        while True:
            yield (now := sweep(parts, now, count, scatter))

    return settled(sweeps(cold_start(parts, scatter)))


def settled(sweeps: Iterator[Spectrum]) -> tuple[np.ndarray, bool]:
    """The covariances once they have stopped moving, or only rounding moves them; and whether they did."""
    spread, change = next(sweeps).spread, np.inf
    for now in islice(sweeps, MOST_SWEEPS):
        before, change_before, spread = spread, change, now.spread
        size = spread
        if now.axes is not None:
            scale = np.sqrt(spread.diagonal(0, -2, -1))
            size = scale[..., :, None] * scale[..., None, :]
        change = np.abs((spread - before) / size).max()
        if not change > TOLERANCE or change_before <= change < STALLED:
            break
    return spread, bool(change < STALLED)


def cold_start(parts: Parts, scatter: np.ndarray) -> Spectrum:
    """A common orientation has local maxima, and starts at the axes of the pooled scatter."""
    if parts.is_diagonal:
        return Spectrum(np.zeros(scatter.shape), None)
    axes = eigh(scatter.sum(-3, keepdims=True))[1] if parts.orientation == EQUAL else None
    return Spectrum(np.zeros(scatter.shape[:-1]), axes)


def warm_start(parts: Parts, spread: np.ndarray) -> Spectrum:
    """The parts of these covariances. An extrapolated guess may have left the structure, and is put back."""
    axes, sizes = None, spread
    if parts.orientation == EQUAL:
        # Unequal weights, so that classes whose axes are swapped do not add up to a sphere.
        weights = np.sqrt(np.arange(1, spread.shape[-3] + 1))[:, None, None]
        axes = eigh((weights * spread).sum(-3, keepdims=True))[1]
        sizes = _along(axes, spread)
    elif parts.orientation == VARYING:
        sizes = eigh(spread)[0]
    logs = np.log(sizes)
    volume = logs.mean(-1, keepdims=True)
    shape = logs - volume
    shape = {IDENTITY: 0 * shape, EQUAL: shape.mean(-2, keepdims=True), VARYING: shape}[parts.shape]
    volume = volume.mean(-2, keepdims=True) if parts.volume == EQUAL else volume
    return Spectrum(np.broadcast_to(volume + shape, logs.shape), axes)


def is_closed_form(parts: Parts) -> bool:
    """Whether one sweep from a cold start is exact, if there is no penalty and every column has one count."""
    return (parts.volume, parts.shape) != (VARYING, EQUAL) and (parts.shape, parts.orientation) != (
        VARYING,
        EQUAL,
    )


def sweep(parts: Parts, now: Spectrum, count: np.ndarray, scatter: np.ndarray, lam: float = 0.0) -> Spectrum:
    logs, axes, sums = now.logs, now.axes, scatter
    if parts.orientation == VARYING:  # Both ascend, which pairs each class's axes with a common shape.
        sums, axes = eigh(scatter)
    elif axes is not None:
        axes, sums = _common_axes(axes, np.exp(-logs), scatter)
    sums, count = np.maximum(sums, SMALLEST_SUM), np.broadcast_to(count, sums.shape)
    for _ in range(PENALISED_STEPS if lam else 1):
        if parts.shape == EQUAL:
            logs = logs + _step(logs, count, sums, lam, -2)
        elif parts.shape == VARYING and parts.volume == VARYING:
            logs = logs + _step(logs, count, sums, lam, ())
        elif parts.shape == VARYING:
            logs = logs + _step_of_no_volume(logs, count, sums, lam)
        logs = logs + _step(logs, count, sums, lam, (-2, -1) if parts.volume == EQUAL else -1)
    return Spectrum(logs, axes)


def _step(
    logs: np.ndarray, count: np.ndarray, sums: np.ndarray, lam: float, shared: int | tuple[int, ...]
) -> np.ndarray:
    """One change for all log variances along the `shared` axes: Newton's, and exact if λ is 0."""
    out, back = (part.sum(shared, keepdims=True) for part in (sums * np.exp(-logs), count))
    if not lam:
        return np.log(out / back)
    pull = 4 * lam * np.exp(2 * logs).sum(shared, keepdims=True)
    return np.log(out / (back + pull)) / (1 + 2 * pull / (back + pull))


def _step_of_no_volume(logs: np.ndarray, count: np.ndarray, sums: np.ndarray, lam: float) -> np.ndarray:
    """Changes that add up to zero in each class."""
    out = sums * np.exp(-logs)
    if not lam:  # A column that was seen less often is made up with its present variance, as EM would.
        step = np.log(out + (count.max(-1, keepdims=True) - count))
        return step - step.mean(-1, keepdims=True)
    pull = 4 * lam * np.exp(2 * logs)
    slope, reach = out - count - pull, 1 / (out + 2 * pull)
    step = reach * (slope - (reach * slope).sum(-1, keepdims=True) / reach.sum(-1, keepdims=True))
    step = step - step.mean(-1, keepdims=True)
    return step / np.maximum(np.abs(step).max(-1, keepdims=True), 1)


def _along(axes: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return (matrices @ axes * axes).sum(-2)


def _common_axes(
    axes: np.ndarray, precisions: np.ndarray, scatter: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Jacobi's sweep turns each pair of axes to its best angle. The new axes, and the scatters along them."""
    d = axes.shape[-1]
    for i, j in _rounds(d):
        turned = axes.mT @ scatter @ axes
        gap = precisions[..., j] - precisions[..., i]
        sine = 2 * (gap * turned[..., i, j]).sum(-2, keepdims=True)
        cosine = (gap * (turned[..., i, i] - turned[..., j, j])).sum(-2, keepdims=True)
        angle = np.arctan2(sine, cosine + 0.0)[..., None, :] / 2  # A cosine of −0 would turn it for nothing.
        first, second, sine, cosine = axes[..., i], axes[..., j], np.sin(angle), np.cos(angle)
        axes = axes.copy()
        axes[..., i], axes[..., j] = cosine * first + sine * second, cosine * second - sine * first
    return axes, _along(axes, scatter)


@cache
def _rounds(d: int) -> list[np.ndarray]:
    """All pairs of axes, as a round-robin in which no axis is twice in a round."""
    last = d - 1 + d % 2
    rounds = (
        [(turn, last), *(((turn + k) % last, (turn - k) % last) for k in range(1, last // 2 + 1))]
        for turn in range(last)
    )
    return [np.array([pair for pair in pairs if d not in pair]).T for pairs in rounds if d > 1]
