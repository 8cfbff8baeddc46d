"""Planning a fit between generative and discriminative, on top of the plan of the usual one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from gencls.data.dataset import Dataset, Table
from gencls.data.intake import Intake
from gencls.families.family import Rows
from gencls.fitted.fit import Fitted
from gencls.fitted.generative_model import GenerativeModel
from gencls.fitted.model import Model
from gencls.fitted.rows import ManyRows, in_memory, objective, to_keep
from gencls.fitted.scoring import log_probabilities
from gencls.fitting.goal import RIDGE
from gencls.fitting.plan import Need, Plan, Reading, Recipe, Runner
from gencls.fitting.routes.route import preferred
from gencls.fitting.witness import by_newton
from gencls.inference.objective import Objective
from gencls.messages import Setting, say
from gencls.result import Params, Result
from gencls.settings import Solver

CERTAIN = -20.0  # A solver that follows a separation takes some log probability below this.
MOST_DRIFT = 1.0  # Where an optimum exists at 0, a weight of RIDGE moves no log probability nearly so far.
ROWS_TO_JUDGE = 10_000
SAME_MODE = 1e-7
SEPARATED = "some classes are separated, so the likelihood of the labels alone has no maximum"


def check_weight(weight: Any) -> float:
    if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= float(weight) <= 1:
        raise ValueError(say("{generative_weight} must be a number from 0 to 1, but is {!r}.", weight))
    return float(weight)


def blend_of(joint: Recipe, weight: Any) -> Recipe:
    return joint if check_weight(weight) == 1 else BlendRecipe(joint.owner, joint.goal, joint, float(weight))


@dataclass(frozen=True, eq=False)
class BlendRecipe(Recipe):
    joint: Recipe
    weight: float

    @property
    def intake(self) -> Intake:
        return self.joint.intake

    def plan(self, data: Dataset, seed: int) -> "BlendPlan":
        return BlendPlan(self, replace(self.joint, goal=self.goal).plan(data, seed))


class BlendPlan(Plan[Model]):
    """The model, its tuned prior, its ridge and its coordinates are those of the `joint` plan."""

    recipe: BlendRecipe
    situation, _is_faint = "the blend", False

    def __init__(self, recipe: BlendRecipe, joint: Plan) -> None:
        super().__init__(recipe, joint.data, joint.seed)
        self.joint, self.is_complete = joint, joint.is_complete

    def _at(self, weight: float, joint: Plan) -> Self:
        return type(self)(replace(self.recipe, weight=weight), joint)

    @cached_property
    def model(self) -> Model:
        if self.joint.model.likelihood_of != "xy":
            template = "{} weighs log p(x), and this program does not observe x. Leave it at 1."
            raise ValueError(say(template, Setting("generative_weight", (self.recipe.weight,))))
        return replace(self.joint.model, generative_weight=self.recipe.weight)

    @property
    def rows(self) -> Rows | ManyRows:
        return self.joint.rows

    @property
    def n_parameters(self) -> int:
        return self.joint.n_parameters

    @property
    def needs_short_leaps(self) -> bool:
        return True  # The labels hold a curved ridge, along which the rest holds the parameters loosely.

    @property
    def fallback(self) -> str:
        return f"with a generative weight of {RIDGE:g}" if self._is_faint else self.joint.fallback

    def lacks(self, need: Need) -> str | None:
        if need in (Need.M_STEP, Need.STATISTICS, Need.CONJUGACY):
            return say("{generative_weight} below 1 leaves no closed form, nor one for a step")
        return self.joint.lacks(need)

    def solve(self, route: Runner) -> tuple[Self, Result]:
        joint, result = self.joint.solve(_Blending(self, route))
        plan = self._at(self.recipe.weight, joint)
        if self.recipe.weight > 0 or not self.goal.is_flat or result.report.degenerate:
            return plan, result
        return plan._unless_separated(route, result)

    def _unless_separated(self, route: Runner, result: Result) -> tuple[Self, Result]:
        """On separated classes the gradient vanishes too. A faint weight on p(x) then stops far short."""
        at_zero = self._log_proba(result)
        if at_zero.min() > CERTAIN:
            return self, result
        plan, faint = self._at(RIDGE, self.joint).solve(route)
        drift = np.abs(at_zero - plan._log_proba(faint))
        if (drift <= MOST_DRIFT * np.maximum(1, at_zero / CERTAIN / 5)).all():
            return self, result
        plan._is_faint = True
        return plan, faint.reporting(degenerate=SEPARATED)

    def _log_proba(self, result: Result) -> np.ndarray:
        labelled = self.data.labelled()
        some = labelled.batches.thinned(max(1, labelled.census.rows.sum() // ROWS_TO_JUDGE))
        return some.scan(
            lambda part: self.model.scores(Table(part.X, self.data.schema), result, log_probabilities),
            lambda one, other: np.concatenate([one, other]),
        )

    def doubt(self, result: Result) -> str | None:
        return self.joint.doubt(result)

    def keeping(self, fitted: Fitted[Model]) -> Fitted[Model]:
        """No statistics are sufficient, so the errors need the rows."""
        is_lent = isinstance(self.rows, ManyRows) and self.goal.method != "bayes"
        height = self.objective(Reading.PASSES).log_likelihood(fitted.result.params) if is_lent else np.nan
        rows = to_keep(self.model, self.rows, self.goal.method, height)
        return replace(self.joint.keeping(fitted), statistics=None, rows=rows)

    @cached_property
    def usual_fit(self) -> Result:
        """At a weight of 1, where an optimiser starts."""
        return next(preferred(self.joint)).run(self.joint)

    def starts_in(self, target: Objective) -> Iterator[np.ndarray]:
        if self.goal.method == "bayes":
            yield from self.joint.starts_in(target)
        elif (start := self.joint.start_near(target, self.usual_fit.params)) is not None:
            yield start

    def best_of(self, results: list[Result]) -> Result:
        """With no start, the usual fit has collapsed, and the joint plan is to hear of it."""
        return results[0] if results else self.usual_fit

    def peak(self) -> Result | None:
        return self.joint.peak()

    def start_near(self, target: Objective, peak: Params) -> np.ndarray | None:
        return self.joint.start_near(target, peak)

    def relabelled(self, draws: Params, peak: Params) -> Params | None:
        return self.joint.relabelled(draws, peak)

    def witness(self, model: Model, found: Params) -> Result | None:
        """From the usual fit. There may be several modes, so if `found` is near another, from there."""
        rows, method = in_memory(model, self.rows), self.goal.method
        nearest = by_newton(model, rows, method, found)
        if nearest is None or not isinstance(model, GenerativeModel) or model.has_ridge:
            return nearest
        own = by_newton(model, rows, method, model.inside(self.usual_fit.params))
        assert own is not None
        pairs = ((own.params[name], value) for name, value in nearest.params.items())
        return own if all(np.allclose(*pair, rtol=SAME_MODE, atol=SAME_MODE) for pair in pairs) else nearest


class _Blending(NamedTuple):
    """What the joint plan takes for a route. It hears the joint log-likelihood, as from any other."""

    plan: BlendPlan
    route: Runner

    @property
    def settings(self) -> Solver:
        return self.route.settings

    def run(self, plan: Plan) -> Result:
        result = self.route.run(self.plan._at(self.plan.recipe.weight, plan))
        usual = objective(plan.model, plan.rows, "mle", makes_passes=True)
        return result.reporting(log_likelihood=usual.log_likelihood(result.params))
