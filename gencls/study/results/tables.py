"""A study's fits as tidy data frames."""

from typing import Any

import numpy as np
import pandas as pd

from gencls.study.design.splits import Split
from gencls.study.options import counted
from gencls.study.running.outcome import STATUSES, Outcome, each_fit
from gencls.study.running.study import Record, Study
from gencls.study.scoring.metrics import averaged_scores, calibration_bins, calibration_error, mean_scores

KEYS = ["model", "method", "prior"]


def ranking_score(study: Study) -> str:
    return "log_density" if study.is_density else "log_loss"


def results_table(study: Study) -> pd.DataFrame:
    plan, score = study.plan, ranking_score(study)
    rows = [_keys(record) | _summarise(study, plan.splits, record.outcomes) for record in study.records]
    means = pd.Series([row[score] for row in rows])
    losses = (-means if study.is_density else means)[np.isfinite(means)]
    best = study.records[losses.idxmin()] if len(losses) else None
    for row, record in zip(rows, study.records, strict=True):
        row["difference"], row["difference_se"] = np.nan, np.nan
        if best is not None and not np.isnan(row[score]):
            pairs = zip(record.outcomes, best.outcomes, strict=True)
            gaps = [own.scores[score] - other.scores[score] for own, other in pairs]
            row["difference"], row["difference_se"] = plan.mean_and_error(plan.splits, gaps)
        row["best"] = record is best
        # A point estimate has no evidence, though its estimator may know that of its prior.
        evidence = getattr(record.fitted, "log_evidence_", None) if row["method"] == "bayes" else None
        row["log_evidence"] = np.nan if evidence is None else float(evidence)
        fits = each_fit(record.outcomes)
        row["seconds"] = _median([fit.seconds for fit in fits])
        solvers = [fit.report.solver for fit in fits if fit.report is not None]
        row["solver"] = ", ".join(dict.fromkeys(map(str, solvers)))
        row |= _flag(record.outcomes, score)
    return pd.DataFrame(rows)


def splits_table(study: Study) -> pd.DataFrame:
    if study.plan.leaves_one_out:
        return pd.concat([_by_row(study, record) for record in study.records], ignore_index=True)
    rows = []
    for record in study.records:
        for split, outcome in zip(study.plan.splits, record.outcomes, strict=True):
            weights = study.plan.scored.weights[split.test]
            row = _keys(record) | {"repeat": split.repeat, "fold": split.fold}
            row |= {"n_train": len(split.train), "n_test": len(split.test)}
            row |= mean_scores(averaged_scores(study.is_density), outcome.scores, weights)
            if not study.is_density:
                row["ece"] = _calibration_error(study, [split], [outcome])
            row["seconds"] = outcome.seconds
            rows.append(row | _chain_checks(outcome) | {"status": outcome.status, "note": outcome.note})
    return pd.DataFrame(rows)


def _by_row(study: Study, record: Record) -> pd.DataFrame:
    """Each row is a fold, numbered by its place in X."""
    (split,), by_row = study.plan.splits, record.outcomes[0].by_row
    assert by_row is not None
    fits, scores = by_row
    columns = _keys(record) | {"repeat": 0, "fold": study.plan.data.positions[split.test]}
    columns |= {"n_train": len(split.train) - 1, "n_test": 1}
    columns |= {name: scores.get(name, np.nan) for name in averaged_scores(study.is_density)}
    if not study.is_density:
        columns["ece"] = np.abs(scores.get("accuracy", np.nan) - scores.get("confidence", np.nan))
    each = [
        {"seconds": fit.seconds} | _chain_checks(fit) | {"status": fit.status, "note": fit.note}
        for fit in fits
    ]
    return pd.DataFrame(columns).join(pd.DataFrame(each))


def curves_table(study: Study) -> pd.DataFrame | None:
    rows = [
        _keys(record)
        | {"n_train": size}
        | _summarise(study, splits, record.curves[size])
        | _flag(record.curves[size], ranking_score(study))
        for record in study.records
        for size, splits in study.plan.curves.items()
    ]
    return pd.DataFrame(rows) if rows else None


def calibration_table(study: Study) -> pd.DataFrame | None:
    frames = []
    for record in study.records:
        if all("confidence" in outcome.scores for outcome in record.outcomes):
            bins = calibration_bins(*_pooled(study, study.plan.splits, record.outcomes))
            frames.append(pd.DataFrame(_keys(record) | bins))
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
            rows.append(_keys(record) | worst)
    return pd.DataFrame(rows) if rows else None


def _keys(record: Record) -> dict[str, Any]:
    return dict(zip(KEYS, record.candidate.key, strict=True))


def _summarise(study: Study, splits: list[Split], outcomes: list[Outcome]) -> dict[str, float]:
    row = {}
    for score in averaged_scores(study.is_density):
        row[score], row[f"{score}_se"] = np.nan, np.nan
        # A mean over only the splits that worked could not be set beside the other rows.
        if all(score in outcome.scores for outcome in outcomes):
            scores = [outcome.scores[score] for outcome in outcomes]
            row[score], row[f"{score}_se"] = study.plan.mean_and_error(splits, scores)
    if not study.is_density:
        # Pooled within a repeat: a single fold has too few rows in a bin.
        repeats: dict[int, list[int]] = {}
        for index, split in enumerate(splits):
            repeats.setdefault(split.repeat, []).append(index)
        errors = [
            _calibration_error(study, [splits[i] for i in members], [outcomes[i] for i in members])
            for members in repeats.values()
        ]
        row["ece"] = float(np.mean(errors))
    return row


def _calibration_error(study: Study, splits: list[Split], outcomes: list[Outcome]) -> float:
    known = all("confidence" in outcome.scores for outcome in outcomes)
    return calibration_error(*_pooled(study, splits, outcomes)) if known else np.nan


def _pooled(
    study: Study, splits: list[Split], outcomes: list[Outcome]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        np.concatenate([outcome.scores["confidence"] for outcome in outcomes]),
        np.concatenate([outcome.scores["accuracy"] for outcome in outcomes]),
        np.concatenate([study.plan.scored.weights[split.test] for split in splits]),
    )


def _chain_checks(outcome: Outcome) -> dict[str, float]:
    found = {name: getattr(outcome.report, name, None) for name in ("r_hat", "ess", "divergences")}
    return {name: np.nan if value is None else float(value) for name, value in found.items()}


def _flag(outcomes: list[Outcome], score: str) -> dict[str, str]:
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
    if any(score not in scores for scores in scored):
        sentences.append("It gives no probabilities, so only its accuracy is scored.")
    elif impossible := sum(int(np.isinf(scores[score]).sum()) for scores in scored):
        sentences.append(f"It gave probability 0 to what happened in {counted(impossible, 'held-out row')}.")
    return {"status": seen[0], "note": " ".join(sentences)}


def _median(values: list[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.median(known)) if known else np.nan
