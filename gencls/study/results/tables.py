"""A study's fits as tidy data frames."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gencls.study.design.plan import Split
from gencls.study.options import counted
from gencls.study.running.outcome import STATUSES, Outcome, each_fit
from gencls.study.running.study import Record, Study
from gencls.study.scoring.estimates import Estimate, estimate_all, joined, mean_calibration_error
from gencls.study.scoring.metrics import averaged_scores, calibration_bins
from gencls.study.scoring.scorers import as_loss

KEYS = ["model", "method", "prior"]


Estimates = dict[str, Estimate]


def estimates_of(study: Study) -> list[Estimates]:
    """For each row of the table."""
    return [_estimates(study, study.plan.splits, record.outcomes, True) for record in study.records]


def results_table(study: Study, estimates: list[Estimates]) -> pd.DataFrame:
    score, rows = study.scoring.rank_by, []
    losses = as_loss(score, pd.Series([found[score].mean for found in estimates]))
    losses = losses[np.isfinite(losses)]
    best = losses.idxmin() if len(losses) else None
    for at, (record, found) in enumerate(zip(study.records, estimates, strict=True)):
        row = keys_of(record) | _means_and_errors(found)
        gap = Estimate() if best is None else found[score] - estimates[best][score]
        row |= {"difference": gap.mean, "difference_se": gap.error, "best": at == best}
        # A point estimate has no evidence, though its estimator may know that of its prior.
        evidence = getattr(record.fitted, "log_evidence_", None) if row["method"] == "bayes" else None
        row["log_evidence"] = np.nan if evidence is None else float(evidence)
        fits = each_fit(record.outcomes)
        row["seconds"] = _median([fit.seconds for fit in fits])
        solvers = [fit.report.solver for fit in fits if fit.report is not None]
        row["solver"] = ", ".join(dict.fromkeys(map(str, solvers)))
        rows.append(row | _flag(study, record.outcomes, found))
    return pd.DataFrame(rows)


def splits_table(study: Study, estimates: list[Estimates]) -> pd.DataFrame:
    if study.plan.leaves_one_out:
        return pd.concat([_by_row(study, record) for record in study.records], ignore_index=True)
    rows = []
    for record, found in zip(study.records, estimates, strict=True):
        for at, (split, outcome) in enumerate(zip(study.plan.splits, record.outcomes, strict=True)):
            row = keys_of(record) | {"repeat": split.repeat, "fold": split.fold}
            row |= {"n_train": len(split.train), "n_test": len(split.test)}
            row |= {name: np.nan if one.by_split is None else one.by_split[at] for name, one in found.items()}
            if not study.is_density:
                row["ece"] = mean_calibration_error(study.plan, [split], [outcome.scores])
            row["seconds"] = outcome.seconds
            rows.append(row | _chain_checks(outcome) | {"status": outcome.status, "note": outcome.note})
    return pd.DataFrame(rows)


def _by_row(study: Study, record: Record) -> pd.DataFrame:
    """Each row is a fold, numbered by its place in X."""
    (split,), by_row = study.plan.splits, record.outcomes[0].by_row
    assert by_row is not None
    fits, scores = by_row
    columns = keys_of(record) | {"repeat": 0, "fold": study.plan.data.positions[split.test]}
    columns |= {"n_train": len(split.train) - 1, "n_test": 1}
    columns |= {name: scores.get(name, np.nan) for name in averaged_scores(study.is_density)}
    if not study.is_density:
        columns["ece"] = np.abs(scores.get("accuracy", np.nan) - scores.get("confidence", np.nan))
    columns |= {name: scores.get(name, np.nan) for name in study.scoring.scorers}
    each = [
        {"seconds": fit.seconds} | _chain_checks(fit) | {"status": fit.status, "note": fit.note}
        for fit in fits
    ]
    return pd.DataFrame(columns).join(pd.DataFrame(each))


def curves_table(study: Study) -> pd.DataFrame | None:
    rows = []
    for record, (size, splits) in product(study.records, study.plan.curves.items()):
        found = _estimates(study, splits, record.curves[size], False)
        flag = _flag(study, record.curves[size], found)
        rows.append(keys_of(record) | {"n_train": size} | _means_and_errors(found) | flag)
    return pd.DataFrame(rows) if rows else None


def calibration_table(study: Study) -> pd.DataFrame | None:
    frames, splits = [], study.plan.splits
    for record in study.records:
        fits = [outcome.scores for outcome in record.outcomes]
        rows, scores = joined(splits, fits, range(len(splits)), ("confidence", "accuracy"))
        if "confidence" in scores:
            bins = calibration_bins(scores["confidence"], scores["accuracy"], study.plan.scored.weights[rows])
            frames.append(pd.DataFrame(keys_of(record) | bins))
    return pd.concat(frames, ignore_index=True) if frames else None


def diagnostics_table(study: Study) -> pd.DataFrame | None:
    """For each row that ran chains, the worst of its fits, the one to all rows included."""
    rows = []
    for record in study.records:
        outcomes = each_fit(record.outcomes)
        if record.final is not None and study.plan.test_set is None:
            outcomes.append(record.final)
        sampled = [one for one in outcomes if one.report is not None and one.report.r_hat is not None]
        if sampled:
            checks = pd.DataFrame(map(_chain_checks, sampled))
            worst = {
                "fits": len(sampled),
                "badly_mixed": sum(not outcome.report.converged for outcome in sampled),
                "r_hat": checks["r_hat"].max(skipna=False),
                "ess": checks["ess"].min(skipna=False),
                "divergences": int(checks["divergences"].sum()),
            }
            rows.append(keys_of(record) | worst)
    return pd.DataFrame(rows) if rows else None


def keys_of(record: Record) -> dict[str, Any]:
    return dict(zip(KEYS, record.candidate.key, strict=True))


def _estimates(study: Study, splits: list[Split], outcomes: list[Outcome], with_jackknife: bool) -> Estimates:
    fits = [outcome.scores for outcome in outcomes]
    return estimate_all(study.plan, study.scoring, splits, fits, with_jackknife)


def _means_and_errors(found: Estimates) -> dict[str, float]:
    row: dict[str, float] = {}
    for name, estimate in found.items():
        row |= {name: estimate.mean} | ({} if name == "ece" else {f"{name}_se": estimate.error})
    return row


def _chain_checks(outcome: Outcome) -> dict[str, float]:
    found = {name: getattr(outcome.report, name, None) for name in ("r_hat", "ess", "divergences")}
    return {name: np.nan if value is None else float(value) for name, value in found.items()}


def _flag(study: Study, outcomes: list[Outcome], found: Estimates) -> dict[str, str]:
    """The worst status of these fits, and one sentence for each kind of trouble."""
    fits = each_fit(outcomes)
    seen = [status for status in STATUSES if any(fit.status == status for fit in fits)]
    sentences = []
    for status in seen:
        notes = [fit.note for fit in fits if fit.status == status]
        if status != "ok":
            share = f" in {len(notes)} of {len(fits)} fits" if len(fits) > 1 else ""
            sentences.append(f"{status.capitalize()}{share}: {notes[0]}")
    scored = [outcome.scores for outcome in outcomes if outcome.scores]
    score = "log_density" if study.is_density else "log_loss"
    if any(score not in scores for scores in scored):
        only = "it has no log-loss" if study.scoring.scorers else "only its accuracy is scored"
        sentences.append(f"It gives no probabilities, so {only}.")
    elif impossible := sum(int(np.isinf(scores[score]).sum()) for scores in scored):
        sentences.append(f"It gave probability 0 to what happened in {counted(impossible, 'held-out row')}.")
    sentences += [estimate.trouble for estimate in found.values() if estimate.trouble]
    return {"status": seen[0], "note": " ".join(sentences)}


def _median(values: list[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.median(known)) if known else np.nan
