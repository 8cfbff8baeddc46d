"""Standardised units. Every fit works in them, so that no tolerance, floor or start depends on the data's."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.linalg

from gencls.data.dataset import Dataset

ROUNDING = 8 * np.finfo(float).eps
SMALLEST_SPREAD = 1e-140  # Its square, and sums of those, must stay normal numbers.
REDUNDANT = 1e-12  # The share of a column's variance that the earlier columns leave unexplained.
EXACT = 1e-10  # In standard deviations: room for the error in fitted loadings.
CELLS_AT_A_TIME = 2**20


@dataclass(frozen=True, eq=False)
class Units:
    """z = (x[kept] − centre[kept]) / scale[kept]. Constant and redundant columns are not kept.

    Attributes:
        loadings: Each redundant column, standardised, as a combination of z.
    """

    centre: np.ndarray
    scale: np.ndarray
    kept: np.ndarray
    redundant: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    loadings: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def of(cls, data: Dataset, columns: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Self:
        """From the overall moments of these columns, which must hold no infinity."""
        scale = np.sqrt(variance)
        constant = scale <= ROUNDING * np.abs(mean)
        for j in np.flatnonzero(~(scale >= SMALLEST_SPREAD) | np.isinf(scale)):
            values = data.X[:, columns[j]].astype(float)
            constant[j] = not np.fmax.reduce(values) - np.fmin.reduce(values) > ROUNDING * abs(mean[j])
            if not constant[j] or not np.isfinite(mean[j]):
                raise ValueError(
                    f"Column {data.schema.title(columns[j])} is too {'small' if scale[j] < 1 else 'large'} "
                    "to square in float64. Rescale it, so that it varies by between 1e-140 and 1e140."
                )
            if np.isnan(values).all():
                mean = np.where(np.arange(len(mean)) == j, np.nan, mean)
        return cls(mean, np.where(constant, 1.0, scale), np.flatnonzero(~constant))

    def without_redundant(self, second_moments: np.ndarray, data: Dataset) -> Self:
        """Drop each column that the earlier ones determine, given E[z zᵀ].

        With no more distinct rows than that leaves columns, the relations are accidents of a small sample,
        and every column stays.
        """
        independent = independent_columns(second_moments)
        if independent.all() or not data.has_more_distinct_rows_than(independent.sum() + 1):
            return self
        factor = scipy.linalg.cho_factor(second_moments[np.ix_(independent, independent)])
        loadings = np.zeros(((~independent).sum(), len(independent)))
        explained = second_moments[np.ix_(independent, ~independent)]
        loadings[:, independent] = scipy.linalg.cho_solve(factor, explained).T
        is_exact = self._holds_exactly(loadings - np.eye(len(independent))[~independent], data.X)
        dropped = np.isin(np.arange(len(independent)), np.flatnonzero(~independent)[is_exact])
        loadings = loadings[is_exact][:, ~dropped]
        return replace(self, kept=self.kept[~dropped], redundant=self.kept[dropped], loadings=loadings)

    def _holds_exactly(self, relations: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Whether each `relation @ z` is zero on every row, but for rounding.

        Second moments cannot tell: two timestamps a second apart look the same there, yet their difference
        may be all that matters.
        """
        misses, magnitude = np.zeros(len(relations)), np.zeros(len(self.kept))
        fits_float32, is_whole = np.ones((2, len(self.kept)), bool)
        for rows in np.array_split(X, min(len(X), -(-X.size // CELLS_AT_A_TIME))):
            values = rows[:, self.kept].astype(float)
            misses = np.maximum(misses, np.abs(self.standardise(rows) @ relations.T).max(0))
            magnitude = np.maximum(magnitude, np.abs(values).max(0))
            with np.errstate(over="ignore"):
                fits_float32 &= (values == values.astype(np.float32)).all(0)
            is_whole &= (values == values.round()).all(0)
        # Judged by the values and not their type, so that a float64 copy gets the same answer.
        precision = np.where(fits_float32 & ~is_whole, np.finfo(np.float32).eps, np.finfo(float).eps)
        return misses <= np.abs(relations) @ (EXACT + 8 * precision * magnitude / self.kept_scale)

    @property
    def kept_centre(self) -> np.ndarray:
        return self.centre[self.kept]

    @property
    def kept_scale(self) -> np.ndarray:
        return self.scale[self.kept]

    def standardise(self, X: np.ndarray) -> np.ndarray:
        Z = np.subtract(X if len(self.kept) == X.shape[1] else X[:, self.kept], self.kept_centre, order="C")
        Z /= self.kept_scale
        return Z

    def spread_out(self, kept_values: Any) -> np.ndarray:
        """Values for the kept columns along the last axis, with zeros for the others."""
        values = np.zeros((*kept_values.shape[:-1], len(self.centre)))
        values[..., self.kept] = kept_values
        return values

    def offsets(self, z: np.ndarray) -> np.ndarray:
        """x − centre, for z along the last axis."""
        values = self.spread_out(z)
        if len(self.redundant):
            values[..., self.redundant] = z @ self.loadings.T
        return values * self.scale


def independent_columns(second_moments: np.ndarray) -> np.ndarray:
    """A Cholesky factorisation in column order, which skips each column that has nothing left."""
    floor = REDUNDANT * second_moments.diagonal()
    root, failed = scipy.linalg.lapack.dpotrf(second_moments, lower=True)
    independent = np.ones(len(floor), bool)
    if not failed and (root.diagonal() ** 2 > floor).all():
        return independent
    root, rank = np.zeros_like(second_moments), 0
    for j in range(len(floor)):
        left = second_moments[j:, j] - root[j:, :rank] @ root[j, :rank]
        # Rounding in what is left grows with the coefficients that explain the column.
        earlier = root[:j][independent[:j], :rank]
        coefficients = scipy.linalg.solve_triangular(
            earlier, root[j, :rank], lower=True, trans="T", check_finite=False
        )
        independent[j] = left[0] > max(floor[j], ROUNDING * (coefficients @ coefficients))
        if independent[j]:
            root[j:, rank] = left / np.sqrt(left[0])
            rank += 1
    return independent
