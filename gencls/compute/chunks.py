"""Cutting a matrix into chunks of one fixed shape, so that a new row count compiles nothing."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.sparse import BCOO

from gencls.compute import devices
from gencls.compute.compiling import Jitted
from gencls.compute.matrix import Matrix, Selection, is_sparse, read, select
from gencls.compute.precision import in_float64

ALIGNMENT = 64  # XLA reads a host array in place only at this many bytes' alignment.
SLACK = ALIGNMENT // 8
SPARSE_ROWS = 2048
FEW_ROWS = 256  # For no more than these, each call into compiled code costs more than its arithmetic.
CPU_BLOCK_ROWS, CPU_CHUNK_CELLS, CPU_CHUNK_BLOCKS = 256, 2**19, 64
ACCELERATOR_ROWS, ACCELERATOR_CELLS = (2**10, 2**13, 2**16, 2**18), 2**23
_spare_buffers: deque[np.ndarray] = deque(maxlen=4)


class Layout(NamedTuple):
    """What compiled code is specific to: rows in a block and in a chunk, and columns."""

    block: int
    size: int
    width: int

    @classmethod
    def of(cls, X: Matrix) -> "Layout":
        n, width = X.shape
        if is_sparse(X):
            return cls(SPARSE_ROWS, SPARSE_ROWS, width)
        if not devices.on_cpu():  # One large block: each turn of a loop would wait for the host.
            rows = next((rows for rows in ACCELERATOR_ROWS if rows >= n), ACCELERATOR_ROWS[-1])
            size = min(rows, _divisible(ACCELERATOR_CELLS // width))
            return cls(size, size, width)
        block = min(CPU_BLOCK_ROWS, _divisible(CPU_CHUNK_CELLS // width))  # It stays in cache.
        if n <= block:
            return cls(block, block, width)
        return cls(block, block * min(CPU_CHUNK_BLOCKS, max(1, CPU_CHUNK_CELLS // (width * block))), width)


def _divisible(rows: int) -> int:
    """Rounded down to a count that halves well, since a costly kernel takes a fraction of a block."""
    step = 2 ** max(0, rows.bit_length() - 3)
    return max(8, rows // step * step)


class Chunk(NamedTuple):
    """`n` rows, then valid padding to the end of a block. Dense cells are flat, and begin at `start`."""

    cells: Any
    start: Any
    n: Any

    def block(self, index: Any, layout: Layout) -> Any:
        if isinstance(self.cells, BCOO):
            return self.cells
        length = layout.block * layout.width
        flat = jax.lax.dynamic_slice_in_dim(self.cells, self.start + index * length, length)
        return flat.reshape(layout.block, layout.width)


def chunks(X: Selection, spans: list[slice], layout: Layout, reuses_buffer: bool = True) -> Iterator[Chunk]:
    """The chunk for each span. If it `reuses_buffer`, finish with each before asking for the next."""
    buffer = None
    for span in spans:
        part = select(X, span)
        n = part.shape[0]
        if is_sparse(X):
            yield Chunk(sparse_block(read(part), layout.size), 0, n)
        elif is_on_device(X):
            rows = np.pad(part.row_numbers, (0, layout.size - n), "edge")
            yield Chunk(_gather(X.base, rows, X.columns), 0, n)
        elif (view := _in_place(part, layout)) is not None:
            yield view
        else:
            buffer = _buffer(layout.size * layout.width + SLACK) if buffer is None else buffer
            _copy(part, buffer[:-SLACK].reshape(layout.size, layout.width), layout.block)
            yield Chunk(buffer, 0, n)
            buffer = buffer if reuses_buffer else None
    if buffer is not None:
        _spare_buffers.append(buffer)


def is_on_device(X: Selection) -> bool:
    """Whether there are rows, and they lie on one device."""
    return isinstance(X.base, jax.Array) and len(X.base.devices()) == 1 and len(X.rows) > 0


def is_plain(X: Selection) -> bool:
    """Whether its rows lie in memory as compiled code wants them."""
    base = X.base
    is_array = isinstance(base, np.ndarray) and base.dtype == np.float64
    return is_array and base.flags.c_contiguous and base.flags.aligned and X.columns is None


@Jitted
def _gather(X: Any, rows: Any, columns: Any) -> Any:
    cells = X[rows] if columns is None else X[rows][:, columns]
    return jnp.pad(cells.astype(float).ravel(), (0, SLACK))


def _in_place(part: Selection, layout: Layout) -> Chunk | None:
    """A view from the aligned address just before the rows. Copying them would cost as much as a fit."""
    if not (is_plain(part) and isinstance(part.rows, range) and len(part.rows) == layout.size):
        return None
    flat, first = part.base.reshape(-1), part.rows.start * layout.width
    start = (flat.ctypes.data // 8 + first) % SLACK
    end = first - start + layout.size * layout.width + SLACK
    return (
        Chunk(flat[first - start : end], start, layout.size) if first >= start and end <= len(flat) else None
    )


def _copy(part: Selection, into: np.ndarray, block: int) -> None:
    n = part.shape[0]
    if is_plain(part) and isinstance(part.rows, np.ndarray):
        np.take(part.base, part.rows, axis=0, out=into[:n], mode="clip")
    else:
        into[:n] = read(part, dtype=None)
    into[n : max(1, -(-n // block)) * block] = into[0] if n else 0.0


def _buffer(length: int) -> np.ndarray:
    """An aligned one, and if possible a used one: fresh pages cost more than filling them."""
    with suppress(IndexError):
        if len(used := _spare_buffers.pop()) == length:
            return used
    spare = np.empty(length + SLACK)
    start = -spare.ctypes.data % ALIGNMENT // 8
    return spare[start : start + length]


def padded(values: np.ndarray, size: int) -> np.ndarray:
    """With zeros added."""
    if len(values) == size:
        return np.ascontiguousarray(values)  # JAX's own copy of a broadcast array is slow.
    longer = np.zeros(size, values.dtype)
    longer[: len(values)] = values
    return longer


@in_float64
def sparse_block(X: Any, n_rows: int, n_cells: int | None = None) -> BCOO:
    """A SciPy matrix as JAX's, padded with empty rows, and with explicit zeros up to `n_cells`."""
    cells = X.tocoo()
    size = n_cells or 2 ** max(cells.nnz, 1024).bit_length()
    places = np.column_stack([padded(index.astype(np.int32), size) for index in (cells.row, cells.col)])
    arrays: Any = padded(cells.data.astype(float), size), places
    return BCOO(jax.device_put(arrays), shape=(n_rows, X.shape[1]))  # Its own conversion would compile.
