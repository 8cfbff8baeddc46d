"""optax's L-BFGS on the program."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jax.tree_util import Partial

from gencls.compute.precision import compiled
from gencls.fitting.plan import Plan, Reading
from gencls.fitting.routes.generic import Optimiser
from gencls.fitting.routes.route import register
from gencls.fitting.stack import Fitter, Stack, conclude
from gencls.inference import lbfgs, many, orthant
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem
from gencls.result import Params, Result
from gencls.solvers import LBFGS

SCORE_ERROR = 1e-6
MOST_STACKED_PARAMETERS = 100  # Checking each fit's curvature costs a pass over its rows for each parameter.


@dataclass(frozen=True)
class LBFGSRoute(Optimiser[LBFGS]):
    rank, stops_at_corners = 30, True

    @property
    def reading(self) -> Reading:
        return Reading.PASSES

    def solve(self, target: Objective, start: np.ndarray, seed: int) -> Result:
        return (lbfgs if target.problem.has_peak else orthant).fit(target, self.settings, start)

    def many(self, plan: Plan) -> Fitter | None:
        size, convex = plan.n_parameters, plan.convex_stack()
        if convex is None or self.settings != LBFGS() or size > MOST_STACKED_PARAMETERS:
            return None

        def predict(stack: Stack) -> tuple[np.ndarray, np.ndarray]:
            return _predict(Partial(convex.score), *convex.pose(stack), stack.held_out)

        return Fitter(predict, plan.data.schema.width + plan.model.n_classes * size, size**2, convex.centred)


@partial(compiled, quick_code=True)
def _predict(
    score: Callable[[Params, jax.Array], jax.Array],
    problems: Problem,
    is_regular: jax.Array,
    held_out: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    def of_one(problem: Problem, is_regular: jax.Array, Z: jax.Array) -> tuple[jax.Array, jax.Array]:
        params, is_optimum = many.minimise(problem, is_regular)
        return conclude(score(params, Z), SCORE_ERROR, is_regular & is_optimum)

    return jax.vmap(of_one, axis_name=many.BATCH_AXIS)(problems, is_regular, held_out)


register("lbfgs", LBFGSRoute(LBFGS()))
