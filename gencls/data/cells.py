"""Whatever the user passes as X, as a numeric matrix or as typed columns."""

from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import compress
from os import PathLike
from typing import Any, Self

import jax
import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.utils import check_array

from gencls.data import times
from gencls.data.records import frame_of_records
from gencls.messages import Column, Row, Wording, say

NUMBER, FLAG, TIME, DURATION, LEVELS = "number", "flag", "time", "duration", "levels"
NUMERIC_CONTENT = {"integer", "floating", "mixed-integer-float", "decimal"}
TIME_CONTENT = {
    "datetime": TIME,
    "datetime64": TIME,
    "date": TIME,
    "period": TIME,  # Only where a family asks for numbers.
    "timedelta": DURATION,
    "timedelta64": DURATION,
}
MOST_NUMERIC_LEVELS = 10


@dataclass(frozen=True, eq=False)
class Cells:
    """Attributes:
    values: A numeric NumPy or JAX array, not copied; a CSR array; or a pandas frame.
    names: A frame's column labels, or those that a list of rows carries.
    container: `"array"`, `"sparse"`, `"pandas"` or `"polars"`: what results are handed back as.
    """

    values: Any
    names: tuple[Any, ...] | None
    container: str

    @property
    def is_frame(self) -> bool:
        return isinstance(self.values, pd.DataFrame)

    @cached_property
    def _columns(self) -> list[pd.Series]:
        return [column for _, column in self.values.items()]

    def column(self, index: int) -> pd.Series:
        if self.is_frame:
            return self._columns[index]
        column = np.asarray(self.values)[:, index]
        return pd.Series(column.astype(column.dtype.newbyteorder("="), copy=False), copy=False)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(
            self.values.iloc[rows] if self.is_frame else self.values[rows], self.names, self.container
        )


def read_cells(X: Any, stay_on_device: bool = False) -> Cells:
    if isinstance(X, str | PathLike):
        raise TypeError(
            f"X must be an array or a frame, not the name {str(X)!r}. "
            "Open a file with gencls.read_table, or a bundled set with gencls.load_bundled."
        )
    if isinstance(X, jax.Array):
        if not (X.is_fully_addressable or X.is_fully_replicated):
            raise ValueError(
                "Only fit takes an array that is spread over processes. Here, give each process its own rows."
            )
        if stay_on_device and X.is_fully_addressable and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
            return Cells(X, None, "array")
    if scipy.sparse.issparse(X):
        matrix = scipy.sparse.csr_array(
            check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
        )
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return Cells(matrix, None, "sparse")
    if isinstance(X, pd.DataFrame):
        return _of_frame(X, "pandas")
    if not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        columns = pd.DataFrame(
            {column.name: as_pandas(column) for column in frame.iter_columns()}, copy=False
        )
        return _of_frame(columns, "polars" if frame.implementation.is_polars() else "pandas")
    records = frame_of_records(X)
    return _of_array(X) if records is None else _of_frame(*records)


def as_pandas(column: nw.Series) -> pd.Series:
    """Without going through pyarrow, which need not be installed."""
    if column.dtype.is_numeric() or column.dtype in (nw.Datetime, nw.Date, nw.Duration):
        values = pd.Series(column.to_numpy(), name=column.name, copy=False)
        zone = column.dtype.time_zone if isinstance(column.dtype, nw.Datetime) else None
        return pd.to_datetime(values, utc=True).dt.tz_convert(zone) if zone else values
    values = pd.Series(column.to_list(), dtype=object, name=column.name)
    if isinstance(column.dtype, nw.Enum):
        return values.astype(pd.CategoricalDtype(list(column.dtype.categories)))
    return values.astype("category") if column.dtype == nw.Categorical else values


def _of_frame(frame: pd.DataFrame, container: str) -> Cells:
    if 0 in frame.shape:
        raise ValueError(say("{X} is empty: it has {} rows and {} columns.", *frame.shape))
    if frame.columns.has_duplicates:
        raise ValueError(
            f"X has more than one column named {frame.columns[frame.columns.duplicated()][0]!r}."
        )
    return Cells(frame, tuple(frame.columns), container)


