"""The one way from the host into compiled code. It chooses how hard to compile, and bounds what is kept.

JAX keeps a function's code for every shape for good, each in a hundred or more memory maps, and Linux
allows a process 65,530. Here each shape has a `jax.jit` of its own, whose code goes when it is dropped.
"""

import math
import re
import threading
from collections.abc import Callable, Hashable
from functools import update_wrapper, wraps
from itertools import count
from pathlib import Path
from typing import Any

import jax

from gencls.compute import placement

SMALL_CELLS = 2**16  # Up to here, optimising takes longer than hundreds of runs would gain from it.
MOST_MAPS = 5000
MAPS_PER_PIECE = 3  # Beside each piece of machine code lie its constants and its data.
MOST_VERSIONS = 250  # For where code takes no maps, or the system does not list them.
FEWEST_VERSIONS = 8  # However large they are, the kernels of one loop must not push each other out.

_lean_compile: dict[str, int] = {"xla_cpu_parallel_codegen_split_count": 2} | (
    {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 12) else {}
)
"""Optimised code in half the time, which is as fast on a few thousand cells."""
_quick_compile = _lean_compile | {
    "xla_backend_optimization_level": 0,
    "xla_cpu_parallel_codegen_split_count": 1,
}
_clock = count()


class Jitted:
    """As `jax.jit`, for calls from the host under `in_float64`. Inside traced code, use `jax.jit` itself.

    Small arguments get a quick compile, and large ones quick code.

    Args:
        quick_code: Optimise whatever the size, as for a sampler's loop.
        runs_once: Compile quickly for far larger arguments, since there is one run to gain from.
        static: How many leading arguments are static.
        options: Passed on to `jax.jit`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        quick_code: bool = False,
        runs_once: bool = False,
        static: int = 0,
        **options: Any,
    ) -> None:
        update_wrapper(self, function)
        self.function, self._quick_code, self._static = function, quick_code, static
        self._most_small_cells = SMALL_CELLS * (16 if runs_once else 1 / 8 if quick_code else 1)
        self._options = options | {"static_argnums": tuple(range(static))}

    def __call__(self, *args: Any) -> Any:
        return self.sized(None, *args)

    def sized(self, cells: float | None, *args: Any) -> Any:
        """Call it as part of a job of so many `cells`. None stands for the size of the arguments."""
        leaves, structure = jax.tree.flatten(args[self._static :])
        if placement.accelerator() is None:
            return self._run(cells, args, leaves, structure)
        with placement.running_on(placement.holder_of(leaves)):  # So that it is traced for where it runs.
            placement.note_use()
            return self._run(cells, args, leaves, structure)

    def _run(self, cells: float | None, args: tuple[Any, ...], leaves: list[Any], structure: Any) -> Any:
        shapes = tuple([getattr(leaf, "shape", ()) for leaf in leaves])
        is_small = (sum(map(math.prod, shapes)) if cells is None else cells) <= self._most_small_cells
        key = self, args[: self._static], structure, shapes, is_small, placement.on_cpu()
        version = _kept.versions.get(key) or _kept.add(key, lambda: self._new_version(is_small))
        version.last_used = next(_clock)
        kinds = tuple([(getattr(leaf, "dtype", None), getattr(leaf, "sharding", None)) for leaf in leaves])
        if kinds in version.kinds_seen:
            return version.run(*args)
        try:
            return version.first_run(kinds, args)
        finally:
            _kept.trim()

    def _new_version(self, is_small: bool) -> "_Version":
        effort = _lean_compile if self._quick_code else _quick_compile
        return _Version(self.function, self._options, dict(effort) if is_small and placement.on_cpu() else {})


class _Version:
    """A function's code for one set of shapes. JAX compiles it again for other types or devices."""

    def __init__(
        self, function: Callable[..., Any], options: dict[str, Any], compiler_options: dict[str, int]
    ) -> None:
        @wraps(function)
        def own_copy(*args: Any) -> Any:  # JAX's caches are keyed, weakly, by the function.
            return function(*args)

        self._function, self._options, self._lock = own_copy, options, threading.Lock()
        self._configure(compiler_options)
        self.kinds_seen: set[Hashable] = set()
        self.pieces: frozenset[bytes] = frozenset()
        self.last_used = next(_clock)

    def _configure(self, compiler_options: dict[str, int]) -> None:
        self._compiler_options = compiler_options
        self.run = jax.jit(self._function, compiler_options=compiler_options, **self._options)

    def first_run(self, kinds: Hashable, args: tuple[Any, ...]) -> Any:
        """Run it, and note the machine code that this maps."""
        with self._lock:
            if kinds not in self.kinds_seen:
                before = _pieces_of_code()
                answer = self._run_with_known_options(args)
                self.pieces |= _pieces_of_code() - before
                self.kinds_seen.add(kinds)
                return answer
        return self.run(*args)

    def _run_with_known_options(self, args: tuple[Any, ...]) -> Any:
        """XLA's options come and go between releases, and it tells which it has only by refusing."""
        while True:
            try:
                return self.run(*args)
            except jax.errors.JaxRuntimeError as error:
                known = {
                    name: value for name, value in self._compiler_options.items() if name not in str(error)
                }
                if known == self._compiler_options:
                    raise
                for name in self._compiler_options.keys() - known:
                    _quick_compile.pop(name, None)
                    _lean_compile.pop(name, None)
                self._configure(known)


class _Kept:
    """Versions are looked up without the lock. One that is dropped while it runs lives until it is done."""

    def __init__(self) -> None:
        self.versions: dict[Hashable, _Version] = {}
        self._lock = threading.Lock()

    def add(self, key: Hashable, make: Callable[[], _Version]) -> _Version:
        with self._lock:
            return self.versions.get(key) or self.versions.setdefault(key, make())

    def trim(self) -> None:
        """Keep the most recently used, as far as the bounds allow."""
        with self._lock:
            pieces: set[bytes] = set()  # Threads that compile at once each note the other's too.
            newest_first = sorted(self.versions.items(), key=lambda item: -item[1].last_used)
            for rank, (key, version) in enumerate(newest_first):
                pieces |= version.pieces
                if rank >= MOST_VERSIONS or (
                    rank >= FEWEST_VERSIONS and MAPS_PER_PIECE * len(pieces) > MOST_MAPS
                ):
                    del self.versions[key]


_kept = _Kept()


def _pieces_of_code() -> frozenset[bytes]:
    """The addresses of this process's executable maps that belong to no file."""
    try:
        maps = Path("/proc/self/maps").read_bytes()
    except OSError:
        return frozenset()
    return frozenset(re.findall(rb"\n(\S+) r-xp 00000000 00:00 0 *(?=\n)", maps))
