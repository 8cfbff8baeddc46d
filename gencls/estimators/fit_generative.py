"""Fitting a generative model: fill in the prior, choose a solver, and add a ridge if no estimate exists."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gencls.analytic.conjugate import NormalPosterior, has_mean
from gencls.analytic.em import Climber, row_groups
from gencls.analytic.generative import ByBlock, Twin, exact_posterior, point_estimate
from gencls.analytic.moments import compress, moments_of, standardised
from gencls.analytic.structure import TIED
from gencls.checks import listing
from gencls.compute.batches import Batches
from gencls.data.dataset import Dataset
from gencls.estimators import components
from gencls.estimators.degeneracy import refuse_all_constant, summarise
from gencls.estimators.generative_degeneracy import Diagnosis
from gencls.estimators.generative_model import GenerativeModel
from gencls.estimators.goal import Goal, Solver
from gencls.estimators.model import Rows
from gencls.estimators.survey import Survey, Surveyed
from gencls.estimators.training import ManyRows, are_few, objective
from gencls.hyperparameters import Dirichlet, Flat, GenerativePrior, Penalty
from gencls.inference.objective import Objective
from gencls.inference.problem import unconstrain
from gencls.inference.solve import solve
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params, Result
from gencls.solvers import EM, ClosedForm


@dataclass(frozen=True, eq=False)
class GenerativeFit:
    """One fit in progress. `surveys` are by family, and `n_starts` is set for a mixture only."""

    data: Dataset
    surveys: dict[str, Survey]
    goal: Goal
    seed: int
    n_starts: int | None = None

    @cached_property
    def found(self) -> list[Surveyed]:
        return [one for survey in self.surveys.values() for one in survey.found]

    @property
    def is_sufficient(self) -> bool:
        return self.data.census.is_labelled and all(one.is_sufficient for one in self.found)

    @cached_property
    def statistics(self) -> ByBlock:
        return ByBlock(self.data.census.counts, tuple(one.statistics for one in self.found))

    @property
    def log_jacobian(self) -> float:
        return sum(one.log_jacobian for one in self.found)

    @cached_property
    def model(self) -> GenerativeModel:
        refuse_all_constant(len(self.found))
        constants = np.zeros(self.data.schema.width)
        for survey in self.surveys.values():
            constants[slice(None) if self.data.schema.has_indicators else survey.columns] = survey.constants
        return GenerativeModel(
            len(self.data.classes),
            len(constants),
            tuple(one.block for one in self.found),
            self._prior(self.goal.prior),
            constants,
            missing_labels=not self.data.census.is_labelled,
            missing_cells=not all(one.is_sufficient for one in self.found),
            is_mixture=self.n_starts is not None,
        )

    @cached_property
    def compressed(self) -> Rows | None:
        """A few rows with the likelihood of all, if there are such."""
        return self.model.compressed(self.statistics) if self.is_sufficient else None

    @cached_property
    def rows(self) -> Rows | ManyRows:
        if are_few(self.data):
            return self.model.rows(self.data)
        normal, width = self.model.normal, len(self.model.kept)
        if normal is None or normal.structure.diagonal:  # Their coordinates need no rows.
            return ManyRows(self.data, Rows(np.zeros((1, width)), np.zeros(1, np.int32), np.ones(1)))
        if self.compressed is not None:
            return ManyRows(self.data, self.compressed)
        centre, scale = normal.centre_and_scale
        pooled = moments_of(TIED, self.data.batches.columns(normal.kept).unlabelled(), 1, fill=centre[None])
        return ManyRows(self.data, Rows(*compress(standardised(pooled, np.arange(width), centre, scale))))

    def run(self) -> tuple[GenerativeModel, Result]:
        model, solver = self.model, self.choose_solver()
        reasons = self._diagnosis.from_statistics()
        if not reasons:
            result = self._solve(model, solver)
            reasons = [] if self.is_sufficient else self._diagnosis.from_params(model, result.params)
        if reasons:
            model = self._diagnosis.with_ridge(model)
            result = self._solve(model, solver).reporting(degenerate=summarise(reasons))
        if model.is_mixture:
            result = components.in_order(model, result)
        return model, self._in_data_units(result)

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self.data, self.found, self.goal, self.n_starts is not None)

    def _prior(self, settings: Gaussian | Conjugate | None) -> GenerativePrior:
        if isinstance(settings, Conjugate):
            _check_conjugate(settings, self.found, self.goal.method)
            is_labelled = self.data.census.is_labelled
            blocks = tuple(
                one.block.conjugate_prior(settings, one.statistics, is_labelled) for one in self.found
            )
            return GenerativePrior(Dirichlet(float(settings.class_concentration or 1)), blocks)
        if settings is not None and settings.penalize_intercept:
            raise ValueError(
                "penalize_intercept=True is for logistic regression; a generative model has no intercept."
            )
        pi = Penalty(float(settings.lam)) if settings and settings.lam else Flat(0.0)
        return GenerativePrior(pi, tuple(one.block.gaussian_prior(settings) for one in self.found))

    def choose_solver(self) -> Solver:
        is_bayes, is_conjugate = self.goal.method == "bayes", isinstance(self.goal.prior, Conjugate)
        has_closed_form = self.is_sufficient and (is_conjugate or not is_bayes)
        situation = "this model" if is_conjugate or not is_bayes else "this model under a Gaussian prior"
        if not self.is_sufficient:
            situation = "a mixture" if self.n_starts else "rows with missing labels or cells"
        solver = self.goal.choose_solver(
            ("closed_form",) * has_closed_form + ("em",) * (not is_bayes), situation
        )
        if getattr(solver, "batch_size", None) and self.data.schema.container == "sparse":
            raise ValueError(
                "Minibatches cannot be drawn from sparse X. Use 'closed_form', 'lbfgs' or 'adam'."
            )
        return solver

    def objective(self, model: GenerativeModel, solver: Solver) -> Objective:
        """An optimiser reads the real rows where there are any, so that it is a check on the statistics."""
        is_worth_it = self.goal.method == "bayes" and not self.data.is_small
        if (self.data.full is None or is_worth_it) and self.compressed is not None:
            return objective(model, self.compressed, self.goal.method, solver)
        return objective(model, self.rows, self.goal.method, solver)

    def _solve(self, model: GenerativeModel, solver: Solver) -> Result:
        """The answer, or collapsed parameters if the likelihood turns out to be unbounded."""
        if isinstance(solver, ClosedForm):
            return self._closed_form(model)
        if isinstance(solver, EM):
            return self.climber(model).best_of(self.starts, solver)
        target = self.objective(model, solver)
        if self.is_sufficient:
            return solve(target, solver, self.seed)
        if self.goal.method == "bayes":  # EM finds the mode around which the chains start.
            climber = self.climber(replace(model, prior=components.with_interior_mode(model.prior)))
            peak = climber.best_of(self.starts, EM(tol=1e-6))
            if climber.has_collapsed(peak.params):
                return peak
            relabel = components.relabeller(model, peak.params) if model.is_mixture else None
            return solve(
                target,
                solver,
                self.seed,
                unconstrain(target.problem, components.inside(peak.params)),
                relabel,
            )
        is_cold = self.data.census.is_labelled
        starts = [None] if is_cold else [unconstrain(target.problem, start) for start in self.starts]
        return self._best(self.climber(model), [solve(target, solver, self.seed, start) for start in starts])

    def _closed_form(self, model: GenerativeModel) -> Result:
        if self.goal.method != "bayes":
            return point_estimate(model.twin, self.statistics, model.prior)
        result = exact_posterior(model.twin, self.statistics, model.prior)
        if not all(has_mean(part) for part in result.posterior.blocks if isinstance(part, NormalPosterior)):
            raise ValueError("With so few rows and so small a nu, the posterior of Σ has no mean. Raise nu.")
        return result

    def _best(self, climber: Climber, results: list[Result]) -> Result:
        """The highest run of an optimiser that is not on its way to a collapse, which EM can tell."""
        collapsed = results[0]
        for result in sorted(
            results, key=lambda result: -np.nan_to_num(climber.objective(result.params), nan=-np.inf)
        ):
            onward = (
                result if climber.has_collapsed(result.params) else climber.climb(result.params, EM(tol=1e-6))
            )
            if not climber.has_collapsed(onward.params):
                return result
            collapsed = onward
        return collapsed

    def climber(self, model: GenerativeModel) -> Climber:
        def has_collapsed(params: Params) -> bool:
            return bool(self._diagnosis.from_params(model, params))

        total_weight = self.data.census.weight.sum()
        return Climber(model.twin, model.prior, model.standardiser, self._groups, total_weight, has_collapsed)

    @cached_property
    def _groups(self) -> list[tuple[Twin, Batches]]:
        return row_groups(self.model.twin, self.data.batches.for_many_passes(), self.model.kept)

    @cached_property
    def starts(self) -> list[Params]:
        """For a mixture, varied guesses; otherwise fits to the labelled rows, smoothed and plain."""
        model = self.model
        if self.n_starts is not None:
            return components.starts(model, self.data.batches, self.n_starts, self.seed)
        smoothing = model.prior if self.goal.prior == Conjugate() else self._prior(Conjugate())
        starts = [point_estimate(model.twin, self.statistics, smoothing).params]
        # Unlabelled rows bring local optima. Only normal classes start plain: EM never leaves a zero count.
        if model.normal is not None and not self.data.census.is_labelled:
            plain = point_estimate(model.twin, self.statistics, self._prior(None)).params
            if not np.any(model.normal.structure.singular_columns(plain[model.normal.structure.site])):
                starts.append(plain)
        return starts

    def _in_data_units(self, result: Result) -> Result:
        report, change = result.report, self.log_jacobian
        result = result.reporting(log_likelihood=report.log_likelihood + change, trace=report.trace + change)
        return (
            result
            if result.log_evidence is None
            else replace(result, log_evidence=result.log_evidence + change)
        )


def _check_conjugate(settings: Conjugate, found: list[Surveyed], method: str) -> None:
    given = {name: value for name, value in vars(settings).items() if value is not None}
    used = {"class_concentration"}.union(*(one.block.conjugate_settings for one in found))
    if unused := [name for name in given if name not in used]:
        raise ValueError(f"The prior sets {listing(unused)}, but the model has no column of that family.")
    for name in "class_concentration", "level_concentration", "poisson_shape":
        if method == "map" and given.get(name, 1) < 1:
            raise ValueError(
                f"With {name} below 1 the posterior may have no mode. Raise it, or use method='bayes'."
            )
