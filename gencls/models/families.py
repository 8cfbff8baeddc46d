"""The families of naive Bayes. Each draws its parameters and returns the density of its block of columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.distributions.constraints import Constraint, positive, real

from gencls.hyperparameters import Named, Penalty
from gencls.models import priors
from gencls.models.counts import Flags, NegativeBinomial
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
class SparseBernoulli:
    site: str
    n_columns: int

    def __call__(self, prior: Any) -> dist.Distribution:
        return Flags(numpyro.sample(self.site, priors.probabilities(prior, self.n_columns, 2)))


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


@dataclass(frozen=True)
class Lognormal:
    def __call__(self, prior: Any) -> dist.Distribution:
        var = numpyro.sample("lognormal_var", priors.variances(prior))
        mu = numpyro.sample("lognormal_mu", priors.mean(prior, var=var))
        return dist.LogNormal(mu, jnp.sqrt(var)).to_event(1)


@dataclass(frozen=True)
class Gamma:
    n_columns: int

    def __call__(self, prior: Any) -> dist.Distribution:
        mean = _positive("gamma_mean", prior, self.n_columns, has_unit=True)
        dispersion = _positive("gamma_dispersion", prior, self.n_columns)
        _ridge("gamma_ridge", prior, dispersion)
        return dist.Gamma(1 / dispersion, 1 / (dispersion * mean)).to_event(1)


@dataclass(frozen=True)
class Overdispersed:
    n_columns: int

    def __call__(self, prior: Any) -> dist.Distribution:
        mean = _positive("negative_binomial_mean", prior, self.n_columns)
        dispersion = _positive("negative_binomial_dispersion", prior, self.n_columns)
        return NegativeBinomial(mean, dispersion).to_event(1)


@dataclass(frozen=True)
class StudentT:
    n_columns: int
    df: float

    def __call__(self, prior: Any) -> dist.Distribution:
        if isinstance(prior, Penalty):
            of_loc = priors.mean(prior)
        else:
            of_loc = priors.by_column(prior["student_t_loc"], real, self.n_columns)
        loc = numpyro.sample("student_t_loc", of_loc)
        scale = _positive("student_t_scale", prior, self.n_columns, has_unit=True)
        _ridge("student_t_ridge", prior, scale**2)
        return dist.StudentT(self.df, loc, scale).to_event(1)


def _positive(site: str, prior: dict[str, Named] | Penalty, n_columns: int, has_unit: bool = False) -> Any:
    if not isinstance(prior, Penalty):
        return numpyro.sample(site, priors.by_column(prior[site], positive, n_columns))
    unit = jnp.ones(n_columns) * (prior.unit if has_unit else 1.0)
    return numpyro.sample(site, priors.Penalised(priors.POSITIVE_VECTOR, unit, prior.lam, unit))


def _ridge(site: str, prior: dict[str, Named] | Penalty, spread: Any) -> None:
    if isinstance(prior, Penalty) and prior.ridge is not None:
        numpyro.factor(site, -(prior.ridge / spread).sum(-1) / 2)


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
