"""Which rows each fit learns from, and which it is scored on."""

import warnings
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from gencls.checks import listing
from gencls.messages import Setting, Wording, say
from gencls.study.design.dataset import StudyData, read_test_set
from gencls.study.options import counted, one_or_many, whole_number
from gencls.study.scoring.metrics import are_counts, resampled_error, test_set_error

DEFAULT_FOLDS = 5
LEAVE_ONE_OUT = "loo"


class Split(NamedTuple):
    """Row positions. Unlabelled rows are not listed: they join every training set."""

    repeat: int
    fold: int
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Plan:
    """The splits of a study, and the smaller ones of its learning curves, by training size.

    If it `leaves_one_out`, its one split has all rows on both sides, and each fit lacks one of them.
    """

    data: StudyData
    test_set: StudyData | None
    splits: list[Split]
    curves: dict[int, list[Split]]
    repeats: int
    notes: list[str]
    leaves_one_out: bool = False

    @property
    def scored(self) -> StudyData:
        """The rows that `Split.test` points into."""
        return self.data if self.test_set is None else self.test_set

    @property
    def folds(self) -> int | str | None:
        if self.leaves_one_out:
            return LEAVE_ONE_OUT
        return len(self.splits) // self.repeats if self.test_set is None else None

    @property
    def curve_splits(self) -> list[Split]:
        """Those of every training size, from the smallest."""
        return [split for splits in self.curves.values() for split in splits]

    def training_set(self, split: Split) -> StudyData:
        return self.data.take(np.union1d(split.train, np.flatnonzero(~self.data.scorable)))

    def describe(self) -> str:
        if self.leaves_one_out:
            return "each row, left out in turn"
        if self.test_set is not None:
            return f"a test set of {counted(len(self.splits[0].test), 'row')}"
        folds = f"{self.folds} {'' if self.data.classes is None else 'stratified '}folds"
        return folds if self.repeats == 1 else f"{folds}, repeated {self.repeats} times"

    def mean_and_error(self, splits: list[Split], scores: list[np.ndarray]) -> tuple[float, float]:
        """The mean over `splits` of their rows' `scores`, and its standard error."""
        weights = [self.scored.weights[split.test] for split in splits]
        means = np.array([np.average(s, weights=w) for s, w in zip(scores, weights, strict=True)])
        if self.test_set is not None or self.leaves_one_out:
            return float(means.mean()), test_set_error(np.stack(scores), weights[0])
        ratio = sum(len(s.test) for s in self.splits) / sum(len(s.train) for s in self.splits)
        return float(means.mean()), resampled_error(means, ratio)


def plan_splits(data: StudyData, test: Any, folds: Any, repeats: Any, train_sizes: Any, seed: int) -> Plan:
    test_set = None if test is None else read_test_set(test, data)
    repeats = whole_number("repeats", repeats, 1)
    if test_set is None and isinstance(folds, str):
        return _leaving_one_out(data, folds, repeats, train_sizes)
    if test_set is None:
        folds = DEFAULT_FOLDS if folds is None else whole_number("folds", folds, 2)
        splits, notes = _cross_validation(data, folds, repeats, seed)
        pools = splits
    else:
        if folds is not None:
            raise ValueError(
                say("Give {folds} or {test}, not both: a test set takes the place of the folds.")
            )
        if repeats > 1 and train_sizes is None:
            template = "With a test set there is nothing to repeat. {} {repeats}, or add {train_sizes}."
            raise ValueError(say(template, Wording("Drop", "Omit")))
        train, scored = np.flatnonzero(data.scorable), np.flatnonzero(test_set.scorable)
        pools = [Split(repeat, 0, train, scored) for repeat in range(repeats)]
        splits, left_out = pools[:1], len(test_set) - len(scored)
        notes = [f"Not scored, for lack of a label: {counted(left_out, 'test row')}."] if left_out else []
        if len(scored) > 1 and not are_counts(test_set.weights[scored]):
            notes.append(
                "The test weights sum to under 2, so they cannot be counts. Standard errors take them as "
                f"the relative importance of {counted(len(scored), 'row')}."
            )
    curves = {}
    if train_sizes is not None:
        rng = np.random.default_rng(seed)
        sizes = _sizes(train_sizes, data, min(len(pool.train) for pool in pools))
        orders = np.array([_stratified_order(pool.train, data.codes, sizes[-1], rng) for pool in pools])
        for size in sizes:
            subsets = zip(pools, np.sort(orders[:, :size]), strict=True)
            curves[size] = [Split(pool.repeat, pool.fold, rows, pool.test) for pool, rows in subsets]
    return Plan(data, test_set, splits, curves, repeats, notes)


