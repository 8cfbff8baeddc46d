"""Users' text stays text: in a terminal, a spreadsheet, HTML, LaTeX and a figure."""

import html
import os
import re
from collections.abc import Container
from itertools import chain, count
from typing import IO, Any

import pandas as pd

from gencls.atomic import replacing

# C0 and C1 controls, line separators, lone surrogates, and the marks that reverse reading order.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a table row these would be read as arguments of the `\\` before them.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "λ": r"$\lambda$",
    }
)


def printable(text: object) -> str:
    """Spell out control characters (a newline becomes `\\n`), so that nothing acts on them."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def for_html(text: object) -> str:
    """HTML that shows `text` literally, between tags or in a quoted attribute."""
    return html.escape(printable(text))


def for_latex(text: object) -> str:
    """LaTeX that typesets `text` literally."""
    return printable(text).translate(_LATEX)


def for_matplotlib(text: object) -> str:
    """A matplotlib label in which dollar signs do not start mathematics."""
    return printable(text).replace("$", r"\$")


def file_stem(text: object, taken: Container[str] = ()) -> str:
    """A short name for a file or folder, of lower-case letters, digits and hyphens, that is not `taken`."""
    stem = "-".join(re.findall(r"[^\W_]+", str(text).casefold()))[:60].rstrip("-") or "unnamed"
    numbered = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in numbered if name not in taken)


def for_spreadsheet(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers, even as text, are kept."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def _has_formula(cells: pd.Series) -> bool:
    """A long column has few distinct texts, and it is enough to look at those."""
    return any(for_spreadsheet(text) != text for text in {c for c in cells.tolist() if isinstance(c, str)})


def write_csv(frame: pd.DataFrame, target: str | os.PathLike[str] | IO[str]) -> None:
    """Write `frame`, without its index, so that no cell or header can become a formula.

    `target` is an open text stream, or a path, which is replaced whole or not at all.
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype) and _has_formula(frame.iloc[:, position]):
            cells = [for_spreadsheet(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    safe = safe.rename(columns=for_spreadsheet)
    # With this line ending the writer quotes a cell that holds either character; unquoted, a
    # carriage return would start a new row. Those outside quotes then become plain newlines.
    pieces = safe.to_csv(index=False, lineterminator="\r\n").split('"')
    pieces[::2] = [piece.replace("\r\n", "\n") for piece in pieces[::2]]
    text = '"'.join(pieces)
    if isinstance(target, str | os.PathLike):
        write_text(text, target)
    else:
        target.write(text)


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    """Write UTF-8 text to `path`, which is replaced whole or not at all."""
    with replacing(path) as file:
        file.write(text.encode())
