"""The classifiers whose classes are normals: LDA, QDA and Gaussian naive Bayes."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from gencls.checks import check_flag
from gencls.estimators.generative import Generative, GenerativeClassifier
from gencls.estimators.logistic import LogisticRegression
from gencls.families.covariance import CODE_OF, CODES, COVARIANCES, covariance_named
from gencls.fitted import linear
from gencls.fitted.boundary import Boundary, check_request
from gencls.fitting.assignment import AllNormal
from gencls.fitting.generative import GenerativeRecipe
from gencls.fitting.student import StudentRecipe
from gencls.result import Params
from gencls.settings import Prior
from gencls.tails import Tails


class NormalClasses(Generative):
    _covariance: ClassVar[str]

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return (cls._covariance,)

    def _assignment(self) -> AllNormal:
        return AllNormal(COVARIANCES[self._covariance])

    def boundary(self, i: int = 0, j: int = 1) -> Boundary:
        """The boundary between the classes with indices i and j, at `params_`: Q (d, d), b (d,) and c."""
        fitted = self._fitted
        check_request(i, j, len(fitted.classes), fitted.schema.width)
        return fitted.model.boundary(fitted.params, i, j)


class _PerhapsLinear(GenerativeClassifier, NormalClasses):
    def _logistic_params(self) -> Params:
        twin = linear.logistic_twin(self._fitted, AttributeError)
        return twin.model.publish(twin.params, twin.schema)

    @property
    def coef_(self) -> np.ndarray:
        """The coefficients of the logistic twin: shape (1, d) for two classes, and else (K, d)."""
        return self._logistic_params()["coef"]

    @property
    def intercept_(self) -> np.ndarray:
        """The intercepts of the logistic twin: shape (1,) for two classes, and else (K,)."""
        return self._logistic_params()["intercept"]

    def to_logistic(self) -> LogisticRegression:
        """The fitted `LogisticRegression` with the same probabilities as this model at `params_`.

        It was not fitted to rows, so it has no log-likelihood and no standard errors.
        """
        twin = LogisticRegression()
        twin._state = linear.logistic_twin(self._fitted, ValueError)
        return twin


class _PerhapsStudent(GenerativeClassifier, NormalClasses):
    _shares_df: ClassVar[bool]

    def __init__(
        self,
        *,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
        class_prior: Any = None,
        predictive: str = "joint",
        df: float | str | None = None,
        generative_weight: float = 1.0,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            solver=solver,
            random_state=random_state,
            class_prior=class_prior,
            predictive=predictive,
            generative_weight=generative_weight,
        )
        self.df = df

    def _without_statistics(self) -> str | None:
        return None if self.df is None else "Student-t classes"

    @property
    def _recipe_type(self) -> Callable[..., GenerativeRecipe]:
        if self.df is None:
            return GenerativeRecipe
        return partial(StudentRecipe, tails=Tails.of(self.df, self._shares_df))


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _PerhapsStudent, _PerhapsLinear):
    """Linear discriminant analysis: normal classes with one covariance.

    Args:
        method: `"mle"`, `"map"` or `"bayes"`.
        prior: A `priors.Gaussian` or `priors.Conjugate`. Default: `Conjugate()`, tuned by evidence.
        solver: `"auto"`, a solver's name, or settings from `gencls.solvers`.
        random_state: Seeds a sampler, minibatches or posterior draws.
        class_prior: Replaces π after fitting: shape (K,), or a mapping from label to probability.
        predictive: Under Bayes, `"joint"` normalises E[p(x, y | θ)] and `"average"` is E[p(y | x, θ)].
        df: Makes the classes Student-t, with this many degrees of freedom; `"auto"` estimates them.
        generative_weight: α in Σ log p(y | x) + α Σ log p(x): 1 is the usual fit, 0 is discriminative.

    `params_` holds `pi` (K,), `mu` (K, d) and `Sigma` (d, d), which for Student-t classes is the scale
    matrix. With `df="auto"` it also holds `df` ().
    """

    _covariance, _shares_df = "tied", True

    @property
    def _n_features_out(self) -> int:
        return min(len(self.classes_) - 1, len(self._fitted.model.kept))

    def transform(self, X: Any) -> np.ndarray:
        """Fisher's discriminant coordinates, shape (n, min(K − 1, d)), with unit variance within classes."""
        return linear.discriminant_coordinates(self._fitted, X)


class QDA(_PerhapsStudent):
    """Quadratic discriminant analysis: normal classes, each with its own covariance.

    It takes the arguments of `LDA`, and `covariance_type`: one of the 14 codes from `"EII"` to `"VVV"`. Its
    letters say whether the volume, the shape and the orientation are Equal over classes, Vary, or are the
    Identity. `"full"` is VVV, `"tied"` EEE, `"diag"` VVI and `"spherical"` VII.

    `params_` holds `pi` (K,), `mu` (K, d) and `Sigma` (K, d, d). Under EEE `Sigma` is (d, d), and where the
    orientation is the identity `var` (K, d) takes its place. With `df="auto"` it also holds `df`,
    shape (K,).
    """

    _shares_df = False

    def __init__(
        self,
        *,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
        class_prior: Any = None,
        predictive: str = "joint",
        covariance_type: str = "full",
        df: float | str | None = None,
        generative_weight: float = 1.0,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            solver=solver,
            random_state=random_state,
            class_prior=class_prior,
            predictive=predictive,
            generative_weight=generative_weight,
            df=df,
        )
        self.covariance_type = covariance_type

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return "full", *CODES

    def _assignment(self) -> AllNormal:
        name = covariance_named(self.covariance_type).name
        # By its code, so that a saved model cannot pass for that of LDA or GaussianNB.
        return AllNormal(COVARIANCES[name if name == "full" else CODE_OF.get(name, name)])


class GaussianNB(_PerhapsLinear):
    """Gaussian naive Bayes: normal classes whose columns are independent.

    It takes the arguments of `LDA` but `df`, and `shared_variance`: whether all classes have the same
    variances, which makes the boundary linear. `params_` holds `pi` (K,), `mu` (K, d) and `var` (K, d).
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
        generative_weight: float = 1.0,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            solver=solver,
            random_state=random_state,
            class_prior=class_prior,
            predictive=predictive,
            generative_weight=generative_weight,
        )
        self.shared_variance = shared_variance

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return "diag", "shared_diag"

    def _assignment(self) -> AllNormal:
        check_flag("shared_variance", self.shared_variance)
        return AllNormal(COVARIANCES["shared_diag" if self.shared_variance else "diag"])
