"""Scoring a candidate on every row, left out in turn: from its statistics, in batches, or fit by fit."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gencls.estimators.access import fit_of, is_built_in, recipe_of
from gencls.fitting.left_out.exact import has_formula
from gencls.fitting.left_out.refits import LeftOut
from gencls.messages import Row, for_reader, say
from gencls.study.design.plan import Plan, Split
from gencls.study.rivals.candidates import Candidate
from gencls.study.running.batches import Scored, score_in_batches
from gencls.study.running.held_out import needs_estimators
from gencls.study.running.outcome import Outcome, run_split
from gencls.study.scoring.metrics import row_scores

POSITIONS_AT_A_TIME = 2**23


def run_left_out(
    candidate: Candidate, plan: Plan, seed: int, whole: tuple[Any, Any], advance: Callable[[int], None]
) -> Outcome:
    """`whole` is how the fit to all rows went and its estimator, either of which may be None."""
    (split,), (final, estimator) = plan.splits, whole
    fits: list[Outcome | None] = [None] * len(split.test)
    scores: dict[str, np.ndarray] = {}

    def keep(places: Any, outcome: Outcome, own: dict[str, np.ndarray]) -> None:
        for place in places:
            fits[place] = outcome
        for name, values in own.items():
            scores.setdefault(name, np.full((len(fits), *values.shape[1:]), np.nan))[places] = values

    if is_built_in(estimator) and has_formula(fit_of(estimator)) and not needs_estimators(plan.scorers):
        data = plan.data
        found = LeftOut.around(fit_of(estimator), recipe_of(estimator), data.X, data.labels, data.weights)
        log_proba = found.log_proba[split.test]
        known = np.flatnonzero(~np.isnan(log_proba[:, 0]))
        keep(known, final, row_scores(log_proba[known], data.codes[split.test[known]]))
        advance(len(known))
    rest = np.flatnonzero([fit is None for fit in fits])
    for places in np.array_split(rest, 1 + len(rest) * len(split.train) // POSITIONS_AT_A_TIME):
        splits = [Split(0, 0, split.train[split.train != row], row[None]) for row in split.test[places]]
        batches, started = list[Scored](), time.perf_counter()
        score_in_batches(candidate, plan, splits, batches.append, advance)
        seconds = (time.perf_counter() - started) / max(1, sum(len(batch.fits) for batch in batches))
        for batch in batches:
            outcome = Outcome("ok", seconds=seconds, report=final and final.report)
            keep(places[batch.fits], outcome, {name: rows[:, 0] for name, rows in batch.scores.items()})
        for place, one in zip(places, splits, strict=True):
            if fits[place] is None:
                outcome = _naming_its_row(run_split(candidate, plan, one, seed)[0], plan, int(one.test[0]))
                keep([place], outcome, outcome.scores)
                advance(1)
    parts = tuple(fit for fit in fits if fit is not None)
    return Outcome.of_rows(parts, scores)


def _naming_its_row(outcome: Outcome, plan: Plan, row: int) -> Outcome:
    if outcome.status == "ok":
        return outcome
    which = for_reader(plan.data.with_users_rows(say("{} left out:", Row(row, is_subject=True))))
    return replace(outcome, note=f"{which} {outcome.note}")
