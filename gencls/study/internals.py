"""All that a study reads of an estimator beyond its public interface."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gencls.data.dataset import Dataset
from gencls.estimators.base import Estimator
from gencls.estimators.fit_generative import GenerativeFit
from gencls.estimators.fitted import Fitted
from gencls.estimators.generative import Generative
from gencls.estimators.goal import Goal
from gencls.estimators.scoring import log_probabilities
from gencls.estimators.summary import summary
from gencls.result import Result, pool_chains
from gencls.solvers import ClosedForm


def goal_of(estimator: Estimator) -> Goal:
    """Its settings, checked and with the defaults filled in."""
    return estimator._goal()


def default_prior(model: Estimator) -> Any:
    return model._default_prior if model.prior is None else model.prior


def state_of(estimator: Estimator) -> Fitted:
    return estimator._fitted


def training_rows(estimator: Estimator, X: Any, y: Any, sample_weight: Any) -> Dataset:
    return estimator._dataset(X, y, sample_weight)


def planned_fit(estimator: Estimator, X: Any, y: Any, sample_weight: Any, seed: int) -> GenerativeFit | None:
    """The fit before any solver has run, if the model is a built-in generative one."""
    if not isinstance(estimator, Generative):
        return None
    return estimator._plan(training_rows(estimator, X, y, sample_weight), goal_of(estimator), seed)


def has_closed_form(plan: GenerativeFit | None) -> bool:
    """Whether the estimator, left to choose, would take one."""
    if plan is None:
        return False
    return isinstance(replace(plan, goal=replace(plan.goal, solver=None)).choose_solver(), ClosedForm)


def needs_sampler(estimator: Estimator, X: Any, y: Any, sample_weight: Any) -> bool:
    """For a Bayesian estimator. If anything is wrong with the rows, its fits are left to say so."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return not has_closed_form(planned_fit(estimator, X, y, sample_weight, 0))
        except (TypeError, ValueError, MemoryError):
            return False


def summary_without_errors(estimator: Estimator) -> pd.DataFrame:
    """`summary()` without a point estimate's standard errors, which take seconds."""
    unknown = {name: np.full(value.shape, np.nan) for name, value in estimator.params_.items()}
    return summary(replace(state_of(estimator), known_errors=unknown))


def log_proba_by_draw(model: Estimator, X: Any, count: int) -> list[np.ndarray]:
    """log p(y | x, θ), shape (n, K), for each of `count` draws of θ spread evenly over the chains."""
    fitted = state_of(model)
    draws = pool_chains(fitted.with_draws.draws or {})
    total = len(next(iter(draws.values())))
    if count > total:
        raise ValueError(f"draws={count} is more than the {total} that this fit has. Ask for fewer.")
    points = [
        Result({name: value[index] for name, value in draws.items()}, fitted.result.report)
        for index in np.arange(count) * total // count
    ]
    return [replace(fitted, result=point, average=False).scores(X, log_probabilities) for point in points]
