"""Summing up a column batch by batch, in memory that does not grow with the rows."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from gencls.data.files.batch import Cells
from gencls.data.files.column import Cell, Column, Seen
from gencls.data.files.missing import Markers
from gencls.data.files.numbers import MARKS, is_padded, value_of
from gencls.data.labels import MOST_LEVELS

MOST_NUMBERS = 100  # A column with more different ones is a column of numbers.
EXACT_BELOW = 2**53

# Whatever a rule can ask about a number. The first cell with each combination of these is always listed.
POINT_ONLY, COMMA_ONLY, POINT_IN_DOUBT, COMMA_IN_DOUBT = 1, 2, 4, 8
FRACTION, HUGE, INFINITE, PADDED = 16, 32, 64, 128
ANY_COMMA = COMMA_ONLY | COMMA_IN_DOUBT


@dataclass(kw_only=True)
class Tally(Column):
    markers: Markers
    most_numbers: int  # How many different ones to list: more, where they may be labels.
    listed: Counter[bool] = field(default_factory=Counter)  # By whether they are numbers.
    traits: set[int] = field(default_factory=set)  # The combinations met so far.
    sums: np.ndarray = field(default_factory=lambda: np.zeros(len(MARKS)))  # Under each decimal mark.
    n_terms: np.ndarray = field(default_factory=lambda: np.zeros(len(MARKS)))  # Those that are not zero.

    @property
    def has_many_numbers(self) -> bool:
        return self.listed[True] > self.most_numbers

    def has(self, traits: int) -> bool:
        return any(seen & traits for seen in self.traits)

    def add(self, cells: Cells, lines: np.ndarray) -> None:
        few = 2 * self.most_numbers
        if cells.is_stored and not self.n_rows and len(lines) > few:
            self.add(Cells(cells.values.iloc[:few]), lines[:few])  # They may spare the rest a close look.
            cells, lines = Cells(cells.values.iloc[few:]), lines[few:]
        self.n_rows += len(lines)
        self.declared = self.declared or cells.declared
        if cells.is_stored and self.has_many_numbers:
            self._add_stored(self.markers.stored(cells), lines)
        else:
            self._add_distinct(*cells.coded, lines)

    def _add_stored(self, values: np.ndarray, lines: np.ndarray) -> None:
        self._follow(values)
        present = ~np.isnan(values)
        values, lines = values[present], lines[present]
        with np.errstate(all="ignore"):
            self.sums += values.sum()
        self.n_terms += np.count_nonzero(values)
        self.unlisted_numbers += len(values)
        for row in self._news(_size_traits(values)):
            if values[row] not in self.cells:
                self.cells[values[row]] = Seen(int(lines[row]), 1)
                self.unlisted_numbers -= 1

    def _add_distinct(self, codes: np.ndarray, distinct: list[Cell], lines: np.ndarray) -> None:
        times = np.bincount(codes)
        first_lines = lines[np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))]
        values = np.array([[value_of(cell, mark) for cell in distinct] for mark in MARKS])
        with np.errstate(all="ignore"):
            self.sums += np.nansum(values * times, axis=1)
        self.n_terms += (np.abs(values) > 0) @ times

        is_marker = np.array([self.markers.among_numbers(cell) for cell in distinct])
        values[:, is_marker] = np.nan
        self._follow(np.fmax(*values)[codes])
        is_number = ~np.isnan(values).all(0)
        numbers = np.flatnonzero(is_number)
        traits = _written_traits(*values[:, numbers])
        traits[[is_padded(distinct[i]) for i in numbers]] |= PADDED
        is_news = np.isin(np.arange(len(distinct)), numbers[self._news(traits)])

        most = {True: self.most_numbers, False: MOST_LEVELS}
        facts = (fact.tolist() for fact in (first_lines, times, is_number, is_marker, is_news))
        for cell, line, count, kind, marker, news in zip(distinct, *facts, strict=True):
            if seen := self.cells.get(cell):
                self.cells[cell] = Seen(seen.line, seen.times + count)
            elif cell == "":
                continue
            elif marker or news or self.listed[kind] <= most[kind]:
                self.cells[cell] = Seen(line, count)
                self.listed[kind] += not marker
            else:
                self.unlisted_numbers += count * kind
                self.unlisted_words += count * (not kind)

    def _news(self, traits: np.ndarray) -> list[int]:
        """Where each combination of traits occurs for the first time."""
        new = set(np.flatnonzero(np.bincount(traits)).tolist()) - self.traits
        self.traits |= new
        return sorted(int((traits == combination).argmax()) for combination in new)

    def _follow(self, values: np.ndarray) -> None:
        if self.rises:
            self.rises = bool((values > np.append(self.highest, values[:-1])).all())
            self.highest = values[-1]


def _size_traits(values: np.ndarray) -> np.ndarray:
    traits = np.uint8(FRACTION) * (np.floor(values) < values) | np.uint8(INFINITE) * np.isinf(values)
    return traits | np.uint8(HUGE) * (np.abs(values) >= EXACT_BELOW)


def _written_traits(by_point: np.ndarray, by_comma: np.ndarray) -> np.ndarray:
    return (
        _size_traits(by_point)
        | _size_traits(by_comma)
        | POINT_ONLY * np.isnan(by_comma)
        | COMMA_ONLY * np.isnan(by_point)
        | POINT_IN_DOUBT * (np.abs(by_point) < np.abs(by_comma))  # "1.234" is 1.234 or 1234.
        | COMMA_IN_DOUBT * (np.abs(by_comma) < np.abs(by_point))
    )
