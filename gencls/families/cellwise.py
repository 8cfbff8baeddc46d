"""Priors and coordinates for positive parameters that have one value for each class and column."""

import numpy as np
from numpyro.distributions.transforms import AffineTransform, ComposeTransform, ExpTransform, Transform

from gencls.hyperparameters import Named

WORTH = 0.5
"""Of a row, or of a count."""


def weak_gamma(*estimates: np.ndarray) -> Named:
    """Its mode is the largest of the estimates for a column, so that its light tail holds no class back."""
    return Named("Gamma", concentration=1 + WORTH, rate=WORTH / np.vstack(estimates).max(0))


def within_classes(seen: np.ndarray, scatter: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """The pooled variance, with one more row of the `overall` one, so that it is never zero."""
    return (scatter.sum(0) + overall) / (np.maximum(seen - 1, 0).sum(0) + 1)


def around(typical: np.ndarray, width: np.ndarray | float = 1.0) -> Transform:
    """u ↦ typical · exp(width · u)."""
    return ComposeTransform([AffineTransform(np.log(typical), width * np.ones_like(typical)), ExpTransform()])
