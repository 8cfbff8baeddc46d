"""The logistic regression estimator."""

from dataclasses import replace
from typing import Any

import numpy as np

from gencls.checks import check_flag
from gencls.data.dataset import Dataset
from gencls.data.intake import Intake
from gencls.estimators.base import ClassifierBase
from gencls.estimators.boundary import Boundary, between_scores, check_pair
from gencls.estimators.fit_logistic import fit_logistic
from gencls.estimators.goal import Goal, Prior
from gencls.estimators.training import to_keep
from gencls.priors import Gaussian


class LogisticRegression(ClassifierBase):
    """p(y | x) is the sigmoid or softmax of a linear score.

    Args:
        method: `"mle"`, `"map"` or `"bayes"`.
        prior: A `priors.Gaussian`. Default: `Gaussian(0.5, standardize=True)`.
        solver: `"auto"`, a solver's name, or settings from `gencls.solvers`.
        random_state: Seeds a sampler or minibatches.
        fit_intercept: Whether the score has a constant term.

    `params_` holds `coef`, shape (1, d) for two classes and else (K, d), and `intercept`, shape (1,) or (K,).
    """

    _default_prior = Gaussian(0.5, standardize=True)

    def __init__(
        self,
        *,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        super().__init__(method=method, prior=prior, solver=solver, random_state=random_state)
        self.fit_intercept = fit_intercept

    def _intake(self) -> Intake:
        return replace(super()._intake(), takes_unlabelled=False)

    def _fit(self, data: Dataset, goal: Goal, seed: int) -> dict[str, Any]:
        check_flag("fit_intercept", self.fit_intercept)
        model, result, rows = fit_logistic(data, goal, seed, bool(self.fit_intercept))
        return {
            "model": model,
            "result": result,
            "rows": to_keep(model, rows, goal.method, result.report.log_likelihood),
        }

    @property
    def coef_(self) -> np.ndarray:
        """Shape (1, d) for two classes, and else (K, d). Under Bayes, the posterior mean."""
        return self.params_["coef"]

    @property
    def intercept_(self) -> np.ndarray:
        """Shape (1,) for two classes, and else (K,). Under Bayes, the posterior mean."""
        return self.params_["intercept"]

    def boundary(self, i: int = 0, j: int = 1) -> Boundary:
        """The boundary between the classes with indices i and j, at `params_`: Q (d, d), b (d,) and c."""
        model: Any = self._fitted.model
        check_pair(i, j, model.n_classes)
        return between_scores(self._fitted.params, model.units, i, j)
