"""Results to stdout or a file, and everything else to stderr."""

import io
import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

WIDTH = 100


def tell(message: str) -> None:
    """One line on stderr, in which nothing from the user's file can act on the terminal."""
    # `gencls.text` would load pandas, which a mistyped option should not have to wait for.
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
    print(line, file=sys.stderr)


def show(renderable: Any) -> None:
    from rich.console import Console

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    Console(width=None if sys.stdout.isatty() else WIDTH, emoji=False, highlight=False).print(renderable)


def write_rows(frames: Iterable[Any], out: str | None) -> None:
    """Frames with the same columns as one CSV, to stdout or to the file `out`, whole or not at all."""
    from gencls.atomic import replacing
    from gencls.text import printable

    if out is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A redirected CSV should not depend on the locale.
    written = 0
    with nullcontext() if out is None else replacing(out) as file:
        for frame in frames:
            if file is None and sys.stdout.isatty():
                frame = frame.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
                frame = frame.rename(columns=printable)
            text = _as_csv(frame).removeprefix(_as_csv(frame.head(0)) if written else "")
            if file is None:
                sys.stdout.write(text)
            else:
                file.write(text.encode())
            written += len(frame)
    if out is not None:
        tell(f"Wrote {counted(written, 'row')} to {out}.")


def _as_csv(frame: Any) -> str:
    from gencls.text import write_csv

    write_csv(frame, text := io.StringIO())
    return text.getvalue()


def check_destination(out: str | None, *inputs: str | None) -> None:
    """Refuse a file that cannot or must not be written, before any time is spent on fitting."""
    if out is None:
        return
    path = Path(out)
    if path.is_dir():
        raise IsADirectoryError(f"{out or '.'} is a folder; name a file to write.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {out}: the folder {path.parent} does not exist.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(f"Cannot write {out}: permission denied; choose another place.")
    for source in inputs:
        if source is not None and path.is_file() and Path(source).exists() and path.samefile(source):
            raise ValueError(f"Writing {out} would replace the input {source}; choose another name.")


def check_csv_destination(out: str | None, *inputs: str | None) -> None:
    check_destination(out, *inputs)
    if out is not None and Path(out).suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv", ".json"):
        raise ValueError(f"The result is CSV, so {out} would be misnamed; end its name in .csv.")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
