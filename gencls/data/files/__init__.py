"""Users' files become clean data frames, or an error that names the line, the value and the fix."""

from gencls.data.files.column import FileWarning
from gencls.data.files.table import RawTable, open_table, read_table

__all__ = ["FileWarning", "RawTable", "open_table", "read_table"]
