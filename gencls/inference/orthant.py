"""L-BFGS for a program whose density has corners where a coordinate is zero, as under a lasso.

The coordinates that are not zero take a quasi-Newton step, and stop at zero rather than cross it. The others
take a proximal step, which leaves them there unless the slope outweighs the corner.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gencls.compute.precision import in_float64
from gencls.inference.lbfgs import BOUNDARY_GRADIENT, GRADIENT_FLOOR, STALLED_DISTANCE
from gencls.inference.line_search import DECREASE, MOST_TRIALS, NOISE
from gencls.inference.objective import Objective
from gencls.progress import progress
from gencls.result import Report, Result
from gencls.solvers import LBFGS

BESIDE_ZERO = 1e-100
PATIENCE = 50  # Steps without a lower loss or a smaller slope, after which rounding has won.


class _Point(NamedTuple):
    """`gradient` is that of the loss without its corners, and `slope` the least subgradient with them."""

    u: np.ndarray
    loss: float
    gradient: np.ndarray
    slope: np.ndarray


@in_float64
@np.errstate(over="ignore", invalid="ignore")
def fit(objective: Objective, settings: LBFGS, start: np.ndarray) -> Result:
    right, left = (
        objective.loss_and_gradient(np.full(len(start), side * BESIDE_ZERO))[1] for side in (1, -1)
    )
    corner = np.where(right - left > np.sqrt(BESIDE_ZERO), (right - left) / 2, 0.0)

    def at(u: np.ndarray) -> _Point:
        loss, slope = objective.loss_and_gradient(np.where(u == 0, BESIDE_ZERO, u))
        gradient = slope - np.where(u < 0, -corner, corner)
        return _Point(u, loss, gradient, np.where(u == 0, gradient - gradient.clip(-corner, corner), slope))

    floor = BOUNDARY_GRADIENT if objective.problem.may_end_on_boundary else GRADIENT_FLOOR
    memory: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=settings.memory)
    losses: list[float] = []
    here, flattest = at(start), deque([1.0], settings.memory)
    distance, lowest_loss, least_slope, idle_steps = np.inf, np.inf, np.inf, 0
    with progress("L-BFGS", settings.max_iter) as advance:
        while len(losses) < settings.max_iter and distance > settings.tol and idle_steps < PATIENCE:
            there = _search(at, here, _direction(here, corner, memory), corner)
            if there is None:
                idle_steps = idle_steps if memory else PATIENCE
                memory.clear()
            else:
                move, change = there.u - here.u, there.gradient - here.gradient
                if move @ change > 0:
                    memory.append((move, change))
                    flattest.append(move @ move / (move @ change))
                here = there
            slope = np.abs(here.slope).max()
            distance = (slope > floor) * slope * max(flattest) / max(1, np.abs(here.u).max())
            idle_steps = idle_steps + 1 if here.loss >= lowest_loss and slope >= least_slope else 0
            lowest_loss, least_slope = min(lowest_loss, here.loss), min(least_slope, slope)
            losses.append(here.loss)
            advance(1)
    converged = distance <= max(settings.tol, STALLED_DISTANCE * (idle_steps >= PATIENCE))
    params, log_likelihood = objective.evaluate(here.u)
    trace = -np.array(losses) * objective.total_weight
    return Result(params, Report("lbfgs", bool(converged), len(trace), log_likelihood, trace=trace))


def _direction(
    here: _Point, corner: np.ndarray, memory: Iterable[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """The two-loop recursion. optax's cannot leave out coordinates that change from step to step."""
    free = np.flatnonzero((here.u != 0) | (corner == 0))
    cut = ((move[free], change[free]) for move, change in memory)
    pairs = [(s, y, s @ y) for s, y in cut if s @ y > 1e-12 * (y @ y)]
    step, shares = -here.slope[free], []
    for s, y, bend in reversed(pairs):
        shares.append(s @ step / bend)
        step -= shares[-1] * y
    size = pairs[-1][2] / (pairs[-1][1] @ pairs[-1][1]) if pairs else 1.0
    step *= size
    for (s, y, bend), share in zip(pairs, reversed(shares), strict=True):
        step += (share - y @ step / bend) * s
    direction = -size * here.slope
    direction[free] = step
    return direction


def _search(
    at: Callable[[np.ndarray], _Point], here: _Point, direction: np.ndarray, corner: np.ndarray
) -> _Point | None:
    for halvings in range(MOST_TRIALS):
        u = here.u + direction / 2**halvings
        u[(u * here.u < 0) & (corner > 0)] = 0.0
        if not (promised := here.slope @ (move := u - here.u)) < 0:
            continue
        there = at(u)
        change = there.loss - here.loss
        if abs(change) <= NOISE * max(1.0, abs(here.loss)):  # The slopes can judge where rounding hides it.
            change = promised + (there.gradient - here.gradient) @ move / 2
        if change <= DECREASE * promised and np.isfinite(there.loss + there.slope.sum()):
            return there
    return None
