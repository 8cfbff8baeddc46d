"""Fitting a generative model: fill in the prior, choose a solver, and add a ridge if no estimate exists."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from gencls.analytic.em import Climber
from gencls.analytic.generative import ByBlock, exact_posterior, point_estimate
from gencls.analytic.moments import Moments
from gencls.checks import listing
from gencls.data.dataset import Dataset
from gencls.estimators import components
from gencls.estimators.block import Surveyed
from gencls.estimators.degeneracy import RIDGE, columns, refuse_all_constant, summarise, why_singular
from gencls.estimators.generative_model import GenerativeModel
from gencls.estimators.goal import Goal, Solver
from gencls.estimators.model import Rows
from gencls.estimators.normal_block import NormalBlock
from gencls.hyperparameters import Dirichlet, Flat, GenerativePrior, Penalty
from gencls.inference.problem import unconstrain
from gencls.inference.solve import solve
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params, Result
from gencls.solvers import EM, ClosedForm

EMPTY_COMPONENT = 1e-12


@dataclass(frozen=True, eq=False)
class GenerativeFit:
    """One fit in progress. `n_starts` is set for a mixture only."""

    data: Dataset
    surveys: list[Surveyed]
    goal: Goal
    seed: int
    n_starts: int | None = None

    @property
    def is_sufficient(self) -> bool:
        return self.data.is_labelled and all(survey.is_sufficient for survey in self.surveys)

    @cached_property
    def statistics(self) -> ByBlock:
        return ByBlock(self.data.counts, tuple(survey.statistics for survey in self.surveys))

    @cached_property
    def model(self) -> GenerativeModel:
        refuse_all_constant(len(self.surveys))
        data, blocks = self.data, tuple(survey.block for survey in self.surveys)
        constants = np.zeros(data.X.shape[1])
        uncovered = np.setdiff1d(
            np.arange(len(constants)), np.concatenate([block.columns for block in blocks])
        )
        if len(uncovered):
            constants[uncovered] = np.fmax.reduce(data.X[:, uncovered], 0)
        missing = not data.is_labelled, not all(survey.is_sufficient for survey in self.surveys)
        return GenerativeModel(
            len(data.classes),
            len(constants),
            blocks,
            self._prior(self.goal.prior),
            constants,
            *missing,
            self.n_starts is not None,
        )

    @cached_property
    def rows(self) -> Rows:
        return self.model.rows(self.data)

    def run(self) -> tuple[GenerativeModel, Result]:
        model, solver = self.model, self.choose_solver()
        reasons = self._reasons_from_statistics()
        if not reasons:
            result = self._solve(model, solver)
            reasons = [] if self.is_sufficient else self._reasons_from(model, result.params)
        if reasons:
            model = self._with_ridge(model)
            result = self._solve(model, solver).reporting(degenerate=summarise(reasons))
        if model.is_mixture:
            result = components.in_order(model, result)
        return model, self._in_data_units(result)

    def _prior(self, settings: Gaussian | Conjugate | None) -> GenerativePrior:
        if isinstance(settings, Conjugate):
            _check_conjugate(settings, self.surveys, self.goal.method)
            blocks = tuple(
                survey.block.conjugate_prior(settings, survey.statistics, self.data.is_labelled)
                for survey in self.surveys
            )
            return GenerativePrior(Dirichlet(float(settings.class_concentration or 1)), blocks)
        if settings is not None and settings.penalize_intercept:
            raise ValueError(
                "penalize_intercept=True is for logistic regression; a generative model has no intercept."
            )
        pi = Penalty(float(settings.lam)) if settings and settings.lam else Flat(0.0)
        return GenerativePrior(pi, tuple(survey.block.gaussian_prior(settings) for survey in self.surveys))

    def choose_solver(self) -> Solver:
        is_bayes, is_conjugate = self.goal.method == "bayes", isinstance(self.goal.prior, Conjugate)
        has_closed_form = self.is_sufficient and (is_conjugate or not is_bayes)
        situation = "this model" if is_conjugate or not is_bayes else "this model under a Gaussian prior"
        if not self.is_sufficient:
            situation = "a mixture" if self.n_starts else "rows with missing labels or cells"
        solver = self.goal.choose_solver(
            ("closed_form",) * has_closed_form + ("em",) * (not is_bayes), situation
        )
        if getattr(solver, "batch_size", None) and scipy.sparse.issparse(self.data.X):
            raise ValueError(
                "Minibatches cannot be drawn from sparse X. Use 'closed_form', 'lbfgs' or 'adam'."
            )
        return solver

    # Solving.

    def _solve(self, model: GenerativeModel, solver: Solver) -> Result:
        """The answer, or collapsed parameters if the likelihood turns out to be unbounded."""
        is_bayes = self.goal.method == "bayes"
        if isinstance(solver, ClosedForm):
            return self._closed_form(model)
        if isinstance(solver, EM):
            return self.climber(model).best_of(self.starts(), solver)
        problem = model.problem(self.rows, self.goal.method, compressed=is_bayes)
        if self.is_sufficient:
            return solve(problem, solver, self.seed)
        if is_bayes:  # EM finds the mode around which the chains start.
            climber = self.climber(replace(model, prior=components.with_interior_mode(model.prior)))
            peak = climber.best_of(self.starts(), EM(tol=1e-6))
            if climber.has_collapsed(peak.params):
                return peak
            relabel = components.relabeller(model, peak.params) if model.is_mixture else None
            return solve(
                problem, solver, self.seed, unconstrain(problem, components.inside(peak.params)), relabel
            )
        starts = [None] if self.data.is_labelled else [unconstrain(problem, start) for start in self.starts()]
        return self._best(self.climber(model), [solve(problem, solver, self.seed, start) for start in starts])

    def _closed_form(self, model: GenerativeModel) -> Result:
        if self.goal.method != "bayes":
            return point_estimate(model.twin, self.statistics, model.prior)
        result = exact_posterior(model.twin, self.statistics, model.prior)
        if any(
            (part.nu <= part.psi.shape[-1] + 1).any()
            for part in result.posterior.blocks
            if hasattr(part, "psi")
        ):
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
        return Climber(
            model.twin, model.prior, *self.rows, lambda params: bool(self._reasons_from(model, params))
        )

    def starts(self) -> list[Params]:
        """For a mixture, varied guesses; otherwise fits to the labelled rows, smoothed and plain."""
        model = self.model
        if self.n_starts is not None:
            return components.starts(model, self.rows, self.n_starts, self.seed)
        starts = [point_estimate(model.twin, self.statistics, self._prior(Conjugate())).params]
        # Unlabelled rows bring local optima. Only normal classes start plain: EM never leaves a zero count.
        if model.normal is not None and not self.data.is_labelled:
            plain = point_estimate(model.twin, self.statistics, self._prior(None)).params
            if not np.any(model.normal.structure.singular_columns(plain[model.normal.structure.site])):
                starts.append(plain)
        return starts

    def _in_data_units(self, result: Result) -> Result:
        if self.data.is_labelled:
            seen = np.concatenate([survey.seen.sum(0) for survey in self.surveys])
            change = -float(seen @ self.model.log_scales)
        else:
            change = float(self.rows.weight @ self.model.log_jacobian(self.rows.Z))
        report = result.report
        result = result.reporting(log_likelihood=report.log_likelihood + change, trace=report.trace + change)
        return (
            result
            if result.log_evidence is None
            else replace(result, log_evidence=result.log_evidence + change)
        )

    # Where no estimate exists.

    @cached_property
    def _owners(self) -> list[str]:
        return [
            f"{'component' if self.n_starts else 'class'} {label!r}" for label in self.data.classes.tolist()
        ]

    def _features(self, survey: Surveyed) -> np.ndarray:
        return np.array(self.data.schema.feature_names)[survey.block.kept]

    def _reasons_from_statistics(self) -> list[str]:
        if isinstance(self.goal.prior, Conjugate):
            return []
        reasons = []
        for survey in self.surveys:
            if self.n_starts is None and (self.goal.is_flat or isinstance(survey.block, NormalBlock)):
                for k in np.flatnonzero((survey.seen == 0).any(1)):
                    unseen = self._features(survey)[survey.seen[k] == 0]
                    reasons.append(f"{self._owners[k]} has no value in {columns(unseen)}")
            if self.goal.is_flat and not survey.is_sufficient and not reasons:
                reasons += self._never_together(survey)
            if isinstance(survey.block, NormalBlock) and survey.is_sufficient and self.data.is_labelled:
                reasons += self._why_singular(
                    survey, _covariance(survey.block, survey.statistics), np.bincount(self.data.y)
                )
        return reasons

    def _never_together(self, survey: Any) -> list[str]:
        """Nothing determines the covariance of two columns that no row has both of."""
        seen, y, reasons = ~np.isnan(self.rows.Z), self.data.y, []
        is_pooled = survey.block.structure.shared or self.n_starts is not None
        for k, owner in enumerate(["the data"] if is_pooled else self._owners):
            part = (seen if is_pooled else seen[(y == k) | (y < 0)]).astype(np.float32)
            if len(pairs := np.argwhere(part.T @ part == 0)):
                reasons.append(
                    f"no row of {owner} has values in both {columns(self._features(survey)[pairs[0]])}"
                )
        return reasons

    def _reasons_from(self, model: GenerativeModel, params: Params) -> list[str]:
        if isinstance(self.goal.prior, Conjugate) or model.ridge:
            return []
        reasons = [
            f"{self._owners[k]} is empty"
            for k in np.flatnonzero(~(params["pi"] > EMPTY_COMPONENT))
            if self.goal.is_flat and model.is_mixture
        ]
        for survey in self.surveys:
            if isinstance(survey.block, NormalBlock):
                sizes = np.nan_to_num(params["pi"]) * len(self.data.y)
                reasons += self._why_singular(survey, params[survey.block.structure.site], sizes)
        return [f"the fit collapsed, as {reason}" for reason in reasons[:1]] + reasons[1:]

    def _why_singular(self, survey: Any, spread: np.ndarray, sizes: np.ndarray) -> list[str]:
        return why_singular(survey.block.structure, spread, sizes, self._owners, self._features(survey))

    def _with_ridge(self, model: GenerativeModel) -> GenerativeModel:
        """RIDGE for each row behind a variance adds RIDGE to it. Unlabelled rows are shared evenly."""
        unlabelled = self.data.weight[self.data.y < 0].sum() / model.n_classes
        priors = list(model.prior.blocks)
        for index, survey in enumerate(self.surveys):
            if isinstance(survey.block, NormalBlock):
                ridge = RIDGE * (survey.seen + unlabelled)
                priors[index] = replace(
                    priors[index], ridge=ridge.sum(0) if survey.block.structure.shared else ridge
                )
        return replace(model, prior=model.prior._replace(blocks=tuple(priors)))


def _covariance(block: NormalBlock, moments: Moments) -> np.ndarray:
    """The MLE, with unit variance where a class never saw a column."""
    structure = block.structure
    count = structure.pool(moments.seen)[..., None, None]
    scatter = structure.pool(structure.matrices(moments.scatter))
    return structure.spread(np.divide(scatter, count, out=np.ones_like(scatter), where=count > 0))


def _check_conjugate(settings: Conjugate, surveys: list[Surveyed], method: str) -> None:
    given = {name: value for name, value in vars(settings).items() if value is not None}
    used = {"class_concentration"}.union(*(survey.block.conjugate_settings for survey in surveys))
    if unused := [name for name in given if name not in used]:
        raise ValueError(f"The prior sets {listing(unused)}, but the model has no column of that family.")
    for name in "class_concentration", "level_concentration", "poisson_shape":
        if method == "map" and given.get(name, 1) < 1:
            raise ValueError(
                f"With {name} below 1 the posterior may have no mode. Raise it, or use method='bayes'."
            )
