"""The few operations on a block of counts that differ between dense and sparse."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax.experimental.sparse import BCOO
from jax.scipy.special import gammaln


def cellwise(function: Callable[[Any], Any], X: Any) -> Any:
    """Apply a function that maps zero to zero."""
    return BCOO((function(X.data), X.indices), shape=X.shape) if isinstance(X, BCOO) else function(X)


def missing_as_zero(X: Any) -> Any:
    return cellwise(lambda x: jnp.where(jnp.isnan(x), 0.0, x), X)


def log_multinomial_coefficient(X: Any) -> Any:
    """log (Σ_j x_j)! − Σ_j log x_j! for each row."""
    ones = jnp.ones(X.shape[1])
    return gammaln(X @ ones + 1) - cellwise(lambda x: jnp.where(x == 0, 0.0, gammaln(x + 1)), X) @ ones
