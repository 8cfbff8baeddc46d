"""The normal-inverse-Wishart posterior, in the block form of `structure`."""

from typing import Any, NamedTuple

import numpy as np

from gencls.analytic.moments import AnyMoments, Moments
from gencls.analytic.structure import Structure
from gencls.arrays import namespace, special, sum_each
from gencls.hyperparameters import NormalInverseWishart
from gencls.linalg import log_det, normal_misfit
from gencls.result import Params


class NormalPosterior(NamedTuple):
    mean: Any
    """(K, d)."""
    kappa: Any
    """(K, block)."""
    nu: Any
    """(class or 1, block or 1)."""
    psi: Any
    """(class or 1, block or 1, p, p)."""


def update(structure: Structure, moments: AnyMoments, prior: NormalInverseWishart) -> NormalPosterior:
    kappa, stack = prior.kappa + moments.seen, moments.mean.shape[:-2]
    mean = prior.mean + moments.seen / kappa * (moments.mean - prior.mean)
    within = structure.pooled_scatter(moments.scatter, stack)
    offset = structure.vectors(moments.mean - prior.mean)
    psi = (
        structure.matrices(prior.psi)
        + within
        + structure.pooled_outer(prior.kappa * moments.seen / kappa, offset)
    )
    return NormalPosterior(mean, kappa, prior.nu + structure.pool(moments.size, stack), psi)


def mode_divisor(structure: Structure, posterior: NormalPosterior) -> Any:
    """Each mean that hangs on a covariance adds one to the inverse-Wishart's ν + p + 1."""
    return posterior.nu + posterior.psi.shape[-1] + 1 + structure.pool(np.ones(posterior.kappa.shape[-2:]))


def mode(structure: Structure, posterior: NormalPosterior) -> Params:
    return _params(structure, posterior, mode_divisor(structure, posterior))


def mean(structure: Structure, posterior: NormalPosterior) -> Params:
    return _params(structure, posterior, posterior.nu - posterior.psi.shape[-1] - 1)


def _params(structure: Structure, posterior: NormalPosterior, divisor: Any) -> Params:
    return {"mu": posterior.mean, structure.site: structure.spread(posterior.psi / divisor[..., None, None])}


def log_evidence(structure: Structure, moments: Moments, prior: NormalInverseWishart) -> Any:
    posterior = update(structure, moments, prior)
    xp, p = namespace(moments.mean), posterior.psi.shape[-1]

    def log_normaliser(nu: Any, psi: Any) -> Any:
        return special(xp).multigammaln(nu / 2, p) - nu / 2 * log_det(psi)

    spreads = log_normaliser(posterior.nu, posterior.psi) - log_normaliser(
        prior.nu, structure.matrices(prior.psi)
    )
    means = xp.log(prior.kappa / posterior.kappa) - moments.seen * np.log(np.pi)
    return spreads.sum() + p / 2 * means.sum()


def log_prior(structure: Structure, params: Params, prior: NormalInverseWishart) -> Any:
    """Up to a constant."""
    stack, offset = params["mu"].shape[:-2], structure.vectors(params["mu"] - prior.mean)
    spread, each_mean = structure.matrices(params[structure.site], stack), np.ones(offset.shape[-3:-1])
    scatter = structure.matrices(prior.psi) + structure.pooled_outer(prior.kappa * each_mean, offset)
    power = prior.nu + spread.shape[-1] + 1 + structure.pool(each_mean)
    return -sum_each(normal_misfit(power, spread, scatter), stack) / 2


def draw(structure: Structure, posterior: NormalPosterior, n: int, rng: np.random.RandomState) -> Params:
    """Independent draws by Bartlett's decomposition."""
    p = posterior.psi.shape[-1]
    shape = (n, *posterior.psi.shape)
    bartlett = np.tril(rng.standard_normal(shape), -1)
    bartlett[..., range(p), range(p)] = np.sqrt(
        rng.chisquare(posterior.nu[..., None] - np.arange(p), shape[:-1])
    )
    roots = np.linalg.cholesky(posterior.psi) @ np.linalg.inv(bartlett).mT
    noise = rng.standard_normal((n, *posterior.kappa.shape, p, 1))
    offsets = (roots @ noise)[..., 0] / np.sqrt(posterior.kappa)[..., None]
    mu = posterior.mean + offsets.reshape(n, *posterior.mean.shape)
    return {"mu": mu, structure.site: structure.spread(roots @ roots.mT)}
