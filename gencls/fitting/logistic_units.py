"""The columns that logistic regression works with: their moments, their units, and which are left out."""

import numpy as np

from gencls.analytic.moments import Moments, moments_of, overall
from gencls.analytic.structure import DIAGONAL, TIED
from gencls.checks import columns
from gencls.compute.memory import TooLargeError, require_memory
from gencls.data.dataset import Dataset
from gencls.data.redundancy import distinct_rows, independent_columns, without_redundant
from gencls.data.sparse_rows import densely
from gencls.data.units import Units, doubtful_ends
from gencls.exceptions import warn
from gencls.fitted.logistic_model import MOST_COLUMNS_TO_WHITEN
from gencls.fitted.scoring import refuse_holes
from gencls.fitting.plan import refuse_all_constant
from gencls.inference.curvature import MOST_DENSE_PARAMETERS


def refuse_large_determinant(data: Dataset) -> None:
    size = (len(data.classes) - 1) * data.schema.width
    if size > MOST_DENSE_PARAMETERS or data.schema.width > MOST_COLUMNS_TO_WHITEN:
        raise TooLargeError(
            f"Jeffreys's prior takes the determinant of a dense matrix, so it is for at most "
            f"{MOST_COLUMNS_TO_WHITEN:,} columns and {MOST_DENSE_PARAMETERS:,} coefficients, and this model "
            f"has {data.schema.width:,} and {size:,}. Use a Gaussian prior or a lasso."
        )
    remedy = "Use a Gaussian prior or a lasso, which need no copy."
    require_memory(5 * data.census.rows.sum() * data.schema.width, "Jeffreys's prior on these rows", remedy)


def refuse_singular_information(moments: Moments, units: Units) -> None:
    if not independent_columns(_second_moments(moments, units)).all():
        raise ValueError(
            "Jeffreys's prior does not exist here: the Fisher information is singular, as there are too few "
            "distinct rows for the columns, or some columns all but determine another. Use a Gaussian prior "
            "or a lasso, or fewer columns."
        )


def _second_moments(moments: Moments, units: Units) -> np.ndarray:
    """Of the kept columns, in working units."""
    mean, spread = overall(moments)
    offset = mean - units.centre
    of_all = (spread + np.outer(offset, offset)) / np.outer(units.scale, units.scale)
    return of_all[np.ix_(units.kept, units.kept)]


def pooled_moments(data: Dataset, by_class: Moments | None = None) -> Moments:
    """Of all rows as one class. They give the units, the redundant columns and the whitening."""
    is_wide = data.schema.width > MOST_COLUMNS_TO_WHITEN
    if by_class is None:
        moments = moments_of(DIAGONAL if is_wide else TIED, data.batches.unlabelled(), 1)
    else:
        (mean, covariance), seen = overall(by_class), by_class.seen.sum(0, keepdims=True)
        moments = Moments(seen, mean[None], seen * covariance[None])
    if is_wide or not np.isfinite(moments.scatter).all():  # Variances skip a hole without a trace.
        data.check(lambda table: refuse_holes(table, "LogisticRegression"))
    return moments


def working_units(
    data: Dataset, moments: Moments, is_flat: bool, fit_intercept: bool, keeps_constants: bool
) -> Units:
    mean, spread = overall(moments)
    variance = spread if spread.ndim == 1 else spread.diagonal()
    units = Units.of(mean, variance, doubtful_ends(data.batches, variance), data.schema.title)

    # A constant column is no idle copy of the intercept if there is none, or if its penalty is shared.
    if keeps_constants:
        varies = np.isin(np.arange(len(mean)), units.kept)
        scale = np.where(varies | (mean == 0), units.scale, np.abs(mean))
        units = Units(mean * fit_intercept, scale, np.flatnonzero(varies | (mean != 0)))
    refuse_all_constant(len(units.kept))
    if not is_flat or spread.ndim == 1:
        return units
    if independent_columns(_second_moments(moments, units)).all():
        return units
    data = densely(data)
    n_distinct = len(distinct_rows(data))
    units, _ = without_redundant(units, _second_moments(moments, units), data.batches, n_distinct)
    independent = independent_columns(_second_moments(moments, units))
    if not independent.all() and n_distinct > independent.sum() + 1:
        nearly = np.array(data.schema.feature_names)[units.kept[~independent]]
        warn(
            f"The earlier columns very nearly determine {columns(nearly)}, so the coefficients rest on the "
            "last digits. Leave it out if the difference is rounding, and else give that difference as the "
            "column."
        )
    return units
