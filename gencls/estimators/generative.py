"""What a model of p(x) adds to an estimator: densities, samples and filled-in cells."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import scipy.sparse
from scipy.special import logsumexp

from gencls.analytic.generative import Twin
from gencls.checks import check_choice
from gencls.data.class_prior import read_class_prior
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.estimators import generative_scores, stream
from gencls.estimators.base import ClassifierBase, Estimator, name_of
from gencls.estimators.fit_generative import GenerativeFit
from gencls.estimators.fitted import has_exact_errors
from gencls.estimators.generative_model import GenerativeModel
from gencls.estimators.goal import Goal, Prior
from gencls.estimators.imputation import fill_in
from gencls.estimators.sampling import sample
from gencls.estimators.survey import Earlier, Ledger, Survey, Surveyor
from gencls.estimators.training import to_keep
from gencls.priors import Conjugate

PREDICTIVES = ("joint", "average")


class Generative(Estimator):
    _default_prior = Conjugate()

    def _families(self, schema: Schema) -> np.ndarray:
        """The name of each column's family."""
        return np.full(len(schema.kinds), "gaussian")

    @abstractmethod
    def _surveyors(self, goal: Goal) -> dict[str, Surveyor]:
        """By family, in the order of their blocks."""

    def _survey(self, data: Dataset, goal: Goal, earlier: Mapping[str, Earlier]) -> dict[str, Survey]:
        families = self._families(data.schema)
        return {
            name: survey(data, np.flatnonzero(families == name), earlier.get(name))
            for name, survey in self._surveyors(goal).items()
            if name in families
        }

    def _plan(self, data: Dataset, goal: Goal, seed: int) -> GenerativeFit:
        return GenerativeFit(data, self._survey(data, goal, {}), goal, seed)

    def _fit(self, data: Dataset, goal: Goal, seed: int) -> dict[str, Any]:
        return self._run(self._plan(data, goal, seed))

    def _run(self, plan: GenerativeFit) -> dict[str, Any]:
        (model, result), method, data = plan.run(), plan.goal.method, plan.data
        fields = {
            "model": model,
            "result": result,
            "statistics": plan.statistics if plan.is_sufficient else None,
        }
        if method == "bayes":
            needs_rows = data.is_small or data.schema.container == "sparse"
        else:
            needs_rows = not (plan.is_sufficient and (has_exact_errors(model) or plan.compressed is not None))
        if needs_rows and data.full is not None:
            fields["rows"] = to_keep(
                model, plan.rows, method, result.report.log_likelihood - plan.log_jacobian
            )
        if data.census.is_labelled and all(survey.totals is not None for survey in plan.surveys.values()):
            fields["ledger"] = Ledger(data.census, plan.surveys).totals_only()
        return fields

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
        """Draw X (n, d) and y (n,), in the form of the training data. Under Bayes, from the predictive.

        Args:
            n: How many rows.
            y: One label for all rows, or one for each, shape (n,). Default: drawn from π.
            random_state: The same seed gives the same rows.
        """
        return sample(self._fitted, n, y, random_state)

    def impute(self, X: Any) -> Any:
        """A copy of X (n, d) with each missing cell at its conditional mean, or at its likeliest level."""
        table = self._fitted.read(X)
        if scipy.sparse.issparse(table.X):
            raise TypeError(
                "impute does not take sparse X, in which an absent count is zero and not missing. "
                "Use X as it is."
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

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch to the rows seen so far, by `fit` too. The result is that of one `fit` on them all.

        Memory does not grow with the rows, and classes and levels may first appear in any batch. The model is
        worked out when it is next used, so that is when it warns. If this raises, nothing has changed.
        Missing labels, and missing cells under a full covariance, are refused: no stream is exact for them.

        Args:
            X: As for `fit`, shape (n, d).
            y: Shape (n,).
            classes: Optionally all the classes, shape (K,), including those still to come.
            sample_weight: Shape (n,).
        """
        check_choice("predictive", self.predictive, PREDICTIVES)
        if state := stream.learn(self, vars(self).get("_state"), (X, y, sample_weight), name_of(y), classes):
            self._state = state
        return self

    def _run(self, plan: GenerativeFit) -> dict[str, Any]:
        check_choice("predictive", self.predictive, PREDICTIVES)
        class_prior = read_class_prior(self.class_prior, plan.data.classes)
        # At a point estimate the two predictives coincide.
        average = self.predictive == "average" and plan.goal.method == "bayes"
        return super()._run(plan) | {"class_prior": class_prior, "average": average}
