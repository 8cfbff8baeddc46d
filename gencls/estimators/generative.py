"""What a model of p(x) adds to an estimator: densities, samples and filled-in cells."""

from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from numbers import Real
from types import MethodType
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp
from sklearn.utils import Tags

from gencls.checks import check_choice
from gencls.estimators.base import ClassifierBase, Estimator
from gencls.families.survey import NotStreamableError
from gencls.fitted.imputation import impute
from gencls.fitted.ledger import Unfinished
from gencls.fitted.sampling import sample
from gencls.fitting.assignment import Assignment
from gencls.fitting.batched import Source, fit_streamed, fit_twice_read
from gencls.fitting.blend import blend_of, check_weight
from gencls.fitting.generative import GenerativeRecipe
from gencls.fitting.plan import Recipe
from gencls.fitting.stream import Stream, learn
from gencls.priors import Conjugate
from gencls.settings import Prior

PREDICTIVES = ("joint", "average")


class NoStreamError(NotStreamableError, AttributeError):
    """Also an AttributeError, so that scikit-learn sees no `partial_fit` where there can be none."""


class _IfStreamable:
    """As scikit-learn's `available_if`, whose error would not give the reason."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method

    def __get__(self, estimator: "GenerativeClassifier | None", owner: type) -> Callable[..., Any]:
        if estimator is not None and (what := estimator._unstreamable()):
            raise NoStreamError(
                f"No statistics are sufficient for {what}, so partial_fit has nothing to add up. "
                "Use fit, which also takes a memory-mapped array."
            )
        return self.method if estimator is None else MethodType(self.method, estimator)


class Generative(Estimator):
    _default_prior = Conjugate()

    @abstractmethod
    def _assignment(self) -> Assignment: ...

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """log p(x, y = k), shape (n, K), with missing cells summed out. Under Bayes it is the predictive."""
        fitted = self._fitted
        return fitted.model.log_joint(fitted.read(X), fitted.result, fitted.shift)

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
        return impute(self._fitted, X)

    def __sklearn_tags__(self) -> Tags:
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
        generative_weight: float = 1.0,
    ) -> None:
        super().__init__(method=method, prior=prior, solver=solver, random_state=random_state)
        self.class_prior = class_prior
        self.predictive = predictive
        self.generative_weight = generative_weight

    def _without_statistics(self) -> str | None:
        """What in its model rules out `partial_fit`."""
        return None

    def _unstreamable(self) -> str | None:
        is_blend = isinstance(self.generative_weight, Real) and self.generative_weight != 1
        return "a generative_weight below 1" if is_blend else self._without_statistics()

    @_IfStreamable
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
        check_weight(self.generative_weight)
        if state := learn(self._joint_recipe(), vars(self).get("_state"), (X, y, sample_weight), classes):
            self._state = state
        return self

    @property
    def _recipe_type(self) -> Callable[..., GenerativeRecipe]:
        return GenerativeRecipe

    def _recipe(self) -> Recipe:
        return blend_of(self._joint_recipe(), self.generative_weight)

    def _joint_recipe(self) -> GenerativeRecipe:
        check_choice("predictive", self.predictive, PREDICTIVES)
        settings = self._assignment(), deepcopy(self.class_prior), self.predictive == "average"
        return self._recipe_type(type(self).__name__, self._goal(), *settings)

    def _fit_batches(self, batches: Source) -> None:
        if isinstance(recipe := self._recipe(), GenerativeRecipe) and not self._without_statistics():
            self._state = fit_streamed(recipe, batches)
        else:
            self._state = fit_twice_read(recipe, batches)

    def _resume(self, stream: Unfinished) -> None:
        self._state = Stream(**vars(stream), recipe=self._joint_recipe(), surveys={})
