"""The families of naive Bayes. Each draws its parameters and returns the density of its block of columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.distributions.constraints import Constraint

from gencls.hyperparameters import Named, Penalty
from gencls.models import priors
from gencls.models.distributions import Counts
from gencls.result import Params

Density = Callable[[Any], dist.Distribution]
"""From a prior's numbers. Equal ones share compiled code."""


@dataclass(frozen=True)
class Gaussian:
    def __call__(self, prior: Any) -> dist.Distribution:
        var = numpyro.sample("var", priors.variances(prior))
        mu = numpyro.sample("mu", priors.mean(prior, var=var))
        return dist.Normal(mu, jnp.sqrt(var)).to_event(1)


@dataclass(frozen=True)
class Categorical:
    """Columns of level codes, all with the same number of levels. Bernoulli is the case of two."""

    site: str
    n_columns: int
    n_levels: int

    def __call__(self, prior: Any) -> dist.Distribution:
        probs = numpyro.sample(self.site, priors.probabilities(prior, self.n_columns, self.n_levels))
        return dist.Categorical(probs).to_event(1)


@dataclass(frozen=True)
class Poisson:
    n_columns: int

    def __call__(self, prior: Any) -> dist.Distribution:
        rate = numpyro.sample("rate", priors.rates(prior, self.n_columns))
        return dist.Poisson(rate, validate_args=False).to_event(1)


@dataclass(frozen=True)
class Multinomial:
    n_columns: int
    typical_total: int = 1

    def __call__(self, prior: Any) -> dist.Distribution:
        theta = numpyro.sample("theta", priors.probabilities(prior, self.n_columns))
        return Counts(theta, self.typical_total)


class OfCells(Protocol):
    parameters: ClassVar[dict[str, Constraint]]

    @staticmethod
    def likelihood(params: Params) -> dist.Distribution: ...


@dataclass(frozen=True)
class Cellwise:
    """Any family in which each class and column has a few parameters of its own."""

    family: type[OfCells]
    n_columns: int

    def __call__(self, prior: dict[str, Named] | Penalty) -> dist.Distribution:
        params = {}
        for name, support in self.family.parameters.items():
            its_prior = prior if isinstance(prior, Penalty) else prior[name]
            params[name] = numpyro.sample(name, priors.by_column(its_prior, support, self.n_columns))
        return self.at(params)

    def at(self, params: Params) -> dist.Distribution:
        return self.family.likelihood(params).to_event(1)
