"""DATA, a bundled name or a file, becomes features, labels and weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gencls.cli.options import Columns, Reading, flag, given, split
from gencls.cli.output import counted, tell

if TYPE_CHECKING:
    import pandas as pd

    from gencls.data.files import RawTable


@dataclass(frozen=True)
class Rows:
    name: str
    X: pd.DataFrame
    y: pd.Series | None
    weights: pd.Series | None

    @property
    def levels(self) -> dict[object, Sequence[object]]:
        """The levels of each categorical column."""
        return {
            name: list(cells.dropna().unique()) for name, cells in self.X.items() if cells.dtype.kind != "f"
        }


def open_data(data: str, reading: Reading, expected: Sequence[object]) -> tuple[RawTable, str | None]:
    """The table, and its own target if it is a bundled one."""
    from gencls.data.bundled import BUNDLED, load_bundled
    from gencls.data.files import RawTable, open_table

    if data not in BUNDLED:
        if not Path(data).expanduser().exists():
            raise FileNotFoundError(f"{data} is neither a file nor a bundled set ({', '.join(BUNDLED)}).")
        return open_table(data, expected, **given(reading)), None
    if options := given(reading):
        raise ValueError(f"{flag(next(iter(options)))} is for files, and {data} is bundled; omit it.")
    if Path(data).is_file():
        tell(f"Using the bundled {data}; for the file of that name, write ./{data}.")
    X, y = load_bundled(data)
    return RawTable.from_frame(X.join(y), data), str(y.name)


def read_rows(
    data: str, columns: Columns, reading: Reading, needs_target: bool, needs_every_cell: bool = False
) -> Rows:
    """Rows to fit on. Where no target is needed, one that is named is still kept out of the features."""
    from gencls.data.files.names import list_names

    named = [columns.target, columns.weight, *split(columns.drop), *split(columns.categorical)]
    table, own_target = open_data(data, reading, [name for name in named if name is not None])
    target = columns.target or own_target
    if target is None and needs_target:
        raise ValueError(
            f"Name the column of classes with --target; {data} has {list_names(list(table.columns))}."
        )
    target = None if target is None else table.find(target)
    drop, categorical = find_columns(table, columns.drop), find_columns(table, columns.categorical)

    weights = None
    if columns.weight is not None:
        weight = table.find(columns.weight)
        if weight in (target, *categorical):
            raise ValueError(
                f"Column {weight!r} holds the weights, so it cannot also hold classes or levels."
            )
        weights = _read_weights(table, weight)
        drop.append(weight)
    if target is not None and not needs_target:
        drop, target = [*drop, target], None

    X = table.to_frame(target, drop, categorical)
    y = None if target is None else X.pop(target)
    if X.columns.empty:
        raise ValueError(f"{data} has no column left to use as a feature.")
    if needs_every_cell and y is not None:
        refuse_missing_cells(table, X[y.notna() if weights is None else y.notna() & (weights > 0)])
    if y is not None and y.isna().any():
        tell(f"Column {target!r} has no label in {counted(int(y.isna().sum()), 'row')} of {len(y):,}.")
    return Rows(Path(data).name, X, y, weights)


def read_test_rows(data: str, train: Rows, columns: Columns, reading: Reading) -> Rows:
    """Rows to score on, read as the training rows were. They need not have a column of weights."""
    names = list(train.X.columns)
    table, _ = open_data(data, reading, names)
    y = None
    if train.y is not None:
        target, classes = train.y.name, train.y.dropna().unique().tolist()
        y = table.as_fitted([target], {target: classes})[target]
    weights = None
    if columns.weight is not None:
        if table.has(columns.weight):
            weights = _read_weights(table, columns.weight)
        else:
            tell(f"{data} has no column {columns.weight!r}, so each of its rows counts once.")
    return Rows(Path(data).name, table.as_fitted(names, train.levels), y, weights)


def refuse_missing_cells(table: RawTable, X: pd.DataFrame) -> None:
    """Logistic regression would refuse them too, but cannot know their line in the file."""
    rows, places = X.isna().to_numpy().nonzero()
    if len(rows):
        column = table.columns[table.find(X.columns[places[0]])]
        raise ValueError(
            f"{column.place} {column.lines[X.index[rows[0]]]}: column {column.name!r} has no value, and lr "
            "cannot skip a cell; fill in or delete such rows, or fit lda, qda, gnb or nb, which can."
        )


def find_columns(table: RawTable, values: list[str] | None) -> list[str]:
    """Columns from a list with commas, unless a name itself has the comma."""
    names = (name for value in values or () for name in ([value] if table.has(value) else split([value])))
    return [table.find(name) for name in names]


def _read_weights(table: RawTable, name: str) -> pd.Series:
    weights = table.numbers(name)
    unusable = ~(weights >= 0)
    if unusable.any():
        line, column = unusable.idxmax(), table.columns[table.find(name)]
        fault = "negative" if weights[line] < 0 else "missing"
        raise ValueError(
            f"{column.place} {line}: the weight in column {column.name!r} is {fault}; give it 0 or more."
        )
    return weights.reset_index(drop=True)
