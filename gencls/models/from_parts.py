"""The covariances of a structure, built from a free vector of volumes, shapes and orientations."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import constraints
from numpyro.distributions.transforms import Transform, biject_to

from gencls import linalg
from gencls.parts import EQUAL, IDENTITY, Parts


class OfParts(constraints.Constraint):
    """Covariances, or rows of variances, that together have this `shape` and these parts."""

    def __init__(self, parts: Parts, shape: tuple[int, ...]) -> None:
        self.parts, self.shape = parts, shape

    @property
    def event_dim(self) -> int:
        return len(self.shape)

    def __call__(self, value: Any) -> Any:
        """Only that each is valid, since a posterior mean lies off the structure."""
        each = constraints.positive if self.parts.is_diagonal else constraints.positive_definite
        return constraints.independent(each, self.event_dim - each.event_dim)(value)

    def feasible_like(self, prototype: Any) -> Any:
        return jnp.zeros_like(prototype) + (1.0 if self.parts.is_diagonal else jnp.eye(self.shape[-1]))

    def tree_flatten(self) -> tuple[Any, Any]:
        return (), ((), {"parts": self.parts, "shape": self.shape})


class FromParts(Transform):
    """u ↦ λ_k D_k A_k D_kᵀ, where u holds the log volumes, the log shapes and the orientations.

    Where shape and orientation are shared alike, they are one Cholesky factor of determinant 1. Otherwise an
    orientation is the Cayley transform of a skew matrix.

    The Jacobian is that of a measure which is uniform in each log volume, log shape and rotation (or which no
    change of columns alters, for a matrix of determinant 1), times |Σ_k|^((p + 1)/2) for each class, with p
    the side of a matrix or 1. With nothing shared that is Lebesgue's, in which the unrestricted prior holds.

    Args:
        root: R, (d, d), where zero is to give R Rᵀ. It is lower triangular, or (d,) if diagonal. If the
            structure has axes of its own, its columns are orthogonal and ascend in length, and it may lead
            with an axis of classes whose orientations differ.
    """

    domain = constraints.real_vector

    def __init__(self, parts: Parts, shape: tuple[int, ...], root: Any = None) -> None:
        self.parts, self.shape, self.root = parts, shape, root

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.root,), (("root",), {"parts": self.parts, "shape": self.shape})

    @property
    def codomain(self) -> constraints.Constraint:
        return OfParts(self.parts, self.shape)

    @property
    def _counts(self) -> tuple[int, int]:
        """K and d."""
        return math.prod(self.shape[: -1 if self.parts.is_diagonal else -2]), self.shape[-1]

    def inverse_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[: -len(self.shape)], sum(self.parts.sizes(*self._counts)))

    def forward_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[:-1] + self.shape

    def __call__(self, u: Any) -> Any:
        if jnp.ndim(u) > 1:
            return jax.vmap(self)(u)
        logs, lower = self._split(u)
        if self.parts.is_diagonal:
            return (jnp.exp(logs) * self._root**2).reshape(self.shape)
        if self.parts.has_own_axes:
            frame, lengths, reach = self._frame
            root = frame @ _cayley((lower - lower.mT) * reach) * (lengths * jnp.exp(logs / 2))[:, None, :]
        else:
            root = self._root @ (lower + jnp.eye(logs.shape[1])) * jnp.exp(logs / 2)[:, None, :]
        return (root @ root.mT).reshape(self.shape)

    def log_abs_det_jacobian(self, u: Any, value: Any, intermediates: Any = None) -> Any:
        if jnp.ndim(u) > 1:
            return jax.vmap(self.log_abs_det_jacobian)(u, value)
        (logs, lower), d = self._split(u), self.shape[-1]
        if self.parts.is_diagonal:
            return logs.sum()
        if self.parts.has_own_axes:
            skew = (lower - lower.mT) * self._frame[2]
            turning = -(d - 1) / 2 * linalg.log_det(jnp.eye(d) + skew.mT @ skew).sum()
        else:
            turning = (logs[: len(lower)] @ ((d - 1) / 2 - np.arange(d))).sum()
        return (d + 1) / 2 * logs.sum() + turning

    def _inverse(self, value: Any) -> Any:
        if jnp.ndim(value) > len(self.shape):
            return jax.vmap(self._inverse)(value)
        (n_classes, d), parts = self._counts, self.parts
        if parts.is_diagonal:
            logs, lower = jnp.log(value.reshape(-1, d) / self._root**2), jnp.zeros((0, d, d))
        elif parts.has_own_axes:
            frame, lengths, reach = self._frame
            sizes, turn = _principal_axes(frame.mT @ value.reshape(-1, d, d) @ frame, parts.orientation)
            logs, lower = jnp.log(sizes / lengths**2), _inverse_cayley(turn) / reach
        else:
            factor = jnp.linalg.inv(self._root) @ linalg.cholesky(value.reshape(-1, d, d))
            sides = factor.diagonal(0, -2, -1)
            logs, lower = 2 * jnp.log(sides), factor / sides[:, None, :]
        volumes, shapes, orientations = parts.copies(n_classes)
        free = logs.mean(1)[:volumes], logs[:shapes] @ _zero_sum(d).T, lower[:orientations, *_below(d)]
        return jnp.concatenate([part.ravel() for part in free])

    def _split(self, u: Any) -> tuple[Any, Any]:
        """Each class's log eigenvalues or log pivots, (K, d), and each orientation as a lower triangle."""
        (n_classes, d), parts = self._counts, self.parts
        _, n_shapes, n_orientations = parts.copies(n_classes)
        volume, shape, orientation = jnp.split(u, np.cumsum(parts.sizes(n_classes, d)[:2]))
        logs = jnp.zeros((n_classes, d)) + volume[:, None]
        if parts.shape != IDENTITY:
            logs += shape.reshape(n_shapes, d - 1) @ _zero_sum(d)
        below = orientation.reshape(n_orientations, d * (d - 1) // 2)
        return logs, jnp.zeros((n_orientations, d, d)).at[:, *_below(d)].set(below)

    @property
    def _root(self) -> Any:
        return (
            self.root if self.root is not None else 1.0 if self.parts.is_diagonal else jnp.eye(self.shape[-1])
        )

    @property
    def _frame(self) -> tuple[Any, Any, Any]:
        """The axes at zero, their lengths, and how far each pair can turn before the covariance shows it."""
        lengths = jnp.linalg.norm(self._root, axis=-2)
        common = lengths.reshape(-1, self.shape[-1])[0]
        return self._root / common, common, 1 / (common[:, None] / common + common / common[:, None])


@biject_to.register(OfParts)
def _(support: OfParts) -> FromParts:
    return FromParts(support.parts, support.shape)


def _below(d: int) -> tuple[np.ndarray, ...]:
    return np.tril_indices(d, -1)


def _zero_sum(d: int) -> np.ndarray:
    """Helmert's d − 1 orthonormal rows, each of which sums to zero."""
    k = np.arange(1, d)[:, None]
    return (np.tri(d - 1, d) - k * np.eye(d - 1, d, 1)) / np.sqrt(k * (k + 1))


def _cayley(skew: Any) -> Any:
    """The rotation (I + S)(I − S)⁻¹."""
    half = jnp.eye(skew.shape[-1]) + skew
    W = linalg.whitener(half.mT @ half)
    return half @ half @ W.mT @ W


def _inverse_cayley(turn: Any) -> Any:
    """Of the same axes, each signed so that its pivot in I + turn is at least 1, which keeps S small."""

    def eliminate(i: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
        rest, signs = state
        sign = jnp.where(rest[:, i, i] < 0, -1.0, 1.0)
        rest -= rest[:, :, i, None] * rest[:, i, None, :] / (rest[:, i, i] + sign)[:, None, None]
        return rest, signs.at[:, i].set(sign)

    d = turn.shape[-1]
    turn = turn * jax.lax.fori_loop(0, d, eliminate, (turn, jnp.ones(turn.shape[:2])))[1][:, None, :]
    W = linalg.whitener(2 * jnp.eye(d) + turn + turn.mT)
    return (turn - turn.mT) @ W.mT @ W


def _principal_axes(matrices: Any, orientation: str) -> tuple[Any, Any]:
    """The eigenvalues (K, d), and the eigenvectors (K or 1, d, d) in an order that suits the frame."""
    if orientation != EQUAL:
        return linalg.eigh(matrices)
    # Unequal weights, so that classes whose axes are swapped do not add up to a sphere.
    axes = linalg.eigh(jnp.einsum("k,kij->ij", np.sqrt(np.arange(1, len(matrices) + 1)), matrices))[1]
    axes = axes[:, jnp.argsort(jnp.arange(len(axes)) @ axes**2)]
    return (matrices @ axes * axes).sum(-2), axes[None]
