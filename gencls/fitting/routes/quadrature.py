"""The posterior of a pool's weights, which are few enough to integrate over."""

from dataclasses import dataclass

from gencls.analytic import pool
from gencls.compute.blas import one_blas_thread
from gencls.fitted.rows import in_memory
from gencls.fitting.plan import Need, Plan
from gencls.fitting.routes.route import Route, register
from gencls.messages import say
from gencls.result import Report, Result
from gencls.solvers import Quadrature


@dataclass(frozen=True)
class QuadratureRoute(Route[Quadrature]):
    rank, methods, gives_way = 15, ("bayes",), True

    @property
    def is_sampler(self) -> bool:
        return False

    def needs(self, plan: Plan) -> tuple[Need, ...]:
        return (Need.POOL,)

    def run(self, plan: Plan) -> Result:
        posterior = pool.Posterior(*in_memory(plan.model, plan.rows), len(plan.model.names), plan.model.rate)
        with one_blas_thread:
            return pool.fit(posterior, self.settings.points, self.settings.draws)

    def for_witness(self) -> Quadrature:
        return Quadrature(points=2**15, draws=4000)

    def trouble(self, report: Report) -> str:
        template = "The quadrature's points are worth only {:.0f} draws. Give it more, or use {solver}."
        return say(template, report.ess, solver="nuts")


register("quadrature", QuadratureRoute(Quadrature()))
