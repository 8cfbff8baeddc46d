"""A Bayesian fit, read one posterior draw at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from gencls.estimators.base import Estimator
from gencls.estimators.scoring import log_probabilities
from gencls.result import Result, pool_chains


def log_proba_by_draw(model: Estimator, X: Any, count: int) -> list[np.ndarray]:
    """log p(y | x, θ), shape (n, K), for each of `count` draws of θ spread evenly over the chains."""
    fitted = model._fitted
    draws = pool_chains(fitted.with_draws.draws or {})
    total = len(next(iter(draws.values())))
    if count > total:
        raise ValueError(f"draws={count} is more than the {total} that this fit has. Ask for fewer.")
    points = [
        Result({name: value[index] for name, value in draws.items()}, fitted.result.report)
        for index in np.arange(count) * total // count
    ]
    return [replace(fitted, result=point, average=False).scores(X, log_probabilities) for point in points]
