"""Columns that the earlier ones determine. Second moments propose them, and the rows have the last word."""

from collections.abc import Iterable
from dataclasses import replace
from zlib import crc32

import numpy as np
import scipy.linalg

from gencls.compute.batches import Batch, Batches
from gencls.compute.matrix import PIECE_CELLS, read
from gencls.data.dataset import Dataset
from gencls.data.units import ROUNDING, Units

REDUNDANT = 1e-12  # The share of a column's variance that the earlier columns leave unexplained.
EXACT = 1e-10  # In standard deviations: room for the error in fitted loadings.


def no_findings(n_columns: int) -> np.ndarray:
    """Maxima over rows, for each column: whether it broke its relation, and what its rounding depends on."""
    return np.zeros((4, n_columns))


def without_redundant(
    units: Units,
    second_moments: np.ndarray,
    rows: Batches,
    n_distinct: int,
    earlier: np.ndarray | None = None,
) -> tuple[Units, np.ndarray]:
    """The units without redundant columns, given E[z zᵀ]; and the findings of these rows and `earlier` ones.

    With no more distinct rows than columns would be left, the relations are accidents of a small sample, and
    every column stays. Second moments alone cannot tell an exact relation: two timestamps a second apart look
    the same there, yet their difference may be all that matters.
    """
    findings = no_findings(len(units.centre)) if earlier is None else earlier.copy()
    independent = independent_columns(second_moments)
    if independent.all():
        return units, findings
    findings[1:] = np.maximum(findings[1:], rows.scan(_signs_of_rounding, np.maximum))
    if n_distinct <= independent.sum() + 1:
        return units, findings
    factor = scipy.linalg.cho_factor(second_moments[np.ix_(independent, independent)])
    loadings = np.zeros(((~independent).sum(), len(independent)))
    explained = second_moments[np.ix_(independent, ~independent)]
    loadings[:, independent] = scipy.linalg.cho_solve(factor, explained).T
    relations, proposed = loadings - np.eye(len(independent))[~independent], units.kept[~independent]

    misses = rows.scan(
        lambda part: np.abs(units.standardise(part.X) @ relations.T).max(0, initial=0), np.maximum
    )
    magnitude, needs_float64, has_fractions = findings[1:, units.kept]
    precision = np.where(has_fractions > needs_float64, np.finfo(np.float32).eps, np.finfo(float).eps)
    allowed = np.abs(relations) @ (EXACT + 8 * precision * magnitude / units.kept_scale)
    findings[0, proposed[misses > allowed]] = True
    is_exact = findings[0, proposed] == 0
    dropped = np.isin(units.kept, proposed[is_exact])
    loadings = loadings[is_exact][:, ~dropped]
    return replace(
        units, kept=units.kept[~dropped], redundant=units.kept[dropped], loadings=loadings
    ), findings


@np.errstate(over="ignore", invalid="ignore")
def _signs_of_rounding(part: Batch) -> np.ndarray:
    """Judged by the values and not their type, so that a float64 copy gets the same answer."""
    signs = np.abs(part.X), part.X != part.X.astype(np.float32), part.X % 1 != 0
    return np.stack([sign.max(0, initial=0) for sign in signs])


def distinct_rows(data: Dataset, earlier: np.ndarray | None = None) -> np.ndarray:
    """A hash for each distinct labelled row, up to two more than there are columns.

    A row's hash stays the same when other classes or levels are added.
    """
    assert data.full is not None
    enough = data.schema.width + 2
    of_column = _hashes(data.schema.full_columns)
    of_class = _hashes([*data.classes.tolist(), None])

    def joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.union1d(one, other)[:enough]

    def of_batch(batch: Batch) -> np.ndarray:
        found, start, step = np.empty(0, np.uint64), 0, 2 * enough
        while len(found) < enough and start < len(batch.y):
            X, y, _ = batch.take(slice(start, start + step))
            bits = (read(X) + 0.0).view(np.uint64)  # Adding zero turns −0 into 0.
            found = joined(found, _mixed(_mixed(bits) * of_column).sum(1) + of_class[y])
            start, step = start + step, max(step, PIECE_CELLS // len(of_column))
        return found

    found = data.full.fold(of_batch, joined)
    return found if earlier is None else joined(found, earlier)


def _hashes(names: Iterable[object]) -> np.ndarray:
    return _mixed(np.array([crc32(repr(name).encode()) for name in names], np.uint64)) | 1


def _mixed(bits: np.ndarray) -> np.ndarray:
    """A scrambling that keeps zero at zero."""
    return (bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)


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
