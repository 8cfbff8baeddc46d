"""A Parquet file becomes columns. It has names and types of its own, so no layout is sought."""

import io
from collections.abc import Sequence

import pandas as pd

from gencls.data.files.column import Column, column_from_cells
from gencls.data.files.names import loose_name, tidy_name


def read_parquet(raw: bytes, source: str, expected: Sequence[object]) -> list[Column]:
    try:
        frame = pd.read_parquet(io.BytesIO(raw))
    except ImportError:
        raise ImportError(f"Reading {source} needs pyarrow: pip install 'gencls[parquet]'.") from None
    except (ValueError, OSError, NotImplementedError) as error:
        raise ValueError(f"{source} is a damaged or incomplete Parquet file; write it again.") from error
    # A stored index is not a column, unless it is asked for.
    wanted = set(map(loose_name, expected))
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return columns_of(frame.reset_index([name for name in named if loose_name(name) in wanted]), source)


def columns_of(frame: pd.DataFrame, source: str) -> list[Column]:
    """The columns of a frame that already has names and types."""
    if frame.empty:
        raise ValueError(f"{source} has no rows of data.")
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return [column_from_cells(tidy_name(name), f"{source}, row", cells) for name, cells in frame.items()]
