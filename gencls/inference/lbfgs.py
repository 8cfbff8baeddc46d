"""optax's L-BFGS on any program. The host drives it, so the rows may lie anywhere and little is compiled."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import optax

from gencls.compute.chunks import padded
from gencls.compute.compiling import Jitted
from gencls.compute.precision import in_float64
from gencls.compute.rows import padded_count
from gencls.inference.curvature import FLATTEST, principal_curvatures
from gencls.inference.line_search import Point, search
from gencls.inference.objective import Objective
from gencls.progress import progress
from gencls.result import Report, Result
from gencls.solvers import LBFGS

PATIENCE = 10  # Steps without a lower loss or a smaller gradient, after which rounding has won.
GRADIENT_FLOOR = 1e-17
BOUNDARY_GRADIENT = 1e-12  # A vanishing probability is about as small as its gradient.
STALLED_DISTANCE = 1e-6  # A run that rounding stops this close to the optimum has converged.
FEWEST_STEPS_PER_WHITENING, MOST_STEPS_PER_WHITENING = 200, 1000
MOST_WHITENINGS = 4


class Optimum(NamedTuple):
    u: np.ndarray
    converged: bool
    losses: np.ndarray
    is_extrapolated: bool = False
    """Whether the last step was taken on trust, from the last point that this objective has seen."""


def fit(
    objective: Objective, settings: LBFGS, start: np.ndarray, whitenings: int = MOST_WHITENINGS
) -> Result:
    optimum = minimise(objective, settings, start, whitenings)
    params, log_likelihood = (objective.extrapolate if optimum.is_extrapolated else objective.evaluate)(
        optimum.u
    )
    trace = -optimum.losses * objective.total_weight
    return Result(params, Report("lbfgs", optimum.converged, len(trace), log_likelihood, trace=trace))


@in_float64
def minimise(
    objective: Objective, settings: LBFGS, start: np.ndarray, whitenings: int = MOST_WHITENINGS
) -> Optimum:
    """Run L-BFGS. If it is slow or stalls, whiten by the curvature where it stands and carry on."""
    # The curvature costs about a gradient for each parameter.
    patience = int(np.clip(len(start), FEWEST_STEPS_PER_WHITENING, MOST_STEPS_PER_WHITENING))
    with progress("L-BFGS", settings.max_iter) as advance:
        steps = min(settings.max_iter, patience) if whitenings else settings.max_iter
        found = _run(objective, settings, start, steps, advance)
        for attempt in range(1, whitenings + 1):
            steps_left = settings.max_iter - len(found.losses)
            if found.converged or steps_left == 0:
                break
            curvature = principal_curvatures(objective, found.u)
            if curvature is None:
                further = _run(objective, settings, found.u, steps_left, advance)
                return further._replace(losses=np.r_[found.losses, further.losses])
            sizes = np.abs(curvature[0])
            axes = curvature[1] / np.sqrt(np.maximum(sizes, FLATTEST * sizes.max()) + np.finfo(float).tiny)
            steps = (
                steps_left
                if attempt == whitenings
                else min(steps_left, patience * 2**attempt, MOST_STEPS_PER_WHITENING)
            )
            stretch = np.abs(axes).max() / max(1, np.abs(found.u).max())
            further = _run(
                objective.rebased(found.u, axes), settings, np.zeros(len(start)), steps, advance, stretch
            )
            found = Optimum(
                found.u + axes @ further.u, further.converged, np.r_[found.losses, further.losses]
            )
    return found


@np.errstate(over="ignore", invalid="ignore")
def _run(
    objective: Objective, settings: LBFGS, start: np.ndarray, steps: int, advance: Any, stretch: float = 1.0
) -> Optimum:
    """`stretch` converts distances in this problem's coordinates to those that the tolerance is about."""

    def at(u: np.ndarray) -> Point:
        return Point(u, *objective.loss_and_gradient(u))

    may_end_on_boundary = objective.problem.may_end_on_boundary
    tol, floor = settings.tol / stretch, BOUNDARY_GRADIENT if may_end_on_boundary else GRADIENT_FLOOR
    here, size = at(start), padded_count(len(start))  # Zeros change nothing, and let models share the code.
    memory = _begin(settings.memory, np.zeros(size))
    losses: list[float] = []
    distances: list[float] = []
    flattest, distance = 1.0, np.inf  # The largest inverse curvature along any step; and to the optimum.
    lowest_loss, smallest_gradient, idle_steps, stopped = np.inf, np.inf, 0, False
    while len(losses) < steps and not stopped:
        direction, memory = _direction(
            settings.memory, memory, padded(here.u, size), padded(here.gradient, size)
        )
        direction = np.asarray(direction)[: len(start)]
        if objective.passes and _will_arrive(distances, tol):  # A pass would only confirm it.
            losses.append(here.loss + here.gradient @ direction / 2)
            return Optimum(here.u + direction, True, np.array(losses), is_extrapolated=True)
        there = search(at, here, direction) or here
        # A small gradient is not convergence where the loss is flat, as it is with rare events.
        move = there.u - here.u
        if (bend := move @ (there.gradient - here.gradient)) > 0:
            flattest = max(flattest, move @ move / bend)
        gradient = np.abs(there.gradient).max()
        distance = gradient * flattest / max(1, np.abs(there.u).max())
        distances.append(distance)
        idle_steps = 0 if there.loss < lowest_loss or gradient < smallest_gradient else idle_steps + 1
        lowest_loss, smallest_gradient = min(lowest_loss, there.loss), min(smallest_gradient, gradient)
        stopped = there is here or distance <= tol or idle_steps >= PATIENCE or smallest_gradient <= floor
        here = there
        losses.append(here.loss)
        advance(1)
    close_enough = max(tol, STALLED_DISTANCE / stretch) if stopped else tol
    on_boundary = may_end_on_boundary and smallest_gradient <= BOUNDARY_GRADIENT
    return Optimum(here.u, bool(on_boundary or distance <= close_enough), np.array(losses))


def _will_arrive(distances: list[float], tol: float) -> bool:
    """Whether both of the last two steps cut the distance tenfold, and one like the weaker reaches `tol`."""
    if len(distances) < 3 or distances[-1] > STALLED_DISTANCE or 0 in distances:
        return False
    rate = max(distances[-1] / distances[-2], distances[-2] / distances[-3])
    return rate <= 0.1 and rate * distances[-1] <= tol


def _optimizer(length: int) -> optax.GradientTransformationExtraArgs:
    return optax.lbfgs(memory_size=length, linesearch=None)


@partial(Jitted, static=1)
def _begin(length: int, u: Any) -> Any:
    return _optimizer(length).init(u)


@partial(Jitted, static=1, donate_argnums=1)
def _direction(length: int, memory: Any, u: Any, gradient: Any) -> tuple[Any, Any]:
    return _optimizer(length).update(gradient, memory, u)
