"""Fitting logistic regression, and saying so where its MLE does not exist."""

from dataclasses import replace

import numpy as np

from gencls.analytic.moments import accumulate, overall
from gencls.analytic.separation import separating_direction
from gencls.analytic.structure import DIAGONAL, TIED
from gencls.data.dataset import Dataset
from gencls.data.units import Units, independent_columns
from gencls.estimators.degeneracy import RIDGE, columns, refuse_all_constant
from gencls.estimators.goal import Goal
from gencls.estimators.logistic_model import MOST_COLUMNS_TO_WHITEN, LogisticModel
from gencls.estimators.model import Rows
from gencls.estimators.scoring import refuse_holes
from gencls.exceptions import warn
from gencls.hyperparameters import Flat, Penalty
from gencls.inference import lbfgs
from gencls.inference.problem import cold_start
from gencls.inference.solve import solve
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params, Result
from gencls.solvers import LBFGS

SEARCH = LBFGS(max_iter=1000)


def fit_logistic(
    data: Dataset, goal: Goal, seed: int, fit_intercept: bool
) -> tuple[LogisticModel, Result, Rows]:
    solver = goal.choose_solver((), "logistic regression")
    model = _specify(data, goal, fit_intercept)
    rows = model.rows(data)
    problem = model.problem(rows, goal.method)
    if not goal.is_flat:
        return model, solve(problem, solver, seed), rows

    # On separated classes the gradient vanishes too, so no solver's own verdict can be trusted.
    search = lbfgs.fit(problem, SEARCH, cold_start(problem), whitenings=0)
    if (reason := _separation(model, data, rows, search.params)) is None:
        is_answer = solver == LBFGS() and search.report.converged
        return model, search if is_answer else solve(problem, solver, seed), rows
    if solver == LBFGS():  # So faint a ridge holds the optimum loosely: go on until rounding stops progress.
        solver = LBFGS(tol=1e-14)
    model = replace(model, prior=Penalty(RIDGE, np.zeros(rows.Z.shape[1]), np.ones(rows.Z.shape[1])))
    return model, solve(model.problem(rows, "map"), solver, seed).reporting(degenerate=reason), rows


def _specify(data: Dataset, goal: Goal, fit_intercept: bool) -> LogisticModel:
    if isinstance(goal.prior, Conjugate):
        raise ValueError(
            "Logistic regression has no conjugate prior. Use priors.Gaussian(lam), or prior=None."
        )
    prior = goal.prior or Gaussian(0.0, standardize=True)
    if prior.penalize_intercept and not fit_intercept:
        raise ValueError("penalize_intercept=True needs an intercept, but fit_intercept is False.")
    units = _units(data, goal, prior, fit_intercept)
    if goal.is_flat or prior.standardize:
        origin, unit = np.zeros(len(units.kept)), np.ones(len(units.kept))
    else:
        origin, unit = -units.kept_centre / units.kept_scale, 1 / units.kept_scale
    penalty = (Flat if goal.is_flat else Penalty)(float(prior.lam), origin, unit)
    return LogisticModel(
        len(data.classes), units, penalty, fit_intercept, prior.penalize_intercept and not goal.is_flat
    )


def _units(data: Dataset, goal: Goal, prior: Gaussian, fit_intercept: bool) -> Units:
    every = np.arange(data.X.shape[1])
    seek_redundant = goal.is_flat and len(every) <= MOST_COLUMNS_TO_WHITEN
    moments = accumulate(TIED if seek_redundant else DIAGONAL, data.X, np.zeros_like(data.y), data.weight, 1)
    if not np.isfinite(moments.scatter).all() or (not seek_redundant and np.isnan(data.X.min())):
        refuse_holes(data, "LogisticRegression")
    with np.errstate(invalid="ignore", over="ignore"):
        mean, spread = overall(moments)
    units = Units.of(data, every, mean, spread.diagonal() if seek_redundant else spread)

    # A constant column is no idle copy of the intercept if there is none, or if its penalty is shared.
    if not fit_intercept or (prior.penalize_intercept and not prior.standardize and not goal.is_flat):
        varies = np.isin(every, units.kept)
        scale = np.where(varies | (mean == 0), units.scale, np.abs(mean))
        units = Units(mean * fit_intercept, scale, np.flatnonzero(varies | (mean != 0)))
    refuse_all_constant(len(units.kept))
    if not seek_redundant:
        return units
    offset = mean - units.centre
    second_moments = (spread + np.outer(offset, offset)) / np.outer(units.scale, units.scale)
    units = units.without_redundant(second_moments[np.ix_(units.kept, units.kept)], data)
    independent = independent_columns(second_moments[np.ix_(units.kept, units.kept)])
    if not independent.all() and data.has_more_distinct_rows_than(independent.sum() + 1):
        nearly = np.array(data.schema.feature_names)[units.kept[~independent]]
        warn(
            f"The earlier columns very nearly determine {columns(nearly)}, "
            "so the coefficients rest on the last "
            "digits. Leave it out if the difference is rounding, and else give that difference as the column."
        )
    return units


def _separation(model: LogisticModel, data: Dataset, rows: Rows, params: Params) -> str | None:
    """Which classes are separated by which columns, if any are."""
    design, theta = rows.Z, params["coef"]
    if model.fit_intercept:
        design, theta = (
            np.column_stack([design, np.ones(len(design))]),
            np.column_stack([theta, params["intercept"]]),
        )
    direction = separating_direction(
        design, rows.y, np.r_[np.zeros_like(theta), theta] if len(theta) == 1 else theta
    )
    if direction is None:
        return None
    names, classes = np.array(data.schema.feature_names)[model.units.kept], data.classes.tolist()
    for k, label in enumerate(classes):
        inside, outside = rows.Z[rows.y == k], rows.Z[rows.y != k]
        alone = (inside.min(0) >= outside.max(0)) | (inside.max(0) <= outside.min(0))
        if model.fit_intercept and alone.any():
            return f"class {label!r} is separated from the rest by {columns(names[alone])}"
    scores = design @ direction.T
    margins = scores[np.arange(len(scores)), rows.y][:, None] - scores
    row, rival = np.unravel_index(margins.argmax(), margins.shape)
    importance = np.abs(direction[rows.y[row]] - direction[rival])[: len(names)]
    involved = names[np.argsort(-importance)[: (importance > 1e-6 * importance.max()).sum()]]
    return (
        f"some or all rows of class {classes[rows.y[row]]!r} are separated from class {classes[rival]!r} "
        f"by {columns(involved)}"
    )
