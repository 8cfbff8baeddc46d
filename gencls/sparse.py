"""Sparse rows: centred without being filled in, and what differs from dense ones in a block of counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jax.experimental.sparse import BCOO
from jax.scipy.special import gammaln
from jax.tree_util import register_dataclass


@register_dataclass
@dataclass(frozen=True, eq=False)
class Centred:
    """The matrix `cells` − `offset`, which is never formed. To a program it is something to multiply.

    Attributes:
        cells: A CSR array on the host, and a BCOO in compiled code. Only the former has the other methods.
        offset: What is taken from every cell of a column, shape (d,).
    """

    cells: Any
    offset: Any

    @classmethod
    def of(cls, X: scipy.sparse.csr_array, centre: np.ndarray, inverse_scale: np.ndarray) -> Self:
        """A column that is mostly filled is centred outright, since a far origin would cost it its digits."""
        is_filled = 2 * np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0]
        if centre[is_filled].any():
            ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1)))
            X = X - ones @ scipy.sparse.csr_array(np.where(is_filled, centre, 0.0)[None])
        cells = scipy.sparse.csr_array((X.data * inverse_scale[X.indices], X.indices, X.indptr), X.shape)
        return cls(cells, np.where(is_filled, 0.0, centre * inverse_scale))

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape

    @property
    def size(self) -> int:
        """How many cells are stored."""
        return self.cells.data.size

    def __matmul__(self, right: Any) -> Any:
        """`right` has shape (d,), (d, m), or (draw, d, m)."""
        if right.ndim < 3:
            return self.cells @ right - self.offset @ right
        side_by_side = self @ right.swapaxes(0, 1).reshape(right.shape[1], -1)
        return side_by_side.reshape(self.shape[0], len(right), -1).swapaxes(0, 1)

    def gram(self, weight: np.ndarray, diagonal: bool = False) -> np.ndarray:
        """Σ weight · z zᵀ over the rows, or only its diagonal."""
        halfway = weight @ self.cells - weight.sum() / 2 * self.offset
        if diagonal:
            return weight @ self.cells.power(2) - 2 * halfway * self.offset
        cross = np.outer(halfway, self.offset)
        return (self.cells.T @ (scipy.sparse.diags_array(weight) @ self.cells)).toarray() - cross - cross.T

    def beside_ones(self) -> scipy.sparse.csr_array:
        """Its cells, and a last column for an intercept."""
        return scipy.sparse.hstack([self.cells, scipy.sparse.csr_array(np.ones((self.shape[0], 1)))], "csr")

    def toarray(self) -> np.ndarray:
        return self.cells.toarray() - self.offset


def cellwise(function: Callable[[Any], Any], X: Any) -> Any:
    """Apply a function that maps zero to zero."""
    return BCOO((function(X.data), X.indices), shape=X.shape) if isinstance(X, BCOO) else function(X)


def missing_as_zero(X: Any) -> Any:
    return cellwise(lambda x: jnp.where(jnp.isnan(x), 0.0, x), X)


def log_multinomial_coefficient(X: Any) -> Any:
    """log (Σ_j x_j)! − Σ_j log x_j! for each row."""
    ones = jnp.ones(X.shape[1])
    return gammaln(X @ ones + 1) - cellwise(lambda x: jnp.where(x == 0, 0.0, gammaln(x + 1)), X) @ ones
