"""Planning the fit of a user's own program."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpyro.distributions.transforms import Transform

from gencls.compute.batches import stack
from gencls.data.dataset import Dataset
from gencls.data.intake import warn_unlabelled
from gencls.families.family import Rows
from gencls.fitted.program_model import ProgramModel
from gencls.fitted.rows import ManyRows, are_few
from gencls.fitted.scoring import refuse_holes
from gencls.fitting import program_contract
from gencls.fitting.plan import Need, Plan, Recipe
from gencls.inference.objective import Objective
from gencls.inference.problem import unconstrain
from gencls.inference.reading import Program
from gencls.result import Params, Result

ROWS_TO_TRY, ROWS_TO_JUDGE = 10, 1000


@dataclass(frozen=True, eq=False)
class ProgramRecipe(Recipe):
    program: Program
    coordinates: dict[str, Transform]

    def plan(self, data: Dataset, seed: int) -> "ProgramPlan":
        return ProgramPlan(self, data, seed)


class ProgramPlan(Plan[ProgramModel]):
    recipe: ProgramRecipe
    situation = "a program of your own"

    @cached_property
    def _some_rows(self) -> Rows:
        X, _, weight = _thinned(self.data, ROWS_TO_TRY)
        return Rows(X, np.zeros(len(X), np.int32), weight)

    @cached_property
    def model(self) -> ProgramModel:
        self.data.check(lambda table: refuse_holes(table, "Classifier"))
        recipe = self.recipe
        return program_contract.inspect(
            recipe.program, self._some_rows, len(self.data.classes), recipe.coordinates
        )

    @cached_property
    def _usable(self) -> Dataset:
        if self.model.is_generative or self.data.census.is_labelled:
            return self.data
        warn_unlabelled("A program that does not observe x", self.data.census.rows[-1])
        return self.data.labelled()

    @cached_property
    def rows(self) -> Rows | ManyRows:
        is_copied = are_few(self._usable) or self.model.prior_reads_rows
        return self.model.rows(self._usable) if is_copied else ManyRows(self._usable, self._some_rows)

    def lacks(self, need: Need) -> str | None:
        if need is Need.MINIBATCHES and self.model.prior_reads_rows:
            return "its prior is computed from X or y, so it cannot be fitted by minibatches"
        return super().lacks(need)

    def starts_in(self, target: Objective) -> Iterator[np.ndarray]:
        yield program_contract.nudge(self.model.size)

    def start_near(self, target: Objective, peak: Params) -> np.ndarray:
        return unconstrain(target.problem, peak)

    def doubt(self, result: Result) -> str | None:
        rows = _thinned(self.data.labelled(), ROWS_TO_JUDGE)
        return program_contract.saturation(self.model, result.params, rows)


def _thinned(data: Dataset, about: int) -> Rows:
    """Some real rows, the same on every process."""
    return Rows(*data.batches.thinned(max(1, data.census.rows.sum() // about)).scan(lambda part: part, stack))
