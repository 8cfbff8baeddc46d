"""What a fitted rival says of held-out rows, and how those rows score."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from gencls.exceptions import warn
from gencls.study.design.dataset import StudyData
from gencls.study.rivals.baselines import baseline_log_proba, baseline_responses
from gencls.study.rivals.candidates import Candidate
from gencls.study.scoring.metrics import row_scores
from gencls.study.scoring.replay import is_replayable

Scorers = Mapping[str, Callable[..., Any]]


def held_out_scores(
    candidate: Candidate, estimator: Any, X: Any, test: StudyData, scorers: Scorers
) -> dict[str, np.ndarray]:
    """A scorer that needs the estimator itself runs now, and every row gets its one value."""
    scores = _usual_scores(candidate, estimator, X, test, asks_more=bool(scorers))
    for name, scorer in scorers.items():
        if not is_replayable(scorer):
            scores[name] = np.full(len(test), _value(name, scorer, estimator, X, test))
    return scores


def needs_estimators(scorers: Scorers) -> bool:
    return not all(map(is_replayable, scorers.values()))


def _usual_scores(
    candidate: Candidate, estimator: Any, X: Any, test: StudyData, asks_more: bool
) -> dict[str, np.ndarray]:
    if test.classes is None:
        return {"log_density": _without_nan(np.asarray(estimator.score_samples(X), dtype=float))}
    log_proba = baseline_log_proba(estimator, X) if candidate.is_baseline else estimator.predict_log_proba(X)
    own = baseline_responses(estimator, X, test.classes, asks_more) if candidate.is_baseline else {}
    if log_proba is None:
        return own | {"accuracy": (own["predicted"] == test.codes).astype(float)}
    column = {label: index for index, label in enumerate(estimator.classes_.tolist())}
    order = np.array([column.get(label, -1) for label in test.classes.tolist()])
    if (order >= 0).sum() < len(column):
        raise ValueError("Its classes_ are not those that it was trained on.")
    # A class that the training rows lack has probability 0.
    log_proba = np.where(order >= 0, _without_nan(log_proba)[:, order], -np.inf)
    return row_scores(log_proba, test.codes) | own


def _without_nan(predictions: np.ndarray) -> np.ndarray:
    if np.isnan(predictions).any():
        raise ValueError("Its predictions hold NaN.")
    return predictions


def _value(name: str, scorer: Callable[..., Any], estimator: Any, X: Any, test: StudyData) -> float:
    labels = [] if test.classes is None else [test.labels]
    try:
        value = scorer(estimator, X, *labels, **({"sample_weight": test.weights} if test.weighted else {}))
        value = value.item() if np.ndim(value) == 0 and hasattr(value, "item") else value
    except Exception as error:  # The fit's other scores still stand.
        warn(f"The scorer {name!r} raised {type(error).__name__}: {error}")
        return np.nan
    if not isinstance(value, Real) or np.isnan(float(value)):
        warn(f"The scorer {name!r} gave {value!r}, which is not a number.")
        return np.nan
    return float(value)
