"""The mode of normal classes under the prior exp(−λ‖θ‖²), in the block form of `structure`.

Given Σ, the mean solves (n I + 2λΣ) μ = n x̄. Given μ, Σ solves 4λΣ³ + nΣ = T, the scatter about μ: it has
T's eigenvectors, and each eigenvalue is the positive root of a cubic. The two are alternated.
"""

from typing import Any

from gencls.analytic.structure import Structure
from gencls.arrays import namespace, while_loop
from gencls.linalg import eigh, normal_misfit, whitener

MOST_STEPS = 20_000
TOLERANCE = 1e-13
Alternation = tuple[Any, Any, Any, Any]
"""μ, Σ, how far μ last moved, and the steps so far."""


def mode(structure: Structure, seen: Any, mean: Any, scatter: Any, lam: Any) -> tuple[Any, Any, Any]:
    """(μ, Σ, whether the alternation settled), from statistics in the prior's units with `scatter` pooled."""
    xp = namespace(seen, mean, scatter)
    pooled_seen = structure.pool(seen, mean.shape[:-3])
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

    def step(carry: Alternation) -> Alternation:
        mu, _, _, steps = carry
        spread = best_spread(mu)
        root = whitener(seen[..., None, None] * identity + 2 * lam * spread)
        moved = (root.mT @ (root @ (seen[..., None] * mean)[..., None]))[..., 0]
        size = xp.abs(moved).max(-1, keepdims=True) + xp.sqrt(xp.diagonal(spread, 0, -2, -1))
        return moved, spread, xp.abs((moved - mu) / size), steps + 1

    def is_moving(carry: Alternation) -> Any:
        return (carry[2] > TOLERANCE).any() & (carry[3] < MOST_STEPS)

    # Far from the origin there can be two modes: one near the data, and one near zero with a wide Σ.
    starts = xp.stack([mean, xp.zeros_like(mean)])
    first = starts, xp.zeros((2, *scatter.shape)), xp.full_like(starts, xp.inf), 0
    mu, spread, change, _ = while_loop(xp, is_moving, step, first)
    misfit = normal_misfit(pooled_seen, spread, scatter_about(mu))
    penalty = structure.pool((mu**2).sum(-1), mu.shape[:-3]) + (spread**2).sum((-2, -1))
    height = xp.nan_to_num(-misfit / 2 - lam * penalty, nan=-xp.inf)
    second = height[1] > height[0]
    best_mu = xp.where(second[..., None], mu[1], mu[0])
    return best_mu, xp.where(second[..., None, None], spread[1], spread[0]), (change < 1e-9).all()
