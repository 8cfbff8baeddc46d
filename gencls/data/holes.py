"""Filling missing cells with their column's mean, for a model that needs every cell."""

from typing import Any

import numpy as np
import scipy.sparse

from gencls.compute.matrix import Matrix, is_sparse, pieces, read


def column_means(X: Any, weight: np.ndarray) -> np.ndarray:
    """Of the cells that a NumPy or CSR array has, or 0 if there are none. A cell not stored is a zero."""
    if scipy.sparse.issparse(X):
        is_missing, pivot = np.isnan(X.data), np.zeros(X.shape[1])
        sums, lacking = (
            weight @ scipy.sparse.csr_array((values, X.indices, X.indptr), X.shape)
            for values in (np.where(is_missing, 0.0, X.data), 1.0 * is_missing)
        )
        seen = weight.sum() - lacking
    else:  # About a pivot, so that a constant column stays exactly constant.
        is_seen = np.isfinite(X)
        pivot = np.where(is_seen.any(0), X[is_seen.argmax(0), np.arange(X.shape[1])], 0.0)
        sums, seen = weight @ np.where(is_seen, X - pivot, 0.0), weight @ is_seen
    return pivot + np.divide(sums, seen, out=np.zeros_like(sums), where=seen > 0)


def has_holes(X: Matrix) -> np.ndarray:
    """For each column."""
    found = np.zeros(X.shape[1], bool)
    for _, values in pieces(X):
        found[values.indices[np.isnan(values.data)] if is_sparse(values) else np.isnan(values).any(0)] = True
    return found


def filled(X: Matrix, fills: np.ndarray) -> Matrix:
    """A copy with each hole at its column's value, or X itself if it has none."""
    if not has_holes(X).any():
        return X
    if not is_sparse(X := read(X)):
        return np.where(np.isnan(X), fills, X)
    values = np.where(np.isnan(X.data), fills[X.indices], X.data)
    return scipy.sparse.csr_array((values, X.indices, X.indptr), X.shape)
