"""Users' files become clean data frames, or an error that names the line, the value and the fix.

A file of any size is read in batches, twice. The survey sums up each column, `Readers` judges those
summaries and says how each column is read, and `Table.frames` then converts the rows.
"""

from gencls.data.files.column import FileWarning
from gencls.data.files.readers import Readers
from gencls.data.files.reading import open_table, read_table
from gencls.data.files.table import Reader, Table

__all__ = ["FileWarning", "Reader", "Readers", "Table", "open_table", "read_table"]
