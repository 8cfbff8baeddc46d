"""The device that JAX offers, and how to keep it busy."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import jax

from gencls.compute.memory import memory_limit
from gencls.compute.precision import in_float64

Job = TypeVar("Job")
Answer = TypeVar("Answer")


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def device_name() -> str:
    return str(jax.local_devices()[0].device_kind)


def worker_count() -> int:
    """XLA runs small operations on one core, so the CPU is filled by a host thread per core."""
    if not on_cpu():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spare_bytes() -> int:
    """How much a fit may take for a copy of its rows that only makes it faster."""
    if on_cpu():
        return memory_limit() // 8
    memory = jax.local_devices()[0].memory_stats() or {}
    return int(memory.get("bytes_limit", 0) - memory.get("bytes_in_use", 0)) // 2


def in_parallel(function: Callable[[Job], Answer], jobs: Sequence[Job], workers: int = 0) -> list[Answer]:
    """`function` of each job, in order and in float64. By default there is a worker for each core."""
    function = in_float64(function)
    if len(jobs) == 1:
        return [function(jobs[0])]
    with ThreadPoolExecutor(workers or worker_count()) as pool:
        context = copy_context()
        return list(pool.map(lambda job: context.copy().run(function, job), jobs))
