"""The normal-inverse-Wishart posterior of full covariances in NumPy, for several chains at once.

Its mean is (chain, K, d), κ (chain, K), ν (chain, class or 1) and Ψ (chain, class or 1, d, d).
"""

from functools import cache

import numpy as np

from gencls.analytic.conjugate import NormalPosterior
from gencls.linalg import inverse_of_lower


def updated(posterior: NormalPosterior, X: np.ndarray, membership: np.ndarray) -> NormalPosterior:
    """After the complete rows X, shape (chain or 1, n, d)."""
    count = membership.sum(-1)
    kappa = posterior.kappa + count
    mean = (posterior.kappa[..., None] * posterior.mean + membership @ X) / kappa[..., None]
    residual = (X - np.sign(membership).mT @ mean)[:, None]
    shift = (posterior.mean - mean) * np.sqrt(posterior.kappa)[..., None]
    if is_shared(posterior):
        membership, count = membership.sum(1, keepdims=True), count.sum(1, keepdims=True)
        between = (shift.mT @ shift)[:, None]
    else:
        between = shift[..., :, None] * shift[..., None, :]
    within = (membership[..., None] * residual).mT @ residual
    return NormalPosterior(mean, kappa, posterior.nu + count, posterior.psi + within + between)


def is_shared(posterior: NormalPosterior) -> bool:
    return bool(posterior.psi.shape[1] == 1)


def draw(posterior: NormalPosterior, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The means and the covariances."""
    d = posterior.mean.shape[-1]
    root = np.linalg.cholesky(posterior.psi) @ inverse_of_lower(bartlett(posterior.nu, d, d, rng))
    offset = (root @ rng.standard_normal((*posterior.mean.shape, 1)))[..., 0]
    return posterior.mean + offset / np.sqrt(posterior.kappa)[..., None], root @ root.mT


def bartlett(nu: np.ndarray, d: int, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """The last rows of a lower triangular T, where Tᵀ T is Wishart(ν, I) of side d."""
    row, column = _below_diagonal(d, n_rows)
    factor, own = np.zeros((*nu.shape, n_rows, d)), np.arange(n_rows)
    factor[..., row, column] = rng.standard_normal((*nu.shape, len(row)))
    factor[..., own, own + d - n_rows] = np.sqrt(rng.chisquare(nu[..., None] - own[::-1]))
    return factor


@cache
def _below_diagonal(d: int, n_rows: int) -> tuple[np.ndarray, ...]:
    return np.tril_indices(n_rows, d - n_rows - 1, d)


def whitener(matrices: np.ndarray) -> np.ndarray:
    """The lower triangular W, where Wᵀ W is the matrix's inverse."""
    return inverse_of_lower(np.linalg.cholesky(matrices))


def log_det_of(whiteners: np.ndarray) -> np.ndarray:
    return np.log(whiteners.diagonal(0, -2, -1)).sum(-1)


def by_own_class(rows: np.ndarray, matrices: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """Each of the rows (chain, n, i) times its class's matrix, from (chain, class or 1, i, j)."""
    if matrices.shape[1] == 1:
        return rows @ matrices[:, 0]
    return np.einsum("ckn,cknj->cnj", membership, rows[:, None] @ matrices)
