"""A run of rows as the file holds them, and what every format has to offer."""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from gencls.data.files.column import PADDING, Cell

BATCH_CELLS = 2**19
FEWEST_ROWS = 512  # Each column of each batch has a fixed cost, which a wide table has to spread.


def batch_rows(width: int) -> int:
    return max(FEWEST_ROWS, BATCH_CELLS // width)


@dataclass(frozen=True)
class Cells:
    """One column of a batch. Python only ever looks at its distinct cells."""

    values: pd.Series
    is_category: bool = False  # The file itself says so.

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
        if self.is_stored:
            distinct = list(found.array)  # As NumPy's own numbers, since float32 prints in its own way.
        else:
            distinct = [
                cell if type(cell) in (int, float) else str(cell).strip(PADDING) for cell in found.tolist()
            ]
        for position in np.flatnonzero(found.isna()):
            distinct[position] = ""
        return codes, distinct

    def map(self, meaning: Callable[[Cell], Any], dtype: Any) -> pd.Series:
        """`meaning` of each cell that is not empty."""
        codes, distinct = self.coded
        meant = [np.nan if cell == "" else meaning(cell) for cell in distinct]
        return pd.Series(pd.Series(meant, dtype=dtype).array.take(codes), dtype=dtype)


def typed_cells(values: pd.Series) -> Cells:
    """From a format that has types of its own."""
    return Cells(values, isinstance(values.dtype, pd.CategoricalDtype))


@dataclass(frozen=True)
class Batch:
    """Attributes:
    lines: Where each row starts in the file, counting from 1.
    columns: By position in the header.
    done: How much of the source's `size` has been read.
    last: The last row as it was written, where that could be a footer.
    uneven: The line and the fields of each row that has more or fewer than the header.
    """

    lines: np.ndarray
    columns: Mapping[int, Cells]
    done: int
    last: Sequence[Cell] = ()
    uneven: Sequence[tuple[int, list[str]]] = ()


class Numeric(NamedTuple):
    """Leave for a source to hand over a column as stored numbers, in any batch where all its cells are."""

    mark: str
    unless_padded: bool = False  # Leading zeros would be news, and only text shows them.


class Source(Protocol):
    """The rows below a header, which can be read any number of times."""

    title: str
    unit: str  # What the user's editor calls a row.
    names: list[str]
    header_row: int | None  # None where the format has names of its own.
    delimiter: str | None
    size: int

    def batches(
        self, wanted: Collection[int], numeric: Mapping[int, Numeric]
    ) -> Generator[Batch, None, None]:
        """At least the `wanted` columns. The caller may change `numeric` between batches."""


@dataclass
class InMemory:
    """A source that is one batch."""

    title: str
    names: list[str]
    frame: pd.DataFrame  # Indexed by row number.
    header_row: int | None = None
    unit: str = "row"
    delimiter: str | None = None
    size: int = 1

    def batches(
        self, wanted: Collection[int], numeric: Mapping[int, Numeric]
    ) -> Generator[Batch, None, None]:
        if len(self.frame):
            columns = {j: typed_cells(self.frame.iloc[:, j]) for j in wanted}
            yield Batch(self.frame.index.to_numpy(), columns, self.size, self.frame.iloc[-1].tolist())
