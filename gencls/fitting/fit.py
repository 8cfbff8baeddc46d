"""One fit, from an estimator's settings and its rows."""

import time
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gencls.checks import check_choice, check_seed, seed_from
from gencls.compute.batches import Place
from gencls.compute.blas import FEW_COLUMNS, one_blas_thread
from gencls.compute.placement import noting_devices
from gencls.compute.processes import from_each
from gencls.data.dataset import Dataset
from gencls.exceptions import DegenerateFitWarning, warn
from gencls.fitted.fit import Fitted
from gencls.fitting.goal import METHODS, Goal
from gencls.fitting.plan import Plan, Recipe, refuse_all_constant
from gencls.fitting.routes.route import choose, read_solver, successor
from gencls.messages import Message, Setting, say
from gencls.result import Report
from gencls.settings import Prior


def read_goal(method: Any, prior: Any, solver: Any, random_state: Any, default_prior: Prior | None) -> Goal:
    check_choice("method", method, METHODS)
    if not isinstance(prior, Prior | None):
        raise ValueError(
            f"prior must be priors.Gaussian(...), another of gencls.priors or None, but is {prior!r}."
        )
    if method == "mle" and prior is not None:
        raise ValueError("method='mle' takes no prior. Use method='map' or 'bayes', or leave prior as None.")
    check_seed(random_state)
    goal = Goal(
        method, None if method == "mle" else prior or default_prior, read_solver(solver), random_state
    )
    if method == "bayes" and prior is not None and goal.is_flat:
        template = "{} is a flat prior, under which the posterior need not exist. Use a positive {lam}."
        raise ValueError(say(template, Setting("lam", (0,))))
    return goal


def name_of(y: Any) -> str | None:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else None


def fit(recipe: Recipe, X: Any, y: Any, sample_weight: Any) -> Fitted:
    started = time.perf_counter()
    return fit_dataset(recipe, recipe.intake.whole(X, y, sample_weight), name_of(y), started)


def fit_dataset(recipe: Recipe, data: Dataset, target_name: str | None, started: float) -> Fitted:
    refuse_all_constant(data.schema.width)
    seed = seed_from(recipe.goal.random_state)
    if data.batches.place is not Place.PROCESSES:
        # On small matrices, more threads only wait for each other, and spin on through our passes.
        with one_blas_thread if data.schema.width <= FEW_COLUMNS else nullcontext():
            return carry_out(recipe.plan(data, seed), target_name, started)
    # A later summary or save on one process must not need the others.
    return carry_out(recipe.plan(data, int(from_each(lambda: seed)[0])), target_name, started).without_rows()


def carry_out(plan: Plan, target_name: str | None, started: float) -> Fitted:
    with noting_devices() as accelerators:
        route = choose(plan)
        solved, result = plan.solve(route)
        if plan.goal.solver is None and not result.report.converged and (other := successor(route, plan)):
            route, (solved, result) = other, plan.solve(other)
    device = str(accelerators[0].device_kind) if accelerators else "cpu"
    plan = solved
    if not all(np.isfinite(value).all() for value in result.params.values()):
        raise ValueError(
            "The solver left the range of float64. Use a smaller learning rate, or a stronger prior."
        )
    report, data, goal = result.report, plan.data, plan.goal
    if report.degenerate:
        trouble: str | None = _no_estimate(report, plan)
    else:
        trouble = plan.doubt(result) or (None if report.converged else route.trouble(report))
    result = result.reporting(converged=not trouble, seconds=time.perf_counter() - started, device=device)
    seen = data.schema, data.classes, target_name, plan.seed, None
    found = plan.recipe.owner, goal.method, goal.prior, plan.model, result
    fitted = plan.keeping(Fitted(*seen, *found, fills=plan.fills))
    if trouble:
        warn(trouble, DegenerateFitWarning if report.degenerate else ConvergenceWarning)
    return fitted


def _no_estimate(report: Report, plan: Plan) -> str:
    reached = (
        "is the fit" if report.converged else f"is where {report.n_iter} steps stopped, short of the fit"
    )
    return Message(
        f"No estimate exists: {report.degenerate}. This model {reached} {plan.fallback}, "
        "and is likely to be overconfident. ",
        plan.recipe.remedy,
    )
