"""What the study and the command may ask of an estimator beyond its public interface."""

from typing import Any

from gencls.estimators.base import Estimator
from gencls.estimators.mixture import GaussianMixture
from gencls.estimators.saving import ESTIMATORS
from gencls.fitted.fit import Fitted
from gencls.fitting.batched import Source
from gencls.fitting.plan import Recipe
from gencls.settings import Prior


def recipe_of(estimator: Estimator) -> Recipe:
    return estimator._recipe()


def fit_of(estimator: Estimator) -> Fitted:
    return estimator._fitted


def usual_prior(estimator: Estimator) -> Prior | None:
    return estimator._default_prior if estimator.prior is None else estimator.prior


def is_built_in(estimator: object) -> bool:
    """A subclass may fit otherwise than its recipe says."""
    return type(estimator) in ESTIMATORS.values()


def fit_batches(estimator: Estimator, batches: Source) -> None:
    """As one `fit` on all of them. A closed form reads them once, and anything else twice."""
    estimator._fit_batches(batches)


def criteria_of(mixture: GaussianMixture, X: Any, sample_weight: Any) -> dict[str, float]:
    """Its BIC, ICL and AIC, from one pass over the rows."""
    return mixture._criteria(X, sample_weight)
