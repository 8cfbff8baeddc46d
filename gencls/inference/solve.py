"""One entry point for every generic solver."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gencls.compute.memory import require_memory
from gencls.inference import descent, laplace, lbfgs, nuts, svi
from gencls.inference.diagnostics import diagnose
from gencls.inference.objective import Objective
from gencls.inference.problem import cold_start
from gencls.result import Params, Result, mean_of
from gencls.solvers import LBFGS, NUTS, SVI, Laplace, Optax

Generic = LBFGS | Optax | NUTS | SVI | Laplace


def makes_passes(settings: Generic) -> bool:
    """Whether the host drives this solver or feeds it samples, so that the rows can stay where they are."""
    return isinstance(settings, LBFGS | Laplace) or bool(getattr(settings, "batch_size", None))


def solve(
    objective: Objective,
    settings: Generic,
    seed: int,
    start: np.ndarray | None = None,
    relabel: Callable[[Params], Params] | None = None,
) -> Result:
    """Run a solver from `start` (default: cold). `relabel` maps the draws before they are summarised."""
    start = cold_start(objective.problem) if start is None else start
    match settings:
        case LBFGS():
            return lbfgs.fit(objective, settings, start)
        case Optax():
            return descent.fit(objective, settings, start, seed)
    n_draws = (
        settings.chains * (settings.warmup + settings.draws) if isinstance(settings, NUTS) else settings.draws
    )
    require_memory(6 * n_draws * len(start), f"{n_draws:,} draws of {len(start):,} parameters", "Take fewer.")
    match settings:
        case NUTS():
            result = nuts.fit(objective, settings, start, seed)
        case SVI():
            result = svi.fit(objective, settings, start, seed)
        case Laplace():
            result = laplace.fit(objective, settings, start, seed)
    draws = result.draws or {}
    if relabel is not None:
        draws = relabel(draws)
        result = replace(result, draws=draws, params=mean_of(draws))
        result = result.reporting(log_likelihood=objective.log_likelihood(result.params))
    return diagnose(result, draws) if isinstance(settings, NUTS) else result
