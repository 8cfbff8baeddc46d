"""Which rows each fit learns from, and which it is scored on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gencls.study.design.dataset import StudyData

LEAVE_ONE_OUT = "loo"


class Split(NamedTuple):
    """Row positions. `train` and `test` are labelled; `unlabelled` join `train`, and None is all of them."""

    repeat: int
    fold: int
    train: np.ndarray
    test: np.ndarray
    unlabelled: np.ndarray | None = None


@dataclass(frozen=True)
class Plan:
    """The splits of a study, and the smaller ones of its learning curves, by training size.

    Attributes:
        folds: The splits as the record names them. Under `"loo"` without groups the one split has all rows
            on both sides, and each fit lacks one of them.
        description: The same as a title does.
        groups: Each row's group, shape (n,).
        scorers: scikit-learn's or the user's, by name.
    """

    data: StudyData
    splits: list[Split]
    folds: int | str | None
    description: str
    notes: list[str]
    repeats: int = 1
    test_set: StudyData | None = None
    groups: np.ndarray | None = None
    curves: dict[int, list[Split]] = field(default_factory=dict)
    scorers: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    @property
    def leaves_one_out(self) -> bool:
        return self.folds == LEAVE_ONE_OUT and self.groups is None

    @property
    def has_one_held_out_set(self) -> bool:
        """Then errors come from the spread of its rows, and otherwise from that of the splits."""
        return len(self.splits) == 1

    @property
    def scored(self) -> StudyData:
        """The rows that `Split.test` points into."""
        return self.data if self.test_set is None else self.test_set

    @property
    def curve_splits(self) -> list[Split]:
        """Those of every training size, from the smallest."""
        return [split for splits in self.curves.values() for split in splits]

    def training_set(self, split: Split) -> StudyData:
        if split.unlabelled is None:
            return self.data.take(np.union1d(split.train, np.flatnonzero(~self.data.scorable)))
        return self.data.take(np.concatenate([split.train, split.unlabelled]))


def labelled_split(data: StudyData, repeat: int, fold: int, train: np.ndarray, test: np.ndarray) -> Split:
    """An unlabelled row stays on its side, since its group or its time may be the held-out one."""
    known = data.scorable
    return Split(repeat, fold, train[known[train]], test[known[test]], train[~known[train]])


def by_repeat(splits: list[Split]) -> list[list[int]]:
    """The positions of each repeat's splits. No row is held out twice in one repeat."""
    repeats: dict[int, list[int]] = {}
    for index, split in enumerate(splits):
        repeats.setdefault(split.repeat, []).append(index)
    return list(repeats.values())
