"""Closed forms for probabilities that sum to 1 along the last axis, given counts."""

from typing import Any

import numpy as np

from gencls.arrays import Stack, namespace, special, sum_each, while_loop
from gencls.hyperparameters import Dirichlet, Flat, Penalty

Prior = Dirichlet | Penalty


def mean(concentration: Any) -> Any:
    """Also the MLE from counts. With no counts at all, it is uniform."""
    total = concentration.sum(-1, keepdims=True)
    return namespace(total).where(total > 0, concentration / total, 1 / concentration.shape[-1])


def mode(counts: Any, prior: Prior) -> Any:
    if isinstance(prior, Dirichlet | Flat):
        return mean(_effective(counts, prior))

    xp, a = namespace(counts), 2 * prior.lam

    def newton_step(state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        multiplier, probs, steps = state
        slope = xp.where(probs > 0, probs / (2 * a * probs + multiplier), 0.0).sum(-1, keepdims=True)
        multiplier = multiplier + (probs.sum(-1, keepdims=True) - 1) / slope
        return multiplier, positive_root(a, multiplier, counts), steps + 1

    def is_short(state: tuple[Any, Any, Any]) -> Any:
        return (state[1].sum(-1) > 1 + 1e-14).any() & (state[2] < 100)

    # n_k/p_k − 2λp_k is one multiplier for all k, and it equals n − 2λ‖p‖². The sum of the p_k is convex
    # and falling in it, so Newton's steps from below never overshoot.
    lowest = counts.sum(-1, keepdims=True) - a
    return mean(while_loop(xp, is_short, newton_step, (lowest, positive_root(a, lowest, counts), 0))[1])


def predictive(counts: Any, prior: Any, is_bayes: bool) -> Any:
    """The probabilities that a fit to these counts gives a new row."""
    return mean(counts + prior.concentration) if is_bayes else mode(counts, prior)


def positive_root(a: Any, b: Any, c: Any) -> Any:
    """The root of a x² + b x = c for a > 0 and c ≥ 0, in whichever form does not cancel."""
    xp = namespace(b, c)
    root = xp.sqrt(b**2 + 4 * a * c)
    return xp.where(b > 0, 2 * c / (b + root), (root - b) / (2 * a))


def _effective(counts: Any, prior: Prior) -> Any:
    return counts + (prior.concentration - 1) if isinstance(prior, Dirichlet) else counts


def log_likelihood(probs: Any, counts: Any) -> Any:
    return special(namespace(probs, counts)).xlogy(counts, probs).sum()


def log_prior(probs: Any, prior: Prior, stack: Stack = ()) -> Any:
    if isinstance(prior, Dirichlet):
        return sum_each(special(namespace(probs)).xlogy(prior.concentration - 1.0, probs), stack)
    return -prior.lam * sum_each(probs**2, stack)


def standard_errors(probs: np.ndarray, counts: np.ndarray, prior: Prior) -> np.ndarray:
    return np.sqrt(probs * (1 - probs) / _effective(counts, prior).sum(-1, keepdims=True))


def log_evidence(counts: Any, prior: Dirichlet) -> Any:
    xp = namespace(counts)
    gammaln, before = special(xp).gammaln, xp.zeros_like(counts) + prior.concentration

    def log_beta(concentration: Any) -> Any:
        return gammaln(concentration).sum(-1) - gammaln(concentration.sum(-1))

    return (log_beta(counts + before) - log_beta(before)).sum()


def draw(concentration: np.ndarray, n: int, rng: np.random.RandomState | np.random.Generator) -> np.ndarray:
    gammas = np.maximum(rng.standard_gamma(concentration, (n, *concentration.shape)), np.finfo(float).tiny)
    return gammas / gammas.sum(-1, keepdims=True)
