"""Naive Bayes: given the class, the columns are independent, each in a family of its own."""

from typing import Any

import numpyro
import numpyro.distributions as dist

from gencls.hyperparameters import GenerativePrior
from gencls.models import priors
from gencls.models.distributions import ByClass, SideBySide
from gencls.models.families import Density
from gencls.models.program import rows


def naive_bayes(
    X: Any, y: Any, prior: GenerativePrior, *, n_classes: int, families: tuple[Density, ...]
) -> None:
    pi = numpyro.sample("pi", priors.probabilities(prior.pi, n_classes))
    with numpyro.plate("classes", n_classes):
        blocks = [family(its_prior) for family, its_prior in zip(families, prior.blocks, strict=True)]

    with rows(X, y):
        y = numpyro.sample("y", dist.Categorical(pi), obs=y)
        numpyro.sample("x", ByClass(SideBySide(blocks), y), obs=X)
