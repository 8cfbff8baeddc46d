"""Opening a file in whichever format it has."""

import os
from collections.abc import Iterable, Sequence

import pandas as pd

from gencls.data.files.batch import Source
from gencls.data.files.delimited import Delimited
from gencls.data.files.file import File
from gencls.data.files.foreign import SIGNATURES, refuse_foreign
from gencls.data.files.missing import Markers
from gencls.data.files.parquet import Parquet
from gencls.data.files.readers import Readers
from gencls.data.files.table import Table
from gencls.data.files.workbook import read_workbook


def open_table(
    path: str | os.PathLike[str],
    expected: Sequence[object] = (),
    missing: Iterable[str] = (),
    not_missing: Iterable[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    header: bool = True,
) -> Table:
    """Find the table in a file. Column names that are `expected` help to find its sheet and header."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ',', not {decimal!r}.")
    if not isinstance(header, bool):
        raise TypeError(f"header must be True or False, not {header!r}; header_row takes a line's number.")
    if header_row is not None and (header_row < 1 or not header):
        raise ValueError("--header-row counts from 1, and cannot go with --no-header.")
    file, line = File(path), header_row if header else 0
    refuse_foreign(file.start.decode("latin-1"), file.title, SIGNATURES)

    # By content, since "report.xls" is often a CSV and "data.csv" sometimes a workbook.
    source: Source
    if file.start.startswith(b"PAR1"):
        _refuse(file, "Parquet", header_row=header_row, no_header=line, encoding=encoding, sheet=sheet)
        source = Parquet(file, expected)
    elif file.start.startswith(b"PK\x03\x04"):
        _refuse(file, "a workbook", encoding=encoding)
        source = read_workbook(file, expected, sheet, line)
    else:
        _refuse(file, "a text file", sheet=sheet)
        source = Delimited(file, expected, encoding, line)
    absent, labels = frozenset(_several(missing)), frozenset(_several(not_missing))
    declared = set().union(*source.header.levels.values()) - absent - {"?"}  # A declared NA is a level.
    return Table(source, Markers(absent, labels | declared), decimal)


def read_table(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    drop: Iterable[str] = (),
    categorical: Iterable[str] = (),
    missing: Iterable[str] = (),
    not_missing: Iterable[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    header: bool = True,
) -> pd.DataFrame:
    """Read delimited text, ARFF, Parquet or xlsx into float64 and text columns, with NaN for missing cells.

    Whatever is ambiguous raises `ValueError` with the line, the value and the fix; whatever is merely
    suspicious gives a `FileWarning`. Messages name these arguments as the command does: `--not-missing`
    is `not_missing`. Column names are matched in any letter case.

    Args:
        path: The file, which may be compressed with gzip.
        target: The column of class labels. It stays in the frame under the name given here, so
            `y = frame.pop(target)` takes it out.
        drop: Columns to leave out, such as IDs and dates.
        categorical: Columns whose values are levels even though they look like numbers.
        missing: Further spellings of a missing cell, such as "-999".
        not_missing: Usual spellings of a missing cell, such as "NA", that are labels in this file.
        decimal: "." or ",", for a file whose numbers do not show which it is.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        sheet: The name of the sheet, where a workbook has several tables.
        header_row: The line of the column names, counting from 1.
        header: False if no line names the columns, which are then V1, V2, ….
    """
    drop, categorical = _several(drop), _several(categorical)
    labels = categorical if target is None else [target, *categorical]
    named = [*labels, *drop]
    table = open_table(path, named, missing, not_missing, decimal, encoding, sheet, header_row, header)
    readers = Readers(table, labels).for_fitting(target, drop, categorical)
    frame = pd.concat(table.frames(readers), ignore_index=True)
    return frame if target is None else frame.rename(columns={table.find(target): target})


def _several(values: Iterable[object]) -> list[str]:
    return [values] if isinstance(values, str) else [str(value) for value in values]


def _refuse(file: File, kind: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{file.title} is {kind}, so --{name.replace('_', '-')} does not apply.")
