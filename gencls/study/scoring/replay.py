"""Asking scikit-learn's scorers about predictions that were kept, so that they need no fitted estimator."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.utils.metaestimators import available_if

from gencls.fitted.scoring import LOG_OF_ZERO


def is_replayable(scorer: Callable[..., Any]) -> bool:
    """One from `make_scorer` asks only for predictions. Any other may look at the estimator, or at X."""
    return isinstance(scorer, type(get_scorer("accuracy")))


def _has(*names: str) -> Callable[["HeldOut"], bool]:
    return lambda replay: not replay.responses.keys().isdisjoint(names)


class HeldOut(ClassifierMixin, BaseEstimator):
    """A classifier whose X is positions among the rows that `responses` are of."""

    def __init__(self, responses: Mapping[str, np.ndarray], classes: np.ndarray) -> None:
        self.responses, self.classes = responses, classes

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes[self.responses["predicted"][X].astype(int)]

    @available_if(_has("log_proba"))
    def predict_log_proba(self, X: np.ndarray) -> np.ndarray:
        return self.responses["log_proba"][X]

    @available_if(_has("log_proba"))
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    @available_if(_has("log_proba", "decision"))
    def decision_function(self, X: np.ndarray) -> np.ndarray:
        if "decision" in self.responses:
            return self.responses["decision"][X]
        scores = np.nan_to_num(self.predict_log_proba(X), neginf=LOG_OF_ZERO)
        return scores[:, 1] - scores[:, 0] if len(self.classes) == 2 else scores
