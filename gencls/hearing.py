"""Catching each fit's warnings, though several fits run at once. Python's own filters are process-wide."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

_heard: ContextVar[list[Warning] | None] = ContextVar("heard", default=None)
_open: list[list[Warning]] = []


@contextmanager
def hearing() -> Iterator[list[Warning]]:
    """The warnings raised inside. Open one around any threads that open their own."""
    heard: list[Warning] = []
    is_outermost = _heard.get() is None
    with warnings.catch_warnings(action="always") if is_outermost else nullcontext():
        if is_outermost:
            warnings.showwarning = _note
        token = _heard.set(heard)
        _open.append(heard)
        try:
            yield heard
        finally:
            _open[:] = [other for other in _open if other is not heard]
            _heard.reset(token)


def _note(message: Warning | str, *where: object, **more: object) -> None:
    heard = _heard.get()
    if heard is None:  # A baseline's own threads do not inherit the context, but it runs alone.
        heard = _open[-1] if _open else []
    heard.append(message if isinstance(message, Warning) else UserWarning(message))
