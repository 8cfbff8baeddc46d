"""How many rows a kernel takes at once, going by the arrays that it makes."""

import math
from collections.abc import Callable, Iterator

from jax.extend.core import ClosedJaxpr, Jaxpr

from gencls.compute import devices
from gencls.compute.memory import require_memory

CPU_TEMPORARY_CELLS, ACCELERATOR_TEMPORARY_CELLS = 2**21, 2**25
LIVE_TEMPORARIES = 4  # About as many of the largest as a kernel holds at once.


def affordable_rows(most_rows: int, traced: Callable[[int], ClosedJaxpr]) -> int:
    """The largest divisor of `most_rows` at which the kernel, `traced` for so many rows, stays small."""
    allowed = CPU_TEMPORARY_CELLS if devices.on_cpu() else ACCELERATOR_TEMPORARY_CELLS
    largest = max(_sizes(traced(most_rows)), default=0)
    if largest <= allowed:
        return most_rows
    unavoidable = max(_sizes(traced(1)))  # What is as large as the parameters does not shrink with the rows.
    require_memory(LIVE_TEMPORARIES * unavoidable, "Working on one row", "Use fewer columns or classes.")
    fitting = min(most_rows, max(1, most_rows * max(allowed, 2 * unavoidable) // largest))
    return next(rows for rows in range(fitting, 0, -1) if most_rows % rows == 0)


def _sizes(computation: ClosedJaxpr | Jaxpr) -> Iterator[int]:
    """The cells in each array that it makes, in its loops and calls too."""
    for step in computation.eqns:
        yield from (math.prod(getattr(result.aval, "shape", ())) for result in step.outvars)
        for setting in step.params.values():
            for inner in setting if isinstance(setting, tuple) else (setting,):
                if isinstance(inner, ClosedJaxpr | Jaxpr):
                    yield from _sizes(inner)
