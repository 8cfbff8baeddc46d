"""Logistic regression: the label follows the sigmoid or softmax of a linear score. x is not modelled."""

from typing import Any

import numpyro

from gencls.models.coefficients import JeffreysSites, Sites
from gencls.models.distributions import ClassFirstCategorical, SmoothBernoulli
from gencls.models.information import log_det_information
from gencls.models.program import rows


def logistic_regression(
    X: Any, y: Any, prior: Any, *, n_classes: int, fit_intercept: bool, coefficients: Sites
) -> None:
    binary = n_classes == 2
    coef, intercept = coefficients(prior, 1 if binary else n_classes, fit_intercept)
    scores = X @ coef.T + intercept
    if isinstance(coefficients, JeffreysSites):  # Its `prior` is the rows' weights.
        numpyro.factor("jeffreys", log_det_information(X, scores, prior, fit_intercept) / 2)

    with rows(X, y):
        label = SmoothBernoulli(logits=scores[:, 0]) if binary else ClassFirstCategorical(scores)
        numpyro.sample("y", label, obs=y)
