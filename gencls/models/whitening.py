"""Changes of coordinates that make a program well conditioned. They never change its density."""

from typing import Any

import jax.numpy as jnp
from numpyro.distributions import constraints
from numpyro.distributions.transforms import CholeskyTransform, LowerCholeskyTransform, Transform

from gencls.linalg import cholesky


class _ByMatrices(Transform):
    def __init__(self, *matrices: Any) -> None:
        self.matrices = matrices

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.matrices,), (("matrices",), {})


class WhitenedMatrix(_ByMatrices):
    """u ↦ left @ u @ right, for `WhitenedMatrix(left, right)`. Either may be None, for the identity.

    A diagonal `right` may be given as a vector.
    """

    domain = codomain = constraints.real_matrix

    def __call__(self, u: Any) -> Any:
        left, right = self.matrices
        u = u if left is None else left @ u
        if right is None:
            return u
        return u * right if right.ndim == 1 else u @ right

    def _inverse(self, value: Any) -> Any:
        left, right = self.matrices
        value = value if left is None else left.T @ value  # Its columns are orthonormal.
        if right is None:
            return value
        return value / right if right.ndim == 1 else value @ jnp.linalg.inv(right)

    def log_abs_det_jacobian(self, u: Any, value: Any, intermediates: Any = None) -> Any:
        return 0.0  # A constant, which no solver needs.

    def inverse_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        left, _ = self.matrices
        return shape if left is None else (left.shape[1], shape[1])


class WhitenedCovariance(_ByMatrices):
    """u ↦ R C Rᵀ, for `WhitenedCovariance(R)`, where u is the log-Cholesky form of C. Zero gives R Rᵀ."""

    domain = constraints.real_vector
    codomain = constraints.positive_definite

    def __call__(self, u: Any) -> Any:
        factor = self.matrices[0] @ LowerCholeskyTransform()(u)
        return factor @ factor.mT

    def _inverse(self, value: Any) -> Any:
        return LowerCholeskyTransform().inv(jnp.linalg.inv(self.matrices[0]) @ cholesky(value))

    def log_abs_det_jacobian(self, u: Any, value: Any, intermediates: Any = None) -> Any:
        # Multiplying by R on both sides adds only a constant.
        factor = LowerCholeskyTransform()(u)
        to_factor = LowerCholeskyTransform().log_abs_det_jacobian(u, factor)
        return to_factor + CholeskyTransform().inv.log_abs_det_jacobian(factor, factor @ factor.mT)

    def inverse_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return LowerCholeskyTransform().inverse_shape(shape)
