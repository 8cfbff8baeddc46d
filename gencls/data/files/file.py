"""A user's file, as bytes that can be read more than once."""

import gzip
import os
import shutil
import tempfile
import weakref
import zlib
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
        self._settle(self.path if self.path.is_file() else self._copy(self.path.open("rb")))  # A pipe.
        if self.start.startswith(b"\x1f\x8b"):
            try:
                self._settle(self._copy(gzip.open(self.path)))  # noqa: SIM115
            except (EOFError, gzip.BadGzipFile, zlib.error):
                raise ValueError(f"{self.title} is a damaged or incomplete gzip file.") from None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """What one pass has checked, the next relies on, so a change in between is refused."""
        with self.path.open("rb") as stream:
            yield stream
        if (status := self.path.stat()).st_size != self.size or status.st_mtime_ns != self._changed:
            raise ValueError(f"{self.title} changed while it was being read; try again once it is complete.")

    def _copy(self, stream: BinaryIO | gzip.GzipFile) -> Path:
        with stream, tempfile.NamedTemporaryFile(delete=False) as copy:
            weakref.finalize(self, os.unlink, copy.name)
            shutil.copyfileobj(stream, copy)
        return Path(copy.name)

    def _settle(self, path: Path) -> None:
        self.path, self.size, self._changed = path, path.stat().st_size, path.stat().st_mtime_ns
        with self.open() as stream:
            self.start = stream.read(32)
