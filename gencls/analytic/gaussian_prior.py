"""The mode of normal classes under the prior exp(−λ‖θ‖²), in the block form of `structure`.

Given Σ, the mean solves (n I + 2λΣ) μ = n x̄. Given μ, Σ solves 4λΣ³ + nΣ = T, the scatter about μ: it has
T's eigenvectors, and each eigenvalue is the positive root of a cubic. The two are alternated.
"""

from typing import Any

import jax
import jax.numpy as jnp

from gencls.analytic.structure import Structure
from gencls.linalg import eigh, normal_misfit, whitener

MOST_STEPS = 20_000
TOLERANCE = 1e-13


def mode(structure: Structure, seen: Any, mean: Any, scatter: Any, lam: Any) -> tuple[Any, Any, Any]:
    """(μ, Σ, whether the alternation settled), from statistics in the prior's units with `scatter` pooled."""
    pooled_seen = structure.pool(seen)
    count = jnp.where(pooled_seen > 0, pooled_seen, 1)[..., None]
    identity = jnp.eye(mean.shape[-1])

    def scatter_about(mu: Any) -> Any:
        return scatter + structure.pooled_outer(seen, mean - mu)

    def best_spread(mu: Any) -> Any:
        total = jnp.where((pooled_seen > 0)[..., None, None], scatter_about(mu), identity)
        sizes, axes = eigh(total)
        knee = jnp.sqrt(count / (12 * lam))
        roots = 2 * knee * jnp.sinh(jnp.arcsinh(1.5 * jnp.maximum(sizes, 0) / (count * knee)) / 3)
        # Shrinking T itself keeps its small directions exact, where rebuilding it from `axes` would not.
        shrink = axes / jnp.sqrt(count + 4 * lam * roots**2)[..., None, :] @ axes.mT
        spread = shrink @ total @ shrink
        return (spread + spread.mT) / 2

    def step(carry: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        mu, _, steps = carry
        spread = best_spread(mu)
        root = whitener(seen[..., None, None] * identity + 2 * lam * spread)
        moved = (root.mT @ (root @ (seen[..., None] * mean)[..., None]))[..., 0]
        size = jnp.abs(moved).max(-1, keepdims=True) + jnp.sqrt(jnp.diagonal(spread, 0, -2, -1))
        return moved, jnp.abs((moved - mu) / size).max(), steps + 1

    def climb(start: Any) -> tuple[Any, Any, Any, Any]:
        mu, change, _ = jax.lax.while_loop(
            lambda carry: (carry[1] > TOLERANCE) & (carry[2] < MOST_STEPS), step, (start, jnp.inf, 0)
        )
        spread = best_spread(mu)
        misfit = normal_misfit(pooled_seen, spread, scatter_about(mu))
        penalty = structure.pool((mu**2).sum(-1)) + (spread**2).sum((-2, -1))
        return mu, spread, jnp.nan_to_num(-misfit / 2 - lam * penalty, nan=-jnp.inf), change

    # Far from the origin there can be two modes: one near the data, and one near zero with a wide Σ.
    mu, spread, height, change = jax.vmap(climb)(jnp.stack([mean, jnp.zeros_like(mean)]))
    second = height[1] > height[0]
    best_mu = jnp.where(second[..., None], mu[1], mu[0])
    return best_mu, jnp.where(second[..., None, None], spread[1], spread[0]), change.max() < 1e-9
