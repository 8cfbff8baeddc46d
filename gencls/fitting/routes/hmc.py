"""Hamiltonian Monte Carlo on the program, with chains in lockstep."""

from dataclasses import dataclass

import numpy as np

from gencls.fitting.plan import Plan
from gencls.fitting.routes.generic import Sampler, unmixed
from gencls.fitting.routes.route import register
from gencls.inference import hmc
from gencls.inference.laplace import MOST_PARAMETERS_TO_WHITEN
from gencls.inference.objective import Objective
from gencls.messages import Wording, say
from gencls.result import Report, Result
from gencls.solvers import HMC


@dataclass(frozen=True)
class HMCRoute(Sampler[HMC]):
    rank, has_chains, gives_way = 55, True, True

    @property
    def n_draws(self) -> int:
        return self.settings.chains * (self.settings.warmup + self.settings.draws)

    def obstacle(self, plan: Plan) -> str | None:
        if obstacle := super().obstacle(plan):
            return obstacle
        if plan.n_parameters > MOST_PARAMETERS_TO_WHITEN:
            return f"it whitens the posterior, and so takes at most {MOST_PARAMETERS_TO_WHITEN:,} parameters"
        return None

    def suits(self, plan: Plan) -> bool:
        """With labels or cells summed out a posterior is too far from normal."""
        return plan.is_complete

    def solve(self, target: Objective, start: np.ndarray, seed: int) -> Result:
        return hmc.fit(target, self.settings, start, seed)

    def for_study(self) -> HMC:
        return HMC(warmup=100, draws=150, max_leaps=64, min_ess=200)

    def describe(self) -> str:
        own = self.settings
        longer = f", and longer until {own.min_ess} are effective" if own.min_ess else ""
        return f"HMC, {own.chains} chains of {own.draws} draws after {own.warmup} of warm-up{longer}"

    def trouble(self, report: Report) -> str:
        more = Wording("give solvers.HMC more warmup and draws", "raise --warmup and --draws")
        return unmixed(report, say("Use {solver}, {}", more, solver="nuts"))


register("hmc", HMCRoute(HMC()))
