"""Which encoding a text file has. Every byte is tried, since the one that tells may be the last."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager

from gencls.data.files.column import warn
from gencls.data.files.file import File

_ADVICE = "save it as UTF-8, or name its encoding with --encoding"
_MARKED = {  # In this order, because a mark of UTF-32 starts with one of UTF-16.
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


@contextmanager
def open_text(file: File, encoding: str) -> Iterator[io.TextIOWrapper]:
    with file.open() as stream:
        stream.seek(len(codecs.BOM_UTF8) if file.start.startswith(codecs.BOM_UTF8) else 0)
        with io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text


def find_encoding(file: File, named: str | None) -> str:
    named = named or next((name for name, marks in _MARKED.items() if file.start.startswith(marks)), None)
    if named is not None:
        if not _decodes(file, named):
            raise ValueError(f"{file.title} is not {named} text; {_ADVICE}.")
        return named
    if file.start.count(0, 0, 8) <= 1:  # More NULs are the sign of UTF-16 without its mark.
        if _decodes(file, "utf-8"):
            return "utf-8"
        if _decodes(file, "windows-1252"):
            warn(f"{file.title} is not UTF-8 and was read as windows-1252; if not, use --encoding.")
            return "windows-1252"
    raise ValueError(f"{file.title} is not UTF-8, UTF-16 or Windows-1252 text; {_ADVICE}.")


def _decodes(file: File, encoding: str) -> bool:
    try:
        with open_text(file, encoding) as text:
            while text.read(2**16):
                pass
    except LookupError:
        raise ValueError(f"{encoding!r} is not an encoding; try utf-8, cp1251 or shift_jis.") from None
    except UnicodeError:
        return False
    return True
