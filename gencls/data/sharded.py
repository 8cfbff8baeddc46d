"""Arrays sharded by row: building them from each process's own rows, and taking them apart again."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from gencls.compute.processes import from_each
from gencls.compute.shards import local_shards, spread
from gencls.data.labels import read_labels, read_weights


def shard_rows(X: Any, y: Any = None, sample_weight: Any = None) -> tuple[Any, Any, Any]:
    """Spread rows over all devices, for `model.fit(*shard_rows(X, y))`.

    Under `jax.distributed` every process calls it with its own rows: any number, of any classes. No row
    leaves its process.

    Args:
        X: Numbers, shape (n, d). NaN is a missing cell.
        y: Numbers, shape (n,), with NaN for a missing label; or None for a mixture.
        sample_weight: Shape (n,).

    Returns:
        `(X, y, sample_weight)` as JAX arrays, for `fit` only. Pass on all three: devices must hold equally
        many rows, and the padding has weight zero. Its cells are infinite, so a fit without the weights is
        refused. Row numbers in messages count it too.
    """
    arrays: list[np.ndarray] = []

    def read_here() -> tuple[int, str, str]:
        arrays.extend(_numeric(X, y, sample_weight))
        return arrays[0].shape[1], arrays[0].dtype.char, "" if y is None else arrays[2].dtype.char

    is_distributed = jax.process_count() > 1
    widths, cell_types, label_types = zip(
        *(from_each(read_here) if is_distributed else [read_here()]), strict=True
    )
    if len(set(widths)) > 1 or len(set(map(bool, label_types))) > 1:
        raise ValueError(
            "Every process must give the same columns, and all or none of them y. "
            f"Their X have {', '.join(map(str, widths))} columns."
        )
    types = [np.result_type(*map(str, cell_types), np.float32), np.dtype(float)]
    types += [] if y is None else [np.result_type(*map(str, label_types))]
    arrays = [array.astype(kind, copy=False) for array, kind in zip(arrays, types, strict=True)]
    cells, weight, *labels = spread(arrays, [np.inf, 0, 0], is_distributed)
    return cells, labels[0] if labels else None, weight


def _numeric(X: Any, y: Any, sample_weight: Any) -> list[np.ndarray]:
    if hasattr(X, "columns"):
        raise TypeError(
            "A device holds no column names, so they could not be matched later. Pass X.to_numpy()."
        )
    cells = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
    if cells.ndim != 2 or cells.dtype.kind not in "biuf":
        raise ValueError(
            f"A device holds only numbers, so X must be a numeric array of shape (n, d), but it has shape "
            f"{cells.shape} and type {cells.dtype}. Code any text in the same way on every process."
        )
    arrays = [cells, read_weights(sample_weight, len(cells), may_all_be_zero=True)]
    if y is not None:
        arrays.append(np.array(np.asarray(read_labels(y, len(cells))).tolist(), None if len(cells) else bool))
        if arrays[-1].dtype.kind not in "biuf":
            raise ValueError(
                "A device holds only numbers, so y must too, with NaN for a missing label. "
                "Number the classes in the same way on every process."
            )
    return arrays


def local_parts(X: jax.Array, y: Any, sample_weight: Any) -> Iterator[tuple[Any, Any, Any, int]]:
    """Yield (X, y, sample_weight, first row) for each of this process's devices. X stays where it is."""
    shards = local_shards(X)
    if not shards:
        raise ValueError("X is not sharded over every process. Build it with gencls.shard_rows.")
    spans = [rows for rows, _ in shards]
    labels = _beside(y, "y", len(X), spans)
    weights = _beside(sample_weight, "sample_weight", len(X), spans)
    for (rows, shard), label, weight in zip(shards, labels, weights, strict=True):
        yield shard, label, weight, rows.start


def _beside(values: Any, name: str, n_rows: int, spans: list[range]) -> list[Any]:
    """The entries of y or of the weights that go with each span of X's rows."""
    if values is None or np.isscalar(values):
        return [values] * len(spans)
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(values)}.")
    if not isinstance(values, jax.Array) or values.is_fully_addressable or values.is_fully_replicated:
        whole = read_labels(values, n_rows)
        return [whole[rows.start : rows.stop] for rows in spans]
    held = dict(local_shards(values))
    if list(held) != spans:
        raise ValueError(f"{name} is not sharded as the rows of X are. Build both with gencls.shard_rows.")
    return list(map(np.asarray, held.values()))
