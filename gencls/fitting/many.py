"""Many small fits of one estimator at once, each to its own rows of one table.

The estimator's own route fits them, in stacks. That gives only what `fit` would: any fit that is not plainly
regular, and any model that the route cannot stack, is left for the caller to fit one by one.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gencls.compute.devices import in_parallel, on_cpu
from gencls.compute.matrix import read
from gencls.compute.rows import padded_count
from gencls.data.cells import Cells
from gencls.data.labels import FEW_LEVELS
from gencls.data.schema import Schema
from gencls.fitting.plan import Recipe
from gencls.fitting.routes.route import choose
from gencls.fitting.stack import Fitter, Stack

FEWEST_FITS = 200  # About as many single fits as take the time that compiling a batch does.
CELLS_PER_COMPILE = 5e7  # About as much padding as does.


class _Limits(NamedTuple):
    fits_per_batch: int
    cells_per_batch: int
    cells_per_fit: int
    """A larger fit is no faster in company."""


CPU_LIMITS, GPU_LIMITS = _Limits(64, 2**22, 2**18), _Limits(1024, 2**27, 2**24)


class Subsets(NamedTuple):
    """Fit i learns from the rows `train[i]` of `cells`, and predicts the rows `test[i]` of `held_out`.

    `y` (n,) indexes `classes`. Every row that is learnt from has a label and a positive `weight`.
    """

    schema: Schema
    cells: Cells
    y: np.ndarray
    weight: np.ndarray
    classes: np.ndarray
    held_out: Cells
    train: Sequence[np.ndarray]
    test: Sequence[np.ndarray]


class Predicted(NamedTuple):
    """Attributes:
    fits: Their positions among the subsets, shape (b,).
    rows: The held-out rows of each, shape (b, m), padded with copies of the first.
    is_row: False for that padding, shape (b, m).
    log_proba: Shape (b, m, K).
    """

    fits: np.ndarray
    rows: np.ndarray
    is_row: np.ndarray
    log_proba: np.ndarray


def predict_many(recipe: Recipe, subsets: Subsets, use: Callable[[Predicted], None]) -> None:
    """Hand each batch's regular fits to `use`, in a worker thread, so that no more than a batch is held."""
    schema = replace(subsets.schema, dummies=True)
    if len(subsets.train) < FEWEST_FITS or not _is_plain(subsets):
        return
    limits = CPU_LIMITS if on_cpu() else GPU_LIMITS
    sizes, n_test = np.array(list(map(len, subsets.train))), max(map(len, subsets.test))
    if (is_small := schema.width * sizes <= limits.cells_per_fit).sum() < FEWEST_FITS:
        return
    X, held_out = (
        np.ascontiguousarray(read(schema.encode(part))) for part in (subsets.cells, subsets.held_out)
    )
    fits = _whole(subsets, schema, X, held_out, np.flatnonzero(is_small))
    if len(fits) < FEWEST_FITS or (fitter := _fitter(recipe, subsets, schema, fits)) is None:
        return
    fixed_cells = fitter.cells_per_fit + len(subsets.classes) * schema.width * n_test
    fits = fits[fixed_cells + fitter.cells_per_row * sizes[fits] <= limits.cells_per_fit]
    if len(fits) < FEWEST_FITS:
        return
    jobs = []
    for n_train, group in _by_padded_size(fits, sizes, fitter.cells_per_row):
        room = limits.cells_per_batch // (fixed_cells + fitter.cells_per_row * n_train)
        n_fits = min(limits.fits_per_batch, 2 ** (max(room, 1).bit_length() - 1))
        shape = n_fits, n_train, padded_count(n_test)
        jobs += [(group[start : start + n_fits], shape) for start in range(0, len(group), n_fits)]
    in_parallel(lambda job: use(_predict(fitter, subsets, X, held_out, *job)), jobs)


def _is_plain(subsets: Subsets) -> bool:
    """A single fit may take many levels for identifiers, or fractional labels for measurements."""
    classes, schema = subsets.classes, subsets.schema
    is_fractional = classes.dtype.kind == "f" and (classes != classes.round()).any()
    most_levels = max([len(classes), *map(len, schema.levels.values())])
    return schema.container != "sparse" and most_levels <= FEW_LEVELS and not is_fractional


