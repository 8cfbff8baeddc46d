"""The mode of normal classes under the prior exp(−λ‖θ‖²), in the block form of `structure`.

Given Σ, the mean solves (n I + 2λΣ) μ = n x̄. Given μ, Σ solves 4λΣ³ + nΣ = T, the scatter about μ: it has
T's eigenvectors, and each eigenvalue is the positive root of a cubic. The two are alternated.
"""

from typing import Any, NamedTuple

import numpy as np

from gencls.analytic.moments import Reweighted
from gencls.analytic.structure import Structure
from gencls.arrays import namespace, while_loop
from gencls.linalg import eigh, normal_misfit, whitener

MOST_STEPS = 20_000
TOLERANCE, SETTLED, STARTS_HAVE_MET = 1e-13, 1e-9, 1e-4
LARGEST_ROUNDING, MOST_IDLE_STEPS = 1e-7, 4  # Columns of very different sizes never reach the tolerance.


class _Alternation(NamedTuple):
    mu: Any
    spread: Any
    change: Any
    """The furthest that any mean last moved, in relative terms."""
    least_change: Any
    idle_steps: Any
    """How long the moves have been tiny without shrinking."""
    steps: Any


def mode(structure: Structure, moments: Reweighted, lam: Any) -> tuple[Any, Any, Any]:
    """(μ, Σ, whether the alternation settled), from statistics in the prior's units with `scatter` pooled."""
    seen, mean, scatter, size = moments
    xp = namespace(seen, mean, scatter)
    pooled_seen = structure.pool(size, mean.shape[:-3])
    count = xp.where(pooled_seen > 0, pooled_seen, 1)[..., None]
    identity = xp.eye(mean.shape[-1])

    def scatter_about(mu: Any) -> Any:
        return scatter + structure.pooled_outer(seen, mean - mu)

    def best_spread(mu: Any) -> Any:
        total = xp.where((pooled_seen > 0)[..., None, None], scatter_about(mu), identity)
        sizes, axes = eigh(total)
        knee = xp.sqrt(count / (12 * lam))
        roots = 2 * knee * xp.sinh(xp.arcsinh(1.5 * xp.maximum(sizes, 0) / (count * knee)) / 3)
        # Shrinking T itself keeps its small directions exact, where rebuilding it from `axes` would not.
        shrink = axes / xp.sqrt(count + 4 * lam * roots**2)[..., None, :] @ axes.mT
        spread = shrink @ total @ shrink
        return (spread + spread.mT) / 2

    def step(last: _Alternation) -> _Alternation:
        spread = best_spread(last.mu)
        root = whitener(seen[..., None, None] * identity + 2 * lam * spread)
        mu = (root.mT @ (root @ (seen[..., None] * mean)[..., None]))[..., 0]
        size = xp.abs(mu).max(-1, keepdims=True) + xp.sqrt(xp.diagonal(spread, 0, -2, -1))
        moves = xp.abs((mu - last.mu) / size)
        change = xp.where(xp.isnan(moves), 0.0, moves).max()  # One collapsed start must not stop the rest.
        is_idle = (change >= last.least_change) & (change < LARGEST_ROUNDING)
        least = xp.minimum(change, last.least_change)
        if xp is np and (np.abs(mu[0] - mu[-1]) < STARTS_HAVE_MET * size[0]).all():
            mu, spread = mu[:1], spread[:1]
        return _Alternation(mu, spread, change, least, (last.idle_steps + 1) * is_idle, last.steps + 1)

    def is_moving(last: _Alternation) -> Any:
        return (last.change > TOLERANCE) & (last.idle_steps < MOST_IDLE_STEPS) & (last.steps < MOST_STEPS)

    # Far from the origin there can be two modes: one near the data, and one near zero with a wide Σ.
    starts = xp.stack([mean, xp.zeros_like(mean)])
    first = _Alternation(starts, xp.zeros((2, *scatter.shape)), xp.inf, xp.inf, 0, 0)
    mu, spread, change, *_ = while_loop(xp, is_moving, step, first)
    misfit = normal_misfit(pooled_seen, spread, scatter_about(mu))
    penalty = structure.pool((mu**2).sum(-1), mu.shape[:-3]) + (spread**2).sum((-2, -1))
    height = xp.nan_to_num(-misfit / 2 - lam * penalty, nan=-xp.inf)
    second = height[-1] > height[0]
    best_mu = xp.where(second[..., None], mu[-1], mu[0])
    has_settled = (change < SETTLED) & ~xp.isnan(mu).any()
    return best_mu, xp.where(second[..., None, None], spread[-1], spread[0]), has_settled
