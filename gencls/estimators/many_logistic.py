"""A batch of logistic regressions: the NumPyro program, and optax under `vmap`."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax.tree_util import register_static

from gencls.analytic.newton import class_scores
from gencls.compute.precision import compiled
from gencls.estimators.goal import Goal
from gencls.estimators.many_batch import (
    Batch,
    Fitter,
    conclude,
    is_well_conditioned,
    penalty,
    penalty_settings,
    standardise,
)
from gencls.inference.many import BATCH_AXIS, minimise
from gencls.inference.problem import Problem, Term
from gencls.linalg import whitener
from gencls.models.logistic import logistic_regression
from gencls.models.program import Program
from gencls.models.whitening import WhitenedMatrix
from gencls.priors import Conjugate
from gencls.solvers import LBFGS

SCORE_ERROR = 1e-6
MOST_PARAMETERS = 100  # Checking each fit's curvature costs a pass over its rows for each parameter.


@register_static
@dataclass(frozen=True)
class _Settings:
    n_classes: int
    fit_intercept: bool
    penalize_intercept: bool = False


def logistic_fitter(goal: Goal, fit_intercept: bool, n_classes: int, width: int) -> Fitter | None:
    n_parameters = (n_classes - 1) * (width + 1)
    if goal.method == "bayes" or goal.solver not in (None, LBFGS()) or n_parameters > MOST_PARAMETERS:
        return None
    if isinstance(goal.prior, Conjugate) or (goal.prior is not None and goal.prior.penalize_intercept):
        return None
    settings = _Settings(n_classes, fit_intercept)
    predict = partial(_predict, settings, *penalty_settings(goal.prior))
    return Fitter(predict, width + n_classes * n_parameters, n_parameters**2)


@compiled
def _predict(settings: _Settings, lam: Any, is_raw: Any, batch: Batch) -> tuple[Any, Any]:
    return jax.vmap(partial(_predict_one, settings, lam, is_raw), axis_name=BATCH_AXIS)(batch)


def _predict_one(settings: _Settings, lam: Any, is_raw: Any, rows: Batch) -> tuple[Any, Any]:
    Z, centre, scale, is_regular = standardise(rows, settings.fit_intercept)
    prior, n_classes, total = penalty(lam, is_raw, centre, scale), settings.n_classes, rows.weight.sum()
    # The inverse root of the curvature at zero, up to the variance of a label.
    from_prior = 2 * prior.lam * prior.unit**2 / (0.25 if n_classes == 2 else 1 / n_classes)
    root = whitener(((Z.T * rows.weight) @ Z + jnp.diag(from_prior)) / total)
    is_regular &= is_well_conditioned(root)
    # Under a flat prior and a Gaussian one alike, the coefficients sum to zero over classes.
    contrasts = scipy.linalg.null_space(np.ones((1, n_classes))) if n_classes > 2 else None
    program = Program(logistic_regression, prior, tuple(asdict(settings).items()))
    problem = Problem.of(
        (Term(program, Z, rows.y, rows.weight),),
        "mle" if lam is None else "map",
        {"coef": WhitenedMatrix(contrasts, root)},
    )
    params, is_optimum = minimise(problem, is_regular)
    return conclude(
        class_scores(params, (rows.held_out - centre) / scale), SCORE_ERROR, is_regular & is_optimum
    )
