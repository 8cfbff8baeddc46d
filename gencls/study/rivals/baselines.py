"""Running scikit-learn's estimators beside gencls's own."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from gencls.data.labels import class_codes
from gencls.estimators.base import Estimator
from gencls.study.design.dataset import StudyData
from gencls.study.rivals.own_reading import table_reader
from gencls.study.rivals.pipelines import steps_of
from gencls.study.rivals.preparation import Preparation
from gencls.study.rivals.weighting import takes_weights


def check_baseline(name: str, estimator: Any, data: StudyData, for_density: bool) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise TypeError(f"Baseline {name!r} must be a scikit-learn estimator object, not {estimator!r}.")
    if for_density and not hasattr(estimator, "score_samples"):
        raise ValueError(f"Baseline {name!r} has no score_samples, so it cannot be compared with mixtures.")
    if not for_density and not is_classifier(estimator):
        raise ValueError(f"Baseline {name!r} is not a classifier.")
    if data.weighted and not takes_weights(estimator):
        raise ValueError(f"Baseline {name!r} does not take sample_weight. Drop the weights or the baseline.")


def baseline_preparation(estimator: Any, data: StudyData, for_density: bool) -> Preparation:
    """Do only what the estimator cannot do for itself."""
    steps, reader = steps_of(estimator), table_reader(estimator)
    # The density of a filled-in row is not comparable with the marginal density of the row as it is.
    if for_density or reader is steps[0] or (reader is not None and data.schema.levels):
        return Preparation()
    for step in steps:
        if not get_tags(step).input_tags.allow_nan:
            return Preparation(fill=True, encode=True)
        if type(step).__module__.startswith("sklearn.impute"):
            break
    return Preparation(encode=True)


def with_usable_labels(estimator: Any, data: StudyData) -> StudyData:
    """scikit-learn takes only text and whole numbers as classes, so it gets codes for any others."""
    classes = data.classes
    if classes is None or isinstance(estimator, Estimator) or classes.dtype.kind in "biumM":
        return data
    if all(isinstance(one, str) or (isinstance(one, float) and one.is_integer()) for one in classes.tolist()):
        return data
    return replace(data, classes=np.arange(len(classes)))


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy in which every `random_state` left open, however deep, is `seed`."""
    copy = clone(estimator)
    unset = [
        key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None
    ]
    return copy.set_params(**dict.fromkeys(unset, seed))


def baseline_log_proba(estimator: Any, X: Any) -> np.ndarray | None:
    """(n, K) log probabilities, or None from an estimator that gives only labels."""
    if not hasattr(estimator, "predict_proba"):
        return None
    proba = np.asarray(estimator.predict_proba(X), dtype=float)
    # scikit-learn's predict_log_proba often takes the log of an underflowed probability.
    # Where the probabilities are a softmax of the decision function, that has the exact tails.
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X), dtype=float)
        scores = np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores
        if scores.shape == proba.shape and np.isfinite(scores).all():
            exact = log_softmax(scores, axis=1)
            if np.allclose(np.exp(exact), proba, rtol=1e-6, atol=1e-15):
                return exact
    with np.errstate(divide="ignore"):
        if hasattr(estimator, "predict_log_proba"):
            return np.asarray(estimator.predict_log_proba(X), dtype=float)
        return np.log(proba)


def baseline_responses(
    estimator: Any, X: Any, classes: np.ndarray, with_decision: bool
) -> dict[str, np.ndarray]:
    """Its own choices and decision function, which need not follow from its probabilities."""
    responses = {}
    if hasattr(estimator, "predict") or not hasattr(estimator, "predict_proba"):
        responses["predicted"] = class_codes(np.asarray(estimator.predict(X)), classes)
    if (
        with_decision
        and hasattr(estimator, "decision_function")
        and np.array_equal(estimator.classes_, classes)
    ):
        responses["decision"] = np.asarray(estimator.decision_function(X), dtype=float)
    return responses
