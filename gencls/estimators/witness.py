"""Each generic solver's answer beside an independent one. All values are in standardised units."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from gencls.analytic import newton
from gencls.analytic.em import memberships, row_groups
from gencls.compute.batches import Batch, Batches
from gencls.compute.precision import compiled
from gencls.data.schema import Schema
from gencls.estimators.fit_generative import GenerativeFit
from gencls.estimators.fitted import Fitted
from gencls.estimators.generative_model import GenerativeModel
from gencls.estimators.logistic_model import LogisticModel
from gencls.estimators.model import Model, Rows
from gencls.estimators.training import in_memory
from gencls.inference.problem import Problem, flatten, unconstrain, visit
from gencls.inference.solve import solve
from gencls.result import Params, Result, pool_chains
from gencls.solvers import EM

THOROUGH_EM = EM(max_iter=20_000, tol=1e-12)


class Pair(NamedTuple):
    measure: str
    witness: Result
    found: Result


def readable(model: Model, schema: Schema, params: Params) -> Params:
    """Still standardised, but with naive Bayes's level probabilities named after their columns."""
    if not isinstance(model, GenerativeModel):
        return params
    named: Params = {name: params[name] for name in ("pi", "mu", "var", "Sigma") if name in params}
    for block in model.blocks:
        named |= block.publish(params, schema) if block.is_discrete else {}
    return named


def by_newton(fitted: Fitted) -> Pair:
    model: Any = fitted.model
    Z, y, weight = in_memory(model, cast(Rows, fitted.rows))
    return Pair("relative error", newton.fit(Z, y, weight, model.prior, **model.settings), fitted.result)


def by_em(plan: GenerativeFit, solver: Any) -> tuple[Pair, list[Pair]]:
    """EM and an optimiser from the same start; and, for when they part ways, each from the other's answer."""
    model, _ = replace(plan, goal=replace(plan.goal, solver=EM())).run()  # For its ridge, if it needs one.
    climber, target = plan.climber(model), plan.objective(model, solver)

    def optimise(start: Params) -> Result:
        return solve(target, solver, plan.seed, unconstrain(target.problem, start))

    for start in plan.starts:
        climbed = climber.climb(start, THOROUGH_EM)
        if climber.has_collapsed(climbed.params) or climber.has_collapsed((found := optimise(start)).params):
            continue
        if not climber.has_collapsed((from_found := climber.climb(found.params, THOROUGH_EM)).params):
            stays = (
                Pair("fixed point of EM", from_found, found),
                Pair("fixed point of optax", climbed, optimise(climbed.params)),
            )
            return Pair("relative error", climbed, found), list(stays)
    raise ValueError(
        "From every start one of the solvers collapses, so there is no optimum to compare. Use method='map'."
    )


def posterior_scores(fitted: Fitted, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each draw as an unconstrained vector, and the gradient there of the analytic twin's log posterior.

    Both have shape (chain, draw, size). The twin shares no density with the program that was sampled.
    """
    model, draws = fitted.model, fitted.result.draws or {}
    if isinstance(model, LogisticModel):
        density = jax.tree_util.Partial(
            _logistic_density, rows, model.prior, model.penalize_intercept or None
        )
    else:
        assert isinstance(model, GenerativeModel)
        groups = row_groups(model.twin, Batches.of([Batch(*rows)]), np.arange(rows.Z.shape[1]))
        padded = [(twin, model.term(Rows(*group.local_rows())).padded()[1:]) for twin, group in groups]
        density = jax.tree_util.Partial(_generative_density, padded, model.prior)
    # NumPyro's own coordinates, so that the whitening's Jacobian is checked and not reused.
    problem = Problem.of((model.term(rows).padded(),), "bayes", {})
    u, gradient = _scores(problem, density, pool_chains(draws))
    shape = (*next(iter(draws.values())).shape[:2], -1)
    return u.reshape(shape), gradient.reshape(shape)


def _logistic_density(rows: Rows, prior: Any, penalize_intercept: bool | None, params: Params) -> Any:
    log_proba = jax.nn.log_softmax(newton.class_scores(params, rows.Z))
    return rows.weight @ memberships(log_proba, rows.y)[0] + newton.log_prior(
        params, prior, penalize_intercept is not None
    )


def _generative_density(groups: list[Any], prior: Any, params: Params) -> Any:
    total = groups[0][0].log_prior(params, prior)
    for twin, (Z, y, weight) in groups:
        total += weight @ memberships(twin.log_joint(twin.scorer(params), Z), y)[0]
    return total


@compiled
def _scores(problem: Problem, density: Any, draws: Params) -> tuple[Any, Any]:
    def log_posterior(u: Any) -> Any:
        point = visit(problem, u)
        return density(point.params) + point.log_jacobian

    u = jax.vmap(partial(flatten, problem))(draws)
    return u, jax.lax.map(jax.grad(log_posterior), jnp.asarray(u))
