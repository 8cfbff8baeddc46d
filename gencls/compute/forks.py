"""Refusing to compute in a fork of a process that had started JAX, where it would wait for ever."""

import os
from contextlib import suppress
from pathlib import Path

import jax

FORKED_WITHOUT_EXEC = 0x40  # Among Linux's flags for a process.
_started_in: int | None = None


def refuse_fork() -> None:
    """A fork inherits JAX's pools of threads, but not the threads."""
    global _started_in
    if _started_in == os.getpid():
        return
    if _started_in is not None or (_is_fork() and _has_lost_threads()):
        raise RuntimeError(
            "This process was forked after JAX had started, and JAX would deadlock in it. Start workers with "
            "multiprocessing.get_context('spawn'), or with joblib's default backend."
        )
    _started_in = os.getpid()


def _is_fork() -> bool:
    try:
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
    except OSError:
        return False
    return bool(int(flags) & FORKED_WITHOUT_EXEC)


def _has_lost_threads() -> bool:
    """Whether JAX neither starts threads now nor has any. The parent may have used it without gencls."""
    before = _threads()
    jax.local_devices()
    after = _threads()
    return after.keys() <= before.keys() and not any(b"XLA" in name for name in after.values())


def _threads() -> dict[str, bytes]:
    names = {}
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has ended meanwhile.
            names[thread.name] = (thread / "comm").read_bytes()
    return names
