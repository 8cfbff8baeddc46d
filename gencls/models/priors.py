"""The density of each parameter, under each kind of prior."""

from contextvars import ContextVar
from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.distributions import constraints

from gencls.hyperparameters import Dirichlet, Flat, Gamma, Named, NormalInverseWishart, Penalty
from gencls.linalg import whitener
from gencls.models.distributions import InverseWishart, MultivariateNormal

PREDICTING: ContextVar[bool] = ContextVar("predicting", default=False)


class Penalised(dist.Distribution):
    """exp(−λ‖θ / unit‖²) on some support, unnormalised. λ = 0 is flat."""

    pytree_data_fields = ("start", "lam", "unit")
    pytree_aux_fields = ("_support",)

    def __init__(self, support: constraints.Constraint, start: Any, lam: Any, unit: Any = 1.0) -> None:
        self._support, self.start, self.lam, self.unit = support, start, lam, unit
        n_batch_axes = jnp.ndim(start) - support.event_dim
        super().__init__(jnp.shape(start)[:n_batch_axes], jnp.shape(start)[n_batch_axes:])

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return self._support

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        """A valid value rather than a draw, so that the program can be traced and started."""
        if PREDICTING.get():
            raise ValueError(
                "A flat or truncated prior cannot be drawn from, so it has no prior predictive. "
                "Pass posterior draws, or fit with priors.Conjugate() or a proper normal prior."
            )
        return jnp.broadcast_to(self.start, self.shape(sample_shape))

    def log_prob(self, value: Any) -> Any:
        return -self.lam * jnp.square(value / self.unit).sum(tuple(range(-self.event_dim, 0)))


class Ridged(Penalised):
    """A penalised covariance or row of variances, times exp(−½ Σ_j ridge_j (Σ⁻¹)_jj)."""

    pytree_data_fields = ("ridge",)  # type: ignore[assignment]

    def __init__(self, base: Penalised, ridge: Any) -> None:
        self.ridge = ridge
        start = jnp.broadcast_to(base.start, jnp.shape(ridge)[:-1] + base.event_shape)
        super().__init__(base.support, start, base.lam, base.unit)

    def log_prob(self, value: Any) -> Any:
        precision = 1 / value if self.event_dim == 1 else jnp.square(whitener(value)).sum(-2)
        return super().log_prob(value) - (self.ridge * precision).sum(-1) / 2


POSITIVE_VECTOR = constraints.independent(constraints.positive, 1)


def probabilities(prior: Dirichlet | Penalty, *shape: int) -> dist.Distribution:
    """Probabilities that sum to 1 along the last axis."""
    if isinstance(prior, Dirichlet):
        simplices = dist.Dirichlet(jnp.full(shape, prior.concentration))
    else:
        simplices = Penalised(constraints.simplex, jnp.full(shape, 1 / shape[-1]), prior.lam)
    return simplices.to_event()


def covariance(prior: NormalInverseWishart | Penalty) -> dist.Distribution:
    if isinstance(prior, NormalInverseWishart):
        return InverseWishart(jnp.asarray(prior.nu), jnp.asarray(prior.psi))
    unit = jnp.outer(prior.unit, prior.unit)
    density = Penalised(constraints.positive_definite, jnp.diag(prior.unit**2), prior.lam, unit)
    return density if prior.ridge is None else Ridged(density, prior.ridge)


def variances(prior: NormalInverseWishart | Penalty) -> dist.Distribution:
    if isinstance(prior, NormalInverseWishart):
        return dist.InverseGamma(prior.nu / 2, prior.psi / 2).to_event(1)
    density = Penalised(POSITIVE_VECTOR, prior.unit**2, prior.lam, prior.unit**2)
    return density if prior.ridge is None else Ridged(density, prior.ridge)


def mean(prior: NormalInverseWishart | Penalty, *, Sigma: Any = None, var: Any = None) -> dist.Distribution:
    if isinstance(prior, Penalty):
        return normal(prior, prior.origin, prior.unit)
    if Sigma is not None:
        return MultivariateNormal(prior.mean, Sigma / prior.kappa)
    return dist.Normal(prior.mean, jnp.sqrt(var / prior.kappa)).to_event(1)


def rates(prior: Gamma | Penalty, n_columns: int) -> dist.Distribution:
    if isinstance(prior, Gamma):
        return dist.Gamma(prior.shape, prior.rate).to_event(1)
    return Penalised(POSITIVE_VECTOR, jnp.ones(n_columns), prior.lam)


def free_intercepts(n_scores: int) -> dist.Distribution:
    """Adding a constant to every class's score changes nothing, so they must sum to zero."""
    support = constraints.real_vector if n_scores == 1 else constraints.zero_sum(1)
    return Penalised(support, jnp.zeros(n_scores), 0.0)


def by_column(prior: Named | Penalty, support: constraints.Constraint, n_columns: int) -> dist.Distribution:
    if isinstance(prior, Named):
        return getattr(dist, prior.name)(**prior.arguments).expand([n_columns]).to_event(1)
    start = support.feasible_like(jnp.zeros(n_columns))
    return Penalised(constraints.independent(support, 1), start, prior.lam)


def normal(prior: Penalty, centre: Any, unit: Any) -> dist.Distribution:
    if isinstance(prior, Flat):
        return Penalised(constraints.independent(constraints.real, jnp.ndim(centre)), centre, 0.0)
    return dist.Normal(centre, unit / jnp.sqrt(2 * prior.lam)).to_event()
