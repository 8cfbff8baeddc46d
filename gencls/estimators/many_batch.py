"""What every kind of batched fit shares: its rows, its units, and when its answer can be relied on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp

from gencls.estimators.scoring import log_probabilities
from gencls.hyperparameters import Flat, Penalty
from gencls.priors import Gaussian

# Each bound lies far inside what a single fit accepts, so that the two can differ only by rounding.
SMALLEST_SCALE, LARGEST_SCALE = 1e-100, 1e100
FARTHEST_CENTRE = 1e5  # In standard deviations from zero.
LARGEST_PRECISION = 1e6  # The trace of the inverse of a standardised covariance.
LARGEST_SCORE = 1e6


class Batch(NamedTuple):
    """Each array leads with an axis of fits, which `vmap` takes away. Padding rows and fits have weight 0."""

    X: Any
    y: Any
    weight: Any
    held_out: Any


class Fitter(NamedTuple):
    """One estimator's way to fit a batch."""

    predict: Callable[[Batch], tuple[Any, Any]]
    """Log probabilities (fits, K, held-out rows), and whether each fit was regular (fits,)."""
    cells_per_row: int
    """Roughly how much working memory a fit needs."""
    cells_per_fit: int


class Standardised(NamedTuple):
    Z: Any
    centre: Any
    scale: Any
    is_regular: Any


def standardise(rows: Batch, centred: bool = True) -> Standardised:
    """One fit's training rows in the units that a single fit would choose."""
    share = rows.weight / rows.weight.sum()
    mean = share @ rows.X
    scale = jnp.sqrt(share @ (rows.X - mean) ** 2)
    varies = (scale > SMALLEST_SCALE) & (scale < LARGEST_SCALE) & (jnp.abs(mean) < FARTHEST_CENTRE * scale)
    centre = mean * centred
    return Standardised((rows.X - centre) / scale, centre, scale, varies.all())


def penalty(lam: Any, is_raw: Any, centre: Any, scale: Any) -> Penalty:
    """The Gaussian prior in standardised units. `lam` is None for a flat one."""
    origin, unit = jnp.where(is_raw, -centre / scale, 0.0), jnp.where(is_raw, 1 / scale, 1.0)
    return Flat(0.0, origin, unit) if lam is None else Penalty(lam, origin, unit)


def penalty_settings(prior: Gaussian | None) -> tuple[float | None, bool]:
    """The first two arguments of `penalty`. They are traced, so that a sweep over λ compiles once."""
    return (None, False) if prior is None or prior.lam == 0 else (float(prior.lam), not prior.standardize)


def is_well_conditioned(whiteners: Any) -> Any:
    """For a stack of W with Wᵀ W = Σ⁻¹. A NaN fails."""
    return ((whiteners**2).sum((-2, -1)) < LARGEST_PRECISION).all()


def conclude(scores: Any, error: float, is_regular: Any) -> tuple[Any, Any]:
    """One fit's part of `Fitter.predict`, from its log scores (held-out rows, K).

    They may differ from a single fit's by up to `error`, which must not decide a row's class.
    """
    best = scores.max(1, keepdims=True)
    is_clear = ((scores > best - error).sum(1) == 1) & (jnp.abs(best[:, 0]) < LARGEST_SCORE)
    return log_probabilities(scores).T, is_regular & is_clear.all() & jnp.isfinite(scores).all()
