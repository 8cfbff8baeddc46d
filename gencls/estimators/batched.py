"""Fitting any estimator to rows that come in batches, as from a large file, in constant memory."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from gencls.data.labels import check_classes
from gencls.estimators import stream
from gencls.estimators.base import Estimator, name_of
from gencls.estimators.generative import GenerativeClassifier
from gencls.estimators.survey import NotStreamableError
from gencls.priors import Gaussian
from gencls.solvers import ClosedForm

Source = Callable[[], Iterable[tuple[Any, Any, Any]]]


def fit_batches(estimator: Estimator, batches: Source) -> None:
    """As one `fit` on all of the (X, y, sample_weight) that `batches()` yields, afresh on every call.

    A closed form reads them once. Anything else reads them twice, and keeps them in a temporary file.
    """
    started, goal = time.perf_counter(), estimator._goal()
    # Standard errors under a Gaussian prior may need the rows.
    is_closed = isinstance(goal.solver, ClosedForm | None) and not isinstance(goal.prior, Gaussian)
    if isinstance(estimator, GenerativeClassifier) and is_closed:
        try:
            return _in_one_pass(estimator, batches)
        except NotStreamableError:
            pass
    names: list[str | None] = []

    def named() -> Iterable[tuple[Any, Any, Any]]:
        for batch in batches():
            names[:] = [name_of(batch[1])]
            yield batch

    data = estimator._intake().in_batches(named)
    return estimator._fit_to(data, goal, names[0], started)


def _in_one_pass(estimator: GenerativeClassifier, batches: Source) -> None:
    state, first_row = None, 0
    for batch in batches():
        state = stream.learn(estimator, state, batch, name_of(batch[1]), first_row=first_row)
        first_row += len(batch[0])
    if state is None:
        raise ValueError("There is no row with any weight, so there is nothing to fit.")
    check_classes(state.classes, state.ledger.census.size)
    state.schema.refuse_identifiers(state.ledger.census.size)
    estimator._state = state.fitted
