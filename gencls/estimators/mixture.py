"""Gaussian mixtures, and choosing among them."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from gencls.analytic.structure import DIAGONAL, FULL, SPHERICAL, TIED, Structure
from gencls.checks import check_choice, check_count, listing
from gencls.data.dataset import Dataset
from gencls.data.intake import Intake
from gencls.data.labels import read_weights
from gencls.data.order import warn_of_row_order
from gencls.estimators import scoring
from gencls.estimators.fit_generative import GenerativeFit
from gencls.estimators.gaussian import NormalClasses
from gencls.estimators.goal import Goal, Prior
from gencls.exceptions import DegenerateFitWarning
from gencls.progress import progress
from gencls.result import Result

COVARIANCE_TYPES = {"full": FULL, "tied": TIED, "diag": DIAGONAL, "spherical": SPHERICAL}


class GaussianMixture(DensityMixin, NormalClasses):
    """A mixture of normals: QDA, LDA or Gaussian naive Bayes with the label summed out.

    Args:
        n_components: K. Components are sorted by their means.
        covariance_type: `"full"`, `"tied"`, `"diag"` or `"spherical"`.
        n_init: How many starts to try.
        method: `"mle"`, `"map"` or `"bayes"`.
        prior: A `priors.Gaussian` or `priors.Conjugate`. Default: a weak `Conjugate()`, scaled to the data.
        solver: `"auto"`, a solver's name, or settings from `gencls.solvers`.
        random_state: Seeds the starts, and a sampler or minibatches.

    `params_` holds `pi` (K,), `mu` (K, d), and `Sigma` ((K, d, d), or (d, d) if tied) or `var` (K, d).
    """

    _remedy = "Use fewer components, or method='map' or 'bayes' with the default prior."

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

    @property
    def _structure(self) -> Structure:
        check_choice("covariance_type", self.covariance_type, COVARIANCE_TYPES)
        return COVARIANCE_TYPES[self.covariance_type]

    def _intake(self) -> Intake:
        check_count("n_components", self.n_components)
        return replace(super()._intake(), n_components=int(self.n_components))

    def _plan(self, data: Dataset, goal: Goal, seed: int) -> GenerativeFit:
        check_count("n_init", self.n_init)
        return replace(super()._plan(data, goal, seed), n_starts=int(self.n_init))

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
        deviance, n = self._deviance(X, sample_weight)
        return deviance + self.n_parameters_ * float(np.log(n))

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """−2 log L + 2p at `params_`, on X (n, d) with optional weights (n,). Lower is better."""
        return self._deviance(X, sample_weight)[0] + 2 * self.n_parameters_

    def _deviance(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        joint = self._model.log_joint(self._fitted.read(X), Result(self._fitted.params, self.report_))
        weight = read_weights(sample_weight, len(joint))
        warn_of_row_order(X, sample_weight=sample_weight)
        return -2 * float(weight @ np.logaddexp.reduce(joint, 1)), float(weight.sum())


def rank_mixtures(
    X: Any,
    n_components: int | Iterable[int] = range(1, 7),
    covariance_type: str | Iterable[str] = tuple(COVARIANCE_TYPES),
    *,
    sample_weight: Any = None,
    **settings: Any,
) -> pd.DataFrame:
    """Fit a mixture to X, shape (n, d), for each component count and covariance type, and rank them by BIC.

    `settings` go to `GaussianMixture`. The result has a row for each, best first: `n_components`,
    `covariance_type`, `bic`, `aic`, `log_likelihood`, `n_parameters`, `converged`, `degenerate`, and the
    fitted mixture as `model`. A degenerate fit comes last, since its likelihood is unbounded.
    """
    counts = list(n_components) if isinstance(n_components, Iterable) else [n_components]
    types = [covariance_type] if isinstance(covariance_type, str) else list(covariance_type)
    if not counts or not types:
        raise ValueError("n_components and covariance_type must each hold at least one value.")
    rows = []
    with progress("Mixtures", len(counts) * len(types)) as advance, warnings.catch_warnings():
        for category in DegenerateFitWarning, ConvergenceWarning:
            warnings.simplefilter("ignore", category)  # The table says so instead.
        for count, kind in product(counts, types):
            model = GaussianMixture(count, covariance_type=kind, **settings).fit(
                X, sample_weight=sample_weight
            )
            rows.append(
                {
                    "n_components": count,
                    "covariance_type": kind,
                    "bic": model.bic(X, sample_weight),
                    "aic": model.aic(X, sample_weight),
                    "log_likelihood": model.report_.log_likelihood,
                    "n_parameters": model.n_parameters_,
                    "converged": model.report_.converged,
                    "degenerate": model.report_.degenerate is not None,
                    "model": model,
                }
            )
            advance(1)
    _refuse_unequal_columns([row["model"] for row in rows])
    return pd.DataFrame(rows).sort_values(["degenerate", "bic"], kind="stable", ignore_index=True)


def _refuse_unequal_columns(models: list[Any]) -> None:
    """A covariance matrix leaves out a redundant column, and variances do not."""
    kept = [set(model._model.kept) for model in models]
    if disputed := set.union(*kept) - set.intersection(*kept):
        names = [models[0]._fitted.schema.feature_names[j] for j in sorted(disputed)]
        raise ValueError(
            f"The other columns determine {listing(names)}, so these mixtures are densities of different "
            "columns and their BICs cannot be ranked. Leave it out of X."
        )
