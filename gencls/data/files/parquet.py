"""A Parquet file becomes batches of cells. It has names and types of its own, so no header is sought."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from gencls.data.files.batch import Batch, Cells, Numeric, batch_rows, typed_cells
from gencls.data.files.file import File
from gencls.data.files.names import loose_name, tidy_name


class Parquet:
    unit = "row"
    header_row: int | None = None
    delimiter: str | None = None

    def __init__(self, file: File, expected: Sequence[object]) -> None:
        self.title, self._file = file.title, file
        with self._open() as reader:
            self.size, schema = reader.metadata.num_rows, reader.schema_arrow
        # An index that pandas stored is not a column, unless it is asked for. A range is only described.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        asked = set(map(loose_name, expected))
        self._fields = [name for name in schema.names if name not in index or loose_name(name) in asked]
        self._ranges = [
            level
            for level in index
            if isinstance(level, dict)
            and loose_name(level["name"]) in asked - set(map(loose_name, schema.names))
        ]
        self.names = list(map(tidy_name, [*self._fields, *(level["name"] for level in self._ranges)]))

    def batches(
        self, wanted: Collection[int], numeric: Mapping[int, Numeric]
    ) -> Generator[Batch, None, None]:
        fields = {j: name for j, name in enumerate(self._fields) if j in wanted}
        done = 0
        with self._open() as reader:
            size = batch_rows(len(self.names))
            for part in reader.iter_batches(size, columns=list(fields.values()), use_threads=False):
                rows = np.arange(done, done := done + part.num_rows)
                columns = {j: _cells(part.column(name)) for j, name in fields.items()}
                for j, level in enumerate(self._ranges, len(self._fields)):
                    columns[j] = Cells(pd.Series(level["start"] + level["step"] * rows))
                if len(rows):
                    yield Batch(rows + 1, columns, done)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            from pyarrow import parquet
        except ImportError:
            raise ImportError(f"Reading {self.title} needs pyarrow: pip install 'gencls[parquet]'.") from None
        with self._file.open() as stream:
            try:
                # With a buffer, a row group is read page by page, however large it is.
                yield parquet.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
            except (ValueError, OSError, NotImplementedError) as error:
                raise ValueError(
                    f"{self.title} is a damaged or incomplete Parquet file; write it again."
                ) from error


def _cells(array: Any) -> Cells:
    from pyarrow import types

    # Otherwise a missing cell would turn the integers of its batch, and only those, into floats.
    is_integer = types.is_integer(array.type) and array.null_count
    return typed_cells(array.to_pandas(types_mapper=pd.ArrowDtype if is_integer else None))
