"""Handing out solvers to the rows of a study. Which can serve what is the routes' to say."""

import warnings
from typing import Any

from gencls.checks import check_choice
from gencls.estimators.access import recipe_of
from gencls.estimators.base import Estimator
from gencls.fitting.routes.route import ROUTES, choose, read_solver, route_of
from gencls.settings import Solver
from gencls.study.dataset import StudyData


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


def assign_sampler(named: list[tuple[str, Estimator]], data: StudyData, sampler: Any) -> list[str]:
    """Each Bayesian row with no closed form and no solver gets `sampler`, or a short run of its usual one.

    A row that `sampler` cannot serve gets the latter, and the notes say which got which.
    """
    given, by_settings = _read_sampler(sampler), dict[Solver, list[str]]()
    for name, estimator in named:
        if (
            estimator.method == "bayes"
            and estimator.solver == "auto"
            and (settings := _sampler_of(estimator, data, given))
        ):
            estimator.set_params(solver=settings)
            by_settings.setdefault(settings, []).append(name)
    if given and not by_settings:
        raise ValueError("sampler is for posteriors with no closed form, and no row needs one. Drop it.")
    if given and given not in by_settings:
        names = ", ".join(name for names in by_settings.values() for name in names)
        raise ValueError(f"sampler={given!r} can fit none of the rows that need one ({names}). Drop it.")
    return [
        f"Bayes for {', '.join(dict.fromkeys(names))}: {route_of(settings).describe()}."
        for settings, names in by_settings.items()
    ]


def _sampler_of(estimator: Estimator, data: StudyData, given: Solver | None) -> Solver | None:
    """None under a closed form; and if anything is wrong with the rows, which its fits are left to say."""
    with warnings.catch_warnings(action="ignore"):
        try:
            recipe = recipe_of(estimator)
            plan = recipe.plan(recipe.intake.whole(data.X, data.labels, data.weights), 0)
            usual = choose(plan)
        except (TypeError, ValueError, MemoryError):
            return None
    if not usual.is_sampler:
        return None
    # A generic sampler that cannot serve is a mistake, which the row's fits are left to report.
    serves = given and (route_of(given).is_generic or route_of(given).obstacle(plan) is None)
    return given if serves else usual.for_study()


def _read_sampler(sampler: Any) -> Solver | None:
    if not (sampler is None or (isinstance(sampler, Solver) and route_of(sampler).is_sampler)):
        check_choice("sampler", sampler, [name for name, route in ROUTES.items() if route.is_sampler])
    return sampler and read_solver(sampler)
