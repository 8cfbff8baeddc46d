"""What the routes share that see only the program: the optimisers, and the samplers."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gencls.compute.memory import require_memory
from gencls.fitting.plan import Need, Plan, Reading
from gencls.fitting.routes.route import Route, S
from gencls.inference.diagnostics import diagnose
from gencls.inference.objective import Objective
from gencls.messages import Wording, say
from gencls.result import Params, Report, Result, mean_of

CAREFUL_ACCEPTANCE = 0.95


@dataclass(frozen=True)
class OnProgram(Route[S]):
    is_generic = True

    @property
    def reading(self) -> Reading:
        return Reading.MINIBATCHES if getattr(self.settings, "batch_size", None) else Reading.WHOLE

    def needs(self, plan: Plan) -> tuple[Need, ...]:
        return (
            (Need.LIKELIHOOD, Need.MINIBATCHES) if self.reading is Reading.MINIBATCHES else (Need.LIKELIHOOD,)
        )

    @abstractmethod
    def solve(self, target: Objective, start: np.ndarray, seed: int) -> Result: ...


@dataclass(frozen=True)
class Optimiser(OnProgram[S]):
    methods = ("mle", "map")
    stops_at_corners: ClassVar[bool] = False

    def obstacle(self, plan: Plan) -> str | None:
        if (obstacle := super().obstacle(plan)) or self.stops_at_corners or not plan.has_corners:
            return obstacle
        return "the prior has a corner at zero, which it would step across and never stop at"

    def run(self, plan: Plan) -> Result:
        target = plan.objective(self.reading)
        return plan.best_of([self.solve(target, start, plan.seed) for start in plan.starts_in(target)])


@dataclass(frozen=True)
class Sampler(OnProgram[S]):
    methods = ("bayes",)

    @property
    @abstractmethod
    def n_draws(self) -> int:
        """How many it holds at once."""

    def run(self, plan: Plan) -> Result:
        route = self if plan.goal.solver else replace(self, settings=with_care(self.settings, plan))
        target, peak = plan.objective(self.reading), plan.peak()
        start = next(plan.starts_in(target)) if peak is None else plan.start_near(target, peak.params)
        if start is None:
            assert peak is not None
            return peak
        require_room(self.n_draws, len(start))
        result = route.solve(target, start, plan.seed)
        draws: Params = result.draws or {}
        if peak is not None and (relabelled := plan.relabelled(draws, peak.params)):
            draws, result = relabelled, replace(result, draws=relabelled, params=mean_of(relabelled))
            result = result.reporting(log_likelihood=target.log_likelihood(result.params))
        return diagnose(result, draws) if self.has_chains else result


def with_care(usual: Any, plan: Plan) -> Any:
    """Settings that nobody asked for, with shorter leaps if the posterior has corners, funnels or bounds."""
    is_hard = hasattr(usual, "target_accept") and plan.needs_short_leaps
    return replace(usual, target_accept=CAREFUL_ACCEPTANCE) if is_hard else usual


def require_room(n_draws: int, n_parameters: int) -> None:
    require_memory(
        6 * n_draws * n_parameters, f"{n_draws:,} draws of {n_parameters:,} parameters", "Take fewer."
    )


def unmixed(report: Report, remedy: str | Wording) -> str:
    divergences = "" if report.divergences is None else f", {report.divergences} divergence(s)"
    found = f"R-hat {report.r_hat:.3f}, effective sample size {report.ess:.0f}{divergences}"
    return say("The chains have not mixed: {}. {}, or use a stronger prior.", found, remedy)
