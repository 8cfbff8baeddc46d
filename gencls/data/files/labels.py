"""Class labels and the levels of categorical columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

from gencls.data.files.column import Cell, Column, quote, warn

_WHOLE = re.compile(r"(-?[0-9]+)[.,]0{1,2}")  # Three zeros could be a thousand.
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]{1,15}([.,][0-9]+)?")


def spelling(cell: Cell) -> str:
    """The cell as a label, spelled the same whichever program saved it."""
    text = str(cell)
    if whole := _WHOLE.fullmatch(text):  # One missing cell makes pandas write a code 2 as 2.0.
        return whole[1]
    if text in ("TRUE", "FALSE", "true", "false"):
        return text.title()
    return unicodedata.normalize("NFC", text)


def warn_of_twins(column: Column) -> None:
    first_cells, times = _first_cells(column), Counter[str]()
    for cell, seen in column.cells.items():
        times[spelling(cell)] += seen.times
    usual: dict[str, str] = {}
    for label, _ in times.most_common():  # Commonest first, since the rarer spelling is the slip.
        twin = usual.setdefault(_loose_label(label), label)
        if twin != label:
            how = "letter case" if twin.casefold() == label.casefold() else "how it is written"
            warn(
                f"{column.at(first_cells[label])} differs from {quote(twin)} only in {how}; "
                "they were kept apart, so correct the file if they mean the same."
            )


def match_levels(column: Column, levels: Sequence[object]) -> Callable[[Cell], object]:
    """What each cell is among `levels`, which a model met earlier. Other labels stay as they are."""
    exact = {str(level): level for level in levels}
    similar: dict[str, list[object]] = {}
    for level in levels:
        similar.setdefault(_loose_label(str(level)), []).append(level)

    def matches(label: str) -> list[object]:
        return [exact[label]] if label in exact else similar.get(_loose_label(label), [])

    unseen = []
    for label, cell in _first_cells(column).items():
        if len(found := matches(label)) > 1:
            raise ValueError(f"{column.at(cell)} could be {' or '.join(map(quote, found))}; be exact.")
        if not found:
            unseen.append(cell)
    if unseen:
        others = f", nor did {len(unseen) - 1} more of its values" if len(unseen) > 1 else ""
        warn(f"{column.at(unseen[0])} did not occur in training{others}.")
    return lambda cell: found[0] if len(found := matches(spelling(cell))) == 1 else spelling(cell)


def _first_cells(column: Column) -> dict[str, Cell]:
    first: dict[str, Cell] = {}
    for cell in column.cells:
        first.setdefault(spelling(cell), cell)
    return first


def _loose_label(label: str) -> str:
    """What two labels share if they are probably one label typed twice."""
    label = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    label = re.sub("^'(.+)'$", r"\1", label)
    label = re.sub(r"^'(?=[-+=@])", "", label)  # How text is kept from becoming a spreadsheet formula.
    label = label.removesuffix(".") or label
    return repr(float(label.replace(",", "."))) if _PLAIN_NUMBER.fullmatch(label) else label
