"""Fitting logistic regression, and saying so where its MLE does not exist."""

from dataclasses import replace

import numpy as np

from gencls.analytic.moments import Moments, compress, moments_of, overall, standardised
from gencls.analytic.separation import Separation
from gencls.analytic.structure import DIAGONAL, TIED
from gencls.compute.batches import Batch
from gencls.data.dataset import Dataset
from gencls.data.redundancy import distinct_rows, independent_columns, without_redundant
from gencls.data.units import Units, doubtful_ends
from gencls.estimators.degeneracy import RIDGE, columns, refuse_all_constant
from gencls.estimators.goal import Goal, Solver
from gencls.estimators.logistic_curvature import with_head_start
from gencls.estimators.logistic_model import MOST_COLUMNS_TO_WHITEN, LogisticModel
from gencls.estimators.model import Rows
from gencls.estimators.scoring import refuse_holes
from gencls.estimators.training import ManyRows, are_few, objective
from gencls.exceptions import warn
from gencls.hyperparameters import Flat, Penalty
from gencls.inference import lbfgs
from gencls.inference.objective import Objective
from gencls.inference.problem import cold_start
from gencls.inference.solve import solve
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params, Result
from gencls.solvers import LBFGS, Laplace

SEARCH = LBFGS(max_iter=1000)


def fit_logistic(
    data: Dataset, goal: Goal, seed: int, fit_intercept: bool
) -> tuple[LogisticModel, Result, Rows | ManyRows]:
    solver, prior = goal.choose_solver((), "logistic regression"), _checked_prior(goal, fit_intercept)
    moments = _pooled_moments(data)
    model = _specify(len(data.classes), _units(data, moments, prior, fit_intercept), prior, fit_intercept)
    rows = model.rows(data) if are_few(data) else ManyRows(data, _stand_in(moments, model.units))

    def posed(solver: Solver) -> Objective:
        target = objective(model, rows, goal.method, solver)
        takes_head_start = target.passes and isinstance(solver, LBFGS | Laplace)
        return with_head_start(target, int(data.census.rows.sum())) if takes_head_start else target

    if not goal.is_flat:
        return model, solve(posed(solver), solver, seed), rows

    # On separated classes the gradient vanishes too, so no solver's own verdict can be trusted.
    target = posed(SEARCH)
    search = lbfgs.fit(target, SEARCH, cold_start(target.problem), whitenings=0)
    if (reason := _separation(model, data, search.params)) is None:
        if solver == LBFGS() and search.report.converged:
            return model, search, rows
        return model, solve(posed(solver), solver, seed), rows
    if solver == LBFGS():  # So faint a ridge holds the optimum loosely: go on until rounding stops progress.
        solver = LBFGS(tol=1e-14)
    width = len(model.units.kept)
    model = replace(model, prior=Penalty(RIDGE, np.zeros(width), np.ones(width)))
    return (
        model,
        solve(objective(model, rows, "map", solver), solver, seed).reporting(degenerate=reason),
        rows,
    )


def _checked_prior(goal: Goal, fit_intercept: bool) -> Gaussian:
    if isinstance(goal.prior, Conjugate):
        raise ValueError(
            "Logistic regression has no conjugate prior. Use priors.Gaussian(lam), or prior=None."
        )
    if goal.prior is not None and goal.prior.penalize_intercept and not fit_intercept:
        raise ValueError("penalize_intercept=True needs an intercept, but fit_intercept is False.")
    return Gaussian(0.0, standardize=True) if goal.prior is None or goal.is_flat else goal.prior


def _specify(n_classes: int, units: Units, prior: Gaussian, fit_intercept: bool) -> LogisticModel:
    if prior.standardize:
        origin, unit = np.zeros(len(units.kept)), np.ones(len(units.kept))
    else:
        origin, unit = -units.kept_centre / units.kept_scale, 1 / units.kept_scale
    penalty = (Penalty if prior.lam else Flat)(float(prior.lam), origin, unit)
    return LogisticModel(n_classes, units, penalty, fit_intercept, prior.penalize_intercept)


