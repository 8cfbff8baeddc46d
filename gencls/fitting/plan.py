"""A fit before any solver has run: all that a route may ask of it, whatever the model."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np

from gencls.compute.batches import Place
from gencls.data.cells import Cells
from gencls.data.dataset import Dataset
from gencls.data.intake import Intake
from gencls.families.family import Rows
from gencls.fitted.fit import Fitted
from gencls.fitted.model import Model
from gencls.fitted.rows import ManyRows, objective, to_keep
from gencls.fitting.goal import RIDGE, Goal
from gencls.fitting.stack import ConvexStack
from gencls.inference.objective import Objective
from gencls.inference.problem import cold_start
from gencls.messages import say
from gencls.result import Params, Result
from gencls.settings import Solver

M = TypeVar("M", bound=Model)


class Need(Enum):
    """What a route cannot do without. Each is worded as what it lacks."""

    M_STEP = "the model has no closed form, nor one for EM's steps"
    STATISTICS = "no statistics are sufficient for these rows"
    CONJUGACY = "the prior is not conjugate"
    ROWS = "partial_fit keeps no rows"
    LIKELIHOOD = "partial_fit keeps no rows, and no few others have the same likelihood"
    MINIBATCHES = "it takes no minibatches"
    POOL = "it serves only a pool's weights"


class Reading(Enum):
    """How a solver reads the rows."""

    WHOLE = auto()
    PASSES = auto()
    MINIBATCHES = auto()


class Runner(Protocol):
    """As much of a route as a plan knows."""

    @property
    def settings(self) -> Solver: ...

    def run(self, plan: "Plan") -> Result: ...


@dataclass(frozen=True, eq=False)
class Recipe(ABC):
    """An estimator's settings, checked and frozen. `owner` is what messages call it."""

    owner: str
    goal: Goal

    remedy: ClassVar[str] = say("Use {method} with the default prior.", method=("map", "bayes"))

    @property
    def intake(self) -> Intake:
        return Intake(self.owner, self.column_kinds)

    def column_kinds(self, cells: Cells) -> dict[int, str]:
        """Overrides of how columns are read."""
        if cells.container == "sparse":
            raise TypeError(
                f"{self.owner} does not take sparse X. Use X.toarray(), LogisticRegression, or NaiveBayes "
                "for sparse counts."
            )
        return {}

    @abstractmethod
    def plan(self, data: Dataset, seed: int) -> "Plan": ...


class Plan(ABC, Generic[M]):
    """What is costly is worked out when it is first asked for, so that choosing a route is cheap."""

    situation: str
    """What a refusal calls it."""
    is_complete = True
    """Whether the program has no label or cell to sum out."""
    fills: np.ndarray | None = None
    """What the holes of each column were filled with."""

    def __init__(self, recipe: Recipe, data: Dataset, seed: int) -> None:
        self.recipe, self.goal, self.data, self.seed = recipe, recipe.goal, data, seed

    @property
    @abstractmethod
    def model(self) -> M: ...

    @property
    @abstractmethod
    def rows(self) -> Rows | ManyRows: ...

    @property
    def n_parameters(self) -> int:
        return self.model.n_parameters

    @property
    def has_corners(self) -> bool:
        """Whether the density has no gradient where a parameter is zero."""
        return False

    @property
    def has_peak(self) -> bool:
        """False if the posterior is known to be far from normal around its mode."""
        return True

    @property
    def needs_short_leaps(self) -> bool:
        """Whether a sampler's usual leaps are known to diverge now and then."""
        return not self.has_peak

    @property
    def fallback(self) -> str:
        """What it fits where no estimate exists."""
        return f"under a ridge of {RIDGE:g} in standardised units"

    def with_model(self, model: M) -> Self:
        """For the same model under another prior. What was found out about the rows is kept."""
        plan = copy.copy(self)
        vars(plan)["model"] = model  # Over the cached property.
        return plan

    def lacks(self, need: Need) -> str | None:
        """Why a route with this need cannot serve, if it cannot."""
        if need is Need.MINIBATCHES:
            if self.data.schema.container == "sparse":
                return "minibatches cannot be drawn from sparse X"
            if self.data.full is not None and self.data.batches.place is Place.PROCESSES:
                return "minibatches cannot be drawn across processes"
            return None
        return None if need in (Need.ROWS, Need.LIKELIHOOD) else need.value

    def solve(self, route: Runner) -> tuple[Self, Result]:
        """The answer, and the plan that it answers: this one, or one with a ridge if no estimate exists."""
        return self, route.run(self)

    def doubt(self, result: Result) -> str | None:
        """Why a solver's claim to have converged is not to be believed."""
        return None

    def keeping(self, fitted: Fitted[M]) -> Fitted[M]:
        """The fit, with what it needs for later use."""
        return replace(
            fitted, rows=to_keep(self.model, self.rows, self.goal.method, fitted.result.report.log_likelihood)
        )

    # For the generic solvers.

    def objective(self, reading: Reading) -> Objective:
        return objective(self.model, self.rows, self.goal.method, reading is not Reading.WHOLE)

    def starts_in(self, target: Objective) -> Iterator[np.ndarray]:
        """In its coordinates. An optimiser runs from each."""
        yield cold_start(target.problem)

    def best_of(self, results: list[Result]) -> Result:
        return results[0]

    def peak(self) -> Result | None:
        """A mode for chains to start around, where a cold start would not do."""
        return None

    def start_near(self, target: Objective, peak: Params) -> np.ndarray | None:
        """None if the peak is a collapse, and no place to start."""
        raise NotImplementedError

    def relabelled(self, draws: Params, peak: Params) -> Params | None:
        """The draws with their components named as the peak's, if those have no names of their own."""
        return None

    def witness(self, model: M, found: Params) -> Result | None:
        """The estimate of this model, found without the program, where no route does that."""
        return None

    def convex_stack(self) -> ConvexStack | None:
        """How to pose many small fits like this one at once, if their losses are smooth and convex."""
        return None


def refuse_all_constant(n_varying: int) -> None:
    if n_varying == 0:
        raise ValueError(
            say("No column of {X} varies (as with 1 sample), so there is nothing to learn from.")
        )
