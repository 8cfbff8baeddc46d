"""Scores of held-out predictions, and their standard errors."""

import numpy as np
import pandas as pd

CALIBRATION_BINS = 10


def row_scores(log_proba: np.ndarray, codes: np.ndarray) -> dict[str, np.ndarray]:
    """Each row's scores, all (n,), from log probabilities (n, K) and true class indices (n,)."""
    proba = np.exp(log_proba)
    truth = np.eye(log_proba.shape[1])[codes]
    return {
        "accuracy": (log_proba.argmax(axis=1) == codes).astype(float),
        # Never clipped: a confident mistake costs what it costs.
        "log_loss": 0.0 - log_proba[np.arange(len(codes)), codes],
        "brier": ((proba - truth) ** 2).sum(axis=1),
        "confidence": proba.max(axis=1),
    }


def calibration_bins(
    confidence: np.ndarray, correct: np.ndarray, weights: np.ndarray, bins: int = CALIBRATION_BINS
) -> pd.DataFrame:
    """Mean `confidence`, `accuracy`, `share` of the weight and `rows` in each occupied bin of (0, 1]."""
    index = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], confidence)
    mass = np.bincount(index, weights, bins)
    used = mass > 0
    return pd.DataFrame(
        {
            "confidence": np.bincount(index, weights * confidence, bins)[used] / mass[used],
            "accuracy": np.bincount(index, weights * correct, bins)[used] / mass[used],
            "share": mass[used] / mass.sum(),
            "rows": np.bincount(index, minlength=bins)[used],
        }
    )


def calibration_error(confidence: np.ndarray, correct: np.ndarray, weights: np.ndarray) -> float:
    """The mean gap between the predicted class's probability and how often it is right."""
    if np.isnan(confidence).any():
        return np.nan
    bins = calibration_bins(confidence, correct, weights)
    return float(bins["share"] @ (bins["accuracy"] - bins["confidence"]).abs())


def resampled_error(split_means: np.ndarray, test_to_train: float) -> float:
    """Nadeau and Bengio's standard error of a mean over splits whose training sets overlap."""
    if not np.isfinite(split_means).all():
        return np.nan
    return float(np.sqrt((1 / len(split_means) + test_to_train) * split_means.var(ddof=1)))


def test_set_error(scores: np.ndarray, weights: np.ndarray) -> float:
    """Standard error of the mean of `scores` (fits, n) on one test set: over its rows, and over fits."""
    fits, n = scores.shape
    if n < 2 or not np.isfinite(scores).all():
        return np.nan
    share = weights / weights.sum()
    by_row, by_fit = scores.mean(axis=0), scores @ share
    variance = n / (n - 1) * np.sum((share * (by_row - by_fit.mean())) ** 2)
    return float(np.sqrt(variance + (by_fit.var(ddof=1) / fits if fits > 1 else 0.0)))
