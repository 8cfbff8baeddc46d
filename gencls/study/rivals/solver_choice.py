"""Handing out solvers to the rows of a study. Which can serve what is the routes' to say."""

import warnings
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from gencls.checks import check_choice
from gencls.estimators.access import recipe_of
from gencls.estimators.base import Estimator
from gencls.estimators.pool import Pool
from gencls.fitting.routes.generic import with_care
from gencls.fitting.routes.route import ROUTES, choose, read_solver, route_of, successor
from gencls.messages import say
from gencls.settings import Solver
from gencls.study.design.dataset import StudyData
from gencls.study.rivals.pipelines import last_step, steps_of
from gencls.study.rivals.preparation import Preparation


def share_solver(name: str, solver: Any, estimators: list[Estimator]) -> list[str]:
    """Leave a model's own solver to the methods that it can serve, and "auto" to the rest."""
    if (settings := read_solver(solver)) is None:
        return []
    unserved = [one for one in estimators if one.method not in route_of(settings).methods]
    if len(unserved) == len(estimators):
        raise ValueError(
            f"The solver of {name} serves none of the methods asked for. Change one or the other."
        )
    for estimator in unserved:
        estimator.set_params(solver="auto")
    served = dict.fromkeys(one.method for one in estimators if one.solver != "auto")
    return [f"{name} uses its own solver for {' and '.join(served)} only."] if unserved else []


def assign_sampler(
    rows: list[tuple[str, Any, Preparation]], data: StudyData, sampler: Any
) -> tuple[dict[int, Solver], list[str]]:
    """Each Bayesian row with no closed form and no solver gets `sampler`, or a short run of its usual one.

    A row that `sampler` cannot serve gets the latter. Returns what to try next in the rows whose usual one
    gives way, and notes that say which got which.
    """
    given, by_settings, next_solvers = _read_sampler(sampler), dict[Solver, list[str]](), {}
    for at, (name, whole, preparation) in enumerate(rows):
        estimator = last_step(whole)
        is_open = (
            estimator.method == "bayes" and estimator.solver == "auto" and not isinstance(estimator, Pool)
        )
        if is_open and (samplers := _samplers_of(whole, preparation, data, given)):
            estimator.set_params(solver=samplers[0])
            by_settings.setdefault(samplers[0], []).append(name)
            if len(samplers) > 1:
                next_solvers[at] = samplers[1]
    if given and not by_settings:
        raise ValueError(
            say("{sampler} is for posteriors with no closed form, and no row needs one. Drop it.")
        )
    if given and given not in by_settings:
        names = ", ".join(name for names in by_settings.values() for name in names)
        raise ValueError(
            say("{sampler} can fit none of the rows that need one ({}). Drop it.", names, sampler=sampler)
        )
    return next_solvers, [
        f"Bayes for {', '.join(dict.fromkeys(names))}: {route_of(settings).describe()}."
        for settings, names in by_settings.items()
    ]


def _samplers_of(whole: Any, preparation: Preparation, data: StudyData, given: Solver | None) -> list[Solver]:
    """None under a closed form; and if anything is wrong with the rows, which its fits are left to say."""
    with warnings.catch_warnings(action="ignore"):
        try:
            *first, estimator = steps_of(whole)
            recipe, (X,) = recipe_of(estimator), preparation.apply(data, [])
            if first:  # Only to see which sampler suits the columns. Each fit learns its own.
                known, front = data.labelled(), clone(make_pipeline(*first))
                X = front.fit(preparation.apply(known, [])[0], known.labels).transform(X)
            plan = recipe.plan(recipe.intake.whole(X, data.labels, data.weights), 0)
            usual = choose(plan)
            if not usual.is_sampler:
                return []
            # A generic sampler that cannot serve is a mistake, which the row's fits are left to report.
            if given and (route_of(given).is_generic or route_of(given).obstacle(plan) is None):
                return [given]
            return [with_care(route.for_study(), plan) for route in (usual, successor(usual, plan)) if route]
        except Exception:  # A pipeline's steps may raise anything.
            return []


def _read_sampler(sampler: Any) -> Solver | None:
    if not (sampler is None or (isinstance(sampler, Solver) and route_of(sampler).is_sampler)):
        check_choice("sampler", sampler, [name for name, route in ROUTES.items() if route.is_sampler])
    return sampler and read_solver(sampler)
