"""The logistic regression estimator."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from gencls.checks import check_flag
from gencls.estimators.base import ClassifierBase
from gencls.fitted.boundary import Boundary, check_request
from gencls.fitting.logistic import LogisticRecipe
from gencls.priors import Gaussian
from gencls.settings import Prior


class LogisticRegression(ClassifierBase):
    """p(y | x) is the sigmoid or softmax of a linear score. X may be a SciPy sparse matrix.

    Args:
        method: `"mle"`, `"map"` or `"bayes"`.
        prior: A `priors.Gaussian`, `Jeffreys`, `Lasso`, `Horseshoe` or `Independent`.
            Default: `Gaussian(0.5, standardize=True)`.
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

    def _recipe(self) -> LogisticRecipe:
        check_flag("fit_intercept", self.fit_intercept)
        return LogisticRecipe(type(self).__name__, self._goal(), bool(self.fit_intercept))

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return ("logistic",)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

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
        fitted = self._fitted
        check_request(i, j, len(fitted.classes), fitted.schema.width)
        return fitted.model.boundary(fitted.params, i, j)
