"""optax's L-BFGS on a batch of small, convex, whitened problems, which advance together under `vmap`."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from gencls.inference.problem import Problem, loss, visit
from gencls.linalg import whitener
from gencls.result import Params

BATCH_AXIS = "fits"
MEMORY = 10
MOST_STEPS = 200
SMALL_GRADIENT = 1e-10
ROUNDING = 1e-14
LARGEST_DISTANCE = 1e-8
FLATTEST = 1e5  # The most that the inverse curvatures may add up to.


class _State(NamedTuple):
    u: Any
    value: Any
    gradient: Any
    trial: Any
    optimizer: Any
    steps: Any


def minimise(problem: Problem, is_wanted: Any) -> tuple[Params, Any]:
    """The parameters found, and whether they are surely the optimum. Call it under a vmap named BATCH_AXIS.

    The batch does not wait for a problem that is not wanted.
    """
    optimizer = optax.scale_by_lbfgs(MEMORY)
    slope = jax.jit(jax.value_and_grad(partial(loss, problem)))

    def is_busy(state: _State) -> Any:
        return is_wanted & (jnp.abs(state.gradient).max() > SMALL_GRADIENT)

    def step(state: _State) -> _State:
        # One evaluation a step. Inside a line search, the whole batch would wait for its slowest member.
        value, gradient = slope(state.trial)
        move, memory = optimizer.update(gradient, state.optimizer, state.trial)
        accept = is_busy(state) & (value <= state.value + ROUNDING)
        onward = state.trial, value, gradient, state.trial - move
        back = state.u, state.value, state.gradient, (state.u + state.trial) / 2
        u, value, gradient, trial = map(partial(jnp.where, accept), onward, back)
        return _State(u, value, gradient, trial, memory, state.steps + 1)

    def any_is_busy(state: _State) -> Any:
        return (jax.lax.psum(is_busy(state).astype(int), BATCH_AXIS) > 0) & (state.steps < MOST_STEPS)

    start = jnp.zeros(visit(problem, None).size)
    state = jax.lax.while_loop(
        any_is_busy, step, _State(start, jnp.inf, start + 1, start, optimizer.init(start), 0)
    )
    # On separated classes the gradient vanishes too. Only with firm curvature is an optimum close by.
    root = whitener(jax.jacfwd(lambda u: slope(u)[1])(state.u))
    distance = jnp.abs(root.T @ (root @ state.gradient)).max()
    return visit(problem, state.u).params, ((root**2).sum() < FLATTEST) & (distance < LARGEST_DISTANCE)
