"""The data sets that `gencls compare` is given, read as `compare`'s arguments."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gencls
from gencls.cli.inputs import column_names, find_columns, open_data
from gencls.cli.options import Columns, Reading, StudyColumns, split
from gencls.cli.output import counted, tell
from gencls.cli.rows import columns_named, open_test_rows, rows_of
from gencls.cli.terms import Terms, speaking


@dataclass(frozen=True)
class DataSet:
    """`headers` holds those of the names given to --drop and --categorical that this set has."""

    arguments: dict[str, Any]
    terms: Terms
    headers: frozenset[str]

    def compare(self, study: dict[str, Any]) -> "gencls.Comparison":
        with speaking(self.terms):
            return gencls.compare(**self.arguments | study)


def open_set(
    data: str,
    given: StudyColumns,
    reading: Reading,
    *,
    needs_target: bool,
    test: str | None = None,
    is_one_of_several: bool = False,
) -> DataSet:
    columns = Columns(given.target[-1] if given.target else None, given.drop, given.categorical, given.weight)
    table, own_target = open_data(data, reading, columns_named(columns) + [given.group] * bool(given.group))
    drop, categorical = (
        [name for name in column_names(table, names) if table.has(name) or not is_one_of_several]
        for names in (columns.drop, columns.categorical)
    )
    headers = frozenset(split(drop + categorical))
    columns = Columns(columns.target or own_target, drop, categorical, columns.weight)
    group = None if given.group is None else table.find(given.group)
    if group is not None:
        for role, name in (("classes", columns.target), ("weights", columns.weight)):
            if name is not None and table.find(name) == group:
                raise ValueError(f"Column {group!r} holds the {role}, so it cannot also hold the groups.")
        drop = [name for name in find_columns(table, drop) if name != group]
        columns = replace(columns, drop=drop, categorical=[*categorical, group])
    rows = rows_of(table, data, columns, needs_target)
    X, y, weights = whole = rows.whole()
    arguments = {"X": X, "y": y, "sample_weight": weights, "name": rows.name}
    terms = Terms(rows.lines_of(whole))
    if group is not None:
        if group not in X or X.shape[1] == 1:
            raise ValueError(f"{data} needs values in column {group!r}, and another column as a feature.")
        arguments["groups"] = X.pop(group)
    if test is not None:
        test_rows = open_test_rows(test, X, y, columns, reading)
        arguments["test"] = test_rows.whole()
        terms = Terms(terms.lines, test_rows.lines_of(arguments["test"]))
    return DataSet(arguments, terms, headers)


def open_sets(
    several: list[str], given: StudyColumns, reading: Reading, *, needs_target: bool
) -> dict[str, DataSet | Exception]:
    """All are read before any is fitted, so that a mistyped name is told at once."""
    from gencls.data.bundled import BUNDLED

    files = [data for data in several if data not in BUNDLED]
    targets, names = _targets(files, given.target or []), _names(several, files)
    opened: dict[str, DataSet | Exception] = {}
    for data, name in zip(several, names, strict=True):
        own = replace(given, target=targets.get(data))
        how = Reading() if files and data in BUNDLED else reading
        try:
            opened[name] = open_set(data, own, how, needs_target=needs_target, is_one_of_several=True)
        except (ValueError, OSError, ImportError) as error:
            tell(f"Leaving out {name}: {error}")
            opened[name] = error
    found = [one.headers for one in opened.values() if isinstance(one, DataSet)]
    if len(found) == len(opened):  # Else the column may be in a set that could not be read.
        for option, wanted in (("--drop", given.drop), ("--categorical", given.categorical)):
            if nowhere := [name for name in split(wanted) if not any(name in has for has in found)]:
                raise ValueError(f"{option} names {nowhere[0]!r}, but no data set has that column.")
    return opened


def _targets(files: list[str], targets: list[str]) -> dict[str, list[str]]:
    if len(targets) == len(files):
        return {data: [target] for data, target in zip(files, targets, strict=True)}
    if len(targets) > 1 or not files:
        raise ValueError(
            f"--target is given {counted(len(targets), 'time')} for {counted(len(files), 'file')}. "
            "Give it once for all files, or once for each in order. A bundled set has its own."
        )
    return dict.fromkeys(files, targets)


def _names(several: list[str], files: list[str]) -> list[str]:
    """A file goes by its name, or by its path where two share a name."""
    places = [Path(data).expanduser().resolve() if data in files else data for data in several]
    for data, place in zip(several, places, strict=True):
        if places.count(place) > 1:
            raise ValueError(f"{data} is given twice, and would count twice in the ranks.")
    uses = Counter(Path(data).name for data in several)
    return [Path(data).name if uses[Path(data).name] == 1 else data for data in several]