def _of_array(X: Any) -> Cells:
    if X is None:
        raise ValueError("X must be an array or a data frame of shape (rows, columns), but is None.")
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    try:
        array = np.asarray(X)
    except ValueError:
        raise ValueError("The rows of X do not all have the same length.") from None
    if array.ndim != 2 or array.size == 0 or array.dtype.kind == "c":
        check_array(array, dtype=None, ensure_all_finite=False, input_name="X")  # For its messages.
    if array.dtype.kind in "biuf":
        return Cells(array, None, "array")
    if array.dtype.kind == "S":  # pandas keeps bytes only as objects.
        array = array.astype(object)
    frame = pd.DataFrame(X if isinstance(X, list) else array)
    if array.dtype.kind == "U" and not isinstance(X, list):  # NumPy has turned any numbers into text.
        frame = frame.apply(_numbers_if_all_are)
    return Cells(frame.set_axis(range(frame.shape[1]), axis=1), None, "array")


def _numbers_if_all_are(column: pd.Series) -> pd.Series:
    column = column.mask(column == "nan")
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.count() == column.count() else column


def kind_of(column: pd.Series, name: str) -> str:
    """How a column is read, by its type. A column that is only partly numeric is refused."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return LEVELS
    if column.dtype.kind in "iuf":
        return NUMBER
    if is_empty(column):  # With no levels, whatever it holds later is skipped.
        return LEVELS
    content = pd.api.types.infer_dtype(column)
    if content in NUMERIC_CONTENT:
        return NUMBER
    if content in ("period", "interval") or (content == "mixed" and _holds_enums(column)):
        return LEVELS
    if content in TIME_CONTENT:
        return TIME_CONTENT[content]
    if content == "boolean":
        return FLAG
    if content in ("string", "bytes"):
        distinct = column.dropna().drop_duplicates()
        if content == "bytes":
            with suppress(ValueError):  # Unlike text, bytes that all spell numbers are numbers.
                as_numbers(distinct, name)
                return NUMBER
            distinct = distinct.map(lambda cell: cell.decode("latin-1"))
        is_number = pd.to_numeric(distinct, errors="coerce").notna()
        if is_number.sum() <= MOST_NUMERIC_LEVELS or is_number.mean() < 0.75:
            return LEVELS
        as_numbers(column, name)
        raise ValueError(
            f"Column {name} holds numbers as text. Convert it with pandas.to_numeric, "
            "or with astype('category') if they are labels."
        )
    as_numbers(column, name)
    return NUMBER


def _holds_enums(column: pd.Series) -> bool:
    return all(isinstance(cell, Enum) for cell in column.dropna())


def factorised(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each cell's index, or −1, among the values that occur. Those of a category keep their order."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        codes, found = pd.factorize(column)
        return codes, found.tolist()
    codes, categories = column.array.codes, column.dtype.categories.tolist()
    occurs = np.zeros(len(categories) + 1, bool)
    occurs[codes] = True
    ranks = np.append(occurs[:-1].cumsum() - 1, -1).astype(codes.dtype)
    return ranks[codes], list(compress(categories, occurs))


def is_empty(column: pd.Series) -> bool:
    return pd.isna(column.iat[0]) is True and column.count() == 0


def as_numbers(column: pd.Series, name: str) -> np.ndarray:
    """As float64, with NaN for a missing cell."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    cells = column.to_numpy(object, na_value=np.nan)
    try:
        return cells.astype(float)
    except (TypeError, ValueError):
        pass
    for row, cell in enumerate(cells):
        try:
            float(cell)
        except TypeError as error:
            raise TypeError(say("Column {} holds {!r}{}: {}.", Column(name), cell, Row(row), error)) from None
        except ValueError:
            found = say("Column {} is read as numbers, but holds {!r}{}. ", Column(name), cell, Row(row))
            remedy = Wording(
                "make it NaN if it is missing, or fit with astype('category') if the column holds labels",
                "empty it if it is missing, or fit with --categorical if the column holds labels",
            )
            raise ValueError(say("{}Correct that cell, {}.", found, remedy)) from None
    raise ValueError(f"Column {name} cannot be read as numbers.")


def as_floats(column: pd.Series, name: str, kind: str, zone: str | None = None) -> np.ndarray:
    """Any column but one of levels. Dates become seconds since 1970, and durations seconds."""
    if kind not in (TIME, DURATION):
        return as_numbers(column, name)
    if column.count() == 0:
        return np.full(len(column), np.nan)
    return times.seconds(column, name) if kind == DURATION else times.seconds_since_1970(column, name, zone)
