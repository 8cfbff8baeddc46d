"""The Gaussian mixture estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin

from gencls.checks import check_count
from gencls.data.labels import read_weights
from gencls.data.order import warn_of_row_order
from gencls.estimators.gaussian import NormalClasses
from gencls.families.covariance import covariance_named
from gencls.fitted import scoring
from gencls.fitting.assignment import AllNormal
from gencls.fitting.mixture import MixtureRecipe
from gencls.result import Result
from gencls.settings import Prior


class GaussianMixture(DensityMixin, NormalClasses):
    """A mixture of normals: QDA, LDA or Gaussian naive Bayes with the label summed out.

    Args:
        n_components: K. Components are sorted by their means.
        covariance_type: `"full"`, `"tied"`, `"diag"`, `"spherical"`, or one of the 14 codes, as for `QDA`.
        n_init: How many starts to try.
        method: `"mle"`, `"map"` or `"bayes"`.
        prior: A `priors.Gaussian` or `priors.Conjugate`. Default: a weak `Conjugate()`, scaled to the data.
        solver: `"auto"`, a solver's name, or settings from `gencls.solvers`.
        random_state: Seeds the starts, and a sampler or minibatches.

    `params_` holds `pi` (K,), `mu` (K, d), and `Sigma` ((K, d, d), or (d, d) if tied) or `var` (K, d).
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        n_init: int = 10,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
    ) -> None:
        super().__init__(method=method, prior=prior, solver=solver, random_state=random_state)
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.n_init = n_init

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to X, shape (n, d), with optional weights of shape (n,). y is unused, as in scikit-learn."""
        return super().fit(X, None, sample_weight)

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return ("mixture",)

    def _assignment(self) -> AllNormal:
        return AllNormal(covariance_named(self.covariance_type))

    def _recipe(self) -> MixtureRecipe:
        check_count("n_components", self.n_components)
        check_count("n_init", self.n_init)
        counts = int(self.n_components), int(self.n_init)
        return MixtureRecipe(type(self).__name__, self._goal(), self._assignment(), None, False, *counts)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable component of each row, shape (n,)."""
        return self._fitted.scores(X, scoring.as_is).argmax(1)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, then give the most probable component of each row, shape (n,)."""
        return self.fit(X, y, sample_weight).predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each component's responsibility for each row, shape (n, K)."""
        return self._fitted.scores(X, scoring.probabilities)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log of `predict_proba`, shape (n, K), exact in the tails."""
        return self._fitted.scores(X, scoring.log_probabilities)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of log p(x) over the rows of X (n, d), with optional weights (n,). y is unused."""
        densities = self.score_samples(X)
        warn_of_row_order(X, sample_weight=sample_weight)
        return float(np.average(densities, weights=read_weights(sample_weight, len(densities))))

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """−2 log L + p log n at `params_`, on X (n, d) with optional weights (n,). Lower is better."""
        return self._criteria(X, sample_weight)["bic"]

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """−2 log L + 2p at `params_`, on X (n, d) with optional weights (n,). Lower is better."""
        return self._criteria(X, sample_weight)["aic"]

    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """The BIC, plus −2 Σ log max_k p(k | x), which favours components that do not overlap."""
        return self._criteria(X, sample_weight)["icl"]

    def _criteria(self, X: Any, sample_weight: Any) -> dict[str, float]:
        fitted = self._fitted
        joint = fitted.model.log_joint(fitted.read(X), Result(fitted.params, fitted.result.report))
        weight = read_weights(sample_weight, len(joint))
        warn_of_row_order(X, sample_weight=sample_weight)
        deviance, size = -2 * float(weight @ np.logaddexp.reduce(joint, 1)), self.n_parameters_
        penalty = size * float(np.log(weight.sum()))
        return {
            "bic": deviance + penalty,
            "icl": penalty - 2 * float(weight @ joint.max(1)),
            "aic": deviance + 2 * size,
        }
