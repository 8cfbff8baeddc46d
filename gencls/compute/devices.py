"""How to keep the device that is in use busy."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import jax

from gencls.compute import placement
from gencls.compute.memory import memory_limit
from gencls.compute.precision import in_float64

Job = TypeVar("Job")
Answer = TypeVar("Answer")
ACCELERATOR_FEEDERS = 4  # One thread alone cannot fill the link to the card.


def on_cpu() -> bool:
    return placement.on_cpu()


def worker_count() -> int:
    """XLA runs small operations on one core, so the CPU is filled by a host thread per core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if on_cpu() else min(cores, ACCELERATOR_FEEDERS)


def spare_bytes() -> int:
    """How much a fit may take for a copy of its rows that only makes it faster."""
    if (memory := placement.current().memory_stats()) is None:
        return memory_limit() // 8
    return int(memory.get("bytes_limit", 0) - memory.get("bytes_in_use", 0)) // 2


def in_parallel(function: Callable[[Job], Answer], jobs: Sequence[Job], workers: int = 0) -> list[Answer]:
    """`function` of each job, in order and in float64. By default there is a worker for each core."""
    function = in_float64(function)
    if len(jobs) == 1:
        return [function(jobs[0])]
    context, default = copy_context(), placement.default()

    def work(job: Job) -> Answer:
        with jax.default_device(default):  # It is per thread.
            return context.copy().run(function, job)

    with ThreadPoolExecutor(workers or worker_count()) as pool:
        return list(pool.map(work, jobs))
