"""Planning logistic regression's fit, and saying so where its MLE does not exist."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gencls.analytic.moments import Moments, compress, moments_of, standardised
from gencls.analytic.newton import class_scores
from gencls.analytic.structure import TIED, is_well_conditioned
from gencls.data.cells import Cells
from gencls.data.dataset import Dataset
from gencls.data.intake import Intake
from gencls.data.sparse_rows import densely, has_sparse_rows
from gencls.data.units import Units
from gencls.families.coefficients import coefficient_prior
from gencls.families.family import Rows
from gencls.families.lasso import Lasso
from gencls.families.ridge import FLAT, Ridge
from gencls.fitted.fit import Fitted
from gencls.fitted.logistic_model import LogisticModel
from gencls.fitted.rows import ManyRows, are_few, in_memory, objective
from gencls.fitting.goal import RIDGE
from gencls.fitting.head_start import thinning, with_head_start
from gencls.fitting.logistic_evidence import tuned
from gencls.fitting.logistic_units import (
    pooled_moments,
    refuse_large_determinant,
    refuse_singular_information,
    working_units,
)
from gencls.fitting.plan import Need, Plan, Reading, Recipe, Runner
from gencls.fitting.routes.lbfgs import LBFGSRoute
from gencls.fitting.separation import why_separated
from gencls.fitting.sparse_logistic import refuse_large_posterior, sparse_moments
from gencls.fitting.stack import ConvexStack, Stack, for_each_fit
from gencls.fitting.sweep import LAST_ANSWER
from gencls.inference import lbfgs
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, cold_start, unconstrain
from gencls.messages import Setting, Wording, say
from gencls.priors import Gaussian
from gencls.result import Params, Result
from gencls.solvers import LBFGS

SEARCH = LBFGS(max_iter=1000)
BAYES = Setting("method", ("bayes",))


@dataclass(frozen=True, eq=False)
class LogisticRecipe(Recipe):
    fit_intercept: bool

    remedy = say(
        "Use {method} with the default prior, or with {} for Firth's finite estimate.",
        Wording("priors.Jeffreys()", "--prior jeffreys"),
        method=("map", "bayes"),
    )

    @property
    def intake(self) -> Intake:
        return replace(super().intake, takes_unlabelled=False)

    def column_kinds(self, cells: Cells) -> dict[int, str]:
        return {}

    def plan(self, data: Dataset, seed: int) -> "LogisticPlan":
        plan = LogisticPlan(self, data, seed)
        refuse_large_posterior(plan)
        return plan


class LogisticPlan(Plan[LogisticModel]):
    recipe: LogisticRecipe
    situation = "logistic regression"

    def __init__(self, recipe: LogisticRecipe, data: Dataset, seed: int) -> None:
        self._settings = recipe.goal.prior or FLAT
        if (kind := coefficient_prior(self._settings)) is None:
            other = Wording("priors.Gaussian(lam), or prior=None", "--prior gaussian")
            raise ValueError(say("Logistic regression has no conjugate prior. Use {}.", other))
        super().__init__(recipe, densely(data) if data.is_small or kind.reads_rows else data, seed)
        if self.goal.prior is not None and self.goal.method not in kind.methods:
            prior = Wording(f"The prior {self._settings!r}", "this --prior")
            why = kind.why_no_other_method and f": {kind.why_no_other_method}"
            raise ValueError(say("{} serves only {method}{}.", prior, why, method=kind.methods[0]))
        self._kind = kind
        self._is_tuned = isinstance(self._settings, Gaussian) and self._settings.lam == "evidence"
        if kind.reads_rows:
            refuse_large_determinant(data)

    @cached_property
    def _moments(self) -> Moments:
        if has_sparse_rows(self.data):
            return sparse_moments(self.data, self.goal.is_flat)
        return pooled_moments(self.data, self._by_class)

    @cached_property
    def _by_class(self) -> Moments | None:
        """Only where a head start will use them."""
        n_classes, width = len(self.data.classes), self.data.schema.width
        n_parameters = (n_classes - 1) * (width + self.recipe.fit_intercept)
        if are_few(self.data) or thinning(int(self.data.census.rows.sum()), n_parameters) is None:
            return None
        return moments_of(TIED, self.data.batches, n_classes)

    @cached_property
    def model(self) -> LogisticModel:
        return tuned(self._outline, self.rows) if self._is_tuned else self._outline

    @cached_property
    def _outline(self) -> LogisticModel:
        """The model but for a λ that is left to the evidence, which choosing a route must not wait for."""
        fit_intercept, reads_rows = self.recipe.fit_intercept, self._kind.reads_rows
        keeps_constants = not fit_intercept or self._kind.keeps_constants(self._settings)
        units = working_units(
            self.data, self._moments, self.goal.is_flat or reads_rows, fit_intercept, keeps_constants
        )
        if reads_rows:
            refuse_singular_information(self._moments, units)
        model = self._model_in(units)
        if self.goal.method == "map" and (reason := model.prior.why_no_mode):
            raise ValueError(say("{method} cannot take this prior: {}. {} can.", reason, BAYES, method="map"))
        return model

    @property
    def n_parameters(self) -> int:
        own = self._outline.prior.hyperparameters(self._outline.shapes["coef"][0])
        return self._outline.n_parameters + sum(map(math.prod, own.values()))

    @property
    def has_corners(self) -> bool:
        return self._outline.prior.corners is not None

    @property
    def has_peak(self) -> bool:
        return self._outline.prior.has_peak

    @property
    def needs_short_leaps(self) -> bool:
        # A bounded coefficient is sampled as a logarithm, whose curvature grows away from the bound.
        return super().needs_short_leaps or self._outline.prior.bounds is not None

    def lacks(self, need: Need) -> str | None:
        if need is Need.MINIBATCHES and self._kind.reads_rows:
            return "Jeffreys's prior is computed from all rows, so it cannot be fitted by minibatches"
        return super().lacks(need)

    def _model_in(self, units: Units) -> LogisticModel:
        prior = self._kind.of(self._settings, units, self.recipe.fit_intercept, self.data)
        return LogisticModel(len(self.data.classes), units, prior, self.recipe.fit_intercept)

    @cached_property
    def rows(self) -> Rows | ManyRows:
        if are_few(self.data) or self._kind.reads_rows:
            return self._outline.rows(self.data)
        units = self._outline.units
        stand_in = compress(standardised(self._moments, units.kept, units.kept_centre, units.kept_scale))
        return ManyRows(self.data, Rows(*stand_in))

    def objective(self, reading: Reading) -> Objective:
        model, units = self.model, self.model.units
        if reading is not Reading.PASSES or isinstance(self.rows, Rows):
            return super().objective(reading)
        if not self.has_peak or model.prior.bounds is not None or self._is_separated:
            return super().objective(reading)
        if self.goal.method == "map" and model.prior.is_quadratic and not model.prior.holds_intercepts:
            model = replace(model, seeks_mode_only=True)
        target = objective(model, self.rows, self.goal.method, makes_passes=True)
        moments = self._by_class and standardised(
            self._by_class, units.kept, units.kept_centre, units.kept_scale
        )
        return with_head_start(target, int(self.data.census.rows.sum()), moments)

    @property
    def _is_separated(self) -> bool:
        return self.goal.is_flat and not self.model.prior.is_flat

    @property
    def _last_answer(self) -> Params | None:
        return LAST_ANSWER.get() if self._kind is Lasso and self.goal.method == "map" else None

    def starts_in(self, target: Objective) -> Iterator[np.ndarray]:
        last = self._last_answer
        yield unconstrain(target.problem, last) if last else cold_start(target.problem)

    def keeping(self, fitted: Fitted[LogisticModel]) -> Fitted[LogisticModel]:
        if (last := self._last_answer) is not None:
            last.update(fitted.result.params)
        if self._is_tuned and isinstance(self._settings, Gaussian):
            fitted = replace(fitted, prior=replace(self._settings, lam=self.model.prior.numbers.lam))
        if self.goal.method == "map" and self.model.why_no_errors:
            fitted = replace(fitted, known_errors={})
        return super().keeping(fitted)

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

    def witness(self, model: LogisticModel, found: Params) -> Result:
        return model.witness(in_memory(model, self.rows), found)

    def convex_stack(self) -> ConvexStack | None:
        usual = self._outline
        if (
            self._is_tuned
            or not usual.prior.is_quadratic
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
