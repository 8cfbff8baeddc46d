"""Factorisations of stacks of symmetric matrices, taken one matrix at a time on a CPU.

jaxlib splits a batched LAPACK call over XLA's thread pool and blocks until it is done. When such calls
occupy every thread, as two can on two cores, the process hangs for good. A single matrix is never split.

`whitener`, `eigh` and all that is built on them also take NumPy arrays, and then compile nothing.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtrtri

from gencls.arrays import Array, namespace
from gencls.compute.placement import on_cpu

SMALL_SIDE = 6  # Up to this, one call for the whole stack beats a call that knows each matrix is triangular.


def _one_at_a_time(of_matrix: Callable[[Any], Any], of_number: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @custom_vmap
    def of_stack(matrices: Any) -> Any:
        if matrices.shape[-1] == 1:
            return of_number(matrices)
        if matrices.ndim == 2 or not on_cpu():
            return of_matrix(matrices)
        flat = matrices.reshape(-1, *matrices.shape[-2:])
        parts = of_matrix(flat) if len(flat) == 1 else jax.lax.map(of_matrix, flat)
        return jax.tree.map(lambda part: part.reshape(matrices.shape[:-2] + part.shape[1:]), parts)

    @of_stack.def_vmap
    def _(size: int, is_batched: list[bool], matrices: Any) -> tuple[Any, Any]:
        result = of_stack(matrices)
        return result, jax.tree.map(lambda part: is_batched[0], result)

    return jax.jit(of_stack)


def _inverse_root(matrices: Any) -> Any:
    identity = jnp.broadcast_to(jnp.eye(matrices.shape[-1], dtype=matrices.dtype), matrices.shape)
    return solve_triangular(jnp.linalg.cholesky(matrices), identity, lower=True)


cholesky = _one_at_a_time(jnp.linalg.cholesky, jnp.sqrt)
_eigh = _one_at_a_time(
    lambda matrices: tuple(jnp.linalg.eigh(matrices)), lambda x: (x[..., 0], jnp.ones_like(x))
)
_whitener = _one_at_a_time(_inverse_root, lambda x: 1 / jnp.sqrt(x))


def eigh(matrices: Any) -> tuple[Any, Any]:
    if not isinstance(matrices, np.ndarray):
        return _eigh(matrices)
    if matrices.shape[-1] == 1:
        return matrices[..., 0], np.ones_like(matrices)
    is_finite = np.isfinite(matrices.sum((-2, -1), keepdims=True))  # NumPy would refuse the whole stack.
    sizes, axes = np.linalg.eigh(np.where(is_finite, matrices, 0.0))
    return np.where(is_finite[..., 0], sizes, np.nan), axes


def whitener(matrices: Array) -> Any:
    """The lower triangular W with W Σ Wᵀ = I, so that Σ⁻¹ = Wᵀ W. It is NaN unless Σ is positive definite."""
    return _numpy_whitener(matrices) if isinstance(matrices, np.ndarray) else _traced_whitener(matrices)


def _numpy_whitener(matrices: np.ndarray) -> np.ndarray:
    if matrices.shape[-1] == 1:
        return 1 / np.sqrt(matrices)
    try:
        return inverse_of_lower(np.linalg.cholesky(matrices))
    except np.linalg.LinAlgError:  # One bad matrix must not spoil the others.
        if matrices.ndim == 2:
            return np.full_like(matrices, np.nan)
        return np.stack([_numpy_whitener(part) for part in matrices])


def inverse_of_lower(roots: np.ndarray) -> np.ndarray:
    if roots.shape[-1] <= SMALL_SIDE:  # An upper triangle is inverted without pivoting, so zeros stay exact.
        return np.linalg.inv(roots.mT).mT
    inverses = np.array(roots, float, order="C")
    for lower in inverses.reshape(-1, *roots.shape[-2:]):
        if dtrtri(lower.T, overwrite_c=True)[1]:
            raise np.linalg.LinAlgError("Singular matrix")
    return inverses


@jax.custom_jvp
def _traced_whitener(matrices: Any) -> Any:
    return _whitener(matrices)


@_traced_whitener.defjvp
def _(primals: tuple[Any], tangents: tuple[Any]) -> tuple[Any, Any]:
    W, side = _traced_whitener(primals[0]), primals[0].shape[-1]
    change = W @ tangents[0] @ W.mT
    lower_half = (jnp.tri(side, dtype=W.dtype) - jnp.eye(side, dtype=W.dtype) / 2) / 2
    return W, -((change + change.mT) * lower_half) @ W


def log_det_from(W: Any) -> Any:
    """log |Σ|, from its whitener."""
    return -2 * namespace(W).log(W.diagonal(0, -2, -1)).sum(-1)


def log_det(matrices: Any) -> Any:
    return log_det_from(whitener(matrices))


def normal_misfit(count: Any, covariance: Any, scatter: Any) -> Any:
    """count · log |Σ| + tr(Σ⁻¹ S): −2 log of a normal likelihood's or an inverse-Wishart's kernel."""
    W = whitener(covariance)
    return count * log_det_from(W) + (W @ scatter * W).sum((-2, -1))
