"""Scores of held-out predictions, and their standard errors."""

from typing import Any

import numpy as np

INNER_BIN_EDGES = np.linspace(0, 1, 11)[1:-1]
FEWEST_COUNTED = 2 - 1e-9  # A spread needs two rows, and a sum of fractions may be rounded.
RESPONSES = ("log_proba", "predicted", "decision")
"""What a fit said of each row: (n, K), a class index (n,), and a baseline's own decision function."""


def averaged_scores(is_density: bool) -> list[str]:
    """The scores that are means over rows, and so have a standard error."""
    return ["log_density"] if is_density else ["accuracy", "log_loss", "brier"]


def row_scores(log_proba: np.ndarray, codes: np.ndarray) -> dict[str, np.ndarray]:
    """Each row's scores, all (..., n), from log probabilities (..., n, K) and true class indices (..., n).

    What they were worked out from is kept beside them, as the `RESPONSES`.
    """
    given = log_proba
    # NumPy is slow along a short last axis, and its argmax along any short one.
    log_proba = np.ascontiguousarray(np.moveaxis(log_proba, -1, 0))
    classes = np.arange(len(log_proba)).reshape(-1, *[1] * codes.ndim)
    proba, truth = np.exp(log_proba), classes == codes
    winner = np.where(log_proba == log_proba.max(axis=0), classes, len(classes)).min(axis=0)
    return {
        "accuracy": (winner == codes).astype(float),
        # Never clipped: a confident mistake costs what it costs.
        "log_loss": 0.0 - np.where(truth, log_proba, 0.0).sum(axis=0),
        "brier": ((proba - truth) ** 2).sum(axis=0),
        "confidence": proba.max(axis=0),
        "log_proba": given,
        "predicted": winner,
    }


def mean_scores(names: list[str], scores: dict[str, np.ndarray], weights: np.ndarray) -> dict[str, Any]:
    """Weighted means over the last axis, and NaN for a score that a fit did not give."""
    return {
        name: np.vecdot(scores[name], weights) / weights.sum(-1) if name in scores else np.nan
        for name in names
    }


def calibration_bins(
    confidence: np.ndarray, correct: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Mean `confidence`, `accuracy`, `share` of the weight and `rows` in each occupied bin of (0, 1]."""
    index = np.searchsorted(INNER_BIN_EDGES, confidence)
    mass = np.bincount(index, weights)
    used = mass > 0
    return {
        "confidence": np.bincount(index, weights * confidence)[used] / mass[used],
        "accuracy": np.bincount(index, weights * correct)[used] / mass[used],
        "share": mass[used] / mass.sum(),
        "rows": np.bincount(index)[used],
    }


def calibration_error(confidence: np.ndarray, correct: np.ndarray, weights: np.ndarray) -> float:
    """The mean gap between the predicted class's probability and how often it is right."""
    bins = calibration_bins(confidence, correct, weights)
    return float(bins["share"] @ np.abs(bins["accuracy"] - bins["confidence"]))


def resampled_error(split_means: np.ndarray, test_to_train: float) -> float:
    """Nadeau and Bengio's standard error of a mean over splits whose training sets overlap."""
    if not np.isfinite(split_means).all():
        return np.nan
    return float(np.sqrt((1 / len(split_means) + test_to_train) * split_means.var(ddof=1)))


def jackknife_error(replicates: np.ndarray) -> float:
    """The standard error of a score, from its values with each part of the rows left out in turn."""
    if len(replicates) < 2 or not np.isfinite(replicates).all():
        return np.nan
    return float(np.sqrt((len(replicates) - 1) * replicates.var()))


def are_counts(weights: np.ndarray) -> bool:
    """Weights that stand for under two rows in all, as when they sum to 1, can only be relative."""
    return bool(weights.sum() >= FEWEST_COUNTED)


def test_set_error(scores: np.ndarray, weights: np.ndarray) -> float:
    """Standard error of the mean of `scores` (fits, n) on one test set: over its rows, and over fits."""
    fits, n = scores.shape
    if (n < 2 and not are_counts(weights)) or not np.isfinite(scores).all():
        return np.nan
    share = weights / weights.sum()
    by_fit = scores @ share
    squares = (scores.mean(axis=0) - by_fit.mean()) ** 2
    if are_counts(weights):
        variance = share @ squares / (weights.sum() - 1)
    else:
        variance = n / (n - 1) * share**2 @ squares
    return float(np.sqrt(variance + (by_fit.var(ddof=1) / fits if fits > 1 else 0.0)))
