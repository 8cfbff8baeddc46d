"""NumPyro's NUTS on any program: a host loop over one compiled chunk of steps."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo

from gencls.compute.compiling import Jitted
from gencls.compute.devices import in_parallel
from gencls.compute.precision import in_float64, to_host
from gencls.inference.laplace import whitened
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, log_density
from gencls.progress import progress
from gencls.result import Report, Result, mean_of
from gencls.solvers import NUTS

CHUNK_STEPS = 50
MOST_PARAMETERS_FOR_DENSE_MASS = 30


class _Recipe(NamedTuple):
    """What a compiled chunk is specific to."""

    warmup: int
    target_accept: float
    max_tree_depth: int
    dense_mass: bool
    first_step_size: float


@in_float64
def fit(objective: Objective, settings: NUTS, start: np.ndarray, seed: int) -> Result:
    """Draws, not yet diagnosed: a mixture's must be relabelled first."""
    objective, centre = whitened(objective, start)
    problem = objective.in_one_piece
    is_white = problem.basis is not None
    dense_mass = not is_white and len(start) <= MOST_PARAMETERS_FOR_DENSE_MASS
    recipe = _Recipe(
        settings.warmup,
        settings.target_accept,
        settings.max_tree_depth,
        dense_mass,
        0.5 if is_white else 0.05,
    )
    rng = np.random.RandomState(seed)
    spread = 2.0 if is_white else min(1.0, 2 / np.sqrt(len(start)))
    starts = centre + rng.uniform(-spread, spread, (settings.chains, len(start)))
    seeds = rng.randint(2**31, size=settings.chains)
    n_chunks = -(-(settings.warmup + settings.draws) // CHUNK_STEPS)

    # On a CPU each chain has a thread. On an accelerator, or over several devices, they advance together.
    apart = objective.is_on_cpu and not problem.is_sharded
    begin, advance = (_begin, _advance) if apart else (_begin_together, _advance_together)
    groups = list(zip(starts, seeds, strict=True)) if apart else [(starts, seeds)]
    states = [begin(recipe, *group) for group in groups]
    kept = []
    with progress("NUTS", n_chunks) as tick:
        for _ in range(n_chunks):
            done = in_parallel(lambda state: jax.block_until_ready(advance(recipe, problem, state)), states)
            states = [state for state, _ in done]
            join: Callable[..., Any] = np.stack if apart else np.concatenate
            kept.append([join(part) for part in zip(*(to_host(steps) for _, steps in done), strict=True)])
            tick(1)
    after_warmup = slice(settings.warmup, settings.warmup + settings.draws)
    u, diverging = (np.concatenate(part, 1)[:, after_warmup] for part in zip(*kept, strict=True))
    draws, log_likelihood = objective.draws(u)
    n_iter = settings.warmup + settings.draws
    report = Report("nuts", True, n_iter, log_likelihood, divergences=int(diverging.sum()))
    return Result(mean_of(draws), report, draws, diverging)


def _kernels(recipe: _Recipe, potential: Any, u: Any, key: Any) -> tuple[Any, Callable[[Any], Any]]:
    """A first state, whose energy and gradient are still to be filled in, and the step function."""
    begin, step = hmc(potential, algo="NUTS")
    state = begin(
        ParamInfo(u, jnp.zeros(()), jnp.zeros_like(u)),
        recipe.warmup,
        step_size=recipe.first_step_size,
        dense_mass=recipe.dense_mass,
        target_accept_prob=recipe.target_accept,
        max_tree_depth=recipe.max_tree_depth,
        trajectory_length=None,
        rng_key=key,
    )
    return jax.tree.map(_strongly_typed, state), step


def _strongly_typed(leaf: Any) -> Any:
    """Weakly typed scalars would make the first chunk compile apart from the rest."""
    return leaf if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) else jnp.array(leaf, leaf.dtype)


@partial(Jitted, static=1)
def _begin(recipe: _Recipe, u: Any, seed: Any) -> Any:
    return _kernels(recipe, jnp.sum, u, jax.random.key(seed))[0]


@partial(Jitted, static=1, quick_code=True)
def _advance(recipe: _Recipe, problem: Problem, state: Any) -> tuple[Any, Any]:
    potential = jax.jit(lambda u: -log_density(problem, u))
    # Here rather than in `_begin`, so that the program is compiled only once.
    energy, gradient = jax.value_and_grad(potential)(state.z)
    state = state._replace(potential_energy=energy, z_grad=gradient)
    # NumPyro's step function is configured by its start, whose result the compiler then drops.
    _, step = _kernels(recipe, potential, state.z, state.rng_key)

    def record(state: Any, _: None) -> tuple[Any, Any]:
        state = step(state)
        return state, (state.z, state.diverging)

    return jax.lax.scan(record, state, length=CHUNK_STEPS)


@partial(Jitted, static=1)
def _begin_together(recipe: _Recipe, u: Any, seeds: Any) -> Any:
    return jax.vmap(partial(_begin.function, recipe))(u, seeds)


@partial(Jitted, static=1, quick_code=True)
def _advance_together(recipe: _Recipe, problem: Problem, states: Any) -> tuple[Any, Any]:
    return jax.vmap(partial(_advance.function, recipe, problem))(states)
