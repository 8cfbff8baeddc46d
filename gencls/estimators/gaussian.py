"""The classifiers whose classes are normals: LDA, QDA and Gaussian naive Bayes."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from gencls.analytic.structure import DIAGONAL, FULL, SHARED_DIAGONAL, TIED, Structure
from gencls.checks import check_flag
from gencls.compute.matrix import pieces
from gencls.estimators.boundary import Boundary, between_normals, check_pair
from gencls.estimators.generative import Generative, GenerativeClassifier
from gencls.estimators.goal import Goal, Prior
from gencls.estimators.logistic import LogisticRegression
from gencls.estimators.logistic_model import LogisticModel
from gencls.estimators.normal_survey import survey_normal
from gencls.estimators.survey import Surveyor
from gencls.result import Params, Report, Result


class NormalClasses(Generative):
    @property
    @abstractmethod
    def _structure(self) -> Structure: ...

    def _surveyors(self, goal: Goal) -> dict[str, Surveyor]:
        return {"gaussian": partial(survey_normal, structure=self._structure, drop_redundant=goal.is_flat)}

    def boundary(self, i: int = 0, j: int = 1) -> Boundary:
        """The boundary between the classes with indices i and j, at `params_`: Q (d, d), b (d,) and c."""
        block: Any = self._model.normal
        check_pair(i, j, self._model.n_classes)
        return between_normals(block.structure, self._fitted.params, block.units, i, j)


class _PerhapsLinear(GenerativeClassifier, NormalClasses):
    def _logistic(self, error: type[Exception]) -> tuple[LogisticModel, Params]:
        if (found := self._model.as_logistic(self._fitted.params)) is None:
            raise error(
                "With a variance for each class the boundary is not linear. Use shared_variance=True, "
                "or boundary(i, j)."
            )
        return found

    @property
    def coef_(self) -> np.ndarray:
        """The coefficients of the logistic twin: shape (1, d) for two classes, and else (K, d)."""
        model, params = self._logistic(AttributeError)
        return model.publish(params, self._fitted.schema)["coef"]

    @property
    def intercept_(self) -> np.ndarray:
        """The intercepts of the logistic twin: shape (1,) for two classes, and else (K,)."""
        model, params = self._logistic(AttributeError)
        return model.publish(params, self._fitted.schema)["intercept"]

    def to_logistic(self) -> LogisticRegression:
        """The fitted `LogisticRegression` with the same probabilities as this model at `params_`.

        It was not fitted to rows, so it has no log-likelihood and no standard errors.
        """
        model, params = self._logistic(ValueError)
        report = Report(
            "closed_form",
            self.report_.converged,
            degenerate=self.report_.degenerate,
            device=self.report_.device,
        )
        twin = LogisticRegression()
        twin._state = replace(
            self._fitted,
            owner="LogisticRegression",
            method="mle",
            prior=None,
            model=model,
            result=Result(params, report),
            class_prior=None,
            average=False,
            statistics=None,
            rows=None,
            known_errors=None,
            ledger=None,
        )
        return twin


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _PerhapsLinear):
    """Linear discriminant analysis: normal classes with one covariance.

    Args:
        method: `"mle"`, `"map"` or `"bayes"`.
        prior: A `priors.Gaussian` or `priors.Conjugate`. Default: `Conjugate()`, tuned by evidence.
        solver: `"auto"`, a solver's name, or settings from `gencls.solvers`.
        random_state: Seeds a sampler, minibatches or posterior draws.
        class_prior: Replaces π after fitting: shape (K,), or a mapping from label to probability.
        predictive: Under Bayes, `"joint"` normalises E[p(x, y | θ)] and `"average"` is E[p(y | x, θ)].

    `params_` holds `pi` (K,), `mu` (K, d) and `Sigma` (d, d).
    """

    _structure = TIED

    @property
    def _n_features_out(self) -> int:
        return min(self._model.n_classes - 1, len(self._model.kept))

    def transform(self, X: Any) -> np.ndarray:
        """Fisher's discriminant coordinates, shape (n, min(K − 1, d)), with unit variance within classes."""
        params, table = self._fitted.params, self._fitted.read(X)
        centre = params["pi"] @ params["mu"]
        offsets = params["mu"] - centre
        _, axes = scipy.linalg.eigh((offsets.T * params["pi"]) @ offsets, params["Sigma"])
        axes = axes[:, ::-1][:, : self._n_features_out]
        axes *= np.where(offsets[0] @ axes > 0, -1, 1)  # The first class is on the negative side.

        def coordinates(span: slice, X: np.ndarray) -> np.ndarray:
            Z = self._model.standardise(X)
            return ((Z if np.isfinite(Z).all() else self._completed(table.take(span))) - centre) @ axes

        return np.concatenate([coordinates(*piece) for piece in pieces(table.X)])


class QDA(GenerativeClassifier, NormalClasses):
    """Quadratic discriminant analysis: normal classes, each with its own covariance.

    It takes the arguments of `LDA`. `params_` holds `pi` (K,), `mu` (K, d) and `Sigma` (K, d, d).
    """

    _structure = FULL


class GaussianNB(_PerhapsLinear):
    """Gaussian naive Bayes: normal classes whose columns are independent.

    It takes the arguments of `LDA`, and `shared_variance`: whether all classes have the same variances,
    which makes the boundary linear. `params_` holds `pi` (K,), `mu` (K, d) and `var` (K, d).
    """

    def __init__(
        self,
        *,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
        class_prior: Any = None,
        predictive: str = "joint",
        shared_variance: bool = False,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            solver=solver,
            random_state=random_state,
            class_prior=class_prior,
            predictive=predictive,
        )
        self.shared_variance = shared_variance

    @property
    def _structure(self) -> Structure:
        check_flag("shared_variance", self.shared_variance)
        return SHARED_DIAGONAL if self.shared_variance else DIAGONAL
