"""The two exchanges between the processes of `jax.distributed`. Every process must make them in step."""

import io
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gencls.compute.compiling import Jitted
from gencls.compute.precision import in_float64

T = TypeVar("T")
SMALLEST_MESSAGE = 2**14  # Each new length compiles.


@in_float64
def total(tree: Any) -> Any:
    """The sum over processes of arrays that have the same shapes on all: one all-reduce."""
    leaves, structure = jax.tree.flatten(tree)
    by_process, reduce = _all_reduce()
    flat = np.concatenate([np.ravel(leaf) for leaf in leaves], dtype=float)
    summed = np.asarray(reduce(jax.make_array_from_process_local_data(by_process, flat[None])))
    parts = np.split(summed, np.cumsum([np.size(leaf) for leaf in leaves])[:-1])
    return jax.tree.unflatten(structure, map(np.reshape, parts, map(np.shape, leaves)))


@cache
def _all_reduce() -> tuple[NamedSharding, Callable[[Any], Any]]:
    one_each = [jax.local_devices(process)[0] for process in range(jax.process_count())]
    mesh = Mesh(np.array(one_each), ("process",))
    reduce = Jitted(lambda rows: rows.sum(0), out_shardings=NamedSharding(mesh, PartitionSpec()))
    return NamedSharding(mesh, PartitionSpec("process")), reduce


@in_float64
def from_each(produce: Callable[[], T]) -> list[T]:
    """Every process's own tree of arrays, whose shapes may differ.

    If `produce` raises on one process it raises on all, which would otherwise wait for that one for ever.
    """
    message = io.BytesIO()
    try:
        leaves, structure = jax.tree.flatten(produce())
    except Exception as error:
        np.savez(message, error=str(error))
        _exchange(message.getvalue())
        raise
    np.savez(message, *leaves, allow_pickle=False)
    trees = []
    for process, received in enumerate(_exchange(message.getvalue())):
        with np.load(io.BytesIO(received)) as arrays:
            if "error" in arrays:
                raise ValueError(f"Process {process} refused its rows. {arrays['error']}")
            trees.append(jax.tree.unflatten(structure, (arrays[name][()] for name in arrays.files)))
    return trees


def _exchange(message: bytes) -> list[bytes]:
    lengths = process_allgather(np.array(len(message)))
    size = max(SMALLEST_MESSAGE, 2 ** int(lengths.max()).bit_length())
    messages = process_allgather(np.frombuffer(message.ljust(size), np.uint8))
    return [received[:length].tobytes() for received, length in zip(messages, lengths, strict=True)]
