"""A file's bytes as text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager

from charset_normalizer import from_bytes

from gencls.data.files.column import warn
from gencls.data.files.file import File

ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]  # In order of preference.
_ADVICE = "save it as UTF-8, or name its encoding with --encoding"


def find_encoding(file: File) -> str:
    with file.open() as stream:
        while (sample := stream.read(2**16)) and sample.isascii():  # The byte that tells may be the last.
            pass
        while not sample[-1:].isascii() and (more := stream.read(4)):  # No character is cut in two.
            sample += more
    # A table is not prose, so no amount of "mess" rules an encoding out.
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    encoding = min((match.encoding for match in matches), key=ENCODINGS.index, default=None)
    if encoding is None or (encoding not in ("utf_16", "utf_32") and file.start.count(0, 0, 8) > 1):
        raise ValueError(f"{file.title} is not UTF-8, UTF-16 or Windows-1252 text; {_ADVICE}.")
    if encoding == "cp1252":
        warn(f"{file.title} is not UTF-8 and was read as windows-1252; if not, use --encoding.")
    return encoding


@contextmanager
def open_text(file: File, encoding: str) -> Iterator[io.TextIOWrapper]:
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"{encoding!r} is not an encoding; try utf-8, cp1251 or shift_jis.") from None
    with file.open() as stream:
        stream.seek(len(codecs.BOM_UTF8) if file.start.startswith(codecs.BOM_UTF8) else 0)
        try:
            with io.TextIOWrapper(stream, encoding, newline="") as text:
                yield text
        except UnicodeError:
            raise ValueError(f"{file.title} is not {encoding} text throughout; {_ADVICE}.") from None
