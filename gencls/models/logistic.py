"""Logistic regression: the label follows the sigmoid or softmax of a linear score. x is not modelled."""

from typing import Any

import numpyro
import numpyro.distributions as dist

from gencls.hyperparameters import Penalty
from gencls.models import priors
from gencls.models.distributions import SmoothBernoulli
from gencls.models.program import rows


def logistic_regression(
    X: Any, y: Any, prior: Penalty, *, n_classes: int, fit_intercept: bool, penalize_intercept: bool
) -> None:
    binary = n_classes == 2
    coef = numpyro.sample("coef", priors.coefficients(prior, 1 if binary else n_classes))
    scores = X @ coef.T
    if fit_intercept:
        scores += numpyro.sample("intercept", priors.intercepts(prior, coef, penalize_intercept))

    with rows(X, y):
        label = SmoothBernoulli(logits=scores[:, 0]) if binary else dist.Categorical(logits=scores)
        numpyro.sample("y", label, obs=y)
