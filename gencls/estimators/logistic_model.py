"""Logistic regression's program, paired with its units, its whitening and its scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
from jax.tree_util import Partial

from gencls.analytic.newton import class_scores
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.estimators.model import Axes, Model, Rows
from gencls.estimators.scoring import (
    Finish,
    Scorer,
    Standardiser,
    refuse_holes,
    refuse_unscored,
    unscored_rows,
)
from gencls.hyperparameters import Flat, Penalty
from gencls.inference.problem import Problem, Term
from gencls.models.logistic import logistic_regression
from gencls.models.program import Program
from gencls.models.whitening import WhitenedMatrix
from gencls.result import Params, Result, pool_chains

MOST_COLUMNS_TO_WHITEN = 2000


@dataclass(frozen=True, eq=False)
class LogisticModel(Model):
    units: Units
    prior: Penalty
    fit_intercept: bool = True
    penalize_intercept: bool = False

    @property
    def n_parameters(self) -> int:
        return (self.n_classes - 1) * (len(self.units.kept) + self.fit_intercept)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("n_classes", "fit_intercept", "penalize_intercept")}

    def program(self) -> Program:
        centre, scale, kept = self.units.kept_centre, self.units.kept_scale, self.units.kept
        prior = replace(self.prior, origin=centre + scale * self.prior.origin, unit=scale * self.prior.unit)
        columns = None if len(kept) == len(self.units.centre) else tuple(kept.tolist())
        return Program(logistic_regression, prior, tuple(self.settings.items()), columns)

    @cached_property
    def standardiser(self) -> Standardiser:
        units = self.units
        return Standardiser.of(len(units.centre), units.kept, units.kept_centre, units.kept_scale)

    def term(self, rows: Rows) -> Term:
        return Term(Program(logistic_regression, self.prior, tuple(self.settings.items())), *rows)

    def problem(self, rows: Rows, method: str) -> Problem:
        is_flat = isinstance(self.prior, Flat)
        # Without a prior, nothing holds the sum over classes, so it is fixed at zero.
        contrasts = (
            scipy.linalg.null_space(np.ones((1, self.n_classes))) if is_flat and self.n_classes > 2 else None
        )
        whitening = {"coef": WhitenedMatrix(contrasts, self._whitener(rows))}
        return Problem.of(
            (self.term(rows).padded(),), "mle" if is_flat else method.replace("mle", "map"), whitening
        )

    def _whitener(self, rows: Rows) -> np.ndarray | None:
        """The inverse root of the curvature at zero, which does not depend on the labels."""
        Z, _, weight = rows
        if Z.shape[1] > MOST_COLUMNS_TO_WHITEN:
            return None
        rooted = Z if np.ptp(weight) == 0 else Z * np.sqrt(weight / weight.mean())[:, None]
        label_variance = 0.25 if self.n_classes == 2 else 1 / self.n_classes
        from_prior = 2 * self.prior.lam * self.prior.unit**2 / (label_variance * weight.sum())
        root = np.linalg.cholesky(rooted.T @ rooted / len(Z) + np.diag(from_prior + 1e-12))
        return scipy.linalg.solve_triangular(root, np.eye(len(root)), lower=True)

    def publish(self, params: Params, schema: Schema) -> Params:
        coef = params["coef"] / self.units.kept_scale
        intercept = params.get("intercept", 0.0) - coef @ self.units.kept_centre
        if self.n_classes > 2 and not self.penalize_intercept:
            intercept = intercept - intercept.mean(-1, keepdims=True)
        return {"coef": self.units.spread_out(coef), "intercept": intercept}

    def axes(self, schema: Schema, classes: list[str]) -> dict[str, Axes]:
        scored = {"class": classes[1:] if self.n_classes == 2 else classes}
        return {"coef": scored | {"feature": schema.feature_names}, "intercept": scored}

    def scorer(self, params: Params, finish: Finish) -> Scorer:
        return Scorer(self.standardiser, Partial(class_scores), params, finish=finish)

    def scores(
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Any = 0.0
    ) -> np.ndarray:
        scorer = self.scorer(result.params, finish)
        if result.draws is not None:
            scorer = replace(scorer, params=pool_chains(result.draws), over_draws=True, normalise_each=True)
        scores = scorer.over(table.X)
        if len(rows := unscored_rows(scores)):
            refuse_holes(table.take(rows), "LogisticRegression", self.units.kept)
            refuse_unscored(scores)
        return scores
