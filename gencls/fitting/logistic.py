"""Planning logistic regression's fit, and saying so where its MLE does not exist."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gencls.analytic.moments import Moments, compress, moments_of, overall, standardised
from gencls.analytic.newton import class_scores
from gencls.analytic.structure import DIAGONAL, TIED, is_well_conditioned
from gencls.checks import columns
from gencls.data.cells import Cells
from gencls.data.dataset import Dataset
from gencls.data.intake import Intake
from gencls.data.redundancy import distinct_rows, independent_columns, without_redundant
from gencls.data.sparse_rows import densely, has_sparse_rows
from gencls.data.units import Units, doubtful_ends
from gencls.exceptions import warn
from gencls.families.coefficients import coefficient_prior
from gencls.families.family import Rows
from gencls.families.ridge import FLAT, Ridge
from gencls.fitted.logistic_curvature import with_head_start
from gencls.fitted.logistic_model import MOST_COLUMNS_TO_WHITEN, LogisticModel
from gencls.fitted.rows import ManyRows, are_few, in_memory
from gencls.fitted.scoring import refuse_holes
from gencls.fitting.goal import RIDGE
from gencls.fitting.plan import Plan, Reading, Recipe, Runner, refuse_all_constant
from gencls.fitting.routes.lbfgs import LBFGSRoute
from gencls.fitting.separation import why_separated
from gencls.fitting.sparse_logistic import refuse_large_posterior, sparse_moments
from gencls.fitting.stack import ConvexStack, Stack, for_each_fit
from gencls.inference import lbfgs
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, cold_start
from gencls.messages import Wording, say
from gencls.priors import Gaussian
from gencls.result import Result
from gencls.solvers import LBFGS

SEARCH = LBFGS(max_iter=1000)


@dataclass(frozen=True, eq=False)
class LogisticRecipe(Recipe):
    fit_intercept: bool

    @property
    def intake(self) -> Intake:
        return replace(super().intake, takes_unlabelled=False)

    def column_kinds(self, cells: Cells) -> dict[int, str]:
        return {}

    def plan(self, data: Dataset, seed: int) -> "LogisticPlan":
        plan = LogisticPlan(self, densely(data) if data.is_small else data, seed)
        refuse_large_posterior(plan)
        return plan


class LogisticPlan(Plan[LogisticModel]):
    recipe: LogisticRecipe
    situation = "logistic regression"

    def __init__(self, recipe: LogisticRecipe, data: Dataset, seed: int) -> None:
        super().__init__(recipe, data, seed)
        self._settings = self.goal.prior or FLAT
        if (kind := coefficient_prior(self._settings)) is None:
            other = Wording("priors.Gaussian(lam), or prior=None", "--prior gaussian")
            raise ValueError(say("Logistic regression has no conjugate prior. Use {}.", other))
        if self.goal.prior is not None and self.goal.method not in kind.methods:
            prior = Wording(f"The prior {self._settings!r}", "this --prior")
            raise ValueError(say("{} serves only {method}.", prior, method=kind.methods[0]))
        self._kind = kind

    @cached_property
    def _moments(self) -> Moments:
        if has_sparse_rows(self.data):
            return sparse_moments(self.data, self.goal.is_flat)
        return _pooled_moments(self.data)

    @cached_property
    def model(self) -> LogisticModel:
        fit_intercept = self.recipe.fit_intercept
        keeps_constants = not fit_intercept or self._kind.keeps_constants(self._settings)
        return self._model_in(
            _units(self.data, self._moments, self.goal.is_flat, fit_intercept, keeps_constants)
        )

    def _model_in(self, units: Units) -> LogisticModel:
        prior = self._kind.of(self._settings, units, self.recipe.fit_intercept)
        return LogisticModel(len(self.data.classes), units, prior, self.recipe.fit_intercept)

    @cached_property
    def rows(self) -> Rows | ManyRows:
        if are_few(self.data):
            return self.model.rows(self.data)
        units = self.model.units
        stand_in = compress(standardised(self._moments, units.kept, units.kept_centre, units.kept_scale))
        return ManyRows(self.data, Rows(*stand_in))

    def objective(self, reading: Reading) -> Objective:
        target = super().objective(reading)
        takes_head_start = target.passes and reading is Reading.PASSES and not self._is_separated
        return with_head_start(target, int(self.data.census.rows.sum())) if takes_head_start else target

    @property
    def _is_separated(self) -> bool:
        return self.goal.is_flat and not self.model.prior.is_flat

    def solve(self, route: Runner) -> tuple[Self, Result]:
        if not self.goal.is_flat:
            return self, route.run(self)
        # On separated classes the gradient vanishes too, so no solver's own verdict can be trusted.
        target, is_usual = self.objective(Reading.PASSES), route.settings == LBFGS()
        search = lbfgs.fit(target, SEARCH, cold_start(target.problem), whitenings=0)
        if (reason := why_separated(self.model, self.data, search.params)) is None:
            return self, search if is_usual and search.report.converged else route.run(self)
        ridge = Ridge.of(Gaussian(RIDGE, standardize=True), self.model.units, self.recipe.fit_intercept)
        plan = self.with_model(replace(self.model, prior=ridge))
        # So faint a ridge holds the optimum loosely: go on until rounding stops progress.
        return plan, (LBFGSRoute(LBFGS(tol=1e-14)) if is_usual else route).run(plan).reporting(
            degenerate=reason
        )

    def witness(self, model: LogisticModel) -> Result | None:
        return model.prior.mode(in_memory(model, self.rows), model.n_classes, model.fit_intercept)

    def convex_stack(self) -> ConvexStack | None:
        usual = self.model
        if (
            not usual.prior.is_quadratic
            or usual.prior.holds_intercepts
            or len(usual.units.kept) < self.data.schema.width
        ):
            return None

        def problem(model: LogisticModel, rows: Rows) -> tuple[Problem, np.ndarray | None]:
            whitener = model.whitener(rows)
            coordinates = model.coordinates(whitener, sums_to_zero=True)
            return Problem.of((model.term(rows),), model.reading(self.goal.method), coordinates), whitener

        d = len(usual.units.kept)
        of_one, _ = problem(usual, Rows(np.eye(d), np.zeros(d), np.ones(d)))

        def pose(stack: Stack) -> tuple[Problem, np.ndarray]:
            problems, whiteners = problem(self._model_in(stack.units), stack.rows)
            is_regular = stack.is_regular & is_well_conditioned(whiteners)
            return for_each_fit(problems, of_one, len(is_regular)), is_regular

        return ConvexStack(pose, class_scores, centred=usual.fit_intercept)


def _pooled_moments(data: Dataset) -> Moments:
    """Of all rows as one class. They give the units, the redundant columns and the whitening."""
    is_wide = data.schema.width > MOST_COLUMNS_TO_WHITEN
    moments = moments_of(DIAGONAL if is_wide else TIED, data.batches.unlabelled(), 1)
    if is_wide or not np.isfinite(moments.scatter).all():  # Variances skip a hole without a trace.
        data.check(lambda table: refuse_holes(table, "LogisticRegression"))
    return moments


def _units(
    data: Dataset, moments: Moments, is_flat: bool, fit_intercept: bool, keeps_constants: bool
) -> Units:
    mean, spread = overall(moments)
    variance = spread if spread.ndim == 1 else spread.diagonal()
    units = Units.of(mean, variance, doubtful_ends(data.batches, variance), data.schema.title)

    # A constant column is no idle copy of the intercept if there is none, or if its penalty is shared.
    if keeps_constants:
        varies = np.isin(np.arange(len(mean)), units.kept)
        scale = np.where(varies | (mean == 0), units.scale, np.abs(mean))
        units = Units(mean * fit_intercept, scale, np.flatnonzero(varies | (mean != 0)))
    refuse_all_constant(len(units.kept))
    if not is_flat or spread.ndim == 1:
        return units
    offset = mean - units.centre
    second_moments = (spread + np.outer(offset, offset)) / np.outer(units.scale, units.scale)
    if independent_columns(second_moments[np.ix_(units.kept, units.kept)]).all():
        return units
    data = densely(data)
    n_distinct = len(distinct_rows(data))
    units, _ = without_redundant(
        units, second_moments[np.ix_(units.kept, units.kept)], data.batches, n_distinct
    )
    independent = independent_columns(second_moments[np.ix_(units.kept, units.kept)])
    if not independent.all() and n_distinct > independent.sum() + 1:
        nearly = np.array(data.schema.feature_names)[units.kept[~independent]]
        warn(
            f"The earlier columns very nearly determine {columns(nearly)}, so the coefficients rest on the "
            "last digits. Leave it out if the difference is rounding, and else give that difference as the "
            "column."
        )
    return units
