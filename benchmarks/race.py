"""What the benchmarks share: data, and timing contestants in turns so that drift hits them all alike."""

import argparse
import ctypes
import multiprocessing
import os
import platform
import re
import time
from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

STATUS = Path("/proc/self/status")


class Timing(NamedTuple):
    answer: Any
    cold: float
    """Seconds for the first call, which compiles."""
    warm: float
    """The median of the other calls."""
    peak: float
    """The most megabytes of host memory that a warm call added, its answer included. NaN except on Linux."""


def race(runners: dict[str, Callable[[], Any]], rounds: int, calls: int = 1) -> dict[str, Timing]:
    """One cold round and `rounds` warm ones. A very quick runner is timed over several `calls`."""
    answers: dict[str, Any] = {}
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    peaks: dict[str, list[float]] = {name: [] for name in runners}
    for count in [1] + [calls] * rounds:
        for name, run in runners.items():
            answers[name] = None
            time.sleep(0.15)  # Until the last runner's BLAS and OpenMP threads have stopped spinning.
            before, started = _reset_peak(), time.perf_counter()
            for _ in range(count):
                answers[name] = run()
            seconds[name].append((time.perf_counter() - started) / count)
            peaks[name].append(_megabytes("VmHWM") - before)
    warm = slice(1 if rounds else 0, None)
    return {
        name: Timing(
            answers[name], seconds[name][0], float(np.median(seconds[name][warm])), max(peaks[name][warm])
        )
        for name in runners
    }


def _reset_peak() -> float:
    try:
        ctypes.CDLL(None).malloc_trim(0)  # Or memory freed earlier would be reused unseen.
        STATUS.with_name("clear_refs").write_text("5")
    except (AttributeError, OSError, TypeError):
        return np.nan
    return _megabytes("VmRSS")


def _megabytes(field: str) -> float:
    found = STATUS.exists() and re.search(rf"{field}:\s*(\d+)", STATUS.read_text())
    return int(found[1]) * 1024 / 1e6 if found else np.nan


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """With nothing compiled yet, so that a cold time is what a user would first see."""
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def simulate(n: int, d: int, n_classes: int, separation: float = 0.3) -> tuple[np.ndarray, np.ndarray]:
    """Normal classes with unit variances, whose means have this standard deviation."""
    rng = np.random.default_rng(0)
    means, y = separation * rng.normal(size=(n_classes, d)), rng.integers(n_classes, size=n)
    X = rng.normal(size=(n, d))
    for start in range(0, n, 2**16):
        X[start : start + 2**16] += means[y[start : start + 2**16]]
    return X, y


def require_agreement(task: str, gap: float, tolerance: float) -> None:
    if not gap <= tolerance:
        raise SystemExit(f"{task}: the answers differ by {gap:.1e}, which is more than {tolerance:g}.")


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def print_row(*cells: Any, header: bool = False) -> None:
    print("| " + " | ".join(map(str, cells)) + " |" + ("\n" + "|---" * len(cells) + "|") * header, flush=True)


def _device() -> str:
    import jax

    return str(jax.devices()[0].device_kind)


def print_machine() -> None:
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", "numpyro", "scikit-learn"))
    print(
        f"{in_new_process(_device)}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}\n"
    )


def chosen(description: str | None, tasks: Collection[str], rounds: int) -> tuple[list[str], int]:
    """The tasks and the number of warm rounds that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"any of {', '.join(tasks)} (default: all)")
    parser.add_argument(
        "--rounds", type=int, default=rounds, help=f"warm runs; the median counts (default: {rounds})"
    )
    options = parser.parse_args()
    if unknown := set(options.tasks) - set(tasks):
        parser.error(f"no such task: {', '.join(unknown)}")
    return options.tasks or list(tasks), options.rounds
