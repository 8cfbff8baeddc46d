"""Sum or map a kernel over the rows of a matrix, in constant memory.

The host feeds fixed-size chunks, so a new row count compiles nothing. Compiled code walks each chunk in
blocks small enough to stay in cache. A kernel is a module-level function of one block.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jax import lax
from jax.experimental.sparse import BCOO

from gencls.compute.devices import in_parallel, on_cpu, worker_count
from gencls.compute.precision import to_host

Matrix = Any  # A NumPy array of any numeric type and layout, or a SciPy CSR array.
Kernel = Callable[..., Any]
ALIGNMENT = 64  # XLA reads a host array in place only at this many bytes' alignment.
SPARSE_CHUNK_ROWS = 2048


def sum_rows(
    kernel: Kernel,
    constants: Any,
    X: Matrix,
    y: np.ndarray,
    weight: np.ndarray,
    rows: np.ndarray | None = None,
) -> Any:
    """Sum `kernel(constants, X, y, weight)` over blocks of `rows` (default: all). Padding has weight 0."""
    block, size = _sizes(X)

    def total(spans: list[slice]) -> Any:
        chunks = _chunks(X, rows, spans, block, size)
        return reduce(
            add,
            (
                to_host(_sum_chunk(kernel, block, constants, n, x, _pad(y[at], size), _pad(weight[at], size)))
                for _, at, n, x in chunks
            ),
        )

    return reduce(add, in_parallel(total, _shares(X, rows, size)))


def map_rows(kernel: Kernel, constants: Any, X: Matrix, rows: np.ndarray | None = None) -> np.ndarray:
    """Stack `kernel(constants, X)`, which gives an array with a leading row axis, over blocks of `rows`."""
    block, size = _sizes(X)
    n_rows = X.shape[0] if rows is None else len(rows)
    output: dict[str, np.ndarray] = {}

    def fill(spans: list[slice]) -> None:
        for span, _, n, x in _chunks(X, rows, spans, block, size):
            part = np.asarray(_map_chunk(kernel, block, constants, n, x))
            # The first chunk to finish reveals the shape; setdefault is atomic.
            output.setdefault("all", np.empty((n_rows, *part.shape[1:]), part.dtype))[span] = part[:n]

    in_parallel(fill, _shares(X, rows, size))
    return output["all"]


def add(left: Any, right: Any) -> Any:
    return jax.tree.map(lambda a, b: a + b, left, right)


def padded_count(n: int) -> int:
    """Round up to one of a few sizes, so that similar amounts of data share compiled code."""
    step = 2 ** (n - 1).bit_length() // (1 if n <= 256 else 8)
    return max(32, -(-n // step) * step)


def sparse_block(X: Matrix, n_rows: int) -> BCOO:
    """A SciPy matrix as JAX's, padded with empty rows and with explicit zeros."""
    cells = X.tocoo()
    size = 2 ** max(cells.nnz, 1024).bit_length()
    places = np.column_stack([_pad(cells.row.astype(np.int32), size), _pad(cells.col.astype(np.int32), size)])
    arrays: Any = _pad(cells.data.astype(float), size), places
    return BCOO(arrays, shape=(n_rows, X.shape[1]))


def _sizes(X: Matrix) -> tuple[int, int]:
    """Rows in a block and in a chunk."""
    if scipy.sparse.issparse(X):
        return SPARSE_CHUNK_ROWS, SPARSE_CHUNK_ROWS
    most_block_rows, chunk_cells = (256, 2**19) if on_cpu() else (8192, 2**24)
    block = min(most_block_rows, max(8, chunk_cells // X.shape[1]))
    return block, block * min(64, max(1, chunk_cells // (X.shape[1] * block)))


def _shares(X: Matrix, rows: np.ndarray | None, size: int) -> list[list[slice]]:
    """The chunks that each worker takes."""
    n = X.shape[0] if rows is None else len(rows)
    spans = [slice(start, min(start + size, n)) for start in range(0, n, size)]
    workers = min(worker_count(), len(spans))
    return [spans[worker::workers] for worker in range(workers)]


def _chunks(
    X: Matrix, rows: np.ndarray | None, spans: list[slice], block: int, size: int
) -> Iterator[tuple[slice, Any, int, Any]]:
    """Yield (span, rows of X, their count, chunk). The chunk's buffer is reused: finish with it first."""
    is_sparse = scipy.sparse.issparse(X)
    buffer = _aligned((0 if is_sparse else size, X.shape[1]))
    for span in spans:
        at, n = span if rows is None else rows[span], span.stop - span.start
        if is_sparse:
            yield span, at, n, sparse_block(X[at], size)
            continue
        if rows is not None and X.dtype == buffer.dtype and X.flags.c_contiguous:
            np.take(X, rows[span], axis=0, out=buffer[:n], mode="clip")
        else:
            buffer[:n] = X[at]
        buffer[n : -(-n // block) * block] = buffer[0]
        yield span, at, n, buffer


def _aligned(shape: tuple[int, int]) -> np.ndarray:
    spare = np.empty(shape[0] * shape[1] + ALIGNMENT // 8)
    start = -spare.ctypes.data % ALIGNMENT // 8
    return spare[start : start + shape[0] * shape[1]].reshape(shape)


def _pad(values: np.ndarray, size: int) -> np.ndarray:
    padded = np.zeros(size, values.dtype)
    padded[: len(values)] = values
    return padded


def _block(array: Any, index: Any, block: int) -> Any:
    return array if array.shape[0] == block else lax.dynamic_slice_in_dim(array, index * block, block)


@partial(jax.jit, static_argnums=(0, 1))
def _sum_chunk(kernel: Kernel, block: int, constants: Any, n: Any, *columns: Any) -> Any:
    def of_block(index: Any) -> Any:
        return kernel(constants, *(_block(column, index, block) for column in columns))

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(of_block, 0))
    return lax.fori_loop(0, -(-n // block), lambda index, total: add(total, of_block(index)), zeros)


@partial(jax.jit, static_argnums=(0, 1))
def _map_chunk(kernel: Kernel, block: int, constants: Any, n: Any, X: Any) -> Any:
    def of_block(index: Any) -> Any:
        return kernel(constants, _block(X, index, block))

    def store(index: Any, output: Any) -> Any:
        return lax.dynamic_update_slice_in_dim(output, of_block(index), index * block, 0)

    like = jax.eval_shape(of_block, 0)
    return lax.fori_loop(0, -(-n // block), store, jnp.zeros((X.shape[0], *like.shape[1:]), like.dtype))
