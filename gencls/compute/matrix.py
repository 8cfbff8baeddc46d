"""Rows and columns of a matrix that may be too large to copy, wherever it lies."""

import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from gencls.compute.compiling import Jitted
from gencls.compute.placement import holder_of, running_on
from gencls.compute.precision import compiled, in_float64

Matrix = Any
"""A NumPy array of any numeric type and layout, a CSR array, a JAX array, a `Selection`, or anything with a
`shape` that gives a NumPy array when it is indexed by rows. It may be the user's own: never write to it."""
PIECE_CELLS, DEVICE_PIECE_CELLS = 2**18, 2**25
MOST_CELLS_COPIED = 2**20  # Up to this size a private copy is the simplest thing, and costs next to nothing.


@dataclass(frozen=True, eq=False)
class Selection:
    """Some rows and columns of `base`, of which nothing is read until it is needed."""

    base: Any
    rows: range | np.ndarray
    columns: np.ndarray | None = None
    places: int | np.ndarray = 0
    """Where the rows of `base` stand in the user's X: all of them, or the first if they follow each other."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.base.shape[1] if self.columns is None else len(self.columns)

    @property
    def row_numbers(self) -> np.ndarray:
        return np.arange(self.rows.start, self.rows.stop) if isinstance(self.rows, range) else self.rows

    @property
    def index(self) -> slice | np.ndarray:
        return slice(self.rows.start, self.rows.stop) if isinstance(self.rows, range) else self.rows


def select(X: Matrix, rows: slice | np.ndarray | None = None, columns: np.ndarray | None = None) -> Selection:
    """`rows` and `columns` are positions in X."""
    X = X if isinstance(X, Selection) else Selection(X, range(X.shape[0]))
    chosen: Any = X.rows
    if isinstance(rows, np.ndarray) and isinstance(chosen, range):
        chosen = rows + chosen.start
    elif rows is not None:
        chosen = chosen[rows]
    if columns is None or np.array_equal(columns, np.arange(X.shape[1])):
        return Selection(X.base, chosen, X.columns, X.places)
    return Selection(X.base, chosen, columns if X.columns is None else X.columns[columns], X.places)


def positions(X: Matrix) -> np.ndarray:
    """Where each row stands in the user's X."""
    X = select(X)
    return X.places[X.index] if isinstance(X.places, np.ndarray) else X.places + X.row_numbers


def is_sparse(X: Matrix) -> bool:
    return scipy.sparse.issparse(X.base if isinstance(X, Selection) else X)


def is_mapped(X: Matrix) -> bool:
    return any(isinstance(owner, mmap.mmap) for owner in _owners(X))


def is_intact(X: Matrix) -> bool:
    """False if its device array is gone, or its mapped file has shrunk: reading that kills the process."""
    for owner in _owners(X):
        if isinstance(owner, jax.Array) and owner.is_deleted():
            return False
        file = owner.base if isinstance(owner, np.memmap) else None
        if isinstance(file, mmap.mmap) and (file.closed or file.size() < owner.offset + owner.nbytes):
            return False
    return True


def _owners(X: Any) -> Iterator[Any]:
    """X, and everything that it is a view of."""
    yield X
    if isinstance(columns := getattr(X, "columns", None), list):
        for column in columns:
            yield from _owners(column)
    elif (inner := X.obj if isinstance(X, memoryview) else getattr(X, "base", None)) is not None:
        yield from _owners(inner)


def read(X: Matrix, dtype: Any = float) -> Any:
    """All of X on the host, dense or CSR as it was. It is a copy only if it has to be."""
    X = select(X)
    rows = _from_device(X) if isinstance(X.base, jax.Array) else X.base[X.index]
    rows = rows if X.columns is None else rows[:, X.columns]
    return rows if dtype is None else rows.astype(dtype, copy=False)


def _from_device(X: Selection) -> np.ndarray:
    n = len(X.rows)
    index = np.pad(X.row_numbers, (0, max(64, 2 ** (n - 1).bit_length()) - n))  # Each length compiles.
    return _take(X.base, index)[:n]


@compiled
def _take(X: Any, rows: Any) -> Any:
    return X[rows]


def pieces(X: Matrix) -> Iterator[tuple[slice, Any]]:
    """Yield (rows, their values) on the host, a few megabytes at a time, and at least once."""
    n = max(X.shape[0], 1)
    step = n if is_sparse(X) else max(1, PIECE_CELLS // max(X.shape[1], 1))
    for start in range(0, n, step):
        span = slice(start, start + step)
        yield span, read(select(X, span))


def extent(X: Matrix) -> np.ndarray:
    """Each column's least and greatest value, shape (2, d); NaN if it has none."""
    found = np.full((2, X.shape[1]), np.nan)
    if is_accelerated(X):
        return reduce(widest, (part for _, part in _where_it_lies(_extent, X)), found)
    for _, values in pieces(X):
        if not is_sparse(values):
            found = widest(
                found, np.stack([end.reduce(values, 0, initial=np.nan) for end in (np.fmin, np.fmax)])
            )
        elif values.shape[0]:
            found = np.stack([end(0).toarray().ravel() for end in (values.nanmin, values.nanmax)])
    return found


def widest(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The extent that covers both."""
    return np.stack([np.fmin(one[0], other[0]), np.fmax(one[1], other[1])])


def missing_per_row(X: Matrix) -> np.ndarray:
    if is_sparse(X):
        return np.zeros(X.shape[0], np.int32)
    if is_accelerated(X):
        return np.concatenate([counts[:n] for n, counts in _where_it_lies(_missing_per_row, X)])
    return np.concatenate([np.isnan(values).sum(1, np.int32) for _, values in pieces(X)])


def is_accelerated(X: Matrix) -> bool:
    """Whether there are rows, and fetching them would cost more than a check of them."""
    return X.shape[0] > 0 and holder_of([select(X).base]) is not None


def any_on_device(is_bad: Callable[[Any], Any], X: Matrix) -> bool:
    """Whether any cell is bad. Only the answer is fetched, if `is_bad` uses operators alone."""
    twins: dict[Any, Any] = {np.isnan: jnp.isnan, np.isinf: jnp.isinf}
    test = twins.get(is_bad, is_bad)

    @in_float64
    def check(base: Any, *piece: Any) -> Any:
        with running_on(holder_of([base])):
            return np.asarray(test(_kept_cells(base, *piece)).any())

    return any(found for _, found in _where_it_lies(check, X))


def _where_it_lies(check: Callable[..., np.ndarray], X: Matrix) -> Iterator[tuple[int, np.ndarray]]:
    """The number of rows in each piece of a device's array, and `check` of it. Its last row pads a piece."""
    X = select(X)
    size = min(2 ** (X.shape[0] - 1).bit_length(), max(1, DEVICE_PIECE_CELLS // X.base.shape[1]))
    for start in range(0, X.shape[0], size):
        rows = select(X, slice(start, start + size)).row_numbers.astype(np.int32)
        yield len(rows), check(X.base, np.pad(rows, (0, size - len(rows)), "edge"), X.columns)


def _cells(X: Any, rows: Any, columns: Any) -> Any:
    return (X[rows] if columns is None else X[rows][:, columns]).astype(float)


_kept_cells = Jitted(_cells)


@compiled
def _extent(X: Any, rows: Any, columns: Any) -> Any:
    cells = _cells(X, rows, columns)
    return jnp.stack([jnp.nanmin(cells, 0), jnp.nanmax(cells, 0)])


@compiled
def _missing_per_row(X: Any, rows: Any, columns: Any) -> Any:
    return jnp.isnan(_cells(X, rows, columns)).sum(1, jnp.int32)
