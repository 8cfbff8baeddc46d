"""A user's file, as bytes that can be read more than once."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


class File:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.title, self.path = os.fspath(path), Path(path).expanduser()
        if self.path.is_dir():
            raise IsADirectoryError(f"{self.path} is a folder; name a CSV, TSV, Parquet or xlsx file.")
        if not self.path.exists():
            raise FileNotFoundError(f"There is no file {self.path}.")
        if not self.path.is_file():  # A pipe gives its bytes only once.
            with self.path.open("rb") as pipe, tempfile.NamedTemporaryFile(delete=False) as copy:
                weakref.finalize(self, os.unlink, copy.name)
                shutil.copyfileobj(pipe, copy)
            self.path = Path(copy.name)
        self._stamp = self._current_stamp()
        self.size = self._stamp[0]
        with self.open() as stream:
            self.start = stream.read(16)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """What one pass has checked, the next relies on, so a change in between is refused."""
        with self.path.open("rb") as stream:
            yield stream
        if self._current_stamp() != self._stamp:
            raise ValueError(f"{self.title} changed while it was being read; try again once it is complete.")

    def _current_stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns
