"""Running a study: each candidate on each split, on all rows, and along its learning curve."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from gencls.progress import progress
from gencls.study.batches import Scored, score_in_batches
from gencls.study.candidates import Candidate
from gencls.study.outcome import Outcome, attempt, run_split
from gencls.study.splits import Plan, Split


@dataclass(frozen=True)
class Record:
    """Everything a candidate did: an outcome per split, and for a gencls model a fit to all rows."""

    candidate: Candidate
    outcomes: list[Outcome]
    curves: dict[int, list[Outcome]]
    final: Outcome | None
    fitted: Any


@dataclass(frozen=True)
class Study:
    plan: Plan
    records: list[Record]
    seed: int

    @property
    def is_density(self) -> bool:
        return self.plan.data.classes is None


def run_study(candidates: list[Candidate], plan: Plan, seed: int) -> Study:
    per_candidate = len(plan.splits) + len(plan.curve_splits) + 1
    with progress("Comparing", len(candidates) * per_candidate) as advance:
        return Study(plan, [_run_candidate(one, plan, seed, advance) for one in candidates], seed)


def _run_candidate(candidate: Candidate, plan: Plan, seed: int, advance: Callable[[int], None]) -> Record:
    outcomes = []
    for split in plan.splits:
        outcome, fitted = run_split(candidate, plan, split, seed)
        outcomes.append(outcome)
        advance(1)
    final: Outcome | None = outcomes[-1]  # With a test set, the one split has trained on all rows.
    if candidate.is_baseline:
        final, fitted = None, None
    elif plan.test_set is None:
        final, fitted = attempt(candidate, plan.data, None, seed)
    advance(1)
    return Record(candidate, outcomes, _run_curves(candidate, plan, seed, outcomes, advance), final, fitted)


def _run_curves(
    candidate: Candidate, plan: Plan, seed: int, whole: list[Outcome], advance: Callable[[int], None]
) -> dict[int, list[Outcome]]:
    """`whole` has the outcomes of the plan's own splits, which a subset of full size need not repeat."""
    splits, known = plan.curve_splits, {}

    def keep(batch: Scored) -> None:
        for index, fit in enumerate(batch.fits):
            own = {name: rows[index, : len(splits[fit].test)] for name, rows in batch.scores.items()}
            known[fit] = Outcome("ok", scores=own)

    def outcome(fit: int, split: Split) -> Outcome:
        if fit in known:
            return known[fit]
        advance(1)
        if len(split.train) == len(plan.splits[fit % len(whole)].train):
            return whole[fit % len(whole)]
        return run_split(candidate, plan, split, seed)[0]

    if plan.data.refusal is None:  # A batch would skip the column that a single fit refuses.
        score_in_batches(candidate, plan, splits, keep, advance)
    outcomes = (outcome(fit, split) for fit, split in enumerate(splits))
    return {size: list(islice(outcomes, len(of_size))) for size, of_size in plan.curves.items()}
