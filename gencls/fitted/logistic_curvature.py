"""What logistic regression's closed-form Hessian buys on many rows: standard errors, and a head start."""

from dataclasses import replace
from typing import Self

import numpy as np

from gencls.analytic.newton import information
from gencls.families.coefficients import CoefficientPrior
from gencls.inference import lbfgs
from gencls.inference.curvature import principal_curvatures, push_forward
from gencls.inference.objective import Objective
from gencls.inference.problem import cold_start
from gencls.messages import say
from gencls.solvers import LBFGS

ROWS_PER_PARAMETER, FEWEST_ROWS, LEAST_THINNING = 20, 8000, 8
MOST_PARAMETERS = 1000  # Beyond these, the sample's Hessian costs more than the passes that it saves.
ROUGHLY = LBFGS(max_iter=30, tol=1e-2)
FLATTEST = 1e-3  # A direction that the sample hardly sees, such as a rare level, would be thrown far out.


class LogisticObjective(Objective):
    """Its Hessian takes one pass, where differentiating the program takes one for each parameter."""

    @classmethod
    def of(cls, target: Objective) -> Self:
        return cls(target.problem, target.passes, target.total_weight)

    def hessian(self, u: np.ndarray) -> np.ndarray:
        ((_, standardise, rows),), of_prior = self.passes, Objective(self.problem, (), self.total_weight)
        changes = push_forward(self.problem, u, np.eye(len(u)))
        intercept = changes.get("intercept", np.zeros(changes["coef"].shape[:2]))
        jacobian = np.concatenate([changes["coef"], intercept[..., None]], -1).reshape(len(u), -1)
        of_rows = jacobian @ rows.sum(information, (standardise, self.params(u))) @ jacobian.T
        return of_prior.hessian(u) + of_rows / self.total_weight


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


def with_head_start(target: Objective, n_rows: int) -> Objective:
    """The same objective, in coordinates centred on a sample's optimum and whitened by its curvature."""
    start = cold_start(target.problem)
    step = n_rows // max(FEWEST_ROWS, ROWS_PER_PARAMETER * len(start))
    if step < LEAST_THINNING or len(start) > MOST_PARAMETERS:
        return target
    (full,) = target.passes
    sample = LogisticObjective.of(replace(target, passes=(full._replace(rows=full.rows.sample(step)),)))
    rough = lbfgs.minimise(sample, ROUGHLY, start, whitenings=0)
    found = principal_curvatures(sample, rough.u) if rough.converged else None
    if found is None or found[0][0] < FLATTEST * found[0][-1]:
        return target
    return target.rebased(rough.u, found[1] / np.sqrt(found[0]))
