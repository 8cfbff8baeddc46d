"""Normal classes whose covariances share some of their volume, shape and orientation."""

from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.distributions import constraints

from gencls.hyperparameters import GenerativePrior
from gencls.models import priors
from gencls.models.distributions import ByClass, MultivariateNormal
from gencls.models.from_parts import OfParts
from gencls.models.program import rows
from gencls.parts import Parts


def structured(X: Any, y: Any, prior: GenerativePrior, *, n_classes: int, parts: Parts) -> None:
    (normal,) = prior.blocks
    pi = numpyro.sample("pi", priors.probabilities(prior.pi, n_classes))
    if parts.is_diagonal:
        var = numpyro.sample("var", Restricted(priors.variances(normal), parts, (n_classes,)))
        with numpyro.plate("classes", n_classes):
            mu = numpyro.sample("mu", priors.mean(normal, var=var))
        classes = dist.Normal(mu, jnp.sqrt(var)).to_event(1)
    else:
        Sigma = numpyro.sample("Sigma", Restricted(priors.covariance(normal), parts, (n_classes,)))
        with numpyro.plate("classes", n_classes):
            mu = numpyro.sample("mu", priors.mean(normal, Sigma=Sigma))
        classes = MultivariateNormal(mu, Sigma)

    with rows(X, y):
        y = numpyro.sample("y", dist.Categorical(pi), obs=y)
        numpyro.sample("x", ByClass(classes, y), obs=X)


class Restricted(dist.Distribution):
    """The density `each`, once for each of the `owners`, on the covariances that have these parts.

    It is not normalised. `FromParts` states the measure that it is a density of.
    """

    pytree_data_fields = ("each",)
    pytree_aux_fields = ("parts",)

    def __init__(self, each: dist.Distribution, parts: Parts, owners: tuple[int, ...]) -> None:
        self.each, self.parts = each, parts
        super().__init__((), owners + each.event_shape, validate_args=False)

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return OfParts(self.parts, self.event_shape)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        """A valid value rather than a draw, so that the program can be traced and started."""
        if priors.PREDICTING.get():
            raise ValueError(
                f"A prior that is restricted to {self.parts.code} cannot be drawn from, so it has no "
                "prior predictive. Pass posterior draws."
            )
        return self.support.feasible_like(jnp.zeros(self.shape(sample_shape)))

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        return self.each.log_prob(value).sum(tuple(range(self.each.event_dim - self.event_dim, 0)))
