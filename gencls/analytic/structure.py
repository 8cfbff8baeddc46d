"""Covariance structures, as one algebra.

A full covariance is one block of side p = d. Diagonal variances are d blocks of side 1. Arrays in block
form have leading (class, block) axes, and sharing a parameter is summing its statistics along one of
them. So each closed form is written once, for all five structures.
The axes of a `stack`, such as EM's starts, may come before all those.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jax.tree_util import register_static

from gencls.arrays import Stack, namespace

SINGULAR = 1e-12  # An eigenvalue of a correlation matrix below this is rounding error.
NO_VARIANCE = 1e-24  # Relative to the column's overall variance.
LARGEST_CLEAR_PRECISION = 1e6  # So far from both of those that no rounding could reach them.


@register_static
@dataclass(frozen=True)
class Structure:
    diagonal: bool = False
    shared: bool = False
    """One covariance for all classes."""
    spherical: bool = False
    """One variance for all columns."""

    @property
    def site(self) -> str:
        return "var" if self.diagonal else "Sigma"

    def vectors(self, mu: Any) -> Any:
        """(..., d) to block form, (..., block, p)."""
        return mu[..., None] if self.diagonal else mu[..., None, :]

    def matrices(self, spread: Any, stack: Stack = ()) -> Any:
        """Covariances or variances, with or without a class axis, to (class, block, p, p)."""
        side = spread.shape[-1]
        return spread.reshape(*stack, -1, *((side, 1, 1) if self.diagonal else (1, side, side)))

    def diagonal_matrices(self, diagonals: Any) -> Any:
        return self.matrices(
            diagonals if self.diagonal else diagonals[..., None] * np.eye(diagonals.shape[-1])
        )

    def spread(self, matrices: Any) -> Any:
        """(..., class, block, p, p) to the shape that the parameter has in the program."""
        if self.diagonal:
            return matrices[..., 0, :, 0, 0] if self.shared else matrices[..., 0, 0]
        return matrices[..., 0, 0, :, :] if self.shared else matrices[..., 0, :, :]

    def pool(self, by_class_and_block: Any, stack: Stack = ()) -> Any:
        axes = tuple(axis for axis, pooled in enumerate((self.shared, self.spherical), len(stack)) if pooled)
        return by_class_and_block.sum(axes, keepdims=True) if axes else by_class_and_block

    def pooled_outer(self, weight: Any, vectors: Any) -> Any:
        """pool(weight · v vᵀ), without a matrix per class where one is shared."""
        pattern = "...kb,...kbi,...kbj->..." + ("bij" if self.shared else "kbij")
        outer = namespace(weight, vectors).einsum(pattern, weight, vectors, vectors)
        return self.pool(outer[..., None, :, :, :] if self.shared else outer, vectors.shape[:-3])

    def pooled_scatter(self, scatter: Any, stack: Stack = ()) -> Any:
        return self.pool(self.matrices(scatter, stack), stack)

    def n_parameters(self, n_classes: int, d: int) -> int:
        each = 1 if self.spherical else d if self.diagonal else d * (d + 1) // 2
        return each * (1 if self.shared else n_classes)

    def singular_columns(self, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Masks of shape (class or 1, d): columns with no variance, and those in a linear relation."""
        side = spread.shape[-1]
        if self.diagonal:
            constant = ~(spread.reshape(-1, side) > NO_VARIANCE)
            return constant, np.zeros_like(constant)
        covariances = np.nan_to_num(spread.reshape(-1, side, side))
        variances = covariances.diagonal(0, 1, 2)
        constant = variances <= NO_VARIANCE
        scale = np.sqrt(np.where(constant, np.inf, variances))
        correlations = covariances / scale[:, :, None] / scale[:, None, :]
        correlations[:, range(side), range(side)] = 1
        floor = SINGULAR * max(1, side / 100)
        if np.linalg.eigvalsh(correlations).min() > floor:
            return constant, np.zeros_like(constant)
        sizes, directions = np.linalg.eigh(correlations)
        return constant, (directions**2 * (sizes <= floor)[:, None, :]).sum(2) > 1e-8


def is_well_conditioned(whiteners: Any) -> Any:
    """For each of a stack of W, where Wᵀ W is the inverse of a standardised covariance. A NaN fails."""
    return (whiteners**2).sum((-2, -1)) < LARGEST_CLEAR_PRECISION


FULL = Structure()
TIED = Structure(shared=True)
DIAGONAL = Structure(diagonal=True)
SHARED_DIAGONAL = Structure(diagonal=True, shared=True)
SPHERICAL = Structure(diagonal=True, spherical=True)
