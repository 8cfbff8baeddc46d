"""Keeping BLAS to one thread while compiled code runs.

On a CPU, JAX hands factorisations and triangular solves to SciPy's BLAS. Its spinning threads fight with
XLA's and ours over small matrices, which slows a solver twentyfold or more on a busy machine.
"""

import threading
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  Its BLAS must be loaded to be found.
from threadpoolctl import ThreadpoolController

FEW_COLUMNS = 256


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _OneThread:
    """The limit is process-wide, so the first caller in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._usual: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                self._usual = [library.get_num_threads() for library in _libraries()]
                for library in _libraries():
                    library.set_num_threads(1)
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                for library, count in zip(_libraries(), self._usual, strict=True):
                    library.set_num_threads(count)


one_blas_thread = _OneThread()