def _leaving_one_out(data: StudyData, folds: str, repeats: int, train_sizes: Any) -> Plan:
    if folds.lower() != LEAVE_ONE_OUT:
        raise ValueError(say("{folds} must be a whole number, or 'loo' for leave-one-out, not {!r}.", folds))
    if repeats > 1 or train_sizes is not None:
        template = "{folds} leaves out one row at a time, so it has no use for {}. Give a number of folds."
        raise ValueError(say(template, Setting("repeats" if repeats > 1 else "train_sizes"), folds=folds))
    rows = np.flatnonzero(data.scorable)
    alone, notes = _lone_rows(data, rows)
    if alone.all():
        raise ValueError("Every class has a single row, so none can be left out. Give more rows.")
    return Plan(data, None, [Split(0, 0, rows, rows[~alone])], {}, 1, notes, leaves_one_out=True)


def _lone_rows(data: StudyData, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Held out, a class's only row would cost every model an infinite loss."""
    counts = np.bincount(data.codes[rows])
    single = "" if data.classes is None else listing(data.classes[counts == 1])
    notes = [f"A class with one row is always trained on and never scored: {single}."] if single else []
    return counts[data.codes[rows]] == 1, notes


def _cross_validation(data: StudyData, folds: int, repeats: int, seed: int) -> tuple[list[Split], list[str]]:
    rows = np.flatnonzero(data.scorable)
    counts = np.bincount(data.codes[rows])
    if folds > counts.max():
        where = "the data" if data.classes is None else "the largest class"
        template = "{folds} is more than the {} of {}. Use fewer folds, or give a {}."
        test = Wording("test set", "--test file")
        raise ValueError(say(template, counted(counts.max(), "row"), where, test, folds=folds))
    alone, notes = _lone_rows(data, rows)
    dealt = rows[~alone]
    if data.classes is not None and (rare := listing(data.classes[(counts > 1) & (counts < folds)])):
        notes.append(f"A class with fewer rows than folds is absent from some held-out sets: {rare}.")
    kind = RepeatedKFold if data.classes is None else RepeatedStratifiedKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        pairs = list(
            kind(n_splits=folds, n_repeats=repeats, random_state=seed).split(dealt, data.codes[dealt])
        )
    splits = [
        Split(number // folds, number % folds, np.union1d(dealt[train], rows[alone]), dealt[test])
        for number, (train, test) in enumerate(pairs)
    ]
    return splits, notes


def _stratified_order(rows: np.ndarray, codes: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` of `rows`, shuffled so that each long enough prefix has every class, in about its proportion."""
    rows = rng.permutation(rows)
    position, codes = np.empty(len(rows)), codes[rows]
    counts = np.bincount(codes)
    for code, count in enumerate(counts):
        members = np.flatnonzero(codes == code)
        position[members] = np.arange(0.5, count) / count
        position[members[0]] = 0
    early = np.flatnonzero(position <= (size + len(counts)) / len(rows))  # No later row can be among them.
    return rows[early[np.argsort(position[early], kind="stable")[:size]]]


def _sizes(train_sizes: Any, data: StudyData, most: int) -> list[int]:
    fewest, sizes = 2 if data.classes is None else len(data.classes), set()
    for given in one_or_many("train_sizes", train_sizes):
        if isinstance(given, Integral):
            size = int(given)
        elif isinstance(given, Real) and 0 < float(given) <= 1:
            size = round(float(given) * most)
        elif isinstance(given, Real) and float(given).is_integer():
            size = round(float(given))
        else:
            raise ValueError(
                say("{train_sizes} takes whole numbers of rows or fractions up to 1, not {!r}.", given)
            )
        if not fewest <= size <= most:
            template = "{train_sizes} asks for {}, but a training set here can have from {} to {}."
            raise ValueError(say(template, counted(size, "row"), fewest, most))
        sizes.add(size)
    return sorted(sizes)
