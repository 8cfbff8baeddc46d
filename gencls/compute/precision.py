"""float64 arithmetic that neither heeds nor changes the user's own JAX settings."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

from gencls.compute import placement
from gencls.compute.blas import one_blas_thread
from gencls.compute.compiling import Jitted
from gencls.compute.forks import refuse_fork

P = ParamSpec("P")
T = TypeVar("T")
SETTINGS: dict[str, object] = {
    "enable_x64": True,
    "default_matmul_precision": None,
    "numpy_dtype_promotion": "standard",
    "numpy_rank_promotion": "allow",
    "debug_nans": False,
    "debug_infs": False,
    "debug_key_reuse": False,
    "check_tracer_leaks": False,
    "enable_checks": False,
    "disable_jit": False,
    "no_tracing": False,
    "no_execution": False,
    "default_prng_impl": "threefry2x32",
    "threefry_partitionable": True,
    "legacy_prng_key": "allow",
    "enable_custom_prng": False,
    "transfer_guard_host_to_device": "allow",
    "transfer_guard_device_to_device": "allow",
    "transfer_guard_device_to_host": "allow",
}
# A setting that JAX has retired cannot have been changed.
_SWITCHES: list[tuple[str, Callable[[object], AbstractContextManager[object]], object]] = [
    (f"jax_{name}", getattr(jax, name), value) for name, value in SETTINGS.items() if name in vars(jax)
]


def in_float64(function: Callable[P, T]) -> Callable[P, T]:
    """Run under `SETTINGS`. They are per thread, so every worker's entry point needs this."""

    @wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        refuse_fork()
        with ExitStack() as stack, one_blas_thread:
            for flag, switch, value in _SWITCHES:
                if getattr(jax.config, flag) != value:
                    stack.enter_context(switch(value))
            if not jax.sharding.get_abstract_mesh().empty:
                stack.enter_context(jax.set_mesh(jax.sharding.Mesh(np.empty((), object), ())))
            if placement.accelerator() is not None and placement.default() is None:
                stack.enter_context(placement.starting_on_the_host())
            return function(*args, **kwargs)

    return wrapped


def to_host(tree: Any) -> Any:
    """As NumPy: outside `in_float64`, a JAX array would silently drop to float32."""
    return jax.tree.map(np.asarray, tree)


def compiled(
    function: Callable[..., Any], *, quick_code: bool = False, runs_once: bool = False
) -> Callable[..., Any]:
    """JIT-compile a function for calls from the host: float64 inside, NumPy out. See `Jitted`."""
    jitted = Jitted(function, quick_code=quick_code, runs_once=runs_once)

    @wraps(function)
    @in_float64
    def wrapped(*args: Any) -> Any:
        return to_host(jitted(*args))

    return wrapped
