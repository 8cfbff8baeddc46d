"""Folds that keep each patient, site or other group of rows on one side."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, StratifiedGroupKFold

from gencls.checks import listing
from gencls.data.labels import encode_labels, read_labels
from gencls.data.order import warn_of_row_order
from gencls.exceptions import warn
from gencls.messages import Row, say
from gencls.study.design.dataset import StudyData
from gencls.study.design.folds import OF_RARE_CLASSES, described
from gencls.study.design.plan import LEAVE_ONE_OUT, Plan, Split, labelled_split
from gencls.study.options import counted

CAVEAT = (
    "The standard errors take the held-out sets for random draws of like groups, and each set counts the "
    "same whatever its size. With few or unequal groups they are only a guide."
)


def read_groups(groups: Any, X: Any, data: StudyData) -> np.ndarray:
    """The group of every row of the user's X, those of weight 0 too."""
    labels = read_labels(groups, data.n_given, "groups")
    warn_of_row_order(X, groups=groups)
    if len(missing := data.positions[pd.isna(labels[data.positions])]):
        raise ValueError(say("{groups} has no value{}. Give every row a group.", Row(int(missing[0]))))
    if (name := getattr(groups, "name", None)) is not None and name in (data.cells.names or ()):
        warn(
            f"The column {name!r} holds the groups, and is a feature too. "
            f"Use X.pop({name!r}) if it is not one."
        )
    return labels


def grouped_folds(data: StudyData, groups: np.ndarray, folds: int | None, repeats: int, seed: int) -> Plan:
    """With no number of `folds`, each group is one."""
    groups = groups[data.positions]
    codes, rows = encode_labels(groups)[1], np.flatnonzero(data.scorable)
    n_groups = len(np.unique(codes[rows]))
    if n_groups < (folds or 2):
        template = "{groups} has {} with rows to score, too few for {} folds. {}"
        remedy = say("Use fewer {folds}.") if n_groups > 1 else "At least two are needed."
        raise ValueError(say(template, counted(n_groups, "group"), folds or 2, remedy))
    # Groups of different sizes may be dealt the same way whatever the seed, and that is no repeat.
    deals = {
        frozenset(held_out := _deal(data, codes, rows, folds, (seed + repeat) % 2**32)): held_out
        for repeat in range(repeats)
    }
    splits, unseen = list[Split](), set[int]()
    for repeat, held_out in enumerate(deals.values()):
        for fold, members in enumerate(held_out):
            is_out = np.isin(codes, members)
            split = labelled_split(data, repeat, fold, np.flatnonzero(~is_out), np.flatnonzero(is_out))
            is_learnt = np.isin(data.codes[split.test], data.codes[split.train])
            unseen.update(data.codes[split.test[~is_learnt]].tolist())
            splits += [split._replace(test=split.test[is_learnt])] if is_learnt.any() else []
    if not splits:
        raise ValueError(say("No class occurs on both sides of a split. Is {groups} the same as {y}?"))
    notes = [CAVEAT]
    if unseen and data.classes is not None:
        lone = listing(data.classes[sorted(unseen)])
        notes.append(f"A class is not scored in a split that holds out all of its groups: {lone}.")
    if len(deals) < repeats:
        notes.append(f"The {repeats} repeats dealt the groups in only {counted(len(deals), 'way')}.")
    of_groups = counted(n_groups, "group")
    if folds is None:
        return Plan(
            data, splits, LEAVE_ONE_OUT, f"each of {of_groups}, left out in turn", notes, groups=groups
        )
    description = described(data, len(held_out), len(deals), f" of {of_groups}")
    return Plan(data, splits, folds, description, notes, repeats, groups=groups)


def _deal(
    data: StudyData, groups: np.ndarray, rows: np.ndarray, folds: int | None, seed: int
) -> list[tuple[int, ...]]:
    """The groups that each fold holds out."""
    kind = GroupKFold if data.classes is None else StratifiedGroupKFold
    splitter = LeaveOneGroupOut() if folds is None else kind(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", OF_RARE_CLASSES)
        pairs = splitter.split(rows, data.codes[rows], groups[rows])
        return [tuple(np.unique(groups[rows[test]]).tolist()) for _, test in pairs if len(test)]
