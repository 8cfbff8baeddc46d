"""The spellings of a missing cell."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gencls.data.files.batch import Cells
from gencls.data.files.column import Cell, quote
from gencls.data.files.numbers import is_number

MISSING = frozenset({"?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", ".", "#NULL!"})
# Spreadsheets' errors, in any language, and the full stop of SAS, SPSS and Stata: seldom meant as labels.
_DOUBTFUL = re.compile(r"#[¡¿]?[A-ZÀ-ÞА-Я][A-ZÀ-ÞА-Я/0_]+[!?]|#N[/.]?[VDB]|#GETTING_DATA|Err:5\d\d|#{3,}|\.")
# Among numbers, "None" or "na" can only mean a missing cell; among labels they may be levels.
MISSING_AMONG_NUMBERS = frozenset(
    spelling(word) for word in (*MISSING, "none") for spelling in (str, str.lower, str.upper, str.title)
)


@dataclass(frozen=True)
class Markers:
    """The usual spellings, with the user's additions and exceptions."""

    missing: frozenset[str] = frozenset()
    not_missing: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if both := self.missing & self.not_missing:
            raise ValueError(f"{quote(min(both))} cannot be both --missing and --not-missing.")

    @cached_property
    def codes(self) -> set[float]:
        """A numeric marker such as -999 is also written -999.0, or stored as a number."""
        return {value for marker in self.missing if (value := _plain_value(marker)) is not None}

    def is_declared(self, cell: Cell) -> bool:
        return cell in self.missing or (bool(self.codes) and _plain_value(cell) in self.codes)

    def among_labels(self, cell: Cell, levels: Collection[str] = ()) -> bool:
        is_usual = cell in MISSING or is_doubtful(cell)
        return self.is_declared(cell) or (is_usual and cell not in self.not_missing and cell not in levels)

    def among_numbers(self, cell: Cell) -> bool:
        return self.is_declared(cell) or cell in MISSING_AMONG_NUMBERS

    def stored(self, cells: Cells) -> np.ndarray:
        """Stored numbers as float64, with NaN for the missing ones."""
        values = cells.values
        for code in self.codes:
            values = values.mask(values == code)
        return values.to_numpy(float, na_value=np.nan)


def is_doubtful(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_DOUBTFUL.fullmatch(cell))


def _plain_value(cell: Cell) -> float | None:
    with suppress(ValueError):
        return float(str(cell).replace(",", ".")) if is_number(cell) else None
    return None
