"""The analytic twins of categorical columns, Poisson columns and a multinomial block."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.sparse import BCOO
from jax.scipy.special import gammaln, xlogy

from gencls.analytic import simplex
from gencls.analytic.discrete_steps import CountSteps, FlagSteps, PoissonSteps
from gencls.analytic.family import Conjugate
from gencls.analytic.steps import Steps
from gencls.arrays import namespace
from gencls.compute.matrix import Matrix
from gencls.hyperparameters import Dirichlet, Flat, Gamma, Penalty
from gencls.result import Params
from gencls.sparse import cellwise, log_multinomial_coefficient, missing_as_zero

ROUNDED_SUM = 1e-13  # How far two sums of the same weights may differ, in relative terms.


class Tally(NamedTuple):
    counts: Any
    constant: Any
    """The part of the log-likelihood that no parameter touches."""
    seen: Any = None
    """For Poisson columns, the weight of rows behind each count."""


def _log_factors(counts: Any, probs: Any) -> tuple[Any, Any]:
    """Σ_j counts_j log probs_kj without the zero factors, and how many those are."""
    xp, is_zero = namespace(probs), probs == 0
    return counts @ xp.log(xp.where(is_zero, 1.0, probs)).mT, counts @ is_zero.astype(float).mT


@dataclass(frozen=True)
class _OnSimplex(Conjugate):
    site: str

    def scorer(self, params: Params) -> Any:
        return params[self.site]

    def mode(self, statistics: Tally, prior: simplex.Prior) -> tuple[Params, Any]:
        return {self.site: simplex.mode(statistics.counts, prior)}, True

    def log_likelihood(self, params: Params, statistics: Tally) -> Any:
        return simplex.log_likelihood(params[self.site], statistics.counts) + statistics.constant

    def log_prior(self, params: Params, prior: simplex.Prior) -> Any:
        return simplex.log_prior(params[self.site], prior)

    def standard_errors(self, params: Params, statistics: Tally, prior: simplex.Prior) -> Params:
        return {self.site: simplex.standard_errors(params[self.site], statistics.counts, prior)}

    def posterior(self, statistics: Tally, prior: Dirichlet) -> Dirichlet:
        return Dirichlet(statistics.counts + prior.concentration)

    def posterior_mean(self, posterior: Dirichlet) -> Params:
        return {self.site: simplex.mean(posterior.concentration)}

    def log_evidence(self, statistics: Tally, prior: Dirichlet) -> Any:
        return simplex.log_evidence(statistics.counts, prior) + statistics.constant

    def draw(self, posterior: Dirichlet, n: int, rng: np.random.RandomState) -> Params:
        return {self.site: simplex.draw(posterior.concentration, n, rng)}


@dataclass(frozen=True)
class Categorical(_OnSimplex):
    """Columns of level codes, with probabilities of shape (K, width, n_levels)."""

    n_levels: int

    runs_in_numpy = True

    @property
    def working_width(self) -> int:
        return self.width * self.n_levels

    def log_prior(self, params: Params, prior: simplex.Prior) -> Any:
        return simplex.log_prior(params[self.site], prior, params[self.site].shape[:-3])

    def n_parameters(self, n_classes: int) -> int:
        return n_classes * self.width * (self.n_levels - 1)

    def predictive_scorer(self, posterior: Dirichlet) -> Any:
        return simplex.mean(posterior.concentration)

    def _indicators(self, X: Any) -> Any:
        return (X[:, :, None] == np.arange(self.n_levels)).reshape(len(X), -1).astype(float)  # NaN has none.

    def log_density(self, scorer: Any, X: Any, most_missing: int) -> tuple[Any, Any]:
        return _log_factors(self._indicators(X), scorer.reshape(*scorer.shape[:-2], -1))

    def expectation(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Any:
        return jnp.tensordot(membership, scorer, 1)

    def sums(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Tally:
        counts = membership.mT @ self._indicators(X)
        return Tally(counts.reshape(*counts.shape[:-1], self.width, self.n_levels), 0.0)

    def gibbs_steps(self, X: Matrix) -> Steps:
        return CountSteps.of_levels(self.site, X, self.n_levels)


@dataclass(frozen=True)
class SparseBernoulli(Categorical):
    """Two levels, read from the cells that are not zero. The zeros are what is left over."""

    runs_in_numpy = False

    def _ones_and_others(self, X: Any) -> tuple[Any, Any]:
        """The latter marks missing cells too."""
        return cellwise(lambda x: 1.0 * (x == 1), X), cellwise(lambda x: 1.0 * (x != 0), X)

    def log_density(self, scorer: Any, X: Any, most_missing: int) -> tuple[Any, Any]:
        ones, others = self._ones_and_others(X)
        parts = zip(
            _log_factors(jnp.ones(self.width), scorer[..., 0]),
            _log_factors(others, scorer[..., 0]),
            _log_factors(ones, scorer[..., 1]),
            strict=True,
        )
        log_product, zeros = (if_empty - not_zero + one for if_empty, not_zero, one in parts)
        return log_product, zeros

    def sums(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Tally:
        ones, others = ((part.T @ membership).T for part in self._ones_and_others(X))
        total = membership.sum(0)[:, None]
        zeros = jnp.where(total - others > ROUNDED_SUM * total, total - others, 0.0)
        return Tally(jnp.stack([zeros, ones], -1), 0.0)

    def gibbs_steps(self, X: Matrix) -> FlagSteps:
        return FlagSteps(self.site, X)


@dataclass(frozen=True)
class Multinomial(_OnSimplex):
    """One block of counts, dense or sparse, with probabilities of shape (K, width)."""

    def n_parameters(self, n_classes: int) -> int:
        return n_classes * (self.width - 1)

    def predictive_scorer(self, posterior: Dirichlet) -> Dirichlet:
        return posterior

    def log_density(self, scorer: Any, X: Any, most_missing: int) -> tuple[Any, Any]:
        X = missing_as_zero(X)
        log_product, zeros = (
            (self._polya(scorer, X), 0.0) if isinstance(scorer, Dirichlet) else _log_factors(X, scorer)
        )
        return log_product + log_multinomial_coefficient(X)[:, None], zeros

    def _polya(self, posterior: Dirichlet, X: Any) -> Any:
        """The Dirichlet-multinomial, without its coefficient."""

        def log_rising(start: Any, steps: Any) -> Any:
            return jnp.where(steps == 0, 0.0, gammaln(start + steps) - gammaln(start))

        alpha = posterior.concentration
        if isinstance(X, BCOO):
            row, column = X.indices.T
            cells = jax.ops.segment_sum(log_rising(alpha.T[column], X.data[:, None]), row, X.shape[0])
        else:
            cells = log_rising(alpha, X[:, None, :]).sum(-1)
        return cells - log_rising(alpha.sum(1), (X @ jnp.ones(self.width))[:, None])

    def expectation(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Any:
        return jnp.zeros(X.shape)  # A missing count is read as no count.

    def sums(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Tally:
        X = missing_as_zero(X)
        return Tally((X.T @ membership).T, membership.sum(1) @ log_multinomial_coefficient(X))

    def gibbs_steps(self, X: Matrix) -> CountSteps:
        return CountSteps.of_counts(self.site, X)


@dataclass(frozen=True)
class Poisson(Conjugate):
    """Columns of counts, with rates of shape (K, width)."""

    def n_parameters(self, n_classes: int) -> int:
        return n_classes * self.width

    def scorer(self, params: Params) -> Any:
        return params["rate"]

    def predictive_scorer(self, posterior: Gamma) -> Gamma:
        return posterior

    def log_density(self, scorer: Any, X: Any, most_missing: int) -> tuple[Any, Any]:
        seen, X = (~jnp.isnan(X)).astype(float), missing_as_zero(X)
        orderings = gammaln(X + 1).sum(1, keepdims=True)
        if isinstance(scorer, Gamma):  # The negative binomial.
            shape, rate = scorer
            rising = (gammaln(shape + X[:, None, :]) - gammaln(shape)).sum(-1)
            return rising - seen @ (shape * jnp.log1p(1 / rate)).T - X @ jnp.log1p(rate).T - orderings, 0.0
        log_product, zeros = _log_factors(X, scorer)
        return log_product - seen @ scorer.T - orderings, zeros

    def expectation(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Any:
        return membership @ (scorer.shape / scorer.rate if isinstance(scorer, Gamma) else scorer)

    def sums(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Tally:
        seen, X = (~jnp.isnan(X)).astype(float), missing_as_zero(X)
        return Tally(membership.T @ X, -membership.sum(1) @ gammaln(X + 1).sum(1), membership.T @ seen)

    def mode(self, statistics: Tally, prior: Gamma | Penalty) -> tuple[Params, Any]:
        counts, _, seen = statistics
        if isinstance(prior, Gamma):
            rate = (counts + prior.shape - 1) / (seen + prior.rate)
        elif isinstance(prior, Flat):  # A class that never saw a column takes its overall rate.
            overall = counts.sum(-2, keepdims=True) / seen.sum(-2, keepdims=True)
            rate = namespace(seen).where(seen > 0, counts / seen, overall)
        else:
            rate = simplex.positive_root(2 * prior.lam, seen, counts)
        return {"rate": rate}, True

    def log_likelihood(self, params: Params, statistics: Tally) -> Any:
        rate = params["rate"]
        return (xlogy(statistics.counts, rate) - statistics.seen * rate).sum() + statistics.constant

    def log_prior(self, params: Params, prior: Gamma | Penalty) -> Any:
        rate = params["rate"]
        if isinstance(prior, Gamma):
            return (xlogy(prior.shape - 1.0, rate) - prior.rate * rate).sum()
        return -prior.lam * (rate**2).sum()

    def standard_errors(self, params: Params, statistics: Tally, prior: Gamma | Penalty) -> Params:
        return {
            "rate": np.sqrt(
                params["rate"] / (statistics.seen + (prior.rate if isinstance(prior, Gamma) else 0))
            )
        }

    def posterior(self, statistics: Tally, prior: Gamma) -> Gamma:
        return Gamma(prior.shape + statistics.counts, prior.rate + statistics.seen)

    def posterior_mean(self, posterior: Gamma) -> Params:
        return {"rate": posterior.shape / posterior.rate}

    def log_evidence(self, statistics: Tally, prior: Gamma) -> Any:
        def log_normaliser(gamma: Gamma) -> Any:
            return gammaln(gamma.shape) - gamma.shape * jnp.log(gamma.rate)

        return (
            log_normaliser(self.posterior(statistics, prior)) - log_normaliser(prior)
        ).sum() + statistics.constant

    def draw(self, posterior: Gamma, n: int, rng: np.random.RandomState) -> Params:
        return {"rate": rng.standard_gamma(posterior.shape, (n, *posterior.shape.shape)) / posterior.rate}

    def gibbs_steps(self, X: Matrix) -> PoissonSteps:
        return PoissonSteps(X)
