"""float64 arithmetic that leaves the user's own JAX settings alone."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

from gencls.compute.blas import one_blas_thread

P = ParamSpec("P")
T = TypeVar("T")


def in_float64(function: Callable[P, T]) -> Callable[P, T]:
    """Run in float64. The setting is per thread, so every worker's entry point needs this."""

    @wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.enable_x64(True), jax.numpy_rank_promotion("allow"), one_blas_thread:
            return function(*args, **kwargs)

    return wrapped


def to_host(tree: Any) -> Any:
    """As NumPy: outside `in_float64`, a JAX array would silently drop to float32."""
    return jax.tree.map(np.asarray, tree)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """JIT-compile a function for calls from the host: float64 inside, NumPy out."""
    jitted = jax.jit(function)

    @wraps(function)
    @in_float64
    def wrapped(*args: Any) -> Any:
        return to_host(jitted(*args))

    return wrapped
