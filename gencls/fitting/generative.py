"""Planning a generative model's fit: its prior, its starts, and a ridge if no estimate exists."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, Self

import jax
import numpy as np

from gencls.analytic import family
from gencls.analytic.em import Climber
from gencls.analytic.em_step import SmallRows, StreamedRows, rows_for_em
from gencls.analytic.generative import ByBlock, Twin, starting_point
from gencls.compute.batches import Batches
from gencls.data.cells import Cells
from gencls.data.class_prior import read_class_prior
from gencls.data.dataset import Dataset
from gencls.data.intake import Intake
from gencls.data.units import Units
from gencls.families.family import Rows
from gencls.families.normal import Normal
from gencls.fitted.fit import Fitted
from gencls.fitted.generative_model import GenerativeModel
from gencls.fitted.ledger import Ledger, Totals
from gencls.fitted.normal_model import NormalModel
from gencls.fitted.rows import ManyRows, are_few, objective, to_keep
from gencls.fitting import generative_prior
from gencls.fitting.assignment import Assignment, Surveys
from gencls.fitting.diagnosis import Diagnosis
from gencls.fitting.plan import Need, Plan, Reading, Recipe, Runner, refuse_all_constant
from gencls.fitting.stack import Stack, for_each_fit
from gencls.hyperparameters import GenerativePrior
from gencls.inference.objective import Objective
from gencls.inference.problem import unconstrain
from gencls.priors import Conjugate
from gencls.result import Params, Result
from gencls.settings import Prior
from gencls.solvers import EM

ROUGH_EM = EM(tol=1e-6)


@dataclass(frozen=True, eq=False)
class GenerativeRecipe(Recipe):
    assignment: Assignment
    class_prior: Any
    """As the user gave it, since it can be read only once the classes are known."""
    average: bool

    @property
    def intake(self) -> Intake:
        return replace(super().intake, dummies=self.assignment.dummies)

    def column_kinds(self, cells: Cells) -> dict[int, str]:
        kinds = self.assignment.column_kinds(cells)
        return super().column_kinds(cells) if kinds is None else kinds

    def plan(self, data: Dataset, seed: int) -> "GenerativePlan":
        return GenerativePlan(self, data, seed, self.assignment.survey(data, {}, self.goal.is_flat))


class GenerativePlan(Plan[GenerativeModel]):
    recipe: GenerativeRecipe
    has_components = False
    """Whether every row has a hidden component, whatever its label."""

    def __init__(self, recipe: GenerativeRecipe, data: Dataset, seed: int, surveys: Surveys) -> None:
        super().__init__(recipe, data, seed)
        self.surveys, self.found = surveys, [one for survey in surveys.values() for one in survey.found]
        self.has_holes = not all(one.is_sufficient for one in self.found)
        self.is_complete = data.census.is_labelled and not (self.has_holes or self.has_components)
        self.is_exact = all(isinstance(one.family.twin, family.Exact) for one in self.found)
        self.is_summarised = self.is_complete and all(_has_statistics(one.family.twin) for one in self.found)
        self.statistics = ByBlock(data.census.counts, tuple(one.statistics for one in self.found))
        is_whole = self.is_complete or self.has_components
        self.situation = "this model" if is_whole else "rows with missing labels or cells"
        self.diagnosis = Diagnosis(data, self.found, self.goal, is_mixture=False)

    @property
    def components_each(self) -> int:
        """For each class."""
        return 1

    @property
    def _model_type(self) -> type[GenerativeModel]:
        is_all_normal = len(self.found) == 1 and isinstance(self.found[0].family, Normal)
        return NormalModel if is_all_normal else GenerativeModel

    @property
    def n_parameters(self) -> int:
        """Without the model, since a stream may have none yet."""
        return Twin(len(self.data.classes), tuple(one.family.twin for one in self.found)).n_parameters

    @cached_property
    def model(self) -> GenerativeModel:
        refuse_all_constant(len(self.found))
        return self._model_under(self.prior_from(self.goal.prior))

    @cached_property
    def outline(self) -> GenerativeModel:
        """The model under no prior, for what does not depend on one."""
        return self._model_under(self.prior_from(None))

    def _model_under(self, prior: GenerativePrior) -> GenerativeModel:
        schema, census = self.data.schema, self.data.census
        constants = np.zeros(schema.width)
        for survey in self.surveys.values():
            constants[slice(None) if schema.has_indicators else survey.columns] = survey.constants
        families = tuple(one.family for one in self.found)
        return self._model_type(
            len(census.counts), families, prior, constants, not census.is_labelled, self.has_holes
        )

    def prior_from(self, settings: Prior | None) -> GenerativePrior:
        return generative_prior.filled_in(
            settings, self.found, self.data.census.is_labelled, self.goal.method
        )

    @cached_property
    def compressed(self) -> Rows | None:
        """A few rows with the likelihood of all, if there are such. They do not depend on the prior."""
        if not self.is_summarised:
            return None
        return self.outline.compressed(self.statistics)

    @cached_property
    def rows(self) -> Rows | ManyRows:
        if are_few(self.data):
            return self.model.rows(self.data)
        return ManyRows(self.data, self.model.stand_in(self.data.batches, self.compressed))

    @property
    def ledger(self) -> Ledger | None:
        totals = {name: Totals(one.columns, one.totals) for name, one in self.surveys.items() if one.totals}
        is_whole = self.data.census.is_labelled and len(totals) == len(self.surveys)
        return Ledger(self.data.census, totals) if is_whole else None

    def lacks(self, need: Need) -> str | None:
        match need:
            case Need.M_STEP:
                has = self.is_exact
            case Need.STATISTICS:
                has = self.is_summarised
            case Need.CONJUGACY:
                is_conjugate = all(
                    isinstance(one.family.twin, family.ConditionallyConjugate) for one in self.found
                )
                has = is_conjugate and isinstance(self.goal.prior, Conjugate)
            case Need.ROWS:
                has = self.data.full is not None
            case Need.LIKELIHOOD:
                has = self.data.full is not None or not self.found or self.compressed is not None
            case _:
                return super().lacks(need)
        return None if has else need.value

    @cached_property
    def class_prior(self) -> np.ndarray | None:
        return read_class_prior(self.recipe.class_prior, self.data.classes)

    def solve(self, route: Runner) -> tuple[Self, Result]:
        plan, _, model = (
            self,
            self.class_prior,
            self.model,
        )  # A bad setting is refused before any solver runs.
        if not (reasons := self.diagnosis.from_statistics()):
            result = route.run(self)
            reasons = None if self.is_summarised else self.diagnosis.from_params(model, result.params)
        if reasons:
            plan = self.with_model(self.diagnosis.with_ridge(model))
            result = route.run(plan).reporting(degenerate=reasons)
        report, change = result.report, self._log_jacobian
        result = result.reporting(log_likelihood=report.log_likelihood + change, trace=report.trace + change)
        return plan, replace(
            result, log_evidence=None if result.log_evidence is None else result.log_evidence + change
        )

    @property
    def _log_jacobian(self) -> float:
        return sum(one.log_jacobian for one in self.found)

    def keeping(self, fitted: Fitted[GenerativeModel]) -> Fitted[GenerativeModel]:
        data, method, has_statistics = self.data, self.goal.method, self.is_summarised
        if method == "bayes":
            needs_rows = data.is_small or data.schema.container == "sparse"
        else:
            needs_rows = not (has_statistics and (self.model.has_exact_errors or self.compressed is not None))
        log_likelihood = fitted.result.report.log_likelihood - self._log_jacobian
        return replace(
            fitted,
            ledger=self.ledger,
            class_prior=self.class_prior,
            average=self.recipe.average and method == "bayes",  # At a point the two predictives coincide.
            statistics=self.statistics if has_statistics else None,
            rows=to_keep(self.model, self.rows, method, log_likelihood) if needs_rows and data.full else None,
        )

    # EM, which also starts and judges the generic solvers on incomplete rows.

    def climber(self, prior: GenerativePrior) -> Climber:
        return Climber(self._em_rows, prior, self.data.census.weight.sum(), self.has_collapsed)

    def has_collapsed(self, params: Params) -> bool:
        return not isinstance(self.goal.prior, Conjugate) and bool(
            self.diagnosis.from_params(self.model, params)
        )

    def climb(self, prior: GenerativePrior, settings: EM) -> Result:
        """The best that EM finds."""
        return self.climber(prior).best_of(self.starts, settings)

    @cached_property
    def _em_rows(self) -> SmallRows | StreamedRows:
        return self.for_em(self.data.batches)

    def for_em(self, rows: Batches, twin: Twin | None = None) -> SmallRows | StreamedRows:
        return rows_for_em(twin or self.outline.twin, self.outline.standardiser, rows, self.outline.kept)

    @cached_property
    def starts(self) -> list[Params]:
        """Fits to the labelled rows, smoothed and plain."""
        model, census = self.model, self.data.census
        smoothing = model.prior if self.goal.prior == Conjugate() else self.prior_from(Conjugate())
        starts = [starting_point(model.twin, self.statistics, smoothing)]
        # Unlabelled rows bring local optima. Counts do not start plain, since EM never leaves a zero.
        if not census.is_labelled and not model.may_end_on_boundary:
            plain = starting_point(model.twin, self.statistics, self.prior_from(None))
            if not self.diagnosis.why_singular(plain, census.rows[:-1]):
                starts.append(plain)
        return starts

    @property
    def has_local_optima(self) -> bool:
        return self.has_components or not self.data.census.is_labelled

    @property
    def _has_em(self) -> bool:
        return self.is_exact and not self.is_summarised

    def objective(self, reading: Reading) -> Objective:
        """An optimiser reads the real rows where there are any, so that it is a check on the statistics."""
        is_worth_it = self.goal.method == "bayes" and not self.data.is_small
        if (self.data.full is None or is_worth_it) and self.compressed is not None:
            return objective(self.model, self.compressed, self.goal.method, makes_passes=False)
        return super().objective(reading)

    def starts_in(self, target: Objective) -> Iterator[np.ndarray]:
        if not self.has_local_optima or not self.is_exact:
            return super().starts_in(target)
        return (unconstrain(target.problem, start) for start in self.starts)

    def best_of(self, results: list[Result]) -> Result:
        """The highest run that is not on its way to a collapse, which EM can tell."""
        if not self._has_em:
            return results[0]
        climber, collapsed = self.climber(self.model.prior), results[0]
        for result in sorted(
            results, key=lambda one: -np.nan_to_num(climber.objective(one.params), nan=-np.inf)
        ):
            collapsed = (
                result if self.has_collapsed(result.params) else climber.climb(result.params, ROUGH_EM)
            )
            if not self.has_collapsed(collapsed.params):
                return result
        return collapsed

    def peak(self) -> Result | None:
        if not self._has_em:
            return None
        return self.climb(generative_prior.with_interior_mode(self.model.prior), ROUGH_EM)

    def start_near(self, target: Objective, peak: Params) -> np.ndarray | None:
        return None if self.has_collapsed(peak) else unconstrain(target.problem, self.model.inside(peak))

    # Many small fits like this one.

    @property
    def can_be_stacked(self) -> bool:
        is_plain = self.class_prior is None and not self.recipe.average and len(self.found) == 1
        d = self.data.schema.width
        return (
            is_plain
            and len(self.model.kept) == d
            and self.found[0].family.in_units(Units.plain(d)) is not None
        )

    def stacked_priors(self, stack: Stack, statistics: ByBlock) -> tuple[GenerativePrior, np.ndarray]:
        """The prior of each fit, and which fits are regular."""
        (usual,), units, is_regular = self.found, stack.units, stack.is_regular.copy()

        def prior_in(units: Units, own: object) -> GenerativePrior:
            found = usual._replace(family=usual.family.in_units(units) or usual.family, statistics=own)
            return generative_prior.filled_in(self.goal.prior, [found], True, self.goal.method)

        if not isinstance(self.goal.prior, Conjugate):
            return for_each_fit(prior_in(units, None), self.model.prior, len(is_regular)), is_regular
        # Tuned one fit at a time, since another search might end on another peak of the evidence.
        priors = [self.model.prior] * len(is_regular)
        for fit in np.flatnonzero(is_regular):
            own = jax.tree.map(itemgetter(fit), statistics.blocks[0])
            priors[fit] = prior_in(replace(units, centre=units.centre[fit], scale=units.scale[fit]), own)
        return jax.tree.map(lambda *leaves: np.array(leaves, float), *priors), is_regular


def _has_statistics(twin: family.Scoring) -> bool:
    return isinstance(twin, family.Exact) and twin.has_statistics


def with_twin(plan: Plan) -> GenerativePlan:
    """A plan that does not lack an M-step."""
    assert isinstance(plan, GenerativePlan)
    return plan
