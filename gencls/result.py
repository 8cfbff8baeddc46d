"""What every solver returns."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

Params = dict[str, Any]
"""Parameter name to array: NumPy on the host, JAX inside compiled code."""


@dataclass(frozen=True, eq=False)
class Report:
    """How a fit went. What does not apply to its solver is None.

    Attributes:
        solver: The solver's name.
        converged: Whether the answer can be trusted as the estimate or posterior that was asked for.
        n_iter: Steps taken; per chain for a sampler, and 0 for a closed form.
        log_likelihood: Of the training rows at `params_`: log p(y | x) for a discriminative model, and
            log p(x, y) for a generative one, with whatever is missing summed out.
        seconds: Wall time, compilation included.
        trace: The maximised objective after each step, shape (n_iter,), up to a constant.
        r_hat: The largest split R-hat of any parameter.
        ess: The smallest effective sample size of any parameter.
        divergences: Divergent transitions after warm-up.
        degenerate: Why no estimate exists, if none does.
        device: Where the arithmetic ran.
    """

    solver: str
    converged: bool = True
    n_iter: int = 0
    log_likelihood: float = float("nan")
    seconds: float = 0.0
    trace: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)
    r_hat: float | None = None
    ess: float | None = None
    divergences: int | None = None
    degenerate: str | None = None
    device: str = ""


@dataclass(frozen=True, eq=False)
class Result:
    """A solver's answer, in the units that it worked in.

    Attributes:
        params: The estimate, or the posterior mean.
        draws: Posterior draws with leading (chain, draw) axes, if the solver drew any.
        diverging: Which of those draws diverged, shape (chain, draw).
        posterior: The exact posterior's own parameters, if the solver found them.
    """

    params: Params
    report: Report
    draws: Params | None = None
    diverging: np.ndarray | None = None
    posterior: Any = None
    log_evidence: float | None = None

    @property
    def is_point(self) -> bool:
        return self.draws is None and self.posterior is None

    def reporting(self, **changes: Any) -> Self:
        return replace(self, report=replace(self.report, **changes))


def pool_chains(draws: Params) -> Params:
    """Merge the leading (chain, draw) axes into one."""
    return {name: value.reshape(-1, *value.shape[2:]) for name, value in draws.items()}


def mean_of(draws: Params) -> Params:
    return {name: value.mean((0, 1)) for name, value in draws.items()}
