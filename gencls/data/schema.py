"""What the training columns were, and how any later X becomes the same numeric matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, compress
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd

from gencls.compute.matrix import MOST_CELLS_COPIED, Matrix
from gencls.data.cells import (
    DURATION,
    FLAG,
    LEVELS,
    NUMBER,
    TIME,
    Cells,
    as_floats,
    factorised,
    is_empty,
    kind_of,
)
from gencls.data.encoding import Encoded, level_codes
from gencls.data.labels import refuse_identifiers, sorted_order
from gencls.data.matching import warn_of_no_known_level
from gencls.data.order import in_training_order


@dataclass(frozen=True, eq=False)
class Schema:
    """Attributes:
    names: A frame's column labels.
    kinds: How each column is read.
    levels: The levels seen in training, by column position.
    zones: The time zone of each date column that has one.
    dummies: Whether a column of levels becomes an indicator for each level but its first, or one of codes.
        Either way a missing or unseen level is NaN.
    unseen: A frame's columns that had no value at all, so that their kind is a guess.
    """

    names: tuple[Any, ...] | None
    kinds: tuple[str, ...]
    levels: dict[int, tuple[Any, ...]]
    dummies: bool
    container: str
    zones: dict[int, str]
    unseen: tuple[int, ...]

    @classmethod
    def learn(cls, cells: Cells, rows: np.ndarray | None, dummies: bool, kinds: Mapping[int, str]) -> Self:
        """Take levels from `rows` (default: all). `kinds` overrides how some columns are read."""
        width, unseen = cells.values.shape[1], []
        if cells.is_frame:
            columns = list(map(cells.column, range(width)))
            found = [
                kinds.get(j) or kind_of(column, _title(cells.names, j)) for j, column in enumerate(columns)
            ]
            unseen = [j for j, column in enumerate(columns) if is_empty(column)]
        else:
            usual = FLAG if cells.values.dtype == bool and cells.container == "array" else NUMBER
            found = [kinds.get(j, usual) for j in range(width)]
        levels = {
            j: _levels(cells.column(j) if rows is None else cells.column(j).iloc[rows])
            for j, kind in enumerate(found)
            if kind == LEVELS
        }
        dates = (j for j, kind in enumerate(found) if kind == TIME)
        zones = {j: str(zone) for j in dates if (zone := getattr(cells.column(j).dtype, "tz", None))}
        return cls(cells.names, tuple(found), levels, dummies, cells.container, zones, tuple(unseen))

    def grown(self, cells: Cells, rows: np.ndarray | None, kinds: Mapping[int, str]) -> Self:
        """With the levels of further, aligned cells. A column's kind is settled once it has had a value."""
        if (cells.container == "sparse") != (self.container == "sparse"):
            raise TypeError("X must be sparse in every batch or in none.")
        settled = {j: kind for j, kind in enumerate(self.kinds) if j not in self.unseen}
        new = self.learn(cells, rows, self.dummies, {**kinds, **settled})
        levels = {
            j: _joined(self.levels.get(j, ()), found, cells.column(j), self.column_title(j))
            for j, found in new.levels.items()
        }
        unseen = tuple(j for j in self.unseen if j in new.unseen)
        schema = replace(self, kinds=new.kinds, levels=levels, zones=new.zones | self.zones, unseen=unseen)
        schema.refuse_identifiers(None)
        return schema

    def refuse_identifiers(self, n_rows: float | None) -> None:
        for j, levels in self.levels.items():
            refuse_identifiers(f"Column {self.column_title(j)}", len(levels), n_rows)

    @property
    def is_named(self) -> bool:
        return self.names is not None and all(isinstance(name, str) for name in self.names)

    @property
    def has_times(self) -> bool:
        return TIME in self.kinds or DURATION in self.kinds

    @cached_property
    def spans(self) -> list[slice]:
        """Where each column lies in the numeric matrix."""
        widths = [
            max(len(self.levels[j]) - 1, 0) if self.dummies and j in self.levels else 1
            for j in range(len(self.kinds))
        ]
        return [slice(end - width, end) for width, end in zip(widths, accumulate(widths), strict=True)]

    @property
    def width(self) -> int:
        return self.spans[-1].stop if self.levels else len(self.kinds)

    @property
    def has_indicators(self) -> bool:
        return self.dummies and bool(self.levels)

    @cached_property
    def full_columns(self) -> list[tuple[int, Any]]:
        """The (column, level or None) behind each column of the full matrix, which keeps first levels too."""
        coded = self.levels if self.dummies else {}
        return [(j, level) for j in range(len(self.kinds)) for level in coded.get(j, [None])]

    @cached_property
    def features(self) -> np.ndarray:
        """Where the numeric matrix's columns lie in the full one."""
        is_first = [level is not None and level is self.levels[j][0] for j, level in self.full_columns]
        return np.flatnonzero(np.logical_not(is_first))

    @cached_property
    def feature_names(self) -> list[str]:
        """A readable name for each column of the numeric matrix."""
        names = (
            [f"x{j}" for j in range(len(self.kinds))] if self.names is None else list(map(str, self.names))
        )
        if not self.dummies:
            return names
        expanded = (
            [f"{name}={level}" for level in self.levels[j][1:]] if j in self.levels else [name]
            for j, name in enumerate(names)
        )
        return [name for group in expanded for name in group]

    def source(self, feature: int) -> int:
        """The user's column behind a column of the numeric matrix."""
        return next(j for j, span in enumerate(self.spans) if feature < span.stop)

    def title(self, feature: int) -> str:
        """How messages refer to the user's column behind a column of the numeric matrix."""
        return self.column_title(self.source(feature))

    def column_title(self, j: int) -> str:
        return _title(self.names, j)

    def align(self, cells: Cells, owner: str) -> Cells:
        """The training columns in their order: by name where both sides have names, and else by position."""
        cells = in_training_order(cells, self.names, self.container != "array")
        if cells.values.shape[1] != len(self.kinds):
            raise ValueError(
                f"X has {cells.values.shape[1]} features, "
                f"but {owner} is expecting {len(self.kinds)} features as input."
            )
        return cells

    def encode(self, cells: Cells, every_level: bool = False) -> Matrix:
        """The numeric matrix, or the full one. Only a small one is ever copied."""
        if cells.container == "sparse":
            if self.container == "sparse":
                return cells.values
            raise TypeError(
                "This model was fitted on dense X, so it does not take sparse X. Use X.toarray()."
            )
        is_small = cells.values.shape[0] * self.width <= MOST_CELLS_COPIED
        if not self.levels and not self.has_times:
            if not cells.is_frame:
                return cells.values
            if is_small and all(map(_is_plain, cells.values.dtypes)):
                return cells.values.to_numpy(float)
        columns = [self._numbers_or_codes(j, cells.column(j)) for j in range(len(self.kinds))]
        if not every_level:  # The full matrix is of training rows.
            self._warn_of_unknown_columns(cells, columns)
        first = 0 if every_level else 1
        matrix = Encoded(
            columns, {j: range(first, len(v)) if self.dummies else None for j, v in self.levels.items()}
        )
        return matrix[:] if is_small else matrix

    def _warn_of_unknown_columns(self, cells: Cells, columns: list[np.ndarray]) -> None:
        for j, levels in self.levels.items():
            if len(levels) > 1 and columns[j].max() < 0 and len(filled := cells.column(j).dropna()):
                is_all_there_is = len(self.kinds) == 1 and len(filled) > 1
                values = filled.drop_duplicates().tolist()
                warn_of_no_known_level(values, levels, self.column_title(j), is_all_there_is)

    def _numbers_or_codes(self, j: int, column: pd.Series) -> np.ndarray:
        if j in self.levels:
            return level_codes(column, self.levels[j], self.column_title(j))
        if self.kinds[j] in (NUMBER, FLAG) and _is_plain(column.dtype):
            return column.to_numpy()
        return as_floats(column, self.column_title(j), self.kinds[j], self.zones.get(j))

    def decode(self, matrix: np.ndarray, discrete: np.ndarray) -> Any:
        """Numeric rows as the user's own columns. `discrete` marks features that hold whole numbers."""
        if self.container == "array" and not self.levels and not self.has_times:
            return matrix
        columns = {j: self.decode_column(j, matrix[:, span]) for j, span in enumerate(self.spans)}
        for j, span in enumerate(self.spans):
            if self.kinds[j] in (NUMBER, FLAG) and discrete[span.start]:
                columns[j] = columns[j].astype(bool if self.kinds[j] == FLAG else int)
        frame = pd.DataFrame(columns)
        return hand_back(
            frame if self.names is None else frame.set_axis(list(self.names), axis=1), self.container
        )

    def decode_column(self, j: int, features: np.ndarray) -> Any:
        if self.kinds[j] in (TIME, DURATION):
            elapsed = pd.to_timedelta((features[:, 0] * 1e6).round(), unit="us")
            if self.kinds[j] == DURATION:
                return elapsed
            return (pd.Timestamp(0, unit="s", tz="UTC") + elapsed).tz_convert(self.zones.get(j))
        if j not in self.levels:
            return features[:, 0]
        if self.dummies:  # The nearest level, where the first has every indicator at zero.
            codes = np.column_stack([1 - features.sum(1), features]).argmax(1)
        else:
            codes = np.nan_to_num(features[:, 0]).astype(int)
        return pd.Categorical.from_codes(
            codes if self.levels[j] else codes - 1, pd.Index(self.levels[j], tupleize_cols=False)
        )


