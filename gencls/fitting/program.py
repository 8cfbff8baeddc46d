"""Planning the fit of a user's own program."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpyro.distributions.transforms import Transform

from gencls.analytic.moments import moments_of, overall
from gencls.analytic.structure import DIAGONAL
from gencls.checks import listing
from gencls.compute.batches import stack
from gencls.data.dataset import Dataset
from gencls.data.intake import warn_unlabelled
from gencls.data.units import Units, doubtful_ends
from gencls.families.family import Rows
from gencls.fitted.fit import Fitted
from gencls.fitted.program_model import ProgramModel, Scaling
from gencls.fitted.rows import ManyRows, are_few, to_keep
from gencls.fitted.scoring import refuse_holes
from gencls.fitted.site_axes import Dims
from gencls.fitting import program_contract
from gencls.fitting.plan import Need, Plan, Recipe, Runner
from gencls.inference.objective import Objective
from gencls.inference.problem import unconstrain
from gencls.inference.reading import Program
from gencls.result import Params, Result

ROWS_TO_TRY, ROWS_TO_JUDGE = 10, 1000


@dataclass(frozen=True, eq=False)
class ProgramRecipe(Recipe):
    program: Program
    coordinates: dict[str, Transform]
    dims: Dims
    standardize: bool

    def plan(self, data: Dataset, seed: int) -> "ProgramPlan":
        return ProgramPlan(self, data, seed)


class ProgramPlan(Plan[ProgramModel]):
    recipe: ProgramRecipe
    situation = "a program of your own"

    @cached_property
    def _scaling(self) -> Scaling | None:
        self.data.check(lambda table: refuse_holes(table, "Classifier"))
        return _scaling_of(self.data) if self.recipe.standardize else None

    @cached_property
    def _some_rows(self) -> Rows:
        X, _, weight = _thinned(self.data, ROWS_TO_TRY, self._scaling)
        return Rows(X, np.zeros(len(X), np.int32), weight)

    @cached_property
    def model(self) -> ProgramModel:
        recipe, data = self.recipe, self.data
        model, start = program_contract.inspect(
            recipe.program, self._some_rows, len(data.classes), recipe.coordinates
        )
        model = replace(model, dims=recipe.dims)
        if recipe.dims:
            model.axes(
                data.schema, list(map(str, data.classes.tolist()))
            )  # Refused now, and not after the fit.
        if self._scaling is None:
            return model
        if not model.is_generative:  # Rows without a label take no part in such a fit.
            return replace(
                model, scaling=self._scaling if data.census.is_labelled else _scaling_of(data.labelled())
            )
        return replace(model, scaling=_with_jacobian(self._scaling, model, start))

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
        rows = _thinned(self.data.labelled(), ROWS_TO_JUDGE, self.model.scaling)
        return program_contract.saturation(self.model, result.params, rows)

    def solve(self, route: Runner) -> tuple[Self, Result]:
        result, change = route.run(self), self._log_jacobian
        report = result.report
        return self, result.reporting(
            log_likelihood=report.log_likelihood + change, trace=report.trace + change
        )

    @property
    def _log_jacobian(self) -> float:
        """From standardised units to the data's."""
        scaling = self.model.scaling
        return 0.0 if scaling is None else scaling.log_jacobian * float(self.data.census.weight.sum())

    def keeping(self, fitted: Fitted[ProgramModel]) -> Fitted[ProgramModel]:
        height = fitted.result.report.log_likelihood - self._log_jacobian
        return replace(fitted, rows=to_keep(self.model, self.rows, self.goal.method, height))


def _scaling_of(data: Dataset) -> Scaling:
    """A constant column is only centred."""
    mean, variance = overall(moments_of(DIAGONAL, data.batches.unlabelled(), 1))
    units = Units.of(mean, variance, doubtful_ends(data.batches, variance), data.schema.title)
    return Scaling(mean, np.where(np.isin(np.arange(len(mean)), units.kept), np.sqrt(variance), 1.0))


def _with_jacobian(scaling: Scaling, model: ProgramModel, params: Params) -> Scaling:
    """Of the columns that the program observes, or of all where its sites do not show which."""
    if discrete := model.user_program.discrete:
        raise ValueError(
            f"The program observes {listing(discrete)} as whole numbers, which standardised columns are not. "
            "Leave standardize as False, and scale the other columns beforehand."
        )
    every = np.arange(len(scaling.scale))
    observed = model.observed_columns(params, len(every))
    columns = np.isin(every, observed) if len(observed) and np.isin(observed, every).all() else every
    return scaling._replace(log_jacobian=-float(np.log(scaling.scale[columns]).sum()))


def _thinned(data: Dataset, about: int, scaling: Scaling | None) -> Rows:
    """Some real rows as the program gets them, the same on every process."""
    X, y, weight = data.batches.thinned(max(1, data.census.rows.sum() // about)).scan(
        lambda part: part, stack
    )
    return Rows(X if scaling is None else (X - scaling.mean) / scaling.scale, y, weight)
