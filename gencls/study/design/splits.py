"""From a study's arguments to its plan."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gencls.messages import Setting, Wording, say
from gencls.study.design.dataset import StudyData, read_test_set
from gencls.study.design.folds import leaving_one_out, stratified_folds
from gencls.study.design.groups import grouped_folds, read_groups
from gencls.study.design.plan import LEAVE_ONE_OUT, Plan, Split
from gencls.study.design.splitters import users_splits
from gencls.study.design.subsets import nested_subsets
from gencls.study.options import counted, whole_number

DEFAULT_FOLDS = 5


def plan_splits(
    data: StudyData,
    given: tuple[Any, Any],
    *,
    test: Any,
    folds: Any,
    groups: Any,
    repeats: Any,
    train_sizes: Any,
    seed: int,
) -> Plan:
    """`given` is X and y as the user gave them, which is how a splitter gets them."""
    repeats = whole_number("repeats", repeats, 1)
    if test is None:
        groups = None if groups is None else read_groups(groups, given[0], data)
        plan = _cross_validation(data, given, folds, groups, repeats, train_sizes, seed)
        pools = plan.splits
    else:
        plan = _on_test_set(data, test, folds, groups, repeats, train_sizes)
        pools = [plan.splits[0]._replace(repeat=repeat) for repeat in range(repeats)]
    if train_sizes is None:
        return plan
    return replace(plan, curves=nested_subsets(data, pools, train_sizes, seed))


def _cross_validation(
    data: StudyData,
    given: tuple[Any, Any],
    folds: Any,
    groups: np.ndarray | None,
    repeats: int,
    train_sizes: Any,
    seed: int,
) -> Plan:
    if isinstance(folds, str):
        if folds.lower() != LEAVE_ONE_OUT:
            kinds = Wording("a whole number, a scikit-learn splitter", "a whole number")
            raise ValueError(say("{folds} must be {}, or 'loo' for leave-one-out, not {!r}.", kinds, folds))
        if repeats > 1 or (train_sizes is not None and groups is None):
            template = "{folds} leaves out one {} at a time, so it has no use for {}. Give a number of folds."
            unused = Setting("repeats" if repeats > 1 else "train_sizes")
            raise ValueError(say(template, "row" if groups is None else "group", unused, folds=folds))
        return leaving_one_out(data) if groups is None else grouped_folds(data, groups, None, 1, seed)
    if hasattr(folds, "split") or isinstance(folds, Iterable):
        if repeats > 1:
            raise ValueError("A splitter makes its own repeats, as RepeatedKFold does. Drop repeats.")
        return users_splits(data, given, folds, groups, seed)
    folds = DEFAULT_FOLDS if folds is None else whole_number("folds", folds, 2)
    if groups is None:
        return stratified_folds(data, folds, repeats, seed)
    return grouped_folds(data, groups, folds, repeats, seed)


def _on_test_set(data: StudyData, test: Any, folds: Any, groups: Any, repeats: int, train_sizes: Any) -> Plan:
    test_set = read_test_set(test, data)
    if folds is not None or groups is not None:
        template = "Give {} or {test}, not both: a test set takes the place of the folds."
        raise ValueError(say(template, Setting("groups" if folds is None else "folds")))
    if repeats > 1 and train_sizes is None:
        template = "With a test set there is nothing to repeat. {} {repeats}, or add {train_sizes}."
        raise ValueError(say(template, Wording("Drop", "Omit")))
    split = Split(0, 0, np.flatnonzero(data.scorable), np.flatnonzero(test_set.scorable))
    left_out = len(test_set) - len(split.test)
    notes = [f"Not scored, for lack of a label: {counted(left_out, 'test row')}."] if left_out else []
    return Plan(
        data, [split], None, f"a test set of {counted(len(split.test), 'row')}", notes, repeats, test_set
    )
