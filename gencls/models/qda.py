"""Quadratic discriminant analysis: each class is a normal with its own mean and its own covariance."""

from typing import Any

import numpyro
import numpyro.distributions as dist

from gencls.hyperparameters import GenerativePrior
from gencls.models import priors
from gencls.models.distributions import ByClass, MultivariateNormal
from gencls.models.program import rows


def qda(X: Any, y: Any, prior: GenerativePrior, *, n_classes: int) -> None:
    (normal,) = prior.blocks
    pi = numpyro.sample("pi", priors.probabilities(prior.pi, n_classes))
    with numpyro.plate("classes", n_classes):
        Sigma = numpyro.sample("Sigma", priors.covariance(normal))
        mu = numpyro.sample("mu", priors.mean(normal, Sigma=Sigma))

    with rows(X, y):
        y = numpyro.sample("y", dist.Categorical(pi), obs=y)
        numpyro.sample("x", ByClass(MultivariateNormal(mu, Sigma), y), obs=X)
