"""Opening a saved model as the estimator that saved it."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gencls.estimators.base import Estimator
from gencls.estimators.classifier import Classifier
from gencls.estimators.gaussian import LDA, QDA, GaussianNB
from gencls.estimators.logistic import LogisticRegression
from gencls.estimators.mixture import GaussianMixture
from gencls.estimators.mixture_discriminant import MixtureDiscriminant
from gencls.estimators.naive_bayes import NaiveBayes
from gencls.families.records import Record, defined, require
from gencls.fitted.fit import Fitted
from gencls.messages import Wording, say
from gencls.store import archive, layout

ESTIMATORS: dict[str, type[Estimator]] = {
    kind.__name__: kind
    for kind in (
        LogisticRegression,
        LDA,
        QDA,
        GaussianNB,
        NaiveBayes,
        GaussianMixture,
        MixtureDiscriminant,
        Classifier,
    )
}


def load(path: str | os.PathLike[str], program: Callable[..., Any] | None = None) -> Any:
    """Open a model that `save` wrote, in this release or any earlier one.

    Args:
        program: For a `Classifier`, the program that it was fitted with, since code is never saved.
    """
    estimator, probe_scores = archive.read(path, _estimator)
    if isinstance(estimator, Classifier) != (program is not None):
        how = Wording(": load(path, program=...)", ", so it opens only in Python")
        need = say("needs its program again{}", how) if program is None else "takes no program"
        raise ValueError(say("{!r} holds a {}, which {}.", os.fspath(path), type(estimator).__name__, need))
    if program is not None:
        fitted = estimator._fitted
        model = fitted.model.running(program, fitted.schema.width)
        try:
            scores = model.probe_scores(fitted.result, fitted.schema.width)
            is_same = np.allclose(scores, probe_scores, rtol=1e-8, equal_nan=True)
        except (KeyError, TypeError, ValueError):
            is_same = False
        if not is_same:
            raise ValueError(f"This program is not the one that {os.fspath(path)!r} was fitted with.")
        estimator.set_params(program=program)._state = replace(fitted, model=model)
    return estimator


def _estimator(record: Record) -> tuple[Estimator, np.ndarray]:
    kind, state = defined(record["estimator"], ESTIMATORS, "estimator"), layout.state_from(record)
    estimator = kind(**record["settings"] | ({"program": None} if kind is Classifier else {}))
    if isinstance(state, Fitted):
        require(state.model.form in kind._forms(), f"its model is not that of a {kind.__name__}")
        estimator._state = state
    else:
        estimator._resume(state)
    return estimator, record.get("probe_scores", np.empty(0))
