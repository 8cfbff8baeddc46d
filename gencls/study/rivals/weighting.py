"""Handing row weights to every part of a scikit-learn estimator, with or without metadata routing."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from gencls.study.rivals.pipelines import parts_of, steps_of

WEIGHT = "sample_weight"


def takes_weights(estimator: Any) -> bool:
    """Whether they can reach whatever makes the predictions."""
    last = steps_of(estimator)[-1]
    if has_fit_parameter(last, WEIGHT):
        return True
    members = [one for _, one in getattr(last, "estimators", []) if one != "drop"]
    inner = [one for one in (getattr(last, "estimator", None), *members) if one is not None]
    return bool(inner) and all(map(takes_weights, inner))


def fit_weighted(estimator: Any, X: Any, y: np.ndarray | None, weights: np.ndarray) -> None:
    """`estimator` is a copy, since this may change what its parts request."""
    if not _is_routed_by_user(estimator) and (keywords := _keywords(estimator)):
        with config_context(enable_metadata_routing=False):
            estimator.fit(X, y, **dict.fromkeys(keywords, weights))
        return
    with config_context(enable_metadata_routing=True):
        for part in list(parts_of(estimator)):
            _request_weights(part)
        estimator.fit(X, y, sample_weight=weights)


def _is_routed_by_user(estimator: Any) -> bool:
    return get_config()["enable_metadata_routing"] and any(
        _request(part, "fit") not in (None, "absent") for part in parts_of(estimator)
    )


def _keywords(estimator: Any) -> list[str]:
    """Those that reach every step without routing, which not all estimators support; or none."""
    if isinstance(estimator, Pipeline):
        if not has_fit_parameter(steps_of(estimator)[-1], WEIGHT):
            return []
        return _step_keywords(estimator)
    # A search weights its scores too, but only if the keyword is plain.
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return [WEIGHT] if has_fit_parameter(estimator.estimator if is_search else estimator, WEIGHT) else []


def _step_keywords(step: Any) -> list[str]:
    if isinstance(step, Pipeline):
        return [f"{name}__{keyword}" for name, inner in step.steps for keyword in _step_keywords(inner)]
    return [WEIGHT] if hasattr(step, "fit") and has_fit_parameter(step, WEIGHT) else []


def _request(part: Any, method: str) -> bool | str | None:
    """What `part` itself says of weights: None if it could take them and has not said, or "absent"."""
    with suppress(AttributeError, NotImplementedError):  # A router speaks only for its own parts.
        return getattr(get_routing_for_object(part), method).requests.get(WEIGHT, "absent")
    return "absent" if not has_fit_parameter(part, WEIGHT) else None


def _request_weights(part: Any) -> None:
    """Wherever the user has not said otherwise."""
    for method in "fit", "score":
        if _request(part, method) is None and hasattr(part, f"set_{method}_request"):
            getattr(part, f"set_{method}_request")(sample_weight=True)
    if isinstance(part, Pipeline):  # Before scikit-learn 1.8, it must ask on behalf of its last step.
        part.set_score_request(sample_weight=True)
    if getattr(part, "scoring", None) is not None:
        part.scoring = _weighted_scoring(part.scoring)


def _weighted_scoring(scoring: Any) -> Any:
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, Mapping):
        return {name: _weighted_scoring(one) for name, one in scoring.items()}
    scorer = get_scorer(scoring)
    # Before scikit-learn 1.9, a scorer that has not been asked shows no request at all.
    takes_them = hasattr(scorer, "set_score_request") and scorer._accept_sample_weight()
    if takes_them and _request(scorer, "score") in (None, "absent"):
        scorer.set_score_request(sample_weight=True)
    return scorer
