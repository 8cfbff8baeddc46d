"""Closed forms for probabilities that sum to 1 along the last axis, given counts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln, xlogy

from gencls.hyperparameters import Dirichlet, Flat, Penalty

Prior = Dirichlet | Penalty


def mean(concentration: Any) -> Any:
    """Also the MLE from counts. With no counts at all, it is uniform."""
    total = concentration.sum(-1, keepdims=True)
    return jnp.where(total > 0, concentration / total, 1 / concentration.shape[-1])


def mode(counts: Any, prior: Prior) -> Any:
    if isinstance(prior, Dirichlet | Flat):
        return mean(_effective(counts, prior))

    def probabilities(multiplier: Any) -> Any:
        return positive_root(2 * prior.lam, multiplier, counts)

    def halve(_: Any, bounds: tuple[Any, Any]) -> tuple[Any, Any]:
        middle = (bounds[0] + bounds[1]) / 2
        too_low = probabilities(middle).sum(-1, keepdims=True) > 1
        return jnp.where(too_low, middle, bounds[0]), jnp.where(too_low, bounds[1], middle)

    # n_k/p_k − 2λp_k is one multiplier for all k, and it equals n − 2λ‖p‖².
    total = counts.sum(-1, keepdims=True)
    return mean(probabilities(jax.lax.fori_loop(0, 100, halve, (total - 2 * prior.lam, total))[0]))


def positive_root(a: Any, b: Any, c: Any) -> Any:
    """The root of a x² + b x = c for a > 0 and c ≥ 0, in whichever form does not cancel."""
    root = jnp.sqrt(b**2 + 4 * a * c)
    return jnp.where(b > 0, 2 * c / (b + root), (root - b) / (2 * a))


def _effective(counts: Any, prior: Prior) -> Any:
    return counts + (prior.concentration - 1) if isinstance(prior, Dirichlet) else counts


def log_likelihood(probs: Any, counts: Any) -> Any:
    return xlogy(counts, probs).sum()


def log_prior(probs: Any, prior: Prior) -> Any:
    if isinstance(prior, Dirichlet):
        return xlogy(prior.concentration - 1.0, probs).sum()
    return -prior.lam * (probs**2).sum()


def standard_errors(probs: np.ndarray, counts: np.ndarray, prior: Prior) -> np.ndarray:
    return np.sqrt(probs * (1 - probs) / _effective(counts, prior).sum(-1, keepdims=True))


def log_evidence(counts: Any, prior: Dirichlet) -> Any:
    def log_beta(concentration: Any) -> Any:
        return gammaln(concentration).sum(-1) - gammaln(concentration.sum(-1))

    return (
        log_beta(counts + prior.concentration) - log_beta(jnp.full_like(counts, prior.concentration))
    ).sum()


def draw(concentration: np.ndarray, n: int, rng: np.random.RandomState | np.random.Generator) -> np.ndarray:
    gammas = np.maximum(rng.standard_gamma(concentration, (n, *concentration.shape)), np.finfo(float).tiny)
    return gammas / gammas.sum(-1, keepdims=True)
