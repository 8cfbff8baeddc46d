"""Logistic regression's program, paired with its units, its whitening and its scores."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import jax
import numpy as np
import scipy.linalg
from jax.tree_util import Partial
from numpyro.distributions.transforms import Transform

from gencls.analytic import optimality
from gencls.analytic.em_step import memberships
from gencls.analytic.newton import class_scores
from gencls.compute.chunks import FEW_ROWS
from gencls.compute.compiling import SMALL_CELLS
from gencls.compute.matrix import Matrix, is_sparse, read, select
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.families.coefficients import COEFFICIENT_PRIORS, CoefficientPrior
from gencls.families.family import Axes, Rows
from gencls.families.records import Record, Shapes, defined, read_units, units_record
from gencls.fitted.boundary import Boundary, between_scores
from gencls.fitted.logistic_curvature import why_no_errors, with_logistic_curvature
from gencls.fitted.model import Model
from gencls.fitted.scoring import (
    Finish,
    Scorer,
    Shift,
    SparseStandardiser,
    Standardiser,
    as_is,
    refuse_holes,
    refuse_unscored,
    unscored_rows,
)
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, Term
from gencls.models.logistic import logistic_regression
from gencls.models.program import Program
from gencls.models.whitening import WhitenedMatrix
from gencls.result import Params, Result, pool_chains
from gencls.sparse import Centred

MOST_COLUMNS_TO_WHITEN = 2000
MOST_SPARSE_COLUMNS_TO_WHITEN = 512  # Any more are only scaled, since the matrix would outweigh the rows.


@dataclass(frozen=True, eq=False)
class LogisticModel(Model):
    units: Units
    prior: CoefficientPrior
    fit_intercept: bool
    seeks_mode_only: bool = False
    """Under one Gaussian for all classes, the mode's coefficients sum to zero. Its errors do not."""

    kind, has_cheap_curvature = "logistic", True
    scores_sparse_rows = True

    @property
    def n_parameters(self) -> int:
        return (self.n_classes - 1) * (len(self.units.kept) + self.fit_intercept)

    @property
    def shapes(self) -> Shapes:
        n_scores = 1 if self.n_classes == 2 else self.n_classes
        intercept = {"intercept": (n_scores,)} if self.fit_intercept else {}
        return {"coef": (n_scores, len(self.units.kept))} | intercept | self.prior.hyperparameters(n_scores)

    def working_program(self) -> Program:
        settings = {
            "n_classes": self.n_classes,
            "fit_intercept": self.fit_intercept,
            "coefficients": self.prior.sites,
        }
        return Program(logistic_regression, self.prior.numbers, tuple(settings.items()))

    def program(self) -> Program:
        kept = self.units.kept
        columns = None if len(kept) == len(self.units.centre) else tuple(kept.tolist())
        return replace(self.working_program(), prior=self.prior.in_data_units(self.units), columns=columns)

    @cached_property
    def standardiser(self) -> Standardiser:
        units = self.units
        return Standardiser.of(len(units.centre), units.kept, units.kept_centre, units.kept_scale)

    @cached_property
    def _sparse_standardiser(self) -> SparseStandardiser:
        return SparseStandardiser(self.standardiser.kept, self.units.kept_centre, 1 / self.units.kept_scale)

    def standardise(self, X: Matrix) -> Matrix:
        return self._sparse_standardiser(read(X).copy()) if is_sparse(X) else super().standardise(X)

    def term(self, rows: Rows) -> Term:
        return Term(self.working_program(), *rows)

    def problem(self, rows: Rows, method: str) -> Problem:
        prior, term = self.prior, self.term(rows).padded()
        if prior.reads_rows:
            term = term._replace(program=replace(term.program, prior=term.weight))
        options = {
            "has_peak": prior.has_peak,
            "may_end_on_boundary": prior.bounds is not None and method == "map",
        }
        return Problem.of((term,), self.reading(method), self._coordinates_for(rows, method), **options)

    def _coordinates_for(self, rows: Rows, method: str) -> dict[str, Transform]:
        prior, (Z, _, weight) = self.prior, rows
        if prior.has_peak and not prior.has_own_coordinates:
            # Where no prior holds the sum over classes, it is fixed at zero.
            sums_to_zero = prior.is_flat or prior.reads_rows or self.seeks_mode_only
            return self.coordinates(self.whitener(rows), sums_to_zero)
        at_zero = weight.sum() * self._label_variance
        squares = (
            Z.gram(weight, diagonal=True) if isinstance(Z, Centred) else np.einsum("n,nj,nj->j", weight, Z, Z)
        )
        information = squares * self._label_variance
        if prior.has_own_coordinates:
            return prior.coordinates(information)
        if method == "map":  # Scaling keeps a zero where it is.
            return {"coef": WhitenedMatrix(None, np.sqrt(at_zero / (information + prior.curvature)))}
        assert prior.corners is not None
        whitener = self.whitener(rows, prior.curvature + prior.corners**2 / 2)
        return {"coef": WhitenedMatrix(None, whitener / at_zero**0.5)}

    @property
    def _label_variance(self) -> float:
        """About that of a class's indicator, where all scores are zero."""
        return 0.25 if self.n_classes == 2 else 1 / self.n_classes

    def coordinates_around(self, params: Params) -> dict[str, Transform]:
        if self.prior.reads_rows:
            return self.coordinates(None, sums_to_zero=True)
        # In NumPyro's own, the gradient has no variance in the neck of a funnel.
        return self.prior.coordinates(np.zeros(len(self.units.kept)))

    def reading(self, method: str) -> str:
        """An MLE that has been given a ridge is a MAP."""
        return "mle" if self.prior.is_flat else method.replace("mle", "map")

    def coordinates(self, whitener: np.ndarray | None, sums_to_zero: bool) -> dict[str, Transform]:
        has_contrasts = sums_to_zero and self.n_classes > 2
        contrasts = scipy.linalg.null_space(np.ones((1, self.n_classes))) if has_contrasts else None
        return {"coef": WhitenedMatrix(contrasts, whitener)}

    def whitener(self, rows: Rows, of_prior: np.ndarray | None = None) -> np.ndarray:
        """The inverse root of the curvature at zero, which needs no labels. Leading axes pass through.

        For many columns it is a vector, from the diagonal alone.
        """
        Z, _, weight = rows
        total = weight.sum(-1, keepdims=True)
        from_prior = (self.prior.curvature if of_prior is None else of_prior) / (total * self._label_variance)
        if isinstance(Z, Centred):
            if Z.shape[1] > MOST_SPARSE_COLUMNS_TO_WHITEN:
                return 1 / np.sqrt(Z.gram(weight / total, diagonal=True) + from_prior)
            of_rows = Z.gram(weight / total)
        elif Z.shape[-1] > MOST_COLUMNS_TO_WHITEN:
            squares = np.einsum("n,nj,nj->j", weight / total, Z, Z)
            if total < Z.shape[1] and np.all(from_prior > 0):  # Only the prior bends most directions.
                squares = from_prior * (squares / from_prior).mean()
            return 1 / np.sqrt(squares + from_prior)
        else:
            rooted = Z * np.sqrt(weight / total)[..., None]
            of_rows = rooted.mT @ rooted
        curvature = of_rows + np.eye(Z.shape[-1]) * (from_prior + 1e-12)[..., None]
        return np.tril(np.linalg.inv(np.linalg.cholesky(curvature)))

    def with_curvature(self, objective: Objective) -> Objective:
        return with_logistic_curvature(objective, self.prior)

    @property
    def why_no_errors(self) -> str | None:
        return why_no_errors(self.prior)

    def witness(self, rows: Rows, found: Params) -> Result:
        """Its mode, by way of no program. Where there can be several, the one that `found` claims to be."""
        prior = self.prior
        if (own := prior.mode(rows, self.n_classes, self.fit_intercept)) is not None:
            return own
        if prior.corners is None and prior.bounds is None:
            return optimality.newton_from(found, self.analytic_density(rows))
        return optimality.optimality_step(
            found,
            self.analytic_density(rows),
            rows.Z,
            rows.weight,
            curvature=prior.curvature,
            corners=0.0 if prior.corners is None else prior.corners,
            bounds=(-np.inf, np.inf) if prior.bounds is None else prior.bounds,
        )

    def analytic_density(self, rows: Rows) -> Partial:
        def log_posterior(rows: Rows, params: Params) -> jax.Array:
            log_proba = jax.nn.log_softmax(class_scores(params, rows.Z))
            return rows.weight @ memberships(log_proba, rows.y)[0] + self.prior.log_density_given(
                rows, params
            )

        return Partial(log_posterior, Rows(*self.term(rows).padded()[1:]))

    def readable(self, params: Params, schema: Schema) -> Params:
        return {name: value for name, value in params.items() if name in ("coef", "intercept")}

    def publish(self, params: Params, schema: Schema) -> Params:
        coef = params["coef"] / self.units.kept_scale
        intercept = params.get("intercept", 0.0) - coef @ self.units.kept_centre
        if self.n_classes > 2 and not self.prior.holds_intercepts:
            intercept = intercept - intercept.mean(-1, keepdims=True)
        return {"coef": self.units.spread_out(coef), "intercept": intercept}

    def axes(self, schema: Schema, classes: list[str]) -> dict[str, Axes]:
        scored = {"class": classes[1:] if self.n_classes == 2 else classes}
        return {"coef": scored | {"feature": schema.feature_names}, "intercept": scored}

    def boundary(self, params: Params, i: int, j: int) -> Boundary:
        return between_scores(params, self.units, i, j)

    def scorer(self, params: Params, finish: Finish, X: Matrix) -> Scorer:
        if is_sparse(X):  # SciPy's product is the faster, and compiles nothing.
            cells = self.n_classes * sum(X.shape)
            return Scorer(self._sparse_standardiser, class_scores, params, finish=finish, numpy_cells=cells)
        is_small = (
            isinstance(select(X).base, np.ndarray) and 0 < self.n_classes * math.prod(X.shape) <= SMALL_CELLS
        )
        return Scorer(
            self.standardiser,
            Partial(class_scores),
            params,
            finish=finish,
            numpy_cells=is_small * self.n_classes * X.shape[0],
        )

    def scores(
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Shift = 0.0
    ) -> np.ndarray:
        scorer = self.scorer(self.readable(result.params, table.schema), finish, table.X)
        if result.draws is not None:
            draws = pool_chains(self.readable(result.draws, table.schema))
            scorer = replace(scorer, params=draws, over_draws=True, marginal_weight=0.0)
            scorer = (
                scorer
                if table.X.shape[0] <= FEW_ROWS or is_sparse(table.X)
                else replace(scorer, numpy_cells=0)
            )
        scores = scorer.over(table.X)
        if len(rows := unscored_rows(scores)):
            refuse_holes(table.take(rows), "LogisticRegression", self.units.kept)
            refuse_unscored(scores)
        return scores

    def decision(self, result: Result) -> Finish:
        return as_is

    def record(self) -> Record:
        prior = {"name": self.prior.name} | self.prior.record()
        return {"units": units_record(self.units), "prior": prior, "fit_intercept": self.fit_intercept}

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        units, kind = (
            read_units(record["units"], schema.width),
            defined(record["prior"]["name"], COEFFICIENT_PRIORS, "prior"),
        )
        return cls(
            n_classes, units, kind.from_record(record["prior"], len(units.kept)), record["fit_intercept"]
        )
