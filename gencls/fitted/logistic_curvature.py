"""Logistic regression's closed-form Hessian, for many rows."""

from dataclasses import replace
from typing import Self

import numpy as np

from gencls.analytic.newton import information
from gencls.families.coefficients import CoefficientPrior
from gencls.inference.curvature import push_forward
from gencls.inference.objective import Objective
from gencls.messages import say
from gencls.result import Params


class LogisticObjective(Objective):
    """Its Hessian takes one pass, where differentiating the program takes one for each parameter."""

    @classmethod
    def of(cls, target: Objective) -> Self:
        return cls(target.problem, target.passes, target.total_weight)

    def hessian(self, u: np.ndarray) -> np.ndarray:
        of_prior = Objective(self.problem, (), self.total_weight)
        changes = push_forward(self.problem, u, np.eye(len(u)))
        intercept = changes.get("intercept", np.zeros(changes["coef"].shape[:2]))
        jacobian = np.concatenate([changes["coef"], intercept[..., None]], -1).reshape(len(u), -1)
        of_rows = jacobian @ self.information(self.params(u)) @ jacobian.T
        return of_prior.hessian(u) + of_rows / self.total_weight

    def information(self, params: Params) -> np.ndarray:
        ((_, standardise, rows),) = self.passes
        return rows.sum(information, (standardise, params))


def why_no_errors(prior: CoefficientPrior) -> str | None:
    """Why the curvature at the mode says nothing of an estimate's error, if it does not."""
    if prior.corners is not None:
        reason = "a lasso has a corner at zero, and it both selects the coefficients and shrinks them"
    elif prior.bounds is not None:
        reason = "the prior bounds a coefficient, so its error is not normal"
    else:
        return None
    template = "A standard error has no meaning for this estimate: {}. {method} gives posterior intervals."
    return say(template, reason, method="bayes")


def with_logistic_curvature(target: Objective, prior: CoefficientPrior) -> Objective:
    """The objective whose Hessian gives the standard errors."""
    if reason := why_no_errors(prior):
        raise ValueError(reason)
    if prior.reads_rows:  # Those of Firth's estimate come from the Fisher information alone.
        target = replace(target, problem=replace(target.problem, with_prior=False))
    return LogisticObjective.of(target) if target.passes else target
