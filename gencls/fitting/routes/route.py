"""One way to solve, and the one ordered list of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from gencls.checks import check_choice, listing
from gencls.fitting.goal import METHODS
from gencls.fitting.plan import Need, Plan
from gencls.fitting.stack import Fitter
from gencls.messages import Message, Setting, Wording, say
from gencls.result import Report, Result
from gencls.settings import Solver

S = TypeVar("S", bound=Solver, covariant=True)
ROUTES: dict[str, "Route[Solver]"] = {}
"""By name, with default settings, and in order of preference."""


@dataclass(frozen=True)
class Route(ABC, Generic[S]):
    settings: S

    rank: ClassVar[int] = 100
    """Its place in the list."""
    methods: ClassVar[tuple[str, ...]] = METHODS
    is_generic: ClassVar[bool] = False
    """Whether it sees only the program. The others are its witnesses."""
    is_exact: ClassVar[bool] = True
    """Whether it reaches the very optimum or posterior, and not just comes near."""
    has_chains: ClassVar[bool] = False
    gives_way: ClassVar[bool] = False
    """Whether "auto" goes on to the next route if this one does not converge."""

    @property
    def is_sampler(self) -> bool:
        return self.methods == ("bayes",)

    def needs(self, plan: Plan) -> tuple[Need, ...]:
        return ()

    def obstacle(self, plan: Plan) -> str | None:
        if plan.goal.method not in self.methods:
            return "it gives a posterior" if "bayes" in self.methods else "it gives a point estimate"
        return next(filter(None, map(plan.lacks, self.needs(plan))), None)

    def suits(self, plan: Plan) -> bool:
        """Whether "auto" should take it, where it has no obstacle."""
        return True

    @abstractmethod
    def run(self, plan: Plan) -> Result:
        """The answer, or collapsed parameters if the likelihood turns out to be unbounded."""

    def many(self, plan: Plan) -> Fitter | None:
        """How to make many small fits like this one at once, if it can."""
        return None

    def for_study(self) -> S:
        """Its settings where only held-out scores are wanted, from many fits."""
        return self.settings

    def for_witness(self) -> S:
        """Its settings where another solver is judged by its answer."""
        return self.settings

    def describe(self) -> str:
        return type(self.settings).__name__

    def trouble(self, report: Report) -> str:
        """What to say when it has not converged."""
        return Message(
            f"Solver {report.solver!r} had not converged after {report.n_iter} steps. ",
            Wording("Allow it more steps", "Raise --steps"),
            ", or use a standardised prior. If that does not help, the optimum may not exist.",
        )


def register(name: str, route: Route[Solver]) -> None:
    ordered = sorted({**ROUTES, name: route}.items(), key=lambda item: item[1].rank)
    ROUTES.clear()
    ROUTES.update(ordered)


def read_solver(solver: Any) -> Solver | None:
    """Settings as they are, a name's defaults, or None for "auto"."""
    if isinstance(solver, Solver):
        return solver
    check_choice("solver", solver, ("auto", *ROUTES))
    return None if solver == "auto" else ROUTES[solver].settings


def route_of(settings: Solver) -> Route[Solver]:
    for route in ROUTES.values():
        if type(route.settings) is type(settings):
            return type(route)(settings)
    raise ValueError(f"No route is registered for the solver {settings!r}.")


def open_routes(plan: Plan) -> Iterator[tuple[str, Route[Solver]]]:
    return ((name, route) for name, route in ROUTES.items() if route.obstacle(plan) is None)


def preferred(plan: Plan) -> Iterator[Route[Solver]]:
    return (route for route in ROUTES.values() if route.obstacle(plan) is None and route.suits(plan))


def successor(route: Route[Solver], plan: Plan) -> Route[Solver] | None:
    """What to try when this route has not converged, unless it was asked for."""
    return next((one for one in preferred(plan) if one.rank > route.rank), None) if route.gives_way else None


def choose(plan: Plan) -> Route[Solver]:
    """The route that was asked for, or the first with no obstacle."""
    asked = plan.goal.solver
    if asked is None and (first := next(preferred(plan), None)):
        return first
    if asked is None:
        route = next(
            route for route in ROUTES.values() if route.is_generic and plan.goal.method in route.methods
        )
    else:
        route = route_of(asked)
    if (obstacle := route.obstacle(plan)) is None:
        return route
    named = (Setting("solver", (name,)) for name, usual in ROUTES.items() if usual == route)
    solver = next(named, Wording(f"solver={route.settings!r}", "this --solver"))
    others = listing((name for name, _ in open_routes(plan)), most=10)
    refusal = say(
        "{} cannot fit {} by {method}: {}. ", solver, plan.situation, obstacle, method=plan.goal.method
    )
    raise ValueError(Message(refusal, f"These can: {others}." if others else "No other can either."))
