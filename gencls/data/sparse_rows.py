"""A dense view of sparse training rows, for what is small or is read piece by piece."""

from dataclasses import dataclass, replace

import numpy as np

from gencls.compute.matrix import Matrix, is_sparse, read, select
from gencls.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class _Dense:
    """A sparse matrix of which only the rows asked for are ever filled in."""

    cells: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return read(select(self.cells, rows)).toarray()


def has_sparse_rows(data: Dataset) -> bool:
    return data.schema.container == "sparse" and all(is_sparse(batch.X) for batch in data.batches)


def densely(data: Dataset) -> Dataset:
    """The same rows, as NumPy arrays whenever a piece of them is read."""
    if data.full is None or not has_sparse_rows(data):
        return data
    chosen = data.full.map(lambda batch: batch._replace(X=select(batch.X)))
    dense = chosen.map(lambda batch: batch._replace(X=replace(batch.X, base=_Dense(batch.X.base))))
    return replace(data, full=dense)
