"""Which device a piece of work runs on.

Arrays that lie on a device are used there. Otherwise the user's `jax.default_device` decides. Without one,
only large work goes to an accelerator: small work would be all launches, and slower to compile.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from operator import attrgetter
from typing import Any

import jax

Device = Any
FEWEST_CELLS_TO_ACCELERATE = 2**20
_is_own_default: ContextVar[bool] = ContextVar("is_own_default", default=False)
_used: ContextVar[list[Device] | None] = ContextVar("used", default=None)


def is_accelerator(device: Device) -> bool:
    return bool(device.platform != "cpu")


@cache
def accelerator() -> Device | None:
    first = jax.local_devices()[0]
    return first if is_accelerator(first) else None


@cache
def _host() -> Device:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out.
        return jax.local_devices()[0]


def default() -> Device | str | None:
    """This thread's `jax.default_device`."""
    return jax.default_device.value


def current() -> Device:
    """Where code runs whose arguments lie on the host."""
    chosen = default()
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str) else chosen or _host()


def on_cpu() -> bool:
    return not is_accelerator(current())


def holder_of(arrays: Iterable[Any]) -> Device | None:
    """The accelerator that the first of these lies on, if any does."""
    for array in arrays:
        if isinstance(array, jax.Array) and not isinstance(array, jax.core.Tracer):
            device = min(array.sharding.addressable_devices, key=attrgetter("id"))
            if is_accelerator(device):
                return device
    return None


def device_for(cells: float, *arrays: Any) -> Device:
    """For work of this size on these arrays."""
    if (holder := holder_of(arrays)) is not None:
        return holder
    is_free = _is_own_default.get() or default() is None
    if is_free and accelerator() is not None:
        return accelerator() if cells > FEWEST_CELLS_TO_ACCELERATE else _host()
    return current()


def running_on(device: Device | None) -> AbstractContextManager[Any]:
    """None changes nothing."""
    return nullcontext() if device is None or device == current() else jax.default_device(device)


@contextmanager
def starting_on_the_host() -> Iterator[None]:
    """JAX's own default would be the accelerator."""
    token = _is_own_default.set(True)
    try:
        with jax.default_device(_host()):
            yield
    finally:
        _is_own_default.reset(token)


@contextmanager
def noting_devices() -> Iterator[list[Device]]:
    """The list gains the first accelerator that compiled code runs on."""
    token = _used.set(used := list[Device]())
    try:
        yield used
    finally:
        _used.reset(token)


def note_use() -> None:
    if (used := _used.get()) == [] and not on_cpu():
        used.append(current())
