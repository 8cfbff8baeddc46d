"""The analytic twin of normal classes, under any covariance structure."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from gencls.analytic import conjugate, gaussian_prior, normal_rows
from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.covariance_steps import CovarianceSteps
from gencls.analytic.family import Conjugate, Exact
from gencls.analytic.moments import AnyMoments, Moments, Reweighted, Sums, centred
from gencls.analytic.normal_rows import Factored
from gencls.analytic.structure import Structure, is_well_conditioned
from gencls.analytic.variance_steps import VarianceSteps
from gencls.arrays import namespace, sum_each
from gencls.compute.matrix import Matrix
from gencls.hyperparameters import Flat, NormalInverseWishart, Penalty
from gencls.linalg import normal_misfit
from gencls.result import Params

Prior = NormalInverseWishart | Penalty


@dataclass(frozen=True)
class ExactNormal(Exact):
    """All that does not depend on how the best covariances are found."""

    structure: Structure

    runs_in_numpy = True

    def scorer(self, params: Params) -> Factored:
        return normal_rows.factor(self.structure, params["mu"], params[self.structure.site])

    def log_density(self, scorer: Factored, X: Any, most_missing: int) -> tuple[Any, Any]:
        return normal_rows.log_density(self.structure, scorer, X, most_missing), 0.0

    def expectation(self, scorer: Factored, X: Any, membership: Any, most_missing: int) -> Any:
        residual = normal_rows.expected_residuals(self.structure, scorer, X, most_missing)
        return jnp.einsum("nk,knd->nd", membership, residual + scorer.mu[:, None, :])

    def for_rows(self, scorer: Factored, X: Any, most_missing: int) -> Factored:
        return normal_rows.for_rows(self.structure, scorer, X, most_missing)

    def sums(self, scorer: Factored, X: Any, membership: Any, most_missing: int) -> Sums:
        return normal_rows.expected_sums(self.structure, scorer, X, membership, most_missing)

    def statistics(self, scorer: Factored, sums: Sums) -> Moments:
        return centred(self.structure, sums, scorer.mu)

    def summarise(self, X: Any, membership: Any) -> Moments:
        pivot = Factored(membership.T @ X / membership.sum(0)[:, None], None)
        return self.statistics(pivot, self.sums(pivot, X, membership, 0))

    def is_clearly_regular(self, scorer: Factored) -> Any:
        return is_well_conditioned(scorer.whitener).reshape(*scorer.mu.shape[:-2], -1).all(-1)

    def ridge(self, prior: Penalty) -> Any:
        return (
            0.0 if prior.ridge is None else self.structure.pool(self.structure.diagonal_matrices(prior.ridge))
        )

    def _unit_of_spread(self, prior: Penalty) -> Any:
        unit = self.structure.vectors(prior.unit)
        return unit[:, :, None] * unit[:, None, :]

    def log_likelihood(self, params: Params, statistics: Moments) -> Any:
        structure = self.structure
        spread = structure.matrices(params[structure.site])
        offset = structure.vectors(statistics.mean - params["mu"])
        scatter = structure.pooled_scatter(statistics.scatter) + structure.pooled_outer(
            statistics.seen, offset
        )
        count = structure.pool(statistics.seen)
        return (
            -(normal_misfit(count, spread, scatter) + count * spread.shape[-1] * np.log(2 * np.pi)).sum() / 2
        )

    def log_prior(self, params: Params, prior: Prior) -> Any:
        if isinstance(prior, NormalInverseWishart):
            return conjugate.log_prior(self.structure, params, prior)
        if isinstance(prior, Flat) and prior.ridge is None:
            return 0.0
        stack = params["mu"].shape[:-2]
        spread = self.structure.matrices(params[self.structure.site], stack)
        norm = sum_each(((params["mu"] - prior.origin) / prior.unit) ** 2, stack)
        norm += sum_each((spread / self._unit_of_spread(prior)) ** 2, stack)
        ridge = 0.0 if prior.ridge is None else sum_each(normal_misfit(0, spread, self.ridge(prior)), stack)
        return -prior.lam * norm - ridge / 2


@dataclass(frozen=True)
class Normal(ExactNormal, Conjugate):
    def n_parameters(self, n_classes: int) -> int:
        return n_classes * self.width + self.structure.n_parameters(n_classes, self.width)

    def predictive_scorer(self, posterior: NormalPosterior) -> Factored:
        df = posterior.nu - posterior.psi.shape[-1] + 1
        classes = normal_rows.factor(self.structure, posterior.mean, self.structure.spread(posterior.psi))
        return classes._replace(df=df, stretch=(1 + 1 / posterior.kappa) / df)

    def mode(self, statistics: AnyMoments, prior: Prior) -> tuple[Params, Any]:
        structure, stack = self.structure, statistics.mean.shape[:-2]
        if isinstance(prior, NormalInverseWishart):
            return conjugate.mode(structure, self.posterior(statistics, prior)), True
        scatter = structure.pooled_scatter(statistics.scatter, stack) + self.ridge(prior)
        if isinstance(prior, Flat):
            count = structure.pool(statistics.size, stack)[..., None, None]
            # A class that saw next to nothing of a column takes its overall variance, which is 1 here.
            negligible = 0.0 if prior.ridge is None else self.ridge(prior).max((-2, -1), keepdims=True)
            spread = namespace(scatter).where(count > negligible, scatter / count, np.eye(scatter.shape[-1]))
            return {"mu": statistics.mean, structure.site: structure.spread(spread)}, True
        mean = structure.vectors((statistics.mean - prior.origin) / prior.unit)
        unit = self._unit_of_spread(prior)
        own = Reweighted(statistics.seen, mean, scatter / unit, statistics.size)
        mu, spread, reached = gaussian_prior.mode(structure, own, prior.lam)
        mu = prior.origin + prior.unit * mu.reshape(statistics.mean.shape)
        return {"mu": mu, structure.site: structure.spread(spread * unit)}, reached

    def standard_errors(self, params: Params, statistics: Moments, prior: Prior) -> Params:
        structure = self.structure
        behind_mean, behind_spread = statistics.seen, structure.pool(statistics.seen)
        spread = structure.matrices(params[structure.site])
        if isinstance(prior, NormalInverseWishart):
            behind_mean = behind_mean + prior.kappa
            behind_spread = structure.pool(statistics.seen + 1) + prior.nu + spread.shape[-1] + 1
        var = spread.diagonal(0, -2, -1)
        entry_var = (spread**2 + var[..., :, None] * var[..., None, :]) / behind_spread[..., None, None]
        mu_var = (var / behind_mean[..., None]).reshape(params["mu"].shape)
        return {"mu": np.sqrt(mu_var), structure.site: structure.spread(np.sqrt(entry_var))}

    def posterior(self, statistics: AnyMoments, prior: NormalInverseWishart) -> NormalPosterior:
        return conjugate.update(self.structure, statistics, prior)

    def has_mean(self, posterior: NormalPosterior) -> Any:
        return (posterior.nu > posterior.psi.shape[-1] + 1).all()

    def posterior_mean(self, posterior: NormalPosterior) -> Params:
        return conjugate.mean(self.structure, posterior)

    def log_evidence(self, statistics: Moments, prior: NormalInverseWishart) -> Any:
        return conjugate.log_evidence(self.structure, statistics, prior)

    def draw(self, posterior: NormalPosterior, n: int, rng: np.random.RandomState) -> Params:
        return conjugate.draw(self.structure, posterior, n, rng)

    def gibbs_steps(self, X: Matrix) -> VarianceSteps | CovarianceSteps:
        return (VarianceSteps if self.structure.diagonal else CovarianceSteps)(self.structure, X)
