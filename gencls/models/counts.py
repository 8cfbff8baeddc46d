"""Distributions of counts and flags that NumPyro lacks."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import gammaln
from numpyro.distributions import constraints

from gencls.sparse import cellwise
from gencls.stirling import log_curvature, log_gamma_remainder


class NegativeBinomial(dist.Distribution):
    """With variance mean + dispersion · mean². NumPyro's cannot reach zero dispersion, which is Poisson."""

    support = constraints.nonnegative_integer
    pytree_data_fields = ("expected", "dispersion")

    def __init__(self, expected: Any, dispersion: Any) -> None:
        self.expected, self.dispersion = jnp.broadcast_arrays(expected, dispersion)
        super().__init__(self.expected.shape, validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        for_rate, for_count = jax.random.split(key)
        size = 1 / jnp.maximum(self.dispersion, 1e-20)
        rate = self.expected * jax.random.gamma(for_rate, size, self.shape(sample_shape)) / size
        return jax.random.poisson(for_count, rate)

    def log_prob(self, value: Any) -> Any:
        mean, phi = jnp.maximum(self.expected, jnp.finfo(self.expected.dtype).tiny), self.dispersion
        # With r = 1/φ: log Γ(r + x) − log Γ(r) − x log r by Stirling, and r log(1 + φ mean).
        rising = (value - 0.5) * jnp.log1p(phi * value) - phi * value**2 * log_curvature(1 + phi * value)
        rising += log_gamma_remainder(phi / (1 + phi * value)) - log_gamma_remainder(phi)
        of_zero = mean * (1 - phi * mean * log_curvature(1 + phi * mean))
        return rising - gammaln(value + 1.0) + value * (jnp.log(mean) - jnp.log1p(phi * mean)) - of_zero


class Flags(dist.Distribution):
    """Independent Bernoulli columns whose zeros need not be stored. `probs` is (K, d, 2)."""

    support = constraints.real_vector
    pytree_data_fields = ("probs",)

    def __init__(self, probs: Any) -> None:
        self.probs = probs
        super().__init__(probs.shape[:-2], probs.shape[-2:-1], validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        return jax.random.bernoulli(key, self.probs[..., 1], self.shape(sample_shape))

    def log_prob_by_class(self, X: Any) -> Any:
        """Shape (n, K): that of a row of zeros, corrected for each cell that is one or missing."""
        of_zero, of_one = jnp.log(jnp.maximum(self.probs, jnp.finfo(self.probs.dtype).tiny)).T
        ones, others = cellwise(lambda x: 1.0 * (x == 1), X), cellwise(lambda x: 1.0 * (x != 0), X)
        return of_zero.sum(0) - others @ of_zero + ones @ of_one
