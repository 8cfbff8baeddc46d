"""DATA, a bundled name or a file, becomes a table, and options become names of its columns."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gencls.cli.options import Reading, flag, given, split
from gencls.cli.output import tell

if TYPE_CHECKING:
    import pandas as pd

    from gencls.data.files import Table


def open_data(data: str, reading: Reading, expected: Sequence[object]) -> tuple[Table, str | None]:
    """The table, and its own target if it is a bundled one."""
    from gencls.data.bundled import BUNDLED, load_bundled
    from gencls.data.files import Table, open_table

    options = given(reading)
    if data not in BUNDLED:
        if not Path(data).expanduser().exists():
            raise FileNotFoundError(f"{data} is neither a file nor a bundled set ({', '.join(BUNDLED)}).")
        return open_table(data, expected, header=not options.pop("no_header", False), **options), None
    if options:
        raise ValueError(f"{flag(next(iter(options)))} is for files, and {data} is bundled; omit it.")
    if Path(data).is_file():
        tell(f"Using the bundled {data}; for the file of that name, write ./{data}.")
    X, y = load_bundled(data)
    return Table.from_frame(X.join(y), data), str(y.name)


def column_names(table: Table, values: list[str] | None) -> list[str]:
    """The names in a list with commas, unless a column's name itself has the comma."""
    return [name for value in values or () for name in ([value] if table.has(value) else split([value]))]


def find_columns(table: Table, values: list[str] | None) -> list[str]:
    return [table.find(name) for name in column_names(table, values)]


def refuse_missing_cells(table: Table, X: pd.DataFrame) -> None:
    """Logistic regression would refuse them too, but could not say what else would do."""
    rows, places = X.isna().to_numpy().nonzero()
    if len(rows):
        raise ValueError(
            f"{table.place} {X.index[rows[0]]}: column {table.find(X.columns[places[0]])!r} has no value, "
            "and lr cannot skip a cell; fill in or delete such rows, or fit lda, qda, gnb or nb, which can."
        )