def _fitter(recipe: Recipe, subsets: Subsets, schema: Schema, fits: np.ndarray) -> Fitter | None:
    """From the plan of one fit to all their rows. If anything is wrong with that, single fits will say so."""
    rows = np.flatnonzero(np.bincount(np.concatenate([subsets.train[fit] for fit in fits])))
    with warnings.catch_warnings(action="ignore"), suppress(TypeError, ValueError):
        data = recipe.intake.whole(subsets.cells.take(rows).values, subsets.classes[subsets.y[rows]], None)
        if data.schema.spans == schema.spans and data.schema.kinds == schema.kinds:
            plan = recipe.plan(data, 0)
            return choose(plan).many(plan)
    return None


def _whole(
    subsets: Subsets, schema: Schema, X: np.ndarray, held_out: np.ndarray, fits: np.ndarray
) -> np.ndarray:
    """The fits that train on every class and every level, and have no missing cell in either set of rows."""
    # A row's marks: a hole, its class, and in each text column the first level, which has no dummy.
    # The lack of any other level makes a constant column, which the batch sees for itself.
    firsts = [~X[:, schema.spans[column]].any(1) for column in schema.levels]
    classes = subsets.y[:, None] == np.arange(len(subsets.classes))
    marks = np.column_stack([np.isnan(X).any(1), classes, *firsts])
    rows = [subsets.train[fit] for fit in fits]
    starts = np.cumsum([0, *map(len, rows)])[:-1]
    found = np.bitwise_or.reduceat(np.packbits(marks, 1).take(np.concatenate(rows), 0), starts)
    is_whole = (found == np.packbits(np.arange(marks.shape[1]) > 0)).all(1)
    if (held_out_has_hole := np.isnan(held_out).any(1)).any():
        is_whole &= [not held_out_has_hole[subsets.test[fit]].any() for fit in fits]
    return fits[is_whole]


def _by_padded_size(
    fits: np.ndarray, sizes: np.ndarray, cells_per_row: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Smaller fits get a shape of their own only where the padding saved is worth compiling for."""
    fits = fits[np.argsort(sizes[fits], kind="stable")]
    distinct, index = np.unique(sizes[fits], return_inverse=True)
    padded, end = np.array([padded_count(int(size)) for size in distinct])[index], len(fits)
    while end:
        saved = np.arange(1, end + 1) * (padded[end - 1] - padded[:end]) * cells_per_row
        start = int(saved.argmax()) + 1 if saved.max() > CELLS_PER_COMPILE else 0
        yield int(padded[end - 1]), fits[start:end]
        end = start


def _predict(
    fitter: Fitter,
    subsets: Subsets,
    X: np.ndarray,
    held_out: np.ndarray,
    fits: np.ndarray,
    shape: tuple[int, int, int],
) -> Predicted:
    n_fits, n_train, n_test = shape
    train, is_trained_on = _padded([subsets.train[fit] for fit in fits], n_fits, n_train)
    test, is_row = _padded([subsets.test[fit] for fit in fits], n_fits, n_test)
    weight = subsets.weight[train] * is_trained_on
    weight[len(fits) :] = 1  # Padding fits have one row over and over, so they are irregular and cost little.
    stack = Stack.of(X.take(train, 0), subsets.y[train], weight, held_out.take(test, 0), fitter.centred)
    log_proba, is_regular = fitter.predict(stack)
    kept = np.flatnonzero(is_regular[: len(fits)])
    return Predicted(fits[kept], test[kept], is_row[kept], log_proba[kept].mT)


def _padded(lists: list[np.ndarray], n_lists: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Row positions (n_lists, length), each list filled up with its first, and which of them are real."""
    counts, rows = np.zeros(n_lists, int), np.zeros((n_lists, length), int)
    counts[: len(lists)] = list(map(len, lists))
    is_real = np.arange(length) < counts[:, None]
    rows[is_real] = np.concatenate(lists)
    return np.where(is_real, rows, rows[:, :1]), is_real
