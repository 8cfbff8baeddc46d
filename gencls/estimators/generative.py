"""What a model of p(x) adds to an estimator: densities, samples and filled-in cells."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import logsumexp

from gencls.analytic.generative import Twin
from gencls.checks import check_choice, listing
from gencls.data.dataset import Dataset, Table
from gencls.estimators import generative_scores
from gencls.estimators.base import ClassifierBase, Estimator
from gencls.estimators.block import Surveyed
from gencls.estimators.fit_generative import GenerativeFit
from gencls.estimators.fitted import MOST_CELLS_KEPT, has_exact_errors
from gencls.estimators.generative_model import GenerativeModel
from gencls.estimators.goal import Goal, Prior
from gencls.estimators.imputation import fill_in
from gencls.estimators.sampling import sample
from gencls.priors import Conjugate


class Generative(Estimator):
    _default_prior = Conjugate()

    @abstractmethod
    def _survey(self, data: Dataset, goal: Goal) -> list[Surveyed]:
        """Split the columns into blocks, each with its family."""

    def _plan(self, data: Dataset, goal: Goal, seed: int) -> GenerativeFit:
        return GenerativeFit(data, self._survey(data, goal), goal, seed)

    def _fit(self, data: Dataset, goal: Goal, seed: int) -> dict[str, Any]:
        plan = self._plan(data, goal, seed)
        model, result = plan.run()
        if goal.method == "bayes":  # For the pointwise log-likelihood.
            keep_rows = data.X.size <= MOST_CELLS_KEPT
        else:  # For standard errors, unless the statistics give them.
            compressible = (
                model.normal is not None and (plan.surveys[0].seen == plan.surveys[0].seen[:, :1]).all()
            )
            keep_rows = not (plan.is_sufficient and (has_exact_errors(model) or compressible))
        statistics = plan.statistics if plan.is_sufficient else None
        return {
            "model": model,
            "result": result,
            "statistics": statistics,
            "rows": plan.rows if keep_rows else None,
        }

    @property
    def _model(self) -> GenerativeModel:
        return cast(GenerativeModel, self._fitted.model)

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """log p(x, y = k), shape (n, K), with missing cells summed out. Under Bayes it is the predictive."""
        fitted = self._fitted
        return self._model.log_joint(fitted.read(X), fitted.result, fitted.shift)

    def score_samples(self, X: Any) -> np.ndarray:
        """log p(x), shape (n,)."""
        return logsumexp(self.predict_joint_log_proba(X), 1)

    def sample(self, n: int, y: Any = None, random_state: Any = None) -> tuple[Any, np.ndarray]:
        """Draw `(X, y)` with n rows, in the form of the training data. Under Bayes, from the predictive.

        Args:
            y: One label for all rows, or one for each, shape (n,). Default: drawn from π.
        """
        return sample(self._fitted, n, y, random_state)

    def impute(self, X: Any) -> Any:
        """A copy of X with each missing cell at its conditional mean, or at its likeliest level."""
        table = self._fitted.read(X)
        if scipy.sparse.issparse(table.X):
            raise TypeError(
                "impute does not take sparse X, in which an absent count is zero and not missing."
            )
        return fill_in(X, self._fitted, self._model.restore(self._completed(table)))

    def _completed(self, table: Table) -> np.ndarray:
        fitted, model = self._fitted, self._model
        scorer = generative_scores.scorer(model.twin, model.standardiser, fitted.result, Twin.log_score)
        return generative_scores.completed(model.blocks, table, replace(scorer, shift=fitted.shift))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class GenerativeClassifier(ClassifierBase, Generative):
    def __init__(
        self,
        *,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
        class_prior: Any = None,
        predictive: str = "joint",
    ) -> None:
        super().__init__(method=method, prior=prior, solver=solver, random_state=random_state)
        self.class_prior = class_prior
        self.predictive = predictive

    def _fit(self, data: Dataset, goal: Goal, seed: int) -> dict[str, Any]:
        check_choice("predictive", self.predictive, ("joint", "average"))
        class_prior = _read_class_prior(self.class_prior, data.classes)
        average = self.predictive == "average" and goal.method == "bayes"  # At a point, the two coincide.
        return super()._fit(data, goal, seed) | {"class_prior": class_prior, "average": average}


def _read_class_prior(given: Any, classes: np.ndarray) -> np.ndarray | None:
    if given is None:
        return None
    if isinstance(given, Mapping | pd.Series):
        if set(given.keys()) != set(classes.tolist()):
            raise ValueError(
                f"class_prior names {listing(given.keys())}, but the classes are {listing(classes)}."
            )
        given = [given[label] for label in classes.tolist()]
    values = np.asarray(given)
    if values.shape != classes.shape or values.dtype.kind not in "iuf":
        raise ValueError(
            f"class_prior must hold a probability for each of the classes {listing(classes)}, "
            f"but is {given!r}."
        )
    if not (values > 0).all() or not abs(values.sum() - 1) < 1e-6:
        raise ValueError(f"class_prior must be positive and sum to 1, but is {values.tolist()}.")
    return values.astype(float) / values.sum(dtype=float)
