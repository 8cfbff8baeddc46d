"""Folds of independent rows."""

import warnings

import numpy as np
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from gencls.checks import listing
from gencls.messages import Wording, say
from gencls.study.design.dataset import StudyData
from gencls.study.design.plan import LEAVE_ONE_OUT, Plan, Split
from gencls.study.options import counted

OF_RARE_CLASSES = "The least populated class|The number of unique classes"
"""scikit-learn's warnings, which a study's notes replace."""


def leaving_one_out(data: StudyData) -> Plan:
    rows = np.flatnonzero(data.scorable)
    alone, notes = _lone_rows(data, rows)
    if alone.all():
        raise ValueError("Every class has a single row, so none can be left out. Give more rows.")
    return Plan(data, [Split(0, 0, rows, rows[~alone])], LEAVE_ONE_OUT, "each row, left out in turn", notes)


def stratified_folds(data: StudyData, folds: int, repeats: int, seed: int) -> Plan:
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
        warnings.filterwarnings("ignore", OF_RARE_CLASSES)
        pairs = list(
            kind(n_splits=folds, n_repeats=repeats, random_state=seed).split(dealt, data.codes[dealt])
        )
    splits = [
        Split(number // folds, number % folds, np.union1d(dealt[train], rows[alone]), dealt[test])
        for number, (train, test) in enumerate(pairs)
    ]
    return Plan(data, splits, folds, described(data, folds, repeats), notes, repeats)


def described(data: StudyData, folds: int, repeats: int, of: str = "") -> str:
    once = f"{folds} {'' if data.classes is None else 'stratified '}folds{of}"
    return once if repeats == 1 else f"{once}, repeated {repeats} times"


def _lone_rows(data: StudyData, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Held out, a class's only row would cost every model an infinite loss."""
    counts = np.bincount(data.codes[rows])
    single = "" if data.classes is None else listing(data.classes[counts == 1])
    notes = [f"A class with one row is always trained on and never scored: {single}."] if single else []
    return counts[data.codes[rows]] == 1, notes
