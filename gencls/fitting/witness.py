"""Each generic solver's answer beside an independent one. All values are in working units."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax.tree_util import Partial

from gencls.analytic import optimality
from gencls.compute.precision import compiled
from gencls.families.family import Rows
from gencls.fitted.model import Model
from gencls.fitting.generative import with_twin
from gencls.fitting.plan import Plan
from gencls.fitting.routes.em import EMRoute
from gencls.fitting.routes.generic import OnProgram
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, flatten, unconstrain, visit
from gencls.messages import say
from gencls.result import Params, Result, mean_of, pool_chains
from gencls.solvers import EM

THOROUGH_EM = EM(max_iter=20_000, tol=1e-12)


class Pair(NamedTuple):
    measure: str
    witness: Result
    found: Result


def by_em(plan: Plan, route: OnProgram) -> tuple[Pair, list[Pair]]:
    """EM and an optimiser from the same start; and, for when they part ways, each from the other's answer."""
    plan, _ = with_twin(plan).solve(EMRoute(EM()))  # For its ridge, if it needs one.
    climber, target = plan.climber(plan.model.prior), plan.objective(route.reading)

    def optimise(start: Params) -> Result:
        return route.solve(target, unconstrain(target.problem, start), plan.seed)

    for start in plan.starts:
        climbed = climber.climb(start, THOROUGH_EM)
        if climber.has_collapsed(climbed.params) or climber.has_collapsed((found := optimise(start)).params):
            continue
        if not climber.has_collapsed((from_found := climber.climb(found.params, THOROUGH_EM)).params):
            stays = [
                Pair("fixed point of EM", from_found, found),
                Pair("fixed point of optax", climbed, optimise(climbed.params)),
            ]
            return Pair("relative error", climbed, found), stays
    template = (
        "From every start one of the solvers collapses, so there is no optimum to compare. Use {method}."
    )
    raise ValueError(say(template, method="map"))


def by_newton(model: Model, rows: Rows, method: str, start: Params) -> Result | None:
    """The mode of the twin's density that Newton's method reaches from `start`, if the model has a twin."""
    if (density := model.analytic_density(rows)) is None:
        return None
    problem = model.problem(rows, method)
    free = optimality.newton_from({"u": unconstrain(problem, start)}, Partial(_at_free, problem, density))
    return replace(free, params=Objective(problem).params(free.params["u"]))


def _at_free(problem: Problem, density: Callable[[Params], jax.Array], free: Params) -> jax.Array:
    return density(visit(problem, free["u"]).params)


def posterior_scores(
    model: Model, rows: Rows, density: Callable[[Params], jax.Array], draws: Params
) -> tuple[np.ndarray, np.ndarray]:
    """Each draw as an unconstrained vector, and the gradient of `density` there: (chain, draw, size)."""
    # NumPyro's own coordinates, so that the whitening's Jacobian is checked and not reused.
    problem = Problem.of((model.term(rows).padded(),), "bayes", model.coordinates_around(mean_of(draws)))
    u, gradient = _scores(problem, density, pool_chains(draws))
    shape = (*next(iter(draws.values())).shape[:2], -1)
    return u.reshape(shape), gradient.reshape(shape)


@partial(compiled, quick_code=True)
def _scores(
    problem: Problem, density: Callable[[Params], jax.Array], draws: Params
) -> tuple[jax.Array, jax.Array]:
    def log_posterior(u: jax.Array) -> jax.Array:
        point = visit(problem, u)
        return density(point.params) + point.log_jacobian

    u = jax.vmap(partial(flatten, problem))(draws)
    return u, jax.lax.map(jax.grad(log_posterior), u)
