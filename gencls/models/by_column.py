"""A matrix of coefficients in which each column has a distribution of its own, and perhaps bounds."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.distributions import constraints
from numpyro.distributions.transforms import Transform, biject_to

from gencls.hyperparameters import ByColumn
from gencls.scalar_distributions import built


class Box(constraints.Constraint):
    """Matrices whose columns lie within `bounds`, shape (2, d). Any of those may be infinite."""

    event_dim = 2

    def __init__(self, bounds: Any) -> None:
        self.bounds = bounds

    def __call__(self, value: Any) -> Any:
        return ((value >= self.bounds[0]) & (value <= self.bounds[1])).all((-2, -1))

    def feasible_like(self, prototype: Any) -> Any:
        return IntoBox(self.bounds)(jnp.zeros_like(prototype))

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.bounds,), (("bounds",), {})


class IntoBox(Transform):
    """The identity for a column with no bound, an exponential for one, and a sigmoid for two."""

    domain = constraints.real_matrix

    def __init__(self, bounds: Any) -> None:
        self.bounds = bounds

    @property
    def codomain(self) -> Box:
        return Box(self.bounds)

    def _shape(self) -> tuple[Any, Any, Any, Any]:
        """Which columns have one bound, and which two; the bound to start from, and the way to go."""
        (low, high), (has_low, has_high) = self.bounds, jnp.isfinite(self.bounds)
        has_two = has_low & has_high
        start = jnp.where(has_low, low, jnp.where(has_high, high, 0.0))
        return has_low ^ has_high, has_two, start, jnp.where(has_two, high - low, jnp.where(has_low, 1, -1))

    def __call__(self, u: Any) -> Any:
        has_one, has_two, start, way = self._shape()
        share = jnp.where(has_two, jax.nn.sigmoid(u), jnp.exp(jnp.where(has_one, u, 0.0)))
        return jnp.where(has_one | has_two, start + way * share, u)

    def _inverse(self, value: Any) -> Any:
        has_one, has_two, start, way = self._shape()
        share = (value - start) / way
        return jnp.where(has_two, jax.scipy.special.logit(share), jnp.where(has_one, jnp.log(share), value))

    def log_abs_det_jacobian(self, u: Any, value: Any, intermediates: Any = None) -> Any:
        has_one, has_two, _, way = self._shape()
        of_sigmoid = jnp.log(jnp.abs(way)) + jax.nn.log_sigmoid(u) + jax.nn.log_sigmoid(-u)
        return (has_one * u + has_two * of_sigmoid).sum((-2, -1))

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.bounds,), (("bounds",), {})


biject_to.register(Box, lambda box: IntoBox(box.bounds))


class EachColumn(dist.Distribution):
    pytree_data_fields = ("prior",)

    def __init__(self, prior: ByColumn, n_scores: int) -> None:
        self.prior = prior
        super().__init__((), (n_scores, len(prior.unit)), validate_args=False)

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return Box(self.prior.bounds / self.prior.unit)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        distributions = self.prior.distributions
        draws = [built(one).sample(key, self.shape(sample_shape)) for one in distributions]
        return jnp.select([self.prior.which == at for at in range(len(draws))], draws) / self.prior.unit

    def log_prob(self, value: Any) -> Any:
        b, total = value * self.prior.unit, jnp.log(self.prior.unit)
        for at, one in enumerate(map(built, self.prior.distributions)):
            # Another column's value may be outside this support, and its NaN would poison the gradient.
            is_own, inside = self.prior.which == at, one.support.feasible_like(jnp.zeros(()))
            total += jnp.where(is_own, one.log_prob(jnp.where(is_own, b, inside)), 0.0)
        return total.sum((-2, -1))