def _pooled_moments(data: Dataset) -> Moments:
    """Of all rows as one class. They give the units, the redundant columns and the whitening."""
    is_wide = data.schema.width > MOST_COLUMNS_TO_WHITEN
    moments = moments_of(DIAGONAL if is_wide else TIED, data.batches.unlabelled(), 1)
    if is_wide or not np.isfinite(moments.scatter).all():  # Variances skip a hole without a trace.
        data.check(lambda table: refuse_holes(table, "LogisticRegression"))
    return moments


def _stand_in(moments: Moments, units: Units) -> Rows:
    return Rows(*compress(standardised(moments, units.kept, units.kept_centre, units.kept_scale)))


def _units(data: Dataset, moments: Moments, prior: Gaussian, fit_intercept: bool) -> Units:
    mean, spread = overall(moments)
    variance = spread if spread.ndim == 1 else spread.diagonal()
    units = Units.of(mean, variance, doubtful_ends(data.batches, variance), data.schema.title)

    # A constant column is no idle copy of the intercept if there is none, or if its penalty is shared.
    if not fit_intercept or (prior.penalize_intercept and not prior.standardize):
        varies = np.isin(np.arange(len(mean)), units.kept)
        scale = np.where(varies | (mean == 0), units.scale, np.abs(mean))
        units = Units(mean * fit_intercept, scale, np.flatnonzero(varies | (mean != 0)))
    refuse_all_constant(len(units.kept))
    if prior.lam or spread.ndim == 1:
        return units
    offset = mean - units.centre
    second_moments = (spread + np.outer(offset, offset)) / np.outer(units.scale, units.scale)
    if independent_columns(second_moments[np.ix_(units.kept, units.kept)]).all():
        return units
    n_distinct = len(distinct_rows(data))
    units, _ = without_redundant(
        units, second_moments[np.ix_(units.kept, units.kept)], data.batches, n_distinct
    )
    independent = independent_columns(second_moments[np.ix_(units.kept, units.kept)])
    if not independent.all() and n_distinct > independent.sum() + 1:
        nearly = np.array(data.schema.feature_names)[units.kept[~independent]]
        warn(
            f"The earlier columns very nearly determine {columns(nearly)}, so the coefficients rest on the "
            "last digits. Leave it out if the difference is rounding, and else give that difference as the "
            "column."
        )
    return units


def _separation(model: LogisticModel, data: Dataset, params: Params) -> str | None:
    """Which classes are separated by which columns, if any are."""

    def design(X: np.ndarray) -> np.ndarray:
        Z = model.standardise(X)
        return np.column_stack([Z, np.ones(len(Z))]) if model.fit_intercept else Z

    theta = np.column_stack([params["coef"], params["intercept"]]) if model.fit_intercept else params["coef"]
    separation = Separation(data.batches, design, np.r_[0 * theta, theta] if len(theta) == 1 else theta)
    direction = separation.direction(int(data.census.rows.sum()))
    if direction is None:
        return None
    names, classes = np.array(data.schema.feature_names)[model.units.kept], data.classes.tolist()

    def highest(part: Batch) -> np.ndarray:
        """By class: of each column, of its negative, and of the margin over each class."""
        values = part.X[:, model.units.kept]
        values = np.column_stack([values, -values, separation.margins(part, direction)])
        return np.stack([values[part.y == k].max(0, initial=-np.inf) for k in range(len(classes))])

    most, negated, margins = np.split(data.batches.scan(highest, np.maximum), [len(names), 2 * len(names)], 1)
    for k, label in enumerate(classes):
        others_most, others_least = np.delete(most, k, 0).max(0), -np.delete(negated, k, 0).max(0)
        is_above = (-negated[k] >= others_most) & (most[k] > others_most)
        alone = is_above | ((most[k] <= others_least) & (-negated[k] < others_least))
        if model.fit_intercept and alone.any():
            return f"class {label!r} is separated from the rest by {columns(names[alone])}"
    own, rival = np.unravel_index(margins.argmax(), margins.shape)
    importance = np.abs(direction[own] - direction[rival])[: len(names)]
    involved = names[np.argsort(-importance)[: (importance > 1e-6 * importance.max()).sum()]]
    return (
        f"some or all rows of class {classes[own]!r} are separated from class {classes[rival]!r} "
        f"by {columns(involved)}"
    )
