"""EM on the analytic twin."""

from dataclasses import dataclass

from gencls.fitting.generative import with_twin
from gencls.fitting.plan import Need, Plan
from gencls.fitting.routes.route import Route, register
from gencls.result import Result
from gencls.solvers import EM


@dataclass(frozen=True)
class EMRoute(Route[EM]):
    rank, methods = 20, ("mle", "map")

    def needs(self, plan: Plan) -> tuple[Need, ...]:
        return Need.M_STEP, Need.ROWS

    def run(self, plan: Plan) -> Result:
        plan = with_twin(plan)
        return plan.climb(plan.model.prior, self.settings)


register("em", EMRoute(EM()))
