"""optax's L-BFGS on any program: a host loop over one compiled chunk of steps."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from gencls.compute.precision import in_float64
from gencls.inference.curvature import FLATTEST, principal_curvatures
from gencls.inference.problem import Problem, evaluate, loss
from gencls.progress import progress
from gencls.result import Report, Result
from gencls.solvers import LBFGS

CHUNK_STEPS = 50
PATIENCE = 10  # Steps without a lower loss or a smaller gradient, after which rounding has won.
GRADIENT_FLOOR = 1e-17
BOUNDARY_GRADIENT = 1e-12  # A vanishing probability is about as small as its gradient.
STALLED_DISTANCE = 1e-6  # A run that rounding stops this close to the optimum has converged.
STEPS_PER_WHITENING = 1000
MOST_WHITENINGS = 4


class Optimum(NamedTuple):
    u: np.ndarray
    converged: bool
    losses: np.ndarray


class _State(NamedTuple):
    u: Any
    optimizer: Any
    flattest: Any  # The largest inverse curvature met along any step.
    distance: Any  # Estimated, to the optimum.
    lowest_loss: Any
    smallest_gradient: Any
    idle_steps: Any


def fit(problem: Problem, settings: LBFGS, start: np.ndarray, whitenings: int = MOST_WHITENINGS) -> Result:
    optimum = minimise(problem, settings, start, whitenings)
    params, log_likelihood = evaluate(problem, optimum.u)
    trace = -optimum.losses * problem.total_weight
    return Result(params, Report("lbfgs", optimum.converged, len(trace), float(log_likelihood), trace=trace))


@in_float64
def minimise(
    problem: Problem, settings: LBFGS, start: np.ndarray, whitenings: int = MOST_WHITENINGS
) -> Optimum:
    """Run L-BFGS. If it is slow or stalls, whiten by the curvature where it stands and carry on."""
    with progress("L-BFGS", settings.max_iter) as advance:
        found = _run(problem, settings, start, min(settings.max_iter, STEPS_PER_WHITENING), advance)
        for attempt in range(1, whitenings + 1):
            steps_left = settings.max_iter - len(found.losses)
            if found.converged or steps_left == 0:
                break
            curvature = principal_curvatures(problem, found.u)
            if curvature is None:
                further = _run(problem, settings, found.u, steps_left, advance)
                return further._replace(losses=np.r_[found.losses, further.losses])
            sizes = np.abs(curvature[0])
            axes = curvature[1] / np.sqrt(np.maximum(sizes, FLATTEST * sizes.max()) + np.finfo(float).tiny)
            steps = steps_left if attempt == whitenings else min(steps_left, STEPS_PER_WHITENING)
            stretch = np.abs(axes).max() / max(1, np.abs(found.u).max())
            further = _run(
                problem.rebased(found.u, axes), settings, np.zeros(len(start)), steps, advance, stretch
            )
            found = Optimum(
                found.u + axes @ further.u, further.converged, np.r_[found.losses, further.losses]
            )
    return found


def _run(
    problem: Problem, settings: LBFGS, start: np.ndarray, steps: int, advance: Any, stretch: float = 1.0
) -> Optimum:
    """`stretch` converts distances in this problem's coordinates to those that the tolerance is about."""
    tol = float(settings.tol / stretch)
    problem = jax.device_put(problem)
    state, losses, stopped = _begin(settings.memory, start), np.empty(0), False
    while len(losses) < steps and not stopped:
        allowed = min(CHUNK_STEPS, steps - len(losses))
        state, taken, chunk, stopped = _advance(settings.memory, problem, state, allowed, tol)
        losses = np.r_[losses, np.asarray(chunk)[: int(taken)]]
        advance(int(taken))
    close_enough = max(tol, STALLED_DISTANCE / stretch) if stopped else tol
    on_boundary = problem.may_end_on_boundary and float(state.smallest_gradient) <= BOUNDARY_GRADIENT
    return Optimum(np.asarray(state.u), bool(on_boundary or float(state.distance) <= close_enough), losses)


def _optimizer(memory: int) -> optax.GradientTransformationExtraArgs:
    search = optax.scale_by_zoom_linesearch(max_linesearch_steps=40, initial_guess_strategy="one")
    return optax.lbfgs(memory_size=memory, linesearch=search)


@partial(jax.jit, static_argnums=0)
def _begin(memory: int, u: Any) -> _State:
    state = _State(u, _optimizer(memory).init(u), 1.0, jnp.inf, jnp.inf, jnp.inf, 0)
    # Weakly typed scalars would make the first chunk compile apart from the rest.
    return jax.tree.map(lambda leaf: jnp.array(leaf, jnp.result_type(leaf)), state)


@partial(jax.jit, static_argnums=0)
def _advance(memory: int, problem: Problem, state: _State, allowed: Any, tol: Any) -> tuple[Any, ...]:
    @jax.jit  # Traced once, however often the line search calls it.
    def objective(u: Any) -> Any:
        value = loss(problem, u)
        return jnp.where(jnp.isfinite(value), value, jnp.inf)

    def step(carry: tuple[_State, Any, Any]) -> tuple[_State, Any, Any]:
        state, taken, losses = carry
        value, gradient = optax.value_and_grad_from_state(objective)(state.u, state=state.optimizer)
        move, optimizer = _optimizer(memory).update(
            gradient, state.optimizer, state.u, value=value, grad=gradient, value_fn=objective
        )
        new_value, new_gradient = (optax.tree.get(optimizer, name) for name in ("value", "grad"))
        valid = jnp.isfinite(new_value) & jnp.isfinite(new_gradient).all() & jnp.isfinite(move).all()
        u = jnp.where(valid, state.u + move, state.u)

        # A small gradient is not convergence where the loss is flat, as it is with rare events.
        bend = move @ (new_gradient - gradient)
        flattest = jnp.where(bend > 0, jnp.maximum(state.flattest, move @ move / bend), state.flattest)
        size = jnp.abs(jnp.where(valid, new_gradient, gradient)).max()
        distance = size * flattest / jnp.maximum(1, jnp.abs(u).max())

        improved = (new_value < state.lowest_loss) | (size < state.smallest_gradient)
        idle_steps = jnp.where(valid, jnp.where(improved, 0, state.idle_steps + 1), PATIENCE)
        lowest = jnp.minimum(new_value, state.lowest_loss), jnp.minimum(size, state.smallest_gradient)
        state = _State(u, optimizer, flattest, distance, *lowest, idle_steps)
        return state, taken + 1, losses.at[taken].set(jnp.where(valid, new_value, value))

    floor = BOUNDARY_GRADIENT if problem.may_end_on_boundary else GRADIENT_FLOOR

    def stopped(state: _State) -> Any:
        return (state.distance <= tol) | (state.idle_steps >= PATIENCE) | (state.smallest_gradient <= floor)

    state, taken, losses = jax.lax.while_loop(
        lambda carry: (carry[1] < allowed) & ~stopped(carry[0]), step, (state, 0, jnp.zeros(CHUNK_STEPS))
    )
    return state, taken, losses, stopped(state)
