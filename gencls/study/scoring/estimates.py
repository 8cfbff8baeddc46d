"""A score's mean over a study's splits, with what its standard error and paired differences come from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gencls.exceptions import warn
from gencls.hearing import hearing
from gencls.study.design.plan import Plan, Split, by_repeat
from gencls.study.scoring.metrics import (
    RESPONSES,
    calibration_error,
    jackknife_error,
    resampled_error,
    test_set_error,
)
from gencls.study.scoring.replay import HeldOut
from gencls.study.scoring.scorers import Scoring, own_scores

MOST_JACKKNIFE_PARTS = 50  # A scorer runs once for each. The error is then known to about a tenth.
Scores = dict[str, np.ndarray]
"""One fit's, for each of its held-out rows."""


def _unknown(parts: np.ndarray) -> float:
    return np.nan


@dataclass(frozen=True)
class Estimate:
    """`parts` line up with those of any other row of the table, and `error_of` them is the standard error.

    `by_split` is None unless each split has a value of its own.
    """

    mean: float = np.nan
    parts: np.ndarray = field(default_factory=lambda: np.zeros(1))
    error_of: Callable[[np.ndarray], float] = _unknown
    by_split: np.ndarray | None = None
    trouble: str = ""

    @property
    def error(self) -> float:
        return self.error_of(self.parts)

    def __sub__(self, other: "Estimate") -> "Estimate":
        if np.isnan(self.mean):
            return Estimate()
        return Estimate(self.mean - other.mean, self.parts - other.parts, self.error_of)


def estimate_all(
    plan: Plan, scoring: Scoring, splits: list[Split], fits: list[Scores], with_jackknife: bool
) -> dict[str, Estimate]:
    """Every score of the `fits` to these `splits`. A mean over only those that worked would mislead."""
    found = {}
    for name in [*own_scores(plan.data.classes is None), *scoring.scorers]:
        if name == "ece":
            found[name] = Estimate(mean_calibration_error(plan, splits, fits))
        elif name in scoring.classes:
            score = partial(_replayed, scoring.scorers[name], scoring.classes[name], plan)
            found[name] = _of_scorer(name, score, plan, splits, fits, with_jackknife)
        else:
            found[name] = _of_rows(name, plan, splits, fits)
            if name in scoring.scorers and plan.has_one_held_out_set and not plan.leaves_one_out:
                found[name] = replace(found[name], error_of=_unknown)  # Its rows all hold the one value.
    return found


def is_pooled(plan: Plan) -> bool:
    """Whether scorers get all of a repeat's folds at once, since some fold alone lacks a class."""
    counts = [len(np.unique(plan.scored.codes[split.test])) for split in plan.splits]
    scored = np.unique(plan.scored.codes[np.concatenate([split.test for split in plan.splits])])
    return min(counts) < len(scored) and len(by_repeat(plan.splits)) < len(plan.splits)


def mean_calibration_error(plan: Plan, splits: list[Split], fits: list[Scores]) -> float:
    """Pooled within a repeat: a single fold has too few rows in a bin."""
    if not all("confidence" in fit for fit in fits):
        return np.nan
    repeats = (joined(splits, fits, members, ("confidence", "accuracy")) for members in by_repeat(splits))
    weights = plan.scored.weights
    errors = [calibration_error(of["confidence"], of["accuracy"], weights[rows]) for rows, of in repeats]
    return float(np.mean(errors))


def joined(splits: list[Split], fits: list[Scores], members: Any, names: Any) -> tuple[np.ndarray, Scores]:
    """The held-out rows of some splits, and such of these scores as all their fits have."""
    shared = [name for name in names if all(name in fits[at] for at in members)]
    scores = {name: np.concatenate([fits[at][name] for at in members]) for name in shared}
    return np.concatenate([splits[at].test for at in members]), scores


def _over_splits(plan: Plan, means: np.ndarray) -> Estimate:
    ratio = sum(len(split.test) for split in plan.splits) / sum(len(split.train) for split in plan.splits)
    return Estimate(float(means.mean()), means, partial(resampled_error, test_to_train=ratio), means)


def _of_rows(name: str, plan: Plan, splits: list[Split], fits: list[Scores]) -> Estimate:
    weights = [plan.scored.weights[split.test] for split in splits]
    pairs = zip(fits, weights, strict=True)
    means = np.array([np.average(fit[name], weights=w) if name in fit else np.nan for fit, w in pairs])
    if not plan.has_one_held_out_set or np.isnan(means).any():
        return _over_splits(plan, means)
    by_row = np.stack([fit[name] for fit in fits])
    return Estimate(float(means.mean()), by_row, partial(test_set_error, weights=weights[0]), means)


def _of_scorer(
    name: str,
    score: Callable[[np.ndarray, Scores, np.ndarray], float],
    plan: Plan,
    splits: list[Split],
    fits: list[Scores],
    with_jackknife: bool,
) -> Estimate:
    is_by_split = not is_pooled(plan)
    units = [[at] for at in range(len(splits))] if is_by_split else by_repeat(splits)
    sets = [joined(splits, fits, members, RESPONSES) for members in units]

    def values(is_kept: np.ndarray) -> np.ndarray:
        return np.array([score(rows, said, np.flatnonzero(is_kept[rows])) for rows, said in sets])

    with hearing() as heard:
        whole = values(np.ones(len(plan.scored), bool))
    trouble = f"{name}: {' '.join(str(heard[0]).split())}" if heard else ""
    if is_by_split and not plan.has_one_held_out_set:
        return replace(_over_splits(plan, whole), trouble=trouble)
    found = Estimate(float(whole.mean()), by_split=whole if is_by_split else None, trouble=trouble)
    if not with_jackknife or np.isnan(found.mean):
        return found
    part = _jackknife_parts(plan)
    with hearing():
        replicates = np.array([values(part != left_out).mean() for left_out in range(part.max() + 1)])
    return replace(found, parts=replicates, error_of=jackknife_error)


def _jackknife_parts(plan: Plan) -> np.ndarray:
    """The held-out rows, or their groups, dealt at random into a few parts. Any other row is in none."""
    rows = np.unique(np.concatenate([split.test for split in plan.splits]))
    unit = np.arange(len(rows)) if plan.groups is None else pd.factorize(plan.groups[rows])[0]
    part = np.full(len(plan.scored), -1)
    part[rows] = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % MOST_JACKKNIFE_PARTS
    return part


def _replayed(
    scorer: Callable[..., Any],
    classes: np.ndarray,
    plan: Plan,
    rows: np.ndarray,
    said: Scores,
    kept: np.ndarray,
) -> float:
    if not said:  # A fit failed, and its note says why.
        return np.nan
    data, rows = plan.scored, rows[kept]
    weights = {"sample_weight": data.weights[rows]} if data.weighted else {}
    try:
        return float(scorer(HeldOut(said, classes), kept, classes[data.codes[rows]], **weights))
    except Exception as error:  # Whatever stops one score must not cost the study the others.
        lacks_response = isinstance(error, AttributeError) and "log_proba" not in said
        warn("It needs probabilities." if lacks_response else str(error))
        return np.nan
