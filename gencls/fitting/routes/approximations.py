"""A normal in place of the program's posterior: by SVI, or by Laplace's method."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gencls.fitting.plan import Plan, Reading
from gencls.fitting.routes.generic import Sampler
from gencls.fitting.routes.route import register
from gencls.inference import laplace, svi
from gencls.inference.objective import Objective
from gencls.result import Result
from gencls.solvers import SVI, Laplace

S = TypeVar("S", bound=SVI | Laplace, covariant=True)


@dataclass(frozen=True)
class _Approximation(Sampler[S]):
    rank, is_exact = 70, False

    @property
    def n_draws(self) -> int:
        return self.settings.draws

    def describe(self) -> str:
        return f"{super().describe()}, an approximation"


@dataclass(frozen=True)
class SVIRoute(_Approximation[SVI]):
    def solve(self, target: Objective, start: np.ndarray, seed: int) -> Result:
        return svi.fit(target, self.settings, start, seed)


@dataclass(frozen=True)
class LaplaceRoute(_Approximation[Laplace]):
    @property
    def reading(self) -> Reading:
        return Reading.PASSES

    def obstacle(self, plan: Plan) -> str | None:
        if (obstacle := super().obstacle(plan)) or plan.has_peak:
            return obstacle
        return "under this prior the posterior has a corner or a funnel, and no peak that a normal can match"

    def solve(self, target: Objective, start: np.ndarray, seed: int) -> Result:
        return laplace.fit(target, self.settings, start, seed)


register("svi", SVIRoute(SVI()))
register("laplace", LaplaceRoute(Laplace()))
