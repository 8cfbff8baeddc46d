"""What a user's program derives from its parameters with `numpyro.deterministic`."""

from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np

from gencls.compute.precision import compiled, in_float64
from gencls.families.records import Shapes
from gencls.fitted.user_program import ODD_ROW_COUNTS, UserProgram, deterministic_values, some_value
from gencls.inference import reading
from gencls.result import Params

DRAWS_AT_ONCE = 256


@lru_cache(maxsize=32)
def derived_shapes(program: UserProgram, width: int, n_classes: int) -> Shapes:
    """Of the sites that are the same on any rows. The rest, such as logits, are no parameters."""
    if not program.deterministic:
        return {}
    sets = [_made_up(n, width, n_classes) for n in ODD_ROW_COUNTS]
    one, other = (_somewhere(program, *rows) for rows in sets)  # What uses len(y) shows only in its values.
    free = _free_of_rows(program, *sets[0])
    return {
        name: one[name].shape
        for name in program.deterministic
        if name in free
        and one[name].shape == other[name].shape
        and np.allclose(one[name], other[name], rtol=1e-10, atol=0, equal_nan=True)
    }


@in_float64
def _free_of_rows(program: UserProgram, X: np.ndarray, y: np.ndarray) -> set[str]:
    """The sites that no step of the computation leads to from X or y."""
    traced, shapes = jax.make_jaxpr(partial(_at_some_point, program), return_shape=True)(X, y)
    reached = set(map(id, traced.jaxpr.invars))
    for step in traced.jaxpr.eqns:
        if reached.intersection(map(id, step.invars)):
            reached.update(map(id, step.outvars))
    return {
        name for name, value in zip(shapes, traced.jaxpr.outvars, strict=True) if id(value) not in reached
    }


def derive(program: UserProgram, draws: Params, width: int, n_classes: int) -> Params:
    """With the one leading axis of `draws`."""
    if not (names := tuple(derived_shapes(program, width, n_classes))):
        return {}
    rows = _made_up(ODD_ROW_COUNTS[0], width, n_classes)
    values = _at_each(program, draws, dict.fromkeys(names), *rows)
    return {name: values[name].astype(float) for name in names}


def _made_up(n: int, width: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    return np.ones((n, width)), np.arange(n, dtype=np.int32) % n_classes


def _at_some_point(program: UserProgram, X: jax.Array, y: jax.Array) -> Params:
    rng = np.random.RandomState(0)

    def fill(shape: tuple[int, ...]) -> jax.Array:
        return jnp.asarray(rng.uniform(0.1, 0.9, shape))

    return deterministic_values(reading.all_sites(program, X, y, partial(some_value, fill=fill)))


_somewhere = compiled(_at_some_point)


@compiled
def _at_each(
    program: UserProgram, draws: Params, names: dict[str, None], X: jax.Array, y: jax.Array
) -> Params:
    def at(params: Params) -> Params:
        values = deterministic_values(reading.all_sites(program, X, y, lambda site: params[site["name"]]))
        return {name: values[name] for name in names}

    return jax.lax.map(at, draws, batch_size=DRAWS_AT_ONCE)
