"""Running scikit-learn's estimators beside gencls's own."""

from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from gencls.study.dataset import StudyData
from gencls.study.preparation import Preparation


def check_baseline(name: str, estimator: Any, data: StudyData, for_density: bool) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise TypeError(f"Baseline {name!r} must be a scikit-learn estimator object, not {estimator!r}.")
    if for_density and not hasattr(estimator, "score_samples"):
        raise ValueError(f"Baseline {name!r} has no score_samples, so it cannot be compared with mixtures.")
    if not for_density and not is_classifier(estimator):
        raise ValueError(f"Baseline {name!r} is not a classifier.")
    if data.weighted and not has_fit_parameter(_steps(estimator)[-1], "sample_weight"):
        raise ValueError(f"Baseline {name!r} does not take sample_weight. Drop the weights or the baseline.")


def baseline_preparation(estimator: Any, for_density: bool) -> Preparation:
    """Do only what the estimator cannot do for itself."""
    steps = _steps(estimator)
    # The density of a filled-in row is not comparable with the marginal density of the row as it is.
    if for_density or isinstance(steps[0], ColumnTransformer):
        return Preparation()
    for step in steps:
        if not get_tags(step).input_tags.allow_nan:
            return Preparation(fill=True, encode=True)
        if type(step).__module__.startswith("sklearn.impute"):
            break
    return Preparation(encode=True)


def _steps(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [estimator]
    return [
        inner for _, step in estimator.steps if step not in (None, "passthrough") for inner in _steps(step)
    ]


def weight_arguments(estimator: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The keywords that hand `weights` to `fit`; in a pipeline, to every step that takes them."""
    if not isinstance(estimator, Pipeline):
        takes = hasattr(estimator, "fit") and has_fit_parameter(estimator, "sample_weight")
        return {"sample_weight": weights} if takes else {}
    return {
        f"{name}__{keyword}": weights
        for name, step in estimator.steps
        for keyword in weight_arguments(step, weights)
    }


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
