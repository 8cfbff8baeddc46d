"""What the training columns were, and how any later X becomes the same numeric matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd

from gencls.checks import listing
from gencls.data.cells import DURATION, FLAG, LEVELS, NUMBER, TIME, Cells, as_floats, kind_of
from gencls.data.labels import refuse_identifiers, sorted_order


@dataclass(frozen=True, eq=False)
class Schema:
    """Attributes:
    names: A frame's column labels.
    kinds: How each column is read.
    levels: The levels seen in training, by column position.
    zones: The time zone of each date column that has one.
    dummies: Whether a column of levels becomes an indicator for each level but its first, or one of codes.
        Either way a missing or unseen level is NaN.
    """

    names: tuple[Any, ...] | None
    kinds: tuple[str, ...]
    levels: dict[int, tuple[Any, ...]]
    dummies: bool
    container: str
    zones: dict[int, str]

    @classmethod
    def learn(
        cls, cells: Cells, rows: np.ndarray | None, n_rows: float, dummies: bool, kinds: Mapping[int, str]
    ) -> Self:
        """Take levels from `rows` (default: all). `kinds` overrides how some columns are read."""
        width = cells.values.shape[1]
        if cells.is_frame:
            found = [kinds.get(j) or kind_of(cells.column(j), _title(cells.names, j)) for j in range(width)]
        else:
            usual = FLAG if cells.values.dtype == bool and cells.container == "array" else NUMBER
            found = [kinds.get(j, usual) for j in range(width)]
        levels = {}
        for j in (j for j, kind in enumerate(found) if kind == LEVELS):
            levels[j] = _levels(cells.column(j) if rows is None else cells.column(j).iloc[rows])
            refuse_identifiers(f"Column {_title(cells.names, j)}", len(levels[j]), n_rows)
        dates = (j for j, kind in enumerate(found) if kind == TIME)
        zones = {j: str(zone) for j in dates if (zone := getattr(cells.column(j).dtype, "tz", None))}
        return cls(cells.names, tuple(found), levels, dummies, cells.container, zones)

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
        return _title(self.names, self.source(feature))

    def align(self, cells: Cells, owner: str) -> Cells:
        """The training columns in their order: by name where both sides have names, and else by position."""
        if self.names is not None and cells.names is not None and cells.names != self.names:
            absent = [name for name in self.names if name not in cells.values.columns]
            if not absent:
                return Cells(cells.values[list(self.names)], self.names, cells.container)
            if not any(names == tuple(range(len(names))) for names in (self.names, cells.names)):
                new = [name for name in cells.names if name not in self.names]
                instead = f" It has {listing(new)}, which training did not." if new else ""
                raise ValueError(f"X lacks the training column(s) {listing(absent)}.{instead}")
        if cells.values.shape[1] != len(self.kinds):
            raise ValueError(
                f"X has {cells.values.shape[1]} features, "
                f"but {owner} is expecting {len(self.kinds)} features as input."
            )
        return cells

    def encode(self, cells: Cells) -> Any:
        """The numeric matrix. An array that is numeric already is not copied."""
        if cells.container == "sparse":
            if self.container == "sparse":
                return cells.values
            raise TypeError(
                "This model was fitted on dense X, so it does not take sparse X. Use X.toarray()."
            )
        if not self.levels and not self.has_times:
            if not cells.is_frame:
                return cells.values
            if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in cells.values.dtypes):
                return cells.values.to_numpy(float)
        matrix = np.empty((cells.values.shape[0], self.width), order="F")
        for j, span in enumerate(self.spans):
            column, title = cells.column(j), _title(self.names, j)
            if j not in self.levels:
                matrix[:, span.start] = as_floats(column, title, self.kinds[j])
                continue
            codes = _codes(column, self.levels[j], title)[:, None]
            matrix[:, span] = np.where(
                codes < 0, np.nan, codes == range(1, len(self.levels[j])) if self.dummies else codes
            )
        return matrix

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


def _title(names: tuple[Any, ...] | None, position: int) -> str:
    return repr(position if names is None else names[position])


def _levels(column: pd.Series) -> tuple[Any, ...]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return tuple(column.cat.remove_unused_categories().cat.categories.tolist())
    found = np.asarray(column.dropna().drop_duplicates().astype(object))
    return tuple(
        level.item() if isinstance(level, np.generic) else level for level in found[sorted_order(found)]
    )


def _codes(column: pd.Series, levels: tuple[Any, ...], title: str) -> np.ndarray:
    """Each cell's index among the levels, matched by label, or −1."""
    codes, found = pd.factorize(column)
    index = {level: code for code, level in enumerate(levels)}
    given = found.tolist()
    # With text on one side only, every level would count as unseen and be skipped in silence.
    if (
        len(levels) > 1
        and given
        and {isinstance(v, str) for v in given}.isdisjoint(isinstance(v, str) for v in levels)
    ):
        raise ValueError(
            f"Column {title} had levels such as {levels[0]!r} in training, but now holds values such as "
            f"{given[0]!r}. Give it the same type as in training."
        )
    # 0.1 in float32 is not 0.1 in float64, but it is the same label.
    close = {_as_float32(level): code for level, code in index.items()}
    return np.array([index.get(value, close.get(_as_float32(value), -1)) for value in given] + [-1])[codes]


def _as_float32(level: Any) -> Any:
    return float(np.float32(level)) if isinstance(level, float) and 0 < level % 1 < 1 else level
