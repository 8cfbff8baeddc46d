"""Running a study: each candidate on each split, on all rows, and along its learning curve."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

from gencls.compute.devices import in_parallel, on_cpu
from gencls.compute.matrix import MOST_CELLS_COPIED
from gencls.compute.rows import subsets_of
from gencls.estimators.access import is_built_in
from gencls.fitting.routes.route import route_of
from gencls.fitting.sweep import sweeping
from gencls.hearing import hearing
from gencls.progress import progress
from gencls.result import Params
from gencls.settings import Solver
from gencls.study.design.plan import Plan, Split
from gencls.study.rivals.candidates import Candidate
from gencls.study.rivals.pipelines import last_step
from gencls.study.running.batches import Scored, score_in_batches
from gencls.study.running.held_out import needs_estimators
from gencls.study.running.left_out import run_left_out
from gencls.study.running.outcome import Outcome, attempt, run_split
from gencls.study.scoring.metrics import RESPONSES
from gencls.study.scoring.scorers import Scoring
from gencls.text import printable

T = TypeVar("T")
Job = tuple[Candidate, Split | None]
"""With no split, it is the fit to all rows."""


@dataclass(frozen=True)
class Record:
    """Everything a candidate did: an outcome per split, and for a gencls model a fit to all rows."""

    candidate: Candidate
    outcomes: list[Outcome]
    curves: dict[int, list[Outcome]]
    final: Outcome | None
    fitted: Any

    @property
    def last_step(self) -> Any:
        """The gencls estimator in `fitted`, which may be a pipeline."""
        return last_step(self.fitted)


@dataclass(frozen=True)
class Study:
    plan: Plan
    scoring: Scoring
    records: list[Record]
    seed: int

    @property
    def is_density(self) -> bool:
        return self.plan.data.classes is None


def run_study(candidates: list[Candidate], plan: Plan, scoring: Scoring, seed: int) -> Study:
    plan = replace(plan, scorers=scoring.scorers)
    held_out = len(plan.splits[0].test) if plan.leaves_one_out else len(plan.splits)
    per_candidate = held_out + len(plan.curve_splits) + 1
    n_fits, n_rows = len(candidates) * per_candidate, plan.data.X.shape[0]
    last_answers: dict[tuple[str, int], Params] = {}  # A model's rows take each split one after another.
    with progress("Comparing", n_fits) as advance, hearing(), subsets_of(n_rows):

        def fit(job: Job) -> tuple[Outcome, Any]:
            candidate, split = job
            advance(0, printable(" ".join(candidate.key)))
            if split is None:
                done = attempt(candidate, plan.data, None, seed, {})
            else:
                with sweeping(last_answers.setdefault((candidate.model, id(split)), {})):
                    done = run_split(candidate, plan, split, seed)
            advance(1)
            return done if split is None or plan.test_set is not None else (done[0], None)

        # The fits to all rows are not timed, so they go side by side, and most compiling with them.
        own = [one for one in candidates if not one.is_baseline and plan.test_set is None]
        advance(len(candidates) - len(own))
        finals = dict(
            zip((one.key for one in own), _all_of(fit, [(one, None) for one in own], plan), strict=True)
        )
        records = []
        for one in candidates:
            if plan.leaves_one_out:
                advance(0, printable(" ".join(one.key)))
                whole = finals.get(one.key, (None, None))
                records.append(Record(one, [run_left_out(one, plan, seed, whole, advance)], {}, *whole))
                continue
            jobs: list[Job] = [(one, split) for split in plan.splits]
            done = _all_of(fit, jobs, plan) if _runs_compiled_chains(one) else list(map(fit, jobs))
            outcomes = [outcome for outcome, _ in done]
            # With a test set, the one split has trained on all rows.
            final, fitted = (None, None) if one.is_baseline else finals.get(one.key, done[-1])
            records.append(
                Record(one, outcomes, _run_curves(one, plan, seed, outcomes, advance), final, fitted)
            )
        return Study(plan, scoring, records, seed)


def _all_of(fit: Callable[[Job], T], jobs: list[Job], plan: Plan) -> list[T]:
    """Side by side, unless they are large or hold code of the user's, which may not expect threads."""
    is_small = math.prod(plan.data.X.shape) <= MOST_CELLS_COPIED
    if (
        jobs
        and is_small
        and on_cpu()
        and not needs_estimators(plan.scorers)
        and all(is_built_in(one.estimator) and not one.is_own_program for one, _ in jobs)
    ):
        return in_parallel(fit, jobs)
    return list(map(fit, jobs))


def _runs_compiled_chains(candidate: Candidate) -> bool:
    """Those keep one core busy and leave Python free, so running several hardly changes their times."""
    solver = getattr(candidate.estimator, "solver", None)
    return isinstance(solver, Solver) and route_of(solver).has_chains and route_of(solver).is_generic


def _run_curves(
    candidate: Candidate, plan: Plan, seed: int, whole: list[Outcome], advance: Callable[[int], None]
) -> dict[int, list[Outcome]]:
    """`whole` has the outcomes of the plan's own splits, which a subset of full size need not repeat."""
    splits, known = plan.curve_splits, {}

    def lean(scores: dict[str, Any]) -> dict[str, Any]:
        """Only a scorer reads a curve's predictions, and they may be many."""
        return {name: rows for name, rows in scores.items() if plan.scorers or name not in RESPONSES}

    def keep(batch: Scored) -> None:
        for index, fit in enumerate(batch.fits):
            own = {name: rows[index, : len(splits[fit].test)] for name, rows in lean(batch.scores).items()}
            known[fit] = Outcome("ok", scores=own)

    def outcome(fit: int, split: Split) -> Outcome:
        if fit in known:
            return known[fit]
        advance(1)
        if len(split.train) == len(plan.splits[fit % len(whole)].train):
            return whole[fit % len(whole)]
        done = run_split(candidate, plan, split, seed)[0]
        return replace(done, scores=lean(done.scores))

    score_in_batches(candidate, plan, splits, keep, advance)
    outcomes = (outcome(fit, split) for fit, split in enumerate(splits))
    return {size: list(islice(outcomes, len(of_size))) for size, of_size in plan.curves.items()}
