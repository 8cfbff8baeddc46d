"""One sheet of an Excel workbook becomes a table, in memory."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gencls.data.files.batch import InMemory
from gencls.data.files.column import PADDING
from gencls.data.files.header import TOP_ROWS, find_header
from gencls.data.files.names import find_name, list_names, loose_name, tidy_name


def read_workbook(
    path: Path, source: str, expected: Sequence[object], sheet: str | None, header_row: int | None
) -> InMemory:
    sheets = {tidy_name(page.title): page for page in _load(path, source, data_only=True).worksheets}
    name = _choose_sheet(sheets, source, expected) if sheet is None else sheet
    page = sheets[find_name(name, list(sheets), source, "sheet")]
    source = source if len(sheets) == 1 else f"{source} (sheet {page.title})"

    # An empty cell may be a formula that no spreadsheet has calculated yet.
    formulas = _load(path, source, data_only=False)[page.title]
    for row in page.iter_rows():
        for cell in row:
            if cell.value is None and cell.data_type == "n" and formulas[cell.coordinate].data_type == "f":
                raise ValueError(
                    f"{source}, cell {cell.coordinate}: the formula has no saved value; "
                    "open the workbook in a spreadsheet and save it again."
                )

    for merged in list(page.merged_cells.ranges):
        if merged.min_col == merged.max_col:  # A label merged down several rows belongs to each of them.
            page.unmerge_cells(merged.coord)
            for line in range(merged.min_row + 1, merged.max_row + 1):
                page.cell(line, merged.min_col).value = merged.start_cell.value
    rows = _filled_rows(page)
    header_row, names = find_header(rows.items(), source, "row", expected, header_row)
    grid = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
    return InMemory(source, names, grid.loc[header_row + 1 :], header_row)


def _load(path: Path, source: str, data_only: bool) -> Any:
    try:
        import openpyxl
    except ImportError:
        raise ImportError(f"Reading {source} needs openpyxl: pip install 'gencls[excel]'.") from None
    with warnings.catch_warnings(), path.open("rb") as stream:  # Given a path, openpyxl goes by its ending.
        warnings.simplefilter("ignore")  # They concern styles and charts, not values.
        try:
            return openpyxl.load_workbook(stream, data_only=data_only)
        except Exception as error:  # Damage surfaces as zip, XML, key or type errors.
            raise ValueError(f"{source} is not a readable xlsx workbook; save it as xlsx or CSV.") from error


def _filled_rows(page: Any, last: int | None = None) -> dict[int, list[object]]:
    rows = page.iter_rows(max_row=min(last or page.max_row, page.max_row), values_only=True)
    cells = ([("" if value is None else value) for value in row] for row in rows)
    return {line: row for line, row in enumerate(cells, 1) if any(str(cell).strip(PADDING) for cell in row)}


def _choose_sheet(sheets: dict[str, Any], source: str, expected: Sequence[object]) -> str:
    """The one sheet with the expected columns, or else the one that is a table and not a note."""
    wanted = set(map(loose_name, expected))
    merit = {}
    for name, page in sheets.items():
        rows = _filled_rows(page, TOP_ROWS).values()
        found = max((len(wanted.intersection(map(loose_name, row))) for row in rows), default=0)
        is_table = sum(sum(cell != "" for cell in row) > 1 for row in rows) > 1
        merit[name] = (page.sheet_state == "visible", is_table, found, bool(rows))
    best = [name for name in merit if merit[name] == max(merit.values())]
    if len(best) > 1 and merit[best[0]][-1]:
        raise ValueError(f"{source} has a table on each of {list_names(best)}; choose one with --sheet.")
    return best[0]
