"""Any optax optimiser on any program, full-batch or by minibatches."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from gencls.compute.compiling import Jitted
from gencls.compute.precision import in_float64, to_host
from gencls.inference.curvature import newton_distance
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, Term, loss
from gencls.progress import progress
from gencls.result import Report, Result
from gencls.solvers import SVI, Optax

CHUNK_STEPS = 500
LEARNING_RATE = 0.02
LARGEST_GRADIENT = 20.0  # Whitened gradients are near 1; this only stops an early blow-up.
Loss = Callable[[Problem, Any, Any], Any]


class _Recipe(NamedTuple):
    """What a compiled chunk is specific to."""

    loss_at: Loss
    optimizer: Any
    batch_size: int | None


def fit(objective: Objective, settings: Optax, start: np.ndarray, seed: int) -> Result:
    u, losses = descend(_point_loss, objective, settings, start, seed)
    params, log_likelihood = objective.evaluate(u)
    name = settings.optimizer if isinstance(settings.optimizer, str) else "optax"
    converged = newton_distance(objective, u) <= settings.tol
    trace = -losses * objective.total_weight
    return Result(params, Report(name, converged, settings.steps, log_likelihood, trace=trace))


def _point_loss(problem: Problem, u: Any, key: Any) -> Any:
    return loss(problem, u)


@in_float64
def descend(
    loss_at: Loss, objective: Objective, settings: Optax | SVI, start: Any, seed: int
) -> tuple[Any, np.ndarray]:
    """Minimise `loss_at(problem, position, key)`. Returns the last position and the loss at each step."""
    recipe = _Recipe(loss_at, settings.optimizer, settings.batch_size)
    schedule = float(settings.learning_rate or LEARNING_RATE), settings.steps
    state, losses = _begin(recipe, schedule, start), []
    rng = np.random.RandomState(seed)
    with progress("optax", settings.steps) as advance:
        for first in range(0, settings.steps, CHUNK_STEPS):
            count = min(CHUNK_STEPS, settings.steps - first)
            # Rows that lie elsewhere are fetched a sample at a time, and the minibatches drawn from that.
            problem = (
                objective.sampled(CHUNK_STEPS * settings.batch_size, rng)
                if settings.batch_size
                else objective.in_one_piece
            )
            state, chunk = _advance(recipe, schedule, problem, state, seed, first, count)
            losses.append(np.asarray(chunk)[:count])
            advance(count)
    return to_host(state[0]), np.concatenate(losses)


def _optimizer(recipe: _Recipe, peak_rate: Any, steps: Any) -> optax.GradientTransformationExtraArgs:
    if not isinstance(recipe.optimizer, str):
        return optax.with_extra_args_support(recipe.optimizer)

    def rate(step: Any) -> Any:  # optax's own schedules need a constant length, and so would recompile.
        done = (step + 0.5) / steps
        return peak_rate * jnp.minimum(1, 20 * done) * jnp.cos(jnp.pi / 2 * done) ** 4

    return optax.chain(optax.clip_by_global_norm(LARGEST_GRADIENT), getattr(optax, recipe.optimizer)(rate))


def _minibatch(problem: Problem, size: int | None, key: Any) -> Problem:
    """Rows drawn in proportion to their weight, and reweighted to stand for all rows beside the prior."""
    if size is None:
        return problem

    def draw(term: Term, key: Any) -> Term:
        cumulative = term.weight  # Summed once per chunk, by the caller.
        at = jnp.searchsorted(cumulative, cumulative[-1] * (1 - jax.random.uniform(key, (size,))))
        return Term(term.program, term.X[at], term.y[at], jnp.full(size, cumulative[-1] / size))

    return replace(problem, terms=tuple(map(draw, problem.terms, jax.random.split(key, len(problem.terms)))))


@partial(Jitted, static=1)
def _begin(recipe: _Recipe, schedule: tuple[Any, Any], position: Any) -> tuple[Any, Any]:
    state = position, _optimizer(recipe, *schedule).init(position)
    return jax.tree.map(lambda leaf: jnp.array(leaf, jnp.result_type(leaf)), state)


@partial(Jitted, static=1, quick_code=True)
def _advance(
    recipe: _Recipe,
    schedule: tuple[Any, Any],
    problem: Problem,
    state: Any,
    seed: Any,
    first: Any,
    count: Any,
) -> tuple[Any, Any]:
    optimizer = _optimizer(recipe, *schedule)
    if recipe.batch_size is not None:
        terms = tuple(term._replace(weight=jnp.cumsum(term.weight)) for term in problem.terms)
        problem = replace(problem, terms=terms)

    def step(index: Any, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        (position, inner), losses = carry
        batch_key, key = jax.random.split(jax.random.fold_in(jax.random.key(seed), first + index))
        batch = _minibatch(problem, recipe.batch_size, batch_key)

        def objective(position: Any) -> Any:
            return recipe.loss_at(batch, position, key)

        value, gradient = jax.value_and_grad(objective)(position)
        move, moved = optimizer.update(
            gradient, inner, position, value=value, grad=gradient, value_fn=objective
        )
        # One overflow must not destroy the run: such a step is skipped, and shows in the trace.
        valid = jnp.isfinite(value + optax.tree.norm(move))
        state = optax.tree.where(valid, (optax.apply_updates(position, move), moved), (position, inner))
        return state, losses.at[index].set(value)

    return jax.lax.fori_loop(0, count, step, (state, jnp.zeros(CHUNK_STEPS)))