def hand_back(frame: pd.DataFrame, container: str) -> Any:
    if container == "polars":
        columns = {
            str(name): column.astype(object).where(column.notna(), None).tolist()
            for name, column in frame.items()
        }
        return nw.from_dict(columns, backend="polars").to_native()
    return frame if container == "pandas" else frame.to_numpy()


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _title(names: tuple[Any, ...] | None, position: int) -> str:
    return repr(position if names is None else names[position])


def _levels(column: pd.Series) -> tuple[Any, ...]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return tuple(factorised(column)[1])
    found = np.asarray(column.dropna().drop_duplicates().astype(object))
    return tuple(
        level.item() if isinstance(level, np.generic) else level for level in found[sorted_order(found)]
    )


def _joined(
    earlier: tuple[Any, ...], found: tuple[Any, ...], column: pd.Series, title: str
) -> tuple[Any, ...]:
    """In the order that they would have had in one table."""
    codes = level_codes(pd.Series(found, dtype=object), earlier, title)
    if (codes >= 0).all():
        return earlier
    levels = pd.Series([*earlier, *compress(found, codes < 0)], dtype=object)
    is_declared = isinstance(column.dtype, pd.CategoricalDtype) and levels.isin(column.cat.categories).all()
    return _levels(levels.astype(column.dtype) if is_declared else levels)
