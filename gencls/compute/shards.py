"""JAX arrays whose rows are spread over devices, and over processes."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gencls.compute.precision import in_float64
from gencls.compute.processes import from_each


def local_shards(array: jax.Array) -> list[tuple[range, jax.Array]]:
    """The rows that this process holds, each once and in order, with their positions."""
    if array.sharding.shard_shape(array.shape)[1:] != array.shape[1:]:
        raise ValueError("This array is sharded by column. Shard it by row only, as gencls.shard_rows does.")
    shards = [
        (range(len(array))[shard.index[0]], shard.data)
        for shard in array.addressable_shards
        if shard.replica_id == 0
    ]
    return sorted(shards, key=lambda shard: shard[0].start)


@in_float64
def spread(arrays: list[np.ndarray], paddings: list[Any], across_processes: bool) -> list[jax.Array]:
    """Each array's rows dealt out to this process's devices, and padded so that all devices hold as many."""
    local = jax.local_devices()
    each = max(1, -(-len(arrays[0]) // len(local)))
    if across_processes:
        each = int(max(from_each(lambda: each)))
    mesh = Mesh(np.array(jax.devices() if across_processes else local), ("rows",))

    def dealt(array: np.ndarray, padding: Any) -> jax.Array:
        shards = []
        for rows, device in zip(np.array_split(array, len(local)), local, strict=True):
            filler = np.full((each - len(rows), *array.shape[1:]), padding, array.dtype)
            shards.append(jax.device_put(np.concatenate([rows, filler]), device))
        shape, sharding = (each * mesh.size, *array.shape[1:]), NamedSharding(mesh, PartitionSpec("rows"))
        return jax.make_array_from_single_device_arrays(shape, sharding, shards)

    return [dealt(array, padding) for array, padding in zip(arrays, paddings, strict=False)]
