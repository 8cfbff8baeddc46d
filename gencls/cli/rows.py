"""The rows to fit or score on: features, labels and weights, whole or in batches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gencls.cli.inputs import find_columns, open_data, refuse_missing_cells
from gencls.cli.options import Columns, Reading, split
from gencls.cli.output import counted, tell
from gencls.cli.terms import Lines

if TYPE_CHECKING:
    import pandas as pd

    from gencls.data.files import Reader, Table


class Batch(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | None
    weights: pd.Series | None


@dataclass
class Counts:
    holes: int = 0
    classes: Counter[Any] = field(default_factory=Counter)

    def add(self, batch: Batch) -> None:
        self.holes += int(batch.X.isna().to_numpy().sum())
        if batch.y is not None:
            self.classes.update(batch.y.value_counts().to_dict())


@dataclass
class Rows:
    """`readers` has the features, the target and the weights. `counts` is filled in by the first pass."""

    table: Table
    n_rows: int
    readers: dict[str, Reader]
    target: str | None
    weight: str | None
    needs_every_cell: bool = False
    counts: Counts = field(default_factory=Counts)
    is_counted: bool = False

    @property
    def name(self) -> str:
        return Path(self.table.title).name

    @property
    def features(self) -> list[str]:
        return [name for name in self.readers if name not in (self.target, self.weight)]

    @property
    def categorical(self) -> list[str]:
        return [name for name in self.features if self.readers[name].mark is None]

    def whole(self) -> Batch:
        import pandas as pd

        (batch,) = self._batches([pd.concat(self.table.frames(self.readers))])
        return batch

    def lines_of(self, batch: Batch) -> Lines:
        return Lines(self.table.place, batch.X.index.__getitem__)

    def batches(self) -> Iterator[Batch]:
        with closing(self.table.frames(self.readers)) as frames:
            yield from self._batches(frames)

    def line_of(self, row: int) -> int:
        """The line in the file of a row that counts from 0. It takes a pass, so it is for errors."""
        with closing(self.table.batches("Searching", (), {})) as batches:
            for batch in batches:
                if row < len(batch.lines):
                    break
                row -= len(batch.lines)
        return int(batch.lines[row])

    def _batches(self, frames: Any) -> Iterator[Batch]:
        counts = Counts()
        for frame in frames:
            batch = self._split(frame)
            if not self.is_counted:
                counts.add(batch)
            yield batch
        if not self.is_counted:
            self.counts, self.is_counted = counts, True
            if self.target is not None and (unlabelled := self.n_rows - counts.classes.total()):
                tell(
                    f"Column {self.target!r} has no label in {counted(unlabelled, 'row')} of {self.n_rows:,}."
                )

    def _split(self, frame: pd.DataFrame) -> Batch:
        y, weights = (None if name is None else frame[name] for name in (self.target, self.weight))
        # As text, levels such as postcodes would be refused for numbers of the wrong type.
        X = frame[self.features].astype(dict.fromkeys(self.categorical, "category"))
        if weights is not None and not (weights >= 0).all():
            line = (weights >= 0).idxmin()
            raise ValueError(
                f"{self.table.place} {line}: the weight in column {self.weight!r} is "
                f"{'negative' if weights[line] < 0 else 'missing'}; give it 0 or more."
            )
        if self.needs_every_cell and y is not None:
            refuse_missing_cells(self.table, X[y.notna() if weights is None else y.notna() & (weights > 0)])
        return Batch(X, y, weights)


def open_rows(
    data: str, columns: Columns, reading: Reading, needs_target: bool, needs_every_cell: bool = False
) -> Rows:
    table, own_target = open_data(data, reading, columns_named(columns))
    columns = replace(columns, target=columns.target or own_target)
    return rows_of(table, data, columns, needs_target, needs_every_cell)


def columns_named(columns: Columns) -> list[str]:
    named = [columns.target, columns.weight, *split(columns.drop), *split(columns.categorical)]
    return [name for name in named if name is not None]


def rows_of(
    table: Table, data: str, columns: Columns, needs_target: bool, needs_every_cell: bool = False
) -> Rows:
    """Rows to fit on. Where no target is needed, one that is named is still kept out of the features."""
    from gencls.data.files import Readers
    from gencls.data.files.names import list_names

    target, weight = (None if name is None else table.find(name) for name in (columns.target, columns.weight))
    if target is None and needs_target:
        raise ValueError(f"Name the column of classes with --target; {data} has {list_names(table.names)}.")
    drop, categorical = find_columns(table, columns.drop), find_columns(table, columns.categorical)
    if weight is not None:
        if weight in (target, *categorical):
            raise ValueError(
                f"Column {weight!r} holds the weights, so it cannot also hold classes or levels."
            )
        drop.append(weight)
    if target is not None and not needs_target:
        drop, target = [*drop, target], None

    readers = Readers(table, labels=categorical if target is None else [target, *categorical])
    chosen = {} if weight is None else {weight: readers.numbers(weight)}
    chosen |= readers.for_fitting(target, drop, categorical)
    rows = Rows(table, readers.n_rows, chosen, target, weight, needs_every_cell)
    if not rows.features:
        raise ValueError(f"{data} has no column left to use as a feature.")
    return rows


def open_test_rows(
    data: str, X: pd.DataFrame, y: pd.Series | None, columns: Columns, reading: Reading
) -> Rows:
    """Rows to score on, read as the training rows X and y were. They need not have a column of weights."""
    from gencls.data.files import Readers

    names, target = list(X.columns), None if y is None else str(y.name)
    table, _ = open_data(data, reading, names)
    labelled = [cells for _, cells in X.items() if cells.dtype.kind != "f"] + ([] if y is None else [y])
    levels = {cells.name: cells.dropna().unique().tolist() for cells in labelled}
    readers = Readers(table, labels=levels)
    chosen = readers.as_fitted(names if target is None else [*names, target], levels)
    weight = None
    if columns.weight is not None and table.has(columns.weight):
        weight = table.find(columns.weight)
        chosen[weight] = readers.numbers(weight)
    elif columns.weight is not None:
        tell(f"{data} has no column {columns.weight!r}, so each of its rows counts once.")
    return Rows(table, readers.n_rows, chosen, target, weight)
