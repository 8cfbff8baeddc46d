"""Typed columns as a numeric matrix, of which only the rows asked for are ever built."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gencls.data.cells import factorised
from gencls.data.matching import match


@dataclass(frozen=True, eq=False)
class Encoded:
    """Attributes:
    columns: Numbers, or level codes with −1 for a missing or unseen level.
    indicators: For each column of codes, those that get an indicator; or None to keep the code itself.
    """

    columns: list[np.ndarray]
    indicators: dict[int, range | None]

    @property
    def shape(self) -> tuple[int, int]:
        extra = sum(len(codes) - 1 for codes in self.indicators.values() if codes is not None)
        return len(self.columns[0]), len(self.columns) + extra

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        matrix, start = np.empty((len(self.columns[0][rows]), self.shape[1]), order="F"), 0
        for j, column in enumerate(self.columns):
            values = column[rows][:, None]
            if j in self.indicators:
                codes = self.indicators[j]
                values = np.where(values < 0, np.nan, values if codes is None else values == codes)
            matrix[:, start : start + values.shape[1]] = values
            start += values.shape[1]
        return matrix


def level_codes(column: pd.Series, levels: tuple[Any, ...], title: str) -> np.ndarray:
    """Each cell's index among the levels, matched by label, or −1."""
    codes, given = factorised(column)
    matched = match(given, levels)
    # With text on one side only, every level would count as unseen and be skipped in silence.
    if len(levels) > 1 and (matched < 0).all() and differ_in_type(given, levels):
        raise ValueError(
            f"Column {title} had levels such as {levels[0]!r} in training, but now holds values such as "
            f"{given[0]!r}. Give it the same type as in training."
        )
    if (matched < 0).any():  # 0.1 in float32 is not 0.1 in float64, but it is the same label.
        close = {_as_float32(level): code for code, level in enumerate(levels)}
        matched = np.where(matched < 0, [close.get(_as_float32(value), -1) for value in given], matched)
    return np.append(matched, -1).astype(np.min_scalar_type(-len(levels) - 1))[codes]


def differ_in_type(these: Any, those: Any) -> bool:
    """Whether one side is all text, and the other has none."""
    kinds = [{isinstance(label, str) for label in side} for side in (these, those)]
    return all(kinds) and kinds[0].isdisjoint(kinds[1])


def _as_float32(level: Any) -> Any:
    return float(np.float32(level)) if isinstance(level, float) and 0 < level % 1 < 1 else level
