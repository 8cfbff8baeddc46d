"""The sentences around a table: what was compared, and what was done to the data."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from gencls.compute.matrix import read
from gencls.data.cells import FLAG
from gencls.estimators.access import fit_of, is_built_in
from gencls.fitting.left_out.exact import has_formula
from gencls.priors import Conjugate
from gencls.study.options import counted
from gencls.study.rivals.candidates import Candidate
from gencls.study.running.held_out import needs_estimators
from gencls.study.running.study import Study
from gencls.study.scoring.estimates import is_pooled
from gencls.study.scoring.metrics import are_counts


def title(study: Study, name: str | None) -> str:
    data = study.plan.data
    parts = [
        counted(len(data), "weighted row" if data.weighted else "row"),
        counted(data.X.shape[1], "feature"),
    ]
    if data.classes is not None:
        parts.append(f"{len(data.classes)} classes")
    return f"{f'{name}: ' if name else ''}{', '.join(parts)}; scored on {study.plan.description}"


def notes(study: Study, table: pd.DataFrame, on_choices: list[str]) -> list[str]:
    return [
        *_reading(study, table),
        *_scorers(study),
        *_evidence(study, table),
        *_chosen_strengths(study),
        *_pool_weights(study),
        *_kept_priors(study),
        *on_choices,
        *study.plan.notes,
        *_preparation(study),
        *_flat_directions(study),
        *_final_fits(study),
    ]


def _models(candidates: Iterable[Candidate]) -> str:
    return ", ".join(dict.fromkeys(candidate.model for candidate in candidates))


def _reading(study: Study, table: pd.DataFrame) -> list[str]:
    score = (
        "Log density is per held-out row, and higher is better"
        if study.is_density
        else "Log-loss is unclipped"
    )
    plan, rank_by = study.plan, study.scoring.rank_by
    error = "over the test rows" if plan.has_one_held_out_set else "allowing for overlapping training sets"
    if plan.leaves_one_out:
        error = "over the rows, as if their fits were independent"
    gap = "the paired difference" + ("" if rank_by in ("log_loss", "log_density") else f" in {rank_by}")
    lines = [f"{score}; 'vs best' is {gap}. ± is one standard error, {error}. Time is per fit."]
    scored = plan.splits[0].test
    if plan.has_one_held_out_set and len(scored) > 1 and not are_counts(plan.scored.weights[scored]):
        lines.append(
            "The test weights sum to under 2, so they cannot be counts. Standard errors take them as "
            f"the relative importance of {counted(len(scored), 'row')}."
        )
    if table["prior"].str.startswith("Gaussian(").any():
        raw = " ('raw': the columns as they are)" if table["prior"].str.contains(", raw").any() else ""
        lines.append(f"Gaussian(lam) is exp(-lam |theta|^2) on standardised columns{raw}.")
    if table["prior"].str.startswith("Lasso(").any():
        lines.append("Lasso(lam) is exp(-lam sum|b|), where b is the coefficients of standardised columns.")
    if table["prior"].str.contains(r"numeric\)|numeric, ").any():
        lines.append("Under 'numeric', dummy and boolean columns are left at 0 and 1.")
    return lines


def _scorers(study: Study) -> list[str]:
    scoring, plan = study.scoring, study.plan
    lines = [f"Higher is better for {', '.join(scoring.scorers)}."] if scoring.scorers else []
    if scoring.classes and (plan.leaves_one_out or is_pooled(plan)):
        lines.append(
            f"A held-out set lacks a class, so the predictions of all folds are pooled for "
            f"{', '.join(scoring.classes)}. The error is a jackknife's, as if their fits were one. "
            "Pooling biases a score downwards, AUC above all, as each fit is short of the class that it is "
            "scored on. Stratified folds avoid that."
        )
    if scoring.classes and plan.scored.weighted and (plan.has_one_held_out_set or is_pooled(plan)):
        lines.append(f"In the errors of {', '.join(scoring.classes)}, a row counts once whatever its weight.")
    return lines + scoring.notes


def _chosen_strengths(study: Study) -> list[str]:
    return [
        f"On all rows the evidence chose lam = {one.last_step.prior_.lam:.3g} "
        f"for {' '.join(one.candidate.key)}."
        for one in study.records
        if one.fitted is not None and one.candidate.prior.startswith("Gaussian(evidence")
    ]


def _pool_weights(study: Study) -> list[str]:
    return [
        f"On all rows the weights of {one.candidate.model} are "
        f"{', '.join(f'{name} {weight:.2f}' for name, weight in one.last_step.weights_.items())}."
        for one in study.records
        if one.fitted is not None and one.candidate.is_pool
    ]


def _kept_priors(study: Study) -> list[str]:
    kept = _models(
        one.candidate
        for one in study.records
        if study.plan.leaves_one_out
        and not needs_estimators(study.plan.scorers)
        and is_built_in(one.fitted)
        and isinstance(one.fitted.prior_, Conjugate)
        and has_formula(fit_of(one.fitted))
    )
    line = f"The conjugate prior of {kept} keeps the values tuned on all rows, which flatters it a little."
    return [line] if kept else []


def _evidence(study: Study, table: pd.DataFrame) -> list[str]:
    known = table.dropna(subset="log_evidence")
    if known.empty:
        return []
    several = known["model"].duplicated().any()
    values = ", ".join(
        f"{row.model}{f' {row.prior}' if several else ''} {row.log_evidence:.1f}"
        for row in known.itertuples()
    )
    line = f"Exact log evidence of all rows, given each prior as tuned: {values}. "
    line += "It is of p(x)." if study.is_density else "It is of p(x, y), so it does not rank classifiers."
    if study.plan.data.schema.levels and known["model"].nunique() > 1:
        line += " A density of dummy columns and a probability of levels are not comparable."
    return [line]


def _preparation(study: Study) -> list[str]:
    data, candidates, lines = study.plan.data, [record.candidate for record in study.records], []
    filled = _models(one for one in candidates if one.preparation.fill)
    bare = [one for one in candidates if one.estimator is one.last_step]
    exact = _models(one for one in bare if not (one.preparation.fill or one.is_pool))
    pools = _models(one for one in bare if one.is_pool)
    if missing := data.missing_cells + (study.plan.test_set.missing_cells if study.plan.test_set else 0):
        done = [f"marginalised by {exact}"] if exact else []
        done += [f"filled for {filled} with each training set's mean or commonest level"] if filled else []
        done += [f"left to the members of {pools}"] if pools else []
        lines.append(f"{counted(missing, 'missing cell')}: {'; '.join(done) or 'passed on as they are'}.")
    if data.schema.levels:
        coded = _models(one for one in candidates if one.dummy_codes)
        done = [f"dummy-coded for {coded}"] if coded else []
        unseen = _models(one for one in candidates if one.preparation.fill or one.preparation.encode)
        done += [f"for {unseen}, a level that training lacks becomes the commonest"] if unseen else []
        if done:
            lines.append(f"{counted(len(data.schema.levels), 'text column')}: {'; '.join(done)}.")
    if unlabelled := int((~data.scorable).sum()):
        learners = dict.fromkeys(
            r.candidate.model
            for r in study.records
            if r.candidate.takes_unlabelled and hasattr(r.fitted, "score_samples")
        )
        users, others = ", ".join(learners), _models(one for one in candidates if one.model not in learners)
        where = "every training set" if study.plan.splits[0].unlabelled is None else "some training sets"
        done = [f"in {where} of {users}"] if users else []
        done += [f"left out for {others}"] if others else []
        lines.append(f"{counted(unlabelled, 'unlabelled row')}: never scored; {'; '.join(done)}.")
    return lines


def _flat_directions(study: Study) -> list[str]:
    """A density on a subspace, or on dummy columns, can be made as high as one likes."""
    data = study.plan.data
    if not study.is_density or data.cells.container == "sparse":
        return []
    caution = (
        "so log densities depend on the prior or the ridge more than on the fit. Leave such columns out."
    )
    if data.schema.levels or FLAG in data.schema.kinds:
        return [f"Caution: a column of levels has no density, {caution}"]
    X = read(data.schema.encode(data.cells))
    X = X[~np.isnan(X).any(axis=1)]
    if len(X) <= X.shape[1]:
        return []
    X = X[:, np.ptp(X, axis=0) > 0]
    if X.shape[1] > 1 and np.linalg.eigvalsh(np.corrcoef(X.T))[0] < 1e-10:
        return [f"Caution: a column is a linear function of others, {caution}"]
    return []


def _final_fits(study: Study) -> list[str]:
    """Trouble in a fit to all rows that its row's footnote would not lead one to expect."""
    return [
        f"{' '.join(record.candidate.key)} on all rows, {record.final.status}: {record.final.note}"
        for record in study.records
        if record.final and record.final.status not in {"ok", *(one.status for one in record.outcomes)}
    ]
