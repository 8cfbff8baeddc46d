"""The priors of logistic regression. Each draws the coefficients, and the intercepts if there are any."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.distributions import constraints

from gencls.hyperparameters import ByColumn, ElasticNet, HorseshoeScales, Penalty
from gencls.models import priors
from gencls.models.by_column import EachColumn
from gencls.scalar_distributions import built

Drawn = tuple[jax.Array, jax.Array | float]
Sites = Callable[[Any, int, bool], Drawn]
"""From a prior's numbers, how many scores there are, and `fit_intercept`. Equal ones share compiled code."""


@dataclass(frozen=True)
class GaussianSites:
    penalize_intercept: bool

    def __call__(self, prior: Penalty, n_scores: int, fit_intercept: bool) -> Drawn:
        coef = numpyro.sample(
            "coef", priors.normal(prior, jnp.zeros((n_scores, len(prior.unit))), 1 / prior.unit)
        )
        if self.penalize_intercept:  # What is penalised is the score at the prior's origin.
            return coef, numpyro.sample("intercept", priors.normal(prior, -coef @ prior.origin, 1.0))
        return coef, _flat_intercept(n_scores, fit_intercept)


class _Cornered(priors.Penalised):
    """exp(−lam[0] Σ|b| − lam[1] Σb²), unnormalised."""

    def log_prob(self, value: Any) -> Any:
        b = value / self.unit
        return -(self.lam[0] * jnp.abs(b) + self.lam[1] * b**2).sum((-2, -1))


def lasso(prior: ElasticNet, n_scores: int, fit_intercept: bool) -> Drawn:
    zeros = jnp.zeros((n_scores, len(prior.unit)))
    density = _Cornered(constraints.real_matrix, zeros, (prior.lam, prior.ridge), 1 / prior.unit)
    return numpyro.sample("coef", density), _flat_intercept(n_scores, fit_intercept)


def horseshoe(prior: HorseshoeScales, n_scores: int, fit_intercept: bool) -> Drawn:
    tau = numpyro.sample("global_scale", dist.HalfCauchy(prior.global_scale))
    local = numpyro.sample("local_scale", dist.HalfCauchy(1.0).expand([n_scores, len(prior.unit)]).to_event())
    slab = numpyro.sample("slab_precision", dist.Gamma(prior.slab_df / 2, prior.slab_df / 2))
    scale = jax.lax.rsqrt((tau * local) ** -2 + slab / prior.slab_scale**2)
    coef = numpyro.sample("coef", dist.Normal(0.0, scale / prior.unit).to_event())
    return coef, _flat_intercept(n_scores, fit_intercept)


def independent(prior: ByColumn, n_scores: int, fit_intercept: bool) -> Drawn:
    coef = numpyro.sample("coef", EachColumn(prior, n_scores))
    if prior.intercept is None:
        return coef, _flat_intercept(n_scores, fit_intercept)
    to_zero = dist.transforms.AffineTransform(-coef @ prior.origin, 1.0)
    at_origin = built(prior.intercept).expand([n_scores])
    return coef, numpyro.sample("intercept", dist.TransformedDistribution(at_origin, to_zero).to_event())


@dataclass(frozen=True)
class JeffreysSites:
    """Flat, until the program adds the factor that it works out from the rows."""

    width: int

    def __call__(self, row_weights: Any, n_scores: int, fit_intercept: bool) -> Drawn:
        zeros = jnp.zeros((n_scores, self.width))
        coef = numpyro.sample("coef", priors.Penalised(constraints.real_matrix, zeros, 0.0))
        if n_scores > 1:  # No probability depends on their sum, and so without this it would drift.
            numpyro.factor("sum_over_classes", -(coef.sum(0) ** 2).sum() / 2)
        return coef, _flat_intercept(n_scores, fit_intercept)


def _flat_intercept(n_scores: int, fit_intercept: bool) -> jax.Array | float:
    return numpyro.sample("intercept", priors.free_intercepts(n_scores)) if fit_intercept else 0.0
