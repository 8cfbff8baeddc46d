"""Mixture discriminant analysis: each class is a mixture of normals (Hastie and Tibshirani, 1996)."""

from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import logsumexp

from gencls.hyperparameters import GenerativePrior
from gencls.models import priors
from gencls.models.distributions import ByClass, Compound, MultivariateNormal, log_density_by_class
from gencls.models.program import rows
from gencls.shares import prior_of_shares


def mixture_discriminant(
    X: Any, y: Any, prior: GenerativePrior, *, n_classes: int, n_components: int, diagonal: bool, tied: bool
) -> None:
    (normal,) = prior.blocks
    pi = numpyro.sample("pi", priors.probabilities(prior.pi, n_classes))
    w = numpyro.sample("w", priors.probabilities(prior_of_shares(normal), n_classes, n_components))
    classes, components = (
        numpyro.plate("classes", n_classes, dim=-2),
        numpyro.plate("components", n_components, dim=-1),
    )
    if diagonal:
        with classes, components:
            var = numpyro.sample("var", priors.variances(normal))
            mu = numpyro.sample("mu", priors.mean(normal, var=var))
        normals = dist.Normal(jnp.concatenate(mu), jnp.sqrt(jnp.concatenate(var))).to_event(1)
    else:
        with nullcontext() if tied else classes, nullcontext() if tied else components:
            Sigma = numpyro.sample("Sigma", priors.covariance(normal))
        with classes, components:
            mu = numpyro.sample("mu", priors.mean(normal, Sigma=Sigma))
        normals = MultivariateNormal(jnp.concatenate(mu), Sigma if tied else jnp.concatenate(Sigma))

    with rows(X, y):
        y = numpyro.sample("y", dist.Categorical(pi), obs=y)
        numpyro.sample("x", ByClass(Mixtures(w, normals), y), obs=X)


class Mixtures(Compound):
    """For each class, a mixture with weights `w`, (K, G). The K G `components` lie class by class."""

    pytree_data_fields = ("w", "components")

    def __init__(self, w: Any, components: dist.Distribution) -> None:
        self.w, self.components = w, components
        super().__init__(w.shape[:1], components.event_shape, validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        for_rows, for_choice = jax.random.split(key)
        each = self.components.sample(for_rows, sample_shape).reshape(*sample_shape, *self.w.shape, -1)
        chosen = dist.Categorical(self.w).sample(for_choice, sample_shape)
        return jnp.take_along_axis(each, chosen[..., None, None], -2)[..., 0, :]

    def by_class(self, X: Any, skip_missing: bool) -> Any:
        each = log_density_by_class(self.components, X, skip_missing)
        return logsumexp(each.reshape(*each.shape[:-1], *self.w.shape) + jnp.log(self.w), -1)
