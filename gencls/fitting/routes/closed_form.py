"""The estimate or the exact posterior, from sufficient statistics."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from gencls.analytic.generative import ByBlock, Twin, exact_posterior, point_estimate
from gencls.compute.devices import on_cpu
from gencls.compute.precision import compiled
from gencls.families.family import Rows
from gencls.fitting.generative import GenerativePlan, with_twin
from gencls.fitting.plan import Need, Plan
from gencls.fitting.routes.route import Route, register
from gencls.fitting.stack import Fitter, Stack, conclude
from gencls.hyperparameters import Flat, GenerativePrior, Penalty
from gencls.result import Result
from gencls.solvers import ClosedForm

SCORE_ERROR = 1e-8
Predicted = tuple[jax.Array, jax.Array]


@dataclass(frozen=True)
class ClosedFormRoute(Route[ClosedForm]):
    rank = 10

    def needs(self, plan: Plan) -> tuple[Need, ...]:
        return (Need.M_STEP, Need.STATISTICS, *[Need.CONJUGACY] * (plan.goal.method == "bayes"))

    def run(self, plan: Plan) -> Result:
        plan = with_twin(plan)
        solve = exact_posterior if plan.goal.method == "bayes" else point_estimate
        return solve(plan.model.twin, plan.statistics, plan.model.prior)

    def many(self, plan: Plan) -> Fitter | None:
        plan = with_twin(plan)
        if not plan.can_be_stacked:
            return None
        model = plan.model
        n_numbers = sum(int(np.prod(shape)) for shape in model.shapes.values())
        return Fitter(partial(_predict, plan), model.n_classes * len(model.kept), model.n_classes * n_numbers)


def _predict(plan: GenerativePlan, stack: Stack) -> tuple[np.ndarray, np.ndarray]:
    twin, statistics = plan.model.twin, _summarise(plan.model.twin, stack.rows)
    priors, is_regular = plan.stacked_priors(stack, statistics)
    solve = _by_posterior if plan.goal.method == "bayes" else _by_mode
    return solve(twin, priors, statistics, is_regular, stack.held_out)


@partial(compiled, quick_code=True)
def _summarise(twin: Twin, stacked: Rows) -> ByBlock:
    """Apart from the rest, which then compiles once for all training sizes and priors."""

    def of_one(rows: Rows) -> ByBlock:
        membership = (rows.y[:, None] == jnp.arange(twin.n_classes)) * rows.weight[:, None]
        blocks = (family.summarise(Z, membership) for family, Z in twin.each(twin.split(rows.Z)))
        return ByBlock(membership.sum(0), tuple(blocks))

    return jax.vmap(of_one)(stacked)


def _mode(
    twin: Twin, prior: GenerativePrior, statistics: ByBlock, is_regular: jax.Array
) -> tuple[ByBlock, jax.Array]:
    params, reached = twin.mode(statistics, prior)
    scorer = twin.scorer(params)
    for family, part in twin.each(scorer):
        is_regular &= family.is_clearly_regular(part)
    return scorer, is_regular & reached


def _score(twin: Twin, scorer: ByBlock, is_regular: jax.Array, Z: jax.Array) -> Predicted:
    return conclude(twin.log_score(scorer, Z), SCORE_ERROR, is_regular)


@partial(compiled, quick_code=True)
def _by_mode(
    twin: Twin, priors: GenerativePrior, statistics: ByBlock, is_regular: jax.Array, held_out: jax.Array
) -> Predicted:
    if type(priors.pi) is not Penalty:
        scorers, is_regular = jax.vmap(partial(_mode, twin))(priors, statistics, is_regular)
        return jax.vmap(partial(_score, twin))(scorers, is_regular, held_out)
    # This prior does not cure a singular covariance, so a fit is irregular if its MLE is.
    flat = GenerativePrior(Flat(0.0), (Flat(0.0),) * len(twin.families))
    _, is_regular = jax.vmap(partial(_mode, twin, flat))(statistics, is_regular)

    def penalised(fit: tuple[GenerativePrior, ByBlock, jax.Array]) -> tuple[ByBlock, jax.Array]:
        # NaN ends the iteration at once, where a singular covariance would use up every step.
        return _mode(twin, jax.tree.map(lambda leaf: jnp.where(fit[2], leaf, jnp.nan), fit[0]), *fit[1:])

    # Its mode takes iterating, and under vmap a CPU would repeat every fit until the slowest settled.
    fits = priors, statistics, is_regular
    scorers, is_regular = jax.lax.map(penalised, fits) if on_cpu() else jax.vmap(penalised)(fits)
    return jax.vmap(partial(_score, twin))(scorers, is_regular, held_out)


@partial(compiled, quick_code=True)
def _by_posterior(
    twin: Twin, priors: GenerativePrior, statistics: ByBlock, is_regular: jax.Array, held_out: jax.Array
) -> Predicted:
    def of_one(prior: GenerativePrior, own: ByBlock, is_regular: jax.Array, Z: jax.Array) -> Predicted:
        posterior = twin.posterior(own, prior)
        is_regular = _mode(twin, prior, own, is_regular)[1] & twin.has_mean(posterior)
        return _score(twin, twin.predictive_scorer(posterior), is_regular, Z)

    return jax.vmap(of_one)(priors, statistics, is_regular, held_out)


register("closed_form", ClosedFormRoute(ClosedForm()))
