"""One sheet of an Excel workbook becomes a table, in memory."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gencls.data.files.batch import InMemory
from gencls.data.files.column import PADDING
from gencls.data.files.file import File
from gencls.data.files.header import TOP_ROWS, find_header
from gencls.data.files.names import find_name, list_names, loose_name, tidy_name

_ESCAPE = re.compile("_x(00[01][0-9A-F])_")  # How a workbook writes a control character.


def read_workbook(file: File, expected: Sequence[object], sheet: str | None, row: int | None) -> InMemory:
    sheets = {tidy_name(page.title): page for page in _load(file, data_only=True).worksheets}
    name = _choose_sheet(sheets, file.title, expected) if sheet is None else sheet
    page = sheets[find_name(name, list(sheets), file.title, "sheet")]
    source = file.title if len(sheets) == 1 else f"{file.title} (sheet {page.title})"

    # An empty cell may be a formula that no spreadsheet has calculated yet.
    formulas = _load(file, data_only=False)[page.title]
    for cell in page._cells.values():
        if cell.value is None and cell.data_type == "n" and formulas[cell.coordinate].data_type == "f":
            fix = "open the workbook in a spreadsheet and save it again"
            raise ValueError(f"{source}, cell {cell.coordinate}: the formula has no saved value; {fix}.")

    for merged in list(page.merged_cells.ranges):
        if merged.min_col == merged.max_col:  # A label merged down several rows belongs to each of them.
            page.unmerge_cells(merged.coord)
            for line in range(merged.min_row + 1, merged.max_row + 1):
                page.cell(line, merged.min_col).value = merged.start_cell.value
    rows = _filled_rows(page)
    header = find_header(rows.items(), source, "row", expected, row)
    grid = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
    return InMemory(source, header, grid.loc[header.passed + 1 :])


def _load(file: File, data_only: bool) -> Any:
    try:
        import openpyxl
    except ImportError:
        raise ImportError(f"Reading {file.title} needs openpyxl: pip install 'gencls[excel]'.") from None
    with warnings.catch_warnings(), file.open() as stream:  # Given a path, openpyxl goes by its ending.
        warnings.simplefilter("ignore")  # They concern styles and charts, not values.
        try:
            return openpyxl.load_workbook(stream, data_only=data_only)
        except Exception as error:  # Damage surfaces as zip, XML, key or type errors.
            raise ValueError(f"{file.title} is not a readable xlsx workbook; unzip or resave it.") from error


def _filled_rows(page: Any) -> dict[int, list[object]]:
    # `iter_rows` would make every cell up to the farthest that has a format.
    cells = {at: cell.value for at, cell in page._cells.items() if cell.value is not None}
    for at, value in cells.items():
        cells[at] = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value) if type(value) is str else value
    filled = [at for at, value in cells.items() if str(value).strip(PADDING)]
    lines, columns = sorted({line for line, _ in filled}), sorted({column for _, column in filled})
    return {line: [cells.get((line, column), "") for column in columns] for line in lines}


def _choose_sheet(sheets: dict[str, Any], source: str, expected: Sequence[object]) -> str:
    """The one sheet with the expected columns, or else the one that is a table and not a note."""
    wanted = set(map(loose_name, expected))
    merit = {}
    for name, page in sheets.items():
        rows = list(_filled_rows(page).values())[:TOP_ROWS]
        found = max((len(wanted.intersection(map(loose_name, row))) for row in rows), default=0)
        is_table = sum(sum(cell != "" for cell in row) > 1 for row in rows) > 1
        merit[name] = (page.sheet_state == "visible", is_table, found, bool(rows))
    best = [name for name in merit if merit[name] == max(merit.values())]
    if len(best) > 1 and merit[best[0]][-1]:
        raise ValueError(f"{source} has a table on each of {list_names(best)}; choose one with --sheet.")
    return best[0]
