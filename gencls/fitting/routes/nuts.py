"""NumPyro's NUTS on the program."""

from dataclasses import dataclass

import numpy as np

from gencls.fitting.routes.generic import Sampler, unmixed
from gencls.fitting.routes.route import register
from gencls.inference import nuts
from gencls.inference.objective import Objective
from gencls.messages import Wording
from gencls.result import Report, Result
from gencls.solvers import NUTS


@dataclass(frozen=True)
class NUTSRoute(Sampler[NUTS]):
    rank, has_chains = 60, True

    @property
    def n_draws(self) -> int:
        return self.settings.chains * (self.settings.warmup + self.settings.draws)

    def solve(self, target: Objective, start: np.ndarray, seed: int) -> Result:
        return nuts.fit(target, self.settings, start, seed)

    def for_study(self) -> NUTS:
        return NUTS(warmup=300, draws=500, chains=2)

    def describe(self) -> str:
        own = self.settings
        return f"NUTS, {own.chains} chains of {own.draws} draws after {own.warmup} of warm-up"

    def trouble(self, report: Report) -> str:
        in_python = "Give solvers.NUTS more warmup and draws or a higher target_accept"
        return unmixed(report, Wording(in_python, "Raise --warmup and --draws"))


register("nuts", NUTSRoute(NUTS()))
