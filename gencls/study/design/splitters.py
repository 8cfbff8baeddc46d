"""The splits of a scikit-learn splitter, or of a list of the user's own."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gencls.checks import listing
from gencls.data.labels import class_codes, read_labels
from gencls.study.design import groups as grouped
from gencls.study.design.dataset import StudyData
from gencls.study.design.folds import OF_RARE_CLASSES
from gencls.study.design.plan import Plan, Split, labelled_split
from gencls.study.options import counted

NOT_RANDOM = (
    "The standard errors are corrected for random splits of independent rows. These splits are not known to "
    "be random, so they are only a guide."
)
ONE_SET_OF_GROUPS = (
    "The standard errors of the usual scores take a group's rows for independent, so they are too small."
)


def users_splits(
    data: StudyData, given: tuple[Any, Any], folds: Any, groups: np.ndarray | None, seed: int
) -> Plan:
    """As in `cross_validate`, the splitter sees every row. Those of weight 0 are taken out afterwards."""
    X, y = given
    places = np.full(data.n_given, -1)
    places[data.positions] = np.arange(len(data))
    is_splitter = hasattr(folds, "split")
    is_random = hasattr(folds, "random_state") and getattr(folds, "shuffle", True)
    if is_random and folds.random_state is None:
        folds = copy.copy(folds)
        folds.random_state = seed
    pairs = _split(folds, X, _labels(y, len(places), data), groups) if is_splitter else list(folds)
    groups = None if groups is None else groups[data.positions]
    splits = list(_numbered(data, [_positions(pair, places) for pair in pairs]))
    if not splits:
        raise ValueError("folds gave no split with a labelled row to score.")
    _refuse_leaks(data, splits, groups)

    notes = _unlearnt_classes(data, splits)
    if idle := len(pairs) - len(splits):
        notes.append(f"Left out, with no labelled row to score: {counted(idle, 'split')}.")
    if len(splits) > 1 and (groups is not None or not is_random):
        notes.insert(0, NOT_RANDOM if groups is None else grouped.CAVEAT)
    elif groups is not None:
        notes.insert(0, ONE_SET_OF_GROUPS)
    description = counted(len(splits), "split") + (
        f" by {type(folds).__name__}" if is_splitter else ", as given"
    )
    has_repr = is_splitter and type(folds).__repr__ is not object.__repr__
    recorded = " ".join(repr(folds).split()) if has_repr else description
    return Plan(data, splits, recorded, description, notes, groups=groups)


def _labels(y: Any, n: int, data: StudyData) -> Any:
    """scikit-learn takes no missing label, so those become a class of their own."""
    if y is None:
        return None
    labels = read_labels(y, n)
    if pd.isna(labels).any():
        return pd.factorize(labels)[0] if data.classes is None else class_codes(labels, data.classes)
    return np.array(labels.tolist()) if labels.dtype == object else labels


def _split(splitter: Any, X: Any, y: Any, groups: np.ndarray | None) -> list[Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f"{OF_RARE_CLASSES}|The groups parameter is ignored")
        try:
            return list(splitter.split(X, y, groups))
        except (TypeError, ValueError) as error:
            kind = splitter if isinstance(splitter, type) else type(splitter)
            hint = f" Pass an object, as in {kind.__name__}()." if kind is splitter else ""
            raise ValueError(f"folds={kind.__name__} could not split the rows: {error}{hint}") from error


def _positions(pair: Any, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Among the rows that have weight."""
    try:
        train, test = (places[np.asarray(side, None if len(side) else int)] for side in pair)
        if train.ndim == test.ndim == 1:
            return train[train >= 0], test[test >= 0]
        reason = "A side has several axes."
    except (IndexError, TypeError, ValueError) as error:
        reason = str(error)
    raise ValueError(
        f"Each of the folds must be (train, test), two lists of positions among the {len(places)} rows. "
        f"{reason}"
    )


def _numbered(data: StudyData, pairs: list[tuple[np.ndarray, np.ndarray]]) -> Iterator[Split]:
    """A new repeat begins whenever a row is held out again."""
    repeat, fold, was_held_out = 0, 0, np.zeros(len(data), bool)
    for train, test in pairs:
        if was_held_out[test].any():
            repeat, fold, was_held_out = repeat + 1, 0, np.zeros(len(data), bool)
        was_held_out[test] = True
        if len((split := labelled_split(data, repeat, fold, train, test)).test):
            yield split
        fold += 1


def _refuse_leaks(data: StudyData, splits: list[Split], groups: np.ndarray | None) -> None:
    units, names = (np.arange(len(data)), data.positions) if groups is None else pd.factorize(groups)
    for number, split in enumerate(splits):
        if not len(split.train):
            raise ValueError(f"Split {number} of folds has no labelled row to train on.")
        is_held_out = np.zeros(len(names), bool)
        is_held_out[units[split.test]] = True
        trained = units[np.concatenate([split.train, split.unlabelled])]
        if len(both := names[np.unique(trained[is_held_out[trained]])]):
            what, remedy = (
                ("row", "")
                if groups is None
                else ("group", " Use a splitter for groups, such as GroupKFold.")
            )
            raise ValueError(f"Split {number} of folds has the {what} {listing(both)} on both sides.{remedy}")


def _unlearnt_classes(data: StudyData, splits: list[Split]) -> list[str]:
    lacking = [np.setdiff1d(data.codes[split.test], data.codes[split.train]) for split in splits]
    if data.classes is None or not (count := sum(len(codes) > 0 for codes in lacking)):
        return []
    return [
        f"In {count} of {counted(len(splits), 'split')} a held-out class has no training row, so it gets "
        f"probability 0: {listing(data.classes[np.unique(np.concatenate(lacking))])}. A stratified splitter "
        "avoids that."
    ]
