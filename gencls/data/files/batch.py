"""A run of rows as the file holds them, and what every format has to offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gencls.data.files.column import Cell, Declared, tidy_cell

BATCH_CELLS = 2**19
FEWEST_ROWS = 512  # Each column of each batch has a fixed cost, which a wide table has to spread.
Row = tuple[int, Sequence[Cell]]  # A line and its fields.


def batch_rows(width: int) -> int:
    return max(FEWEST_ROWS, BATCH_CELLS // width)


@dataclass(frozen=True)
class Cells:
    """One column of a batch. Python only ever looks at its distinct cells."""

    values: pd.Series
    declared: Declared = None

    @property
    def is_stored(self) -> bool:
        """Whether all are numbers that need no parsing. Dates and booleans count as text."""
        return pd.api.types.is_any_real_numeric_dtype(self.values.dtype)

    @cached_property
    def coded(self) -> tuple[np.ndarray, list[Cell]]:
        """Each row's index among the distinct cells, and those in file order. An empty cell is ""."""
        values = self.values
        if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
            cells = [cell if cell is None or type(cell) in (int, float) else str(cell) for cell in values]
            values = pd.Series(cells, dtype=object)
        codes, found = pd.factorize(values, use_na_sentinel=False)
        # Stored numbers stay NumPy's own, since float32 prints in its own way.
        distinct = list(found.array) if self.is_stored else list(map(tidy_cell, found.tolist()))
        for position in np.flatnonzero(found.isna()):
            distinct[position] = ""
        return codes, distinct

    @classmethod
    def typed(cls, values: pd.Series) -> "Cells":
        return cls(values, "levels" if isinstance(values.dtype, pd.CategoricalDtype) else None)

    def map(self, meaning: Callable[[Cell], Any], dtype: Any) -> pd.Series:
        """`meaning` of each cell that is not empty."""
        codes, distinct = self.coded
        meant = [np.nan if cell == "" else meaning(cell) for cell in distinct]
        return pd.Series(pd.Series(meant, dtype=dtype).array.take(codes), dtype=dtype)


@dataclass(frozen=True)
class Batch:
    lines: np.ndarray  # Where each row starts in the file, counting from 1.
    columns: Mapping[int, Cells]  # By position in the header.
    done: int  # How much of the source's `size` has been read.
    last: Sequence[Cell] = ()  # The last row as it was written, where that could be a footer.
    uneven: Sequence[Row] = ()  # The rows with more or fewer fields than the header.


class Numeric(NamedTuple):
    """Leave for a source to hand over a column as stored numbers, in any batch where all its cells are."""

    mark: str
    unless_padded: bool = False  # Leading zeros would be news, and only text shows them.


Numerics = Mapping[int, Numeric]  # By position in the header.


class Header(NamedTuple):
    names: list[str]
    passed: int = 0  # The lines above the data.
    origin: str | None = None  # How messages refer to it. None where the format keeps its rows whole.
    levels: Mapping[int, list[str]] = {}


class Source(ABC):
    """The rows below a header, which can be read any number of times."""

    title: str
    header: Header
    unit = "row"  # As the user's editor calls it.
    delimiter: str | None = None
    size = 1

    @abstractmethod
    def batches(self, wanted: Collection[int], numeric: Numerics) -> Generator[Batch]:
        """At least the `wanted` columns. The caller may change `numeric` between batches."""


@dataclass
class InMemory(Source):
    """A source that is one batch."""

    title: str
    header: Header
    frame: pd.DataFrame  # Indexed by row number.

    def batches(self, wanted: Collection[int], numeric: Numerics) -> Generator[Batch]:
        if len(self.frame):
            columns = {j: Cells.typed(self.frame.iloc[:, j]) for j in wanted}
            yield Batch(self.frame.index.to_numpy(), columns, self.size, self.frame.iloc[-1].tolist())
