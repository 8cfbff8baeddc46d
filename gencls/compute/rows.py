"""Sum or map a kernel over the rows of a matrix, in constant memory.

The host feeds chunks, from a thread per core. Compiled code walks each chunk in blocks. A kernel is a
module-level function of one block.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.sparse import BCOO

from gencls.compute import devices
from gencls.compute.blocks import affordable_rows
from gencls.compute.chunks import FEW_ROWS, Chunk, Layout, chunks, is_on_device, is_plain, padded
from gencls.compute.compiling import Jitted
from gencls.compute.matrix import Matrix, Selection, is_sparse, select
from gencls.compute.placement import Device, device_for, is_accelerator, running_on
from gencls.compute.precision import in_float64, to_host
from gencls.compute.shards import local_shards

Kernel = Callable[..., Any]
PRODUCTS_PER_CELL = 256  # So many products of a row with a constant weigh as much as one cell of a job.
MOST_ROWS_SHARED = 2048
_job_rows: ContextVar[float] = ContextVar("job_rows", default=0)
_study_rows: ContextVar[int] = ContextVar("study_rows", default=0)


@contextmanager
def part_of_job(n_rows: float) -> Iterator[None]:
    """Compile for `n_rows`, however few of them this thread sums or maps at a time."""
    token = _job_rows.set(n_rows)
    try:
        yield
    finally:
        _job_rows.reset(token)


@contextmanager
def subsets_of(n_rows: int) -> Iterator[None]:
    """For a few fits of many models to parts of one table, where little that is compiled is used again."""
    token = _study_rows.set(n_rows)
    try:
        yield
    finally:
        _study_rows.reset(token)


def spares_compiling() -> bool:
    """Whether the fits are to subsets of a table so small that compiling would be most of the work."""
    return 0 < _study_rows.get() <= MOST_ROWS_SHARED


@in_float64
def sum_rows(kernel: Kernel, constants: Any, X: Matrix, y: np.ndarray, weight: np.ndarray) -> Any:
    """Sum `kernel(constants, X, y, weight)` over blocks of rows. Padding has weight 0."""
    X = select(X)
    cells = _job_cells(constants, X.shape)
    with running_on(device_for(cells, X.base)):
        layout = Layout.of(X)
        constants = _placed(constants, X, layout)

        def total(spans: list[slice]) -> Any:
            sums: Iterable[Any] = (
                _sum_chunk.sized(cells, kernel, layout, constants, *rows)
                for rows in _with_labels(X, y, weight, spans, layout)
            )
            # Rows on a device need nothing from the host, so all chunks are queued before any is awaited.
            return reduce(add, map(to_host, list(sums) if is_on_device(X) else sums))

        return reduce(add, devices.in_parallel(total, _shares(X, layout)))


def _with_labels(
    X: Selection,
    y: np.ndarray,
    weight: np.ndarray,
    spans: list[slice],
    layout: Layout,
    reuses_buffer: bool = True,
) -> Iterator[tuple[Chunk, np.ndarray, np.ndarray]]:
    for span, chunk in zip(spans, chunks(X, spans, layout, reuses_buffer), strict=True):
        yield chunk, padded(y[span], layout.size), padded(weight[span], layout.size)


class Resident(NamedTuple):
    """Rows, labels and weights, handed to a device once and for all as the chunks that kernels take."""

    device: Device
    layout: Layout
    shares: list[list[tuple[Chunk, Any, Any]]]
    n_rows: int

    @classmethod
    @in_float64
    def of(cls, X: Matrix, y: np.ndarray, weight: np.ndarray, job_rows: int) -> "Resident | None":
        """None if there is no room, or on a CPU if that would copy the rows."""
        X = select(X)
        device = device_for(job_rows * X.shape[1], X.base)
        is_shared = is_plain(X) and isinstance(X.rows, range) and not is_accelerator(device)
        if not (is_shared or is_accelerator(device)) or is_sparse(X) or not len(y):
            return None
        with running_on(device):
            if 8 * len(y) * (2 if is_shared else X.shape[1] + 2) > devices.spare_bytes():
                return None
            layout = Layout.of(X)

            def views(spans: list[slice]) -> list[Any]:
                return list(_with_labels(X, y, weight, spans, layout, reuses_buffer=False))

            def send(spans: list[slice]) -> list[Any]:
                rows = _with_labels(X, y, weight, spans, layout, reuses_buffer=False)
                return [jax.block_until_ready(jax.device_put(one)) for one in rows]

            shares = _shares(X, layout)
            held = list(map(views, shares)) if is_shared else devices.in_parallel(send, shares)
            return cls(device, layout, held, len(y))

    @in_float64
    def sum(self, kernel: Kernel, constants: Any) -> Any:
        """As `sum_rows`."""
        cells = _job_cells(constants, (self.n_rows, self.layout.width))

        def total(parts: list[Any]) -> Any:
            sums = (_sum_chunk.sized(cells, kernel, self.layout, placed, *part) for part in parts)
            return reduce(add, map(to_host, sums) if devices.on_cpu() else jax.device_get(list(sums)))

        with running_on(self.device):
            placed = jax.device_put(constants)
            return reduce(
                add,
                devices.in_parallel(total, self.shares if devices.on_cpu() else [list(chain(*self.shares))]),
            )


@in_float64
def map_rows(kernel: Kernel, constants: Any, X: Matrix) -> np.ndarray:
    """Stack `kernel(constants, X)`, which gives an array with a leading row axis, over blocks of rows."""
    if isinstance(X, jax.Array) and len(X.devices()) > 1:
        shards = [shard for _, shard in local_shards(X)]
        return np.concatenate(devices.in_parallel(partial(map_rows, kernel, constants), shards, len(shards)))
    X = select(X)
    cells = _job_cells(constants, X.shape)
    output: dict[str, np.ndarray] = {}

    def fill(spans: list[slice]) -> None:
        for span, chunk in zip(spans, chunks(X, spans, layout), strict=True):
            part = np.asarray(_map_chunk.sized(cells, kernel, layout, constants, chunk))
            if not output:  # The first chunk to finish reveals the shape; setdefault is atomic.
                output.setdefault("all", np.empty((X.shape[0], *part.shape[1:]), part.dtype))
            output["all"][span] = part[: chunk.n]

    with running_on(device_for(cells, X.base)):
        layout = Layout.of(X)
        constants = _placed(constants, X, layout)
        devices.in_parallel(fill, _shares(X, layout))
    return output["all"]


def add(left: Any, right: Any) -> Any:
    return jax.tree.map(lambda a, b: a + b, left, right)


def sum_by_class(values: Any, y: Any, n_classes: int) -> Any:
    """For a kernel: the sum of each class's rows of `values`."""
    if devices.on_cpu():
        return jax.ops.segment_sum(values, y, n_classes, mode="promise_in_bounds")
    # On an accelerator, scattered additions contend, and their order varies from run to run.
    return (y == jnp.arange(n_classes)[:, None]).astype(values.dtype) @ values


