"""Refusing, at once, a job that cannot fit in memory."""

import os
from functools import cache
from pathlib import Path

from gencls.messages import Wording, say

ASSUMED_BYTES = 16 * 2**30  # Where the system does not say.
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_limit() -> int:
    """Bytes of memory in this machine, or in its container if that has less."""
    try:
        limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    except (AttributeError, ValueError):
        limits = [ASSUMED_BYTES]
    for path in map(Path, CONTAINER_LIMITS):
        if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)


def require_memory(n_floats: float, what: str, remedy: str | Wording) -> None:
    """Raise if `n_floats` float64 numbers, working copies included, cannot be held."""
    if 8 * n_floats > memory_limit():
        template = "{} would need about {:,.0f} GiB of memory, and the limit here is {:,.0f} GiB. {}"
        raise TooLargeError(say(template, what, 8 * n_floats / 2**30, memory_limit() / 2**30, remedy))


class TooLargeError(MemoryError, ValueError):
    """The input is too large for this machine. Either base class catches it."""
