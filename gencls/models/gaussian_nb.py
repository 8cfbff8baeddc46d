"""Gaussian naive Bayes: given the class, the columns are independent normals."""

from contextlib import nullcontext
from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from gencls.hyperparameters import GenerativePrior
from gencls.models import priors
from gencls.models.distributions import ByClass
from gencls.models.program import rows


def gaussian_nb(
    X: Any, y: Any, prior: GenerativePrior, *, n_classes: int, shared_variance: bool = False
) -> None:
    (normal,) = prior.blocks
    pi = numpyro.sample("pi", priors.probabilities(prior.pi, n_classes))
    classes = numpyro.plate("classes", n_classes)
    with nullcontext() if shared_variance else classes:
        var = numpyro.sample("var", priors.variances(normal))
    with classes:
        mu = numpyro.sample("mu", priors.mean(normal, var=var))

    with rows(X, y):
        y = numpyro.sample("y", dist.Categorical(pi), obs=y)
        numpyro.sample("x", ByClass(dist.Normal(mu, jnp.sqrt(var)).to_event(1), y), obs=X)
