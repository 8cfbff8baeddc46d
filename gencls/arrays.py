"""What lets one piece of mathematics run on NumPy arrays, which compiles nothing, and on traced ones."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import scipy.special

Array = np.ndarray | jax.Array
Stack = tuple[int, ...]
"""The shape of the leading axes along which several sets of parameters lie. It is () for one set."""
State = TypeVar("State")


def namespace(*arrays: object) -> ModuleType:
    """NumPy if all are NumPy's, and else `jax.numpy`."""
    for array in arrays:
        if not isinstance(array, np.ndarray):
            return jnp
    return np


def special(xp: ModuleType) -> ModuleType:
    return scipy.special if xp is np else jax.scipy.special


def while_loop(
    xp: ModuleType, goes_on: Callable[[State], object], step: Callable[[State], State], state: State
) -> State:
    if xp is not np:
        return jax.lax.while_loop(goes_on, step, state)
    while goes_on(state):
        state = step(state)
    return state


def barrier(array: Array) -> Array:
    """Keeps XLA from folding a transpose into a slower kind of product."""
    return array if isinstance(array, np.ndarray) else jax.lax.optimization_barrier(array)


def rows_times(X: Array, matrices: Array) -> Array:
    """X @ matrices. NumPy's later loops are fast only if the long axis, the rows, is last in memory."""
    return (matrices.mT @ X.mT).mT if namespace(X, matrices) is np else X @ barrier(matrices)


def added_at(total: Array, rows: Array, columns: Array, values: Array) -> Array:
    """`total` with `values` added at these places of its last two axes. A place may repeat."""
    if namespace(total, rows, columns, values) is not np:
        return jnp.asarray(total).at[..., rows, columns].add(values)
    corners = np.arange(0, total.size, math.prod(total.shape[-2:]))
    places = corners[:, None] + (rows * total.shape[-1] + columns).ravel()
    return total + np.bincount(places.ravel(), values.ravel(), total.size).reshape(total.shape)


def sum_each(values: Array, stack: Stack) -> Array:
    """One total for each member of the stack."""
    return values.reshape(*stack, -1).sum(-1)
