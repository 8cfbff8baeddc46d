"""Standardised units. Every fit works in them, so that no tolerance, floor or start depends on the data's."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gencls.compute.batches import Batches
from gencls.compute.matrix import extent, widest
from gencls.hyperparameters import Flat, Penalty

ROUNDING = 8 * np.finfo(float).eps
SMALLEST_SPREAD = 1e-140  # Its square, and sums of those, must stay normal numbers.
# So far inside those limits that rounding cannot reach them. The centre is in standard deviations.
SMALLEST_CLEAR_SCALE, LARGEST_CLEAR_SCALE, FARTHEST_CLEAR_CENTRE = 1e-100, 1e100, 1e5


@dataclass(frozen=True, eq=False)
class Units:
    """z = (x[kept] − centre[kept]) / scale[kept]. Constant and redundant columns are not kept.

    Attributes:
        loadings: Each redundant column, standardised, as a combination of z.
        variances: Of z. Only a new prior reads them, so they are not saved.
    """

    centre: np.ndarray
    scale: np.ndarray
    kept: np.ndarray
    redundant: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    loadings: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    variances: np.ndarray | float = 1.0

    @classmethod
    def of(
        cls, mean: np.ndarray, variance: np.ndarray, ends: np.ndarray, title: Callable[[int], str]
    ) -> Self:
        """From the overall moments of columns that hold no infinity, and their `doubtful_ends`."""
        scale = np.sqrt(variance)
        constant = scale <= ROUNDING * np.abs(mean)
        for j in np.flatnonzero(_is_doubtful(variance)).tolist():
            constant[j] = not ends[1, j] - ends[0, j] > ROUNDING * abs(mean[j])
            if not constant[j] or not np.isfinite(mean[j]):
                raise ValueError(
                    f"Column {title(j)} is too {'small' if scale[j] < 1 else 'large'} "
                    "to square in float64. Rescale it, so that it varies by between 1e-140 and 1e140."
                )
        centre = np.where(np.isnan(ends[0]), np.nan, mean)
        return cls(centre, np.where(constant, 1.0, scale), np.flatnonzero(~constant))

    @classmethod
    def plain(cls, width: int) -> Self:
        return cls(np.zeros(width), np.ones(width), np.arange(width))

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of_stack(cls, X: np.ndarray, weight: np.ndarray, centred: bool) -> tuple[Self, np.ndarray]:
        """For many sets of rows, (fits, n, d); and for which of them `of` would clearly give the same."""
        share = (weight / weight.sum(1, keepdims=True))[:, None]
        mean = (share @ X)[:, 0]
        scale = np.sqrt((share @ np.square(X - mean[:, None]))[:, 0])
        is_in_range = (scale > SMALLEST_CLEAR_SCALE) & (scale < LARGEST_CLEAR_SCALE)
        is_clear = is_in_range & (np.abs(mean) < FARTHEST_CLEAR_CENTRE * scale)
        centre, scale = np.where(is_clear & centred, mean, 0.0), np.where(is_clear, scale, 1.0)
        return cls(centre, scale, np.arange(X.shape[2])), is_clear.all(1)

    @property
    def kept_centre(self) -> np.ndarray:
        return self.centre[..., self.kept]

    @property
    def kept_scale(self) -> np.ndarray:
        return self.scale[..., self.kept]

    def on_one_scale(self) -> Self:
        """With the kept columns at their relative scales, and their mean variance at 1."""
        if len(self.kept) == 0:
            return self
        scale = self.scale.copy()
        scale[self.kept] = np.sqrt(np.mean(self.kept_scale**2))
        ratio = self.kept_scale / scale[self.kept]
        loadings = self.loadings / ratio if len(self.redundant) else self.loadings
        return replace(self, scale=scale, loadings=loadings, variances=ratio**2)

    def penalty(self, lam: float, is_standardised: bool) -> Penalty:
        """exp(−λ‖θ‖²) in these units, for the parameters of the standardised columns or of the data's own."""
        if is_standardised or not lam:
            origin, unit = np.zeros(len(self.kept)), np.ones(len(self.kept))
        else:
            origin, unit = -self.kept_centre / self.kept_scale, 1 / self.kept_scale
        return (Penalty if lam else Flat)(float(lam), origin, unit)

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


def doubtful_ends(rows: Batches, variance: np.ndarray) -> np.ndarray:
    """The extent, shape (2, d), of each column whose variance may have underflowed or overflowed; else ±∞."""
    ends = np.repeat([[-np.inf], [np.inf]], len(variance), 1)
    if len(doubtful := np.flatnonzero(_is_doubtful(variance))):
        ends[:, doubtful] = rows.columns(doubtful).fold(lambda batch: extent(batch.X), widest)
    return ends


def _is_doubtful(variance: np.ndarray) -> np.ndarray:
    return ~(variance >= SMALLEST_SPREAD**2) | np.isinf(variance)