def padded_count(n: int, least: int = 32) -> int:
    """Round up to one of a few sizes, so that similar amounts of data share compiled code."""
    step = 2 ** (n - 1).bit_length() // (1 if n <= 256 else 8)
    return max(least, -(-n // step) * step)


def shared_count(n: int, least: int = 32) -> int:
    """As `padded_count`, but the folds of a small table take the size of the whole, and so its code."""
    whole = _study_rows.get()
    return padded_count(whole if spares_compiling() and 0.6 * whole <= n <= whole else n, least)


def padded_classes(n_classes: int) -> int:
    """Likewise for classes, which a stream may meet one at a time."""
    step = max(4, 2 ** (n_classes - 1).bit_length() // 4)
    return -(-n_classes // step) * step if n_classes > 1 else 1


def _job_cells(constants: Any, shape: tuple[int, int]) -> float:
    """Each row meets about every constant, and those may be thousands of draws."""
    n_constants = sum(getattr(leaf, "size", 1) for leaf in jax.tree.leaves(constants))
    return max(shape[0], _job_rows.get(), FEW_ROWS) * (shape[1] + n_constants / PRODUCTS_PER_CELL)


def _placed(constants: Any, X: Selection, layout: Layout) -> Any:
    """Sent once, and not with every chunk, if that is worth the call."""
    if X.shape[0] <= layout.size:
        return constants
    return jax.device_put(constants, next(iter(X.base.devices())) if is_on_device(X) else None)


def _shares(X: Selection, layout: Layout) -> list[list[slice]]:
    """The chunks that each worker takes. Even no rows make one, so that a sum has its zeros."""
    spans = [slice(start, start + layout.size) for start in range(0, max(X.shape[0], 1), layout.size)]
    is_spread = isinstance(X.base, jax.Array) and not is_on_device(X)  # Collectives must not interleave.
    workers = 1 if is_spread else min(devices.worker_count(), len(spans))
    return [spans[worker::workers] for worker in range(workers)]


def _in_blocks(
    kernel: Kernel, layout: Layout, constants: Any, chunk: Chunk, *by_row: Any
) -> tuple[int, Callable[[Any], Any]]:
    """The rows in a block, and the kernel as a function of the block's index."""

    @partial(jax.jit, static_argnums=0)  # Traced once, for its temporaries, its shapes and the loop.
    def of_block(rows: int, index: Any) -> Any:
        columns = (lax.dynamic_slice_in_dim(column, index * rows, rows) for column in by_row)
        return kernel(constants, chunk.block(index, layout._replace(block=rows)), *columns)

    if isinstance(chunk.cells, BCOO):
        return layout.block, partial(of_block, layout.block)
    rows = affordable_rows(layout.block, lambda rows: of_block.trace(rows, 0).jaxpr)
    return rows, partial(of_block, rows)


@partial(Jitted, static=2)
def _sum_chunk(kernel: Kernel, layout: Layout, constants: Any, chunk: Chunk, *by_row: Any) -> Any:
    rows, of_block = _in_blocks(kernel, layout, constants, chunk, *by_row)
    if rows == layout.size:
        return of_block(0)
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(of_block, 0))
    return lax.fori_loop(0, -(-chunk.n // rows), lambda index, total: add(total, of_block(index)), zeros)


@partial(Jitted, static=2)
def _map_chunk(kernel: Kernel, layout: Layout, constants: Any, chunk: Chunk) -> Any:
    rows, of_block = _in_blocks(kernel, layout, constants, chunk)
    if rows == layout.size:
        return of_block(0)

    def store(index: Any, output: Any) -> Any:
        return lax.dynamic_update_slice_in_dim(output, of_block(index), index * rows, 0)

    like = jax.eval_shape(of_block, 0)
    return lax.fori_loop(0, -(-chunk.n // rows), store, jnp.zeros((layout.size, *like.shape[1:]), like.dtype))
