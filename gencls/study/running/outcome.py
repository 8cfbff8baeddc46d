"""One fit of a candidate: what it predicted, and how it went."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from gencls.hearing import hearing
from gencls.messages import AboutTheData, for_reader, message_of
from gencls.study.design.dataset import StudyData
from gencls.study.design.plan import Plan, Split
from gencls.study.rivals.baselines import seeded, with_usable_labels
from gencls.study.rivals.candidates import Candidate
from gencls.study.rivals.pipelines import last_step, with_settings
from gencls.study.rivals.weighting import fit_weighted
from gencls.study.running.held_out import Scorers, held_out_scores

# From the worst to the best.
STATUSES = ("failed", "degenerate", "badly mixed", "not converged", "warned", "ok")


@dataclass(frozen=True)
class Outcome:
    """One fit. `scores` holds an (n_test,) array for each score, and is empty if the fit failed.

    Under leave-one-out it stands for a fit without each row, and `by_row` has those.
    """

    status: str
    note: str = ""
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    seconds: float = np.nan
    report: Any = None
    by_row: "ByRow | None" = None

    @classmethod
    def of_rows(cls, fits: tuple["Outcome", ...], scores: dict[str, np.ndarray]) -> "Outcome":
        worst = min((fit.status for fit in fits), key=STATUSES.index)
        return cls(worst, scores={} if worst == "failed" else scores, by_row=ByRow(fits, scores))


class ByRow(NamedTuple):
    """A row's scores are NaN if its fit failed."""

    fits: tuple[Outcome, ...]
    scores: dict[str, np.ndarray]


def each_fit(outcomes: list[Outcome]) -> list[Outcome]:
    return [fit for outcome in outcomes for fit in (outcome.by_row.fits if outcome.by_row else [outcome])]


def run_split(candidate: Candidate, plan: Plan, split: Split, seed: int) -> tuple[Outcome, Any]:
    """How the fit went, and the fitted estimator unless it failed."""
    return attempt(candidate, plan.training_set(split), plan.scored.take(split.test), seed, plan.scorers)


def attempt(
    candidate: Candidate, train: StudyData, test: StudyData | None, seed: int, scorers: Scorers
) -> tuple[Outcome, Any]:
    outcome, fitted = _attempt(candidate, train, test, seed, scorers)
    if outcome.status == "badly mixed" and candidate.next_solver is not None:
        estimator = with_settings(candidate.estimator, solver=candidate.next_solver)
        return _attempt(replace(candidate, estimator=estimator), train, test, seed, scorers)
    return outcome, fitted


def _attempt(
    candidate: Candidate, train: StudyData, test: StudyData | None, seed: int, scorers: Scorers
) -> tuple[Outcome, Any]:
    with hearing() as caught:
        in_use = None  # The rows that an error would count within.
        try:
            if not candidate.takes_unlabelled:
                train = train.labelled()
            train = with_usable_labels(candidate.estimator, train)
            test = None if test is None else replace(test, classes=train.classes)
            X, *held_out = candidate.preparation.apply(train, [] if test is None else [test])
            estimator = seeded(candidate.estimator, seed)
            in_use, started = train, time.perf_counter()
            if train.weighted:
                fit_weighted(estimator, X, train.labels, train.weights)
            else:
                estimator.fit(X, train.labels)
            in_use, seconds = test, time.perf_counter() - started
            scores = {} if test is None else held_out_scores(candidate, estimator, held_out[0], test, scorers)
        except Exception as error:  # Whatever stops one model must not cost the others their results.
            kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            message = message_of(error) if in_use is None else in_use.with_users_rows(message_of(error))
            return Outcome("failed", _one_line(kind + for_reader(message))), None
    report = None if candidate.is_baseline else last_step(estimator).report_
    return Outcome(*_verdict(report, caught), scores, seconds, report), estimator


def _verdict(report: Any, caught: list[Warning]) -> tuple[str, str]:
    # What libraries say to their developers tells nothing about this fit.
    unrelated = (DeprecationWarning, PendingDeprecationWarning, ResourceWarning)
    messages = [message_of(one) for one in caught if not isinstance(one, unrelated)]
    said = [_one_line(for_reader(one)) for one in messages if not isinstance(one, AboutTheData)]
    if report is not None and report.degenerate:
        return "degenerate", _one_line(f"{report.degenerate}.")
    if report is not None and not report.converged:
        status = "not converged" if report.r_hat is None else "badly mixed"
        return status, said[0] if said else f"The solver stopped after {report.n_iter} steps."
    return ("warned", said[0]) if said else ("ok", "")


def _one_line(message: str, most: int = 400) -> str:
    line = " ".join(message.split())
    return line if len(line) <= most else line[: most - 3] + "..."
