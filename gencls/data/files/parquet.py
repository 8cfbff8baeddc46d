"""A Parquet file becomes batches of cells. It has names and types of its own, so no header is sought."""

from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd

from gencls.data.files.batch import Batch, Cells, Header, Numerics, Source, batch_rows
from gencls.data.files.file import File
from gencls.data.files.names import loose_name, tidy_name


class Parquet(Source):
    def __init__(self, file: File, expected: Sequence[object]) -> None:
        self.title, self._file = file.title, file
        with self._open() as reader:
            self.size, schema = reader.metadata.num_rows, reader.schema_arrow
        # An index that pandas stored is not a column, unless it is asked for. A range is only described.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        asked = set(map(loose_name, expected))
        self._fields = [name for name in schema.names if name not in index or loose_name(name) in asked]
        absent = asked - set(map(loose_name, schema.names))
        self._ranges = [one for one in index if isinstance(one, dict) and loose_name(one["name"]) in absent]
        self.header = Header(list(map(tidy_name, [*self._fields, *(one["name"] for one in self._ranges)])))

    def batches(self, wanted: Collection[int], numeric: Numerics) -> Generator[Batch]:
        fields = {j: name for j, name in enumerate(self._fields) if j in wanted}
        done = 0
        with self._open() as reader:
            size = batch_rows(len(self.header.names))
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
                raise ValueError(f"{self.title} is a damaged or incomplete Parquet file.") from error


def _cells(array: Any) -> Cells:
    from pyarrow import types

    kind = getattr(array.type, "storage_type", array.type)
    if types.is_nested(kind):
        return Cells(array.to_pandas(), "nested")
    if "binary" in str(kind):  # Older writers do not mark their text as text.
        with suppress(ValueError, NotImplementedError):
            text = array.cast("string").to_pandas()
            if not text.str.contains(r"^\x00|[\x01-\x08\x0e-\x1f]").any():
                return Cells(text, "levels" if types.is_dictionary(kind) else None)
        return Cells(array.to_pandas().astype(object), "binary")
    if types.is_decimal(kind) and kind.scale > 0:  # Only by way of text does it become the nearest float.
        array = array.cast("string").cast("float64")
    # Otherwise a missing cell would turn the integers of its batch, and only those, into floats.
    is_integer = types.is_integer(array.type) and array.null_count
    return Cells.typed(array.to_pandas(types_mapper=pd.ArrowDtype if is_integer else None))
