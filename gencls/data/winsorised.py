"""Units that a few wild cells cannot stretch, for models that expect such cells."""

from dataclasses import replace

import numpy as np

from gencls.compute.batches import Batch, Batches, stack
from gencls.data.units import Units

MOST_ROWS = 20_000
NEGLIGIBLE = 1e-4
REACH = 10.0  # In median deviations. For a normal column that is 6.7 standard deviations.


def some_rows(rows: Batches, n_rows: int) -> Batch:
    """A copy of all, or of a share of them that is weighted to stand for the rest."""
    return rows.sample(-(-int(n_rows) // MOST_ROWS)).fold(lambda batch: batch, stack)


def winsorised(units: Units, sample: Batch) -> Units:
    """A column with cells out of REACH gets the mean and the spread that it has with those pulled in."""
    if not _is_redundancy_real(units, sample):
        units = Units(units.centre, units.scale, np.union1d(units.kept, units.redundant))
    centre, scale = units.centre.copy(), units.scale.copy()
    for j in units.kept:
        is_seen = ~np.isnan(sample.X[:, j])
        cells, weight = sample.X[is_seen, j], sample.weight[is_seen]
        if len(cells) == 0 or np.ptp(cells) == 0:
            continue
        middle = _median(cells, weight)
        gaps = np.abs(cells - middle)
        # Cells at the median do not count, or an indicator of a rare level would have no spread.
        reach = REACH * _median(gaps[gaps > 0], weight[gaps > 0])
        if max(gaps.max(), scale[j]) > reach:
            cells = cells.clip(middle - reach, middle + reach)
            centre[j] = np.average(cells, weights=weight)
            scale[j] = np.sqrt(np.average((cells - centre[j]) ** 2, weights=weight))
    if len(units.redundant) == 0:
        return replace(units, centre=centre, scale=scale)
    centre[units.redundant] += units.offsets(units.standardise(centre[None]))[0, units.redundant]
    return replace(
        units, centre=centre, scale=scale, loadings=units.loadings * scale[units.kept] / units.kept_scale
    )


def _is_redundancy_real(units: Units, sample: Batch) -> bool:
    """Beside one row that is wild in every column, all the others look like rounding."""
    if len(units.redundant) == 0:
        return True
    cells = sample.X[:, units.redundant]
    implied = (units.centre + units.offsets(units.standardise(sample.X)))[:, units.redundant]
    gaps = np.ma.masked_equal(np.abs(cells - np.median(cells, 0)), 0)
    return bool((np.median(np.abs(implied - cells), 0) <= NEGLIGIBLE * np.ma.median(gaps, 0)).all())


def _median(values: np.ndarray, weight: np.ndarray) -> float:
    """Midway between the lower and the upper one, so that a change of sign only mirrors it."""
    lower, upper = np.quantile(values, [0.5 - 1e-9, 0.5 + 1e-9], weights=weight, method="inverted_cdf")
    return float(lower + upper) / 2
