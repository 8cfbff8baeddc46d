"""Class labels and the levels of categorical columns."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from gencls.data.files.column import Column, quote, warn

_WHOLE = re.compile(r"(-?[0-9]+)[.,]0{1,2}")  # Three zeros could be a thousand.
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]{1,15}([.,][0-9]+)?")


def read_labels(column: Column) -> pd.Series:
    """The column as text, spelled the same whichever program saved it, with NaN for missing cells."""
    labels = _spelled(column)
    seen: dict[str, str] = {}
    first_lines = {label: line for line, label in labels.drop_duplicates().items()}
    for label in labels.value_counts().index:  # Commonest first, since the rarer spelling is the slip.
        twin = seen.setdefault(_loose_label(label), label)
        if twin != label:
            how = "letter case" if twin.casefold() == label.casefold() else "how it is written"
            warn(
                f"{column.at(first_lines[label])} differs from {quote(twin)} only in {how}; "
                "they were kept apart, so correct the file if they mean the same."
            )
    return labels.reindex(column.lines)


def match_levels(column: Column, levels: Sequence[object]) -> pd.Series:
    """The column in terms of `levels`, which a model met earlier. Other labels stay as they are."""
    exact = {str(level): level for level in levels}
    similar: dict[str, list[object]] = {}
    for level in levels:
        similar.setdefault(_loose_label(str(level)), []).append(level)

    labels = _spelled(column)
    meaning, unseen = {}, []
    for line, label in labels.drop_duplicates().items():
        matches = [exact[label]] if label in exact else similar.get(_loose_label(label), [])
        if len(matches) > 1:
            raise ValueError(
                f"{column.at(line)} could be {' or '.join(map(quote, matches))}; write it as in training."
            )
        meaning[label] = matches[0] if matches else label
        if not matches:
            unseen.append(line)
    if unseen:
        others = f", nor did {len(unseen) - 1} more of its values" if len(unseen) > 1 else ""
        warn(f"{column.at(unseen[0])} did not occur in training{others}.")
    matched = pd.Series([meaning[label] for label in labels], index=labels.index, dtype=object)
    return matched.reindex(column.lines)


def _spelled(column: Column) -> pd.Series:
    cells = pd.concat([column.text, column.stored.astype("str")]).sort_index()
    return cells.map({cell: _spelling(cell) for cell in cells.unique()}).astype("str")


def _spelling(cell: str) -> str:
    if whole := _WHOLE.fullmatch(cell):  # One missing cell makes pandas write a code 2 as 2.0.
        return whole[1]
    if cell in ("TRUE", "FALSE", "true", "false"):
        return cell.title()
    return unicodedata.normalize("NFC", cell)


def _loose_label(label: str) -> str:
    """What two labels share if they are probably one label typed twice."""
    label = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    label = re.sub(r"^'(?=[-+=@])", "", label)  # How text is kept from becoming a spreadsheet formula.
    label = label.removesuffix(".") or label
    return repr(float(label.replace(",", "."))) if _PLAIN_NUMBER.fullmatch(label) else label
