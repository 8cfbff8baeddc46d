"""Held-out probabilities for every row."""

from typing import Any

import numpy as np

from gencls.estimators.base import ClassifierBase
from gencls.fitting.left_out.refits import LeftOut

OWN_WAYS = ("fit", "predict_proba", "predict_log_proba")


def leave_one_out(estimator: ClassifierBase, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
    """log p(y | x) of each row under the fit to all the others, shape (n, K), with the classes sorted.

    A closed form or an exact posterior needs no refits, and keeps any prior that was tuned on all rows.
    Any other model is fitted again for each row. A `DegenerateFitWarning` names the rows whose removal leaves
    no estimate: they get the usual fit under a tiny ridge, or NaN where there is no fit at all.

    Args:
        estimator: A gencls classifier. Only its settings are read, and it is not changed.
        X: As for `fit`, shape (n, d).
        y: Shape (n,).
        sample_weight: Shape (n,). A row is left out with all its weight.
    """
    found = LeftOut.of(
        checked_classifier(estimator, "leave_one_out")._recipe(), X, y, sample_weight
    ).one_by_one()
    found.warn_of_troubles()
    return found.log_proba


def checked_classifier(estimator: object, taker: str) -> ClassifierBase:
    """The estimator, if its recipe is all there is to how it fits and predicts."""
    if not isinstance(estimator, ClassifierBase):
        raise TypeError(f"{taker} takes a gencls classifier, such as gencls.LDA(), and not {estimator!r}.")
    for name in OWN_WAYS:
        if not getattr(type(estimator), name).__module__.startswith("gencls."):
            raise TypeError(
                f"{taker} cannot take a {type(estimator).__name__}, since it would pass over its own {name}. "
                "scikit-learn's cross_val_predict and StackingClassifier take any estimator."
            )
    return estimator
