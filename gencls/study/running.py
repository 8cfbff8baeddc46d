"""Fit each candidate on each split, and keep what it predicted and how the fit went."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from gencls.progress import progress
from gencls.study.baselines import baseline_log_proba, seeded, weight_arguments
from gencls.study.batches import Scored, score_in_batches
from gencls.study.candidates import Candidate
from gencls.study.dataset import StudyData
from gencls.study.metrics import row_scores
from gencls.study.splits import Plan, Split

# From the worst to the best.
STATUSES = ("failed", "degenerate", "badly mixed", "not converged", "warned", "ok")


@dataclass(frozen=True)
class Outcome:
    """One fit. `scores` holds an (n_test,) array for each score, and is empty if the fit failed."""

    status: str
    note: str = ""
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    seconds: float = np.nan
    report: Any = None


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


def run_split(candidate: Candidate, plan: Plan, split: Split, seed: int) -> tuple[Outcome, Any]:
    """How the fit went, and the fitted estimator unless it failed."""
    return _attempt(candidate, plan.training_set(split), plan.scored.take(split.test), seed)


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
        final, fitted = _attempt(candidate, plan.data, None, seed)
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

    score_in_batches(candidate, plan, splits, keep, advance)
    outcomes = (outcome(fit, split) for fit, split in enumerate(splits))
    return {size: list(islice(outcomes, len(of_size))) for size, of_size in plan.curves.items()}


def _attempt(
    candidate: Candidate, train: StudyData, test: StudyData | None, seed: int
) -> tuple[Outcome, Any]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", r".* left out \d+ unlabelled")  # The study's notes say so, once.
        try:
            if not candidate.takes_unlabelled:
                train = train.labelled()
            X, *held_out = candidate.preparation.apply(train, [] if test is None else [test])
            estimator = seeded(candidate.estimator, seed)
            weights = weight_arguments(estimator, train.weights) if train.weighted else {}
            started = time.perf_counter()
            estimator.fit(X, train.labels, **weights)
            seconds = time.perf_counter() - started
            scores = {} if test is None else _score(candidate, estimator, held_out[0], test)
        except Exception as error:  # Whatever stops one model must not cost the others their results.
            kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            return Outcome("failed", _one_line(f"{kind}{error}")), None
    report = None if candidate.is_baseline else estimator.report_
    return Outcome(*_verdict(report, caught), scores, seconds, report), estimator


def _score(candidate: Candidate, estimator: Any, X: Any, test: StudyData) -> dict[str, np.ndarray]:
    if test.classes is None:
        return {"log_density": _without_nan(np.asarray(estimator.score_samples(X), dtype=float))}
    log_proba = baseline_log_proba(estimator, X) if candidate.is_baseline else estimator.predict_log_proba(X)
    if log_proba is None:
        return {"accuracy": (estimator.predict(X) == test.labels).astype(float)}
    column = {label: index for index, label in enumerate(estimator.classes_.tolist())}
    order = [column[label] for label in test.classes.tolist()]
    return row_scores(_without_nan(log_proba)[:, order], test.codes)


def _without_nan(predictions: np.ndarray) -> np.ndarray:
    if np.isnan(predictions).any():
        raise ValueError("Its predictions hold NaN.")
    return predictions


def _verdict(report: Any, caught: list[warnings.WarningMessage]) -> tuple[str, str]:
    # What libraries say to their developers tells nothing about this fit.
    unrelated = (DeprecationWarning, PendingDeprecationWarning, ResourceWarning)
    said = [_one_line(str(one.message)) for one in caught if not issubclass(one.category, unrelated)]
    if report is not None and report.degenerate:
        return "degenerate", _one_line(f"{report.degenerate}.")
    if report is not None and not report.converged:
        status = "not converged" if report.r_hat is None else "badly mixed"
        return status, said[0] if said else f"The solver stopped after {report.n_iter} steps."
    return ("warned", said[0]) if said else ("ok", "")


def _one_line(message: str, most: int = 400) -> str:
    line = " ".join(message.split())
    return line if len(line) <= most else line[: most - 3] + "..."
