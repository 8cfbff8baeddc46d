"""Scoring many splits at once, as far as the estimator and the data allow."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gencls.estimators.access import is_built_in, recipe_of
from gencls.fitting.many import Predicted, Subsets, predict_many
from gencls.study.design.plan import Plan, Split
from gencls.study.rivals.candidates import Candidate
from gencls.study.running.held_out import needs_estimators
from gencls.study.scoring.metrics import row_scores


class Scored(NamedTuple):
    """Regular fits: their positions among the splits (b,), and their held-out rows' scores and weights.

    Those have shape (b, m), and each fit's rows are followed by padding of weight 0.
    """

    fits: np.ndarray
    scores: dict[str, np.ndarray]
    weights: np.ndarray


def score_in_batches(
    candidate: Candidate,
    plan: Plan,
    splits: list[Split],
    use: Callable[[Scored], None],
    advance: Callable[[int], None],
) -> None:
    """Hand each batch to `use`, in a worker thread. A split that is in none is still to be fitted."""
    data, scored = plan.data, plan.scored
    if (
        candidate.is_baseline
        or not is_built_in(candidate.estimator)
        or needs_estimators(plan.scorers)
        or data.classes is None
        or data.refusal is not None  # A batch would skip the column that a single fit refuses.
        or (candidate.takes_unlabelled and not data.scorable.all())
    ):
        return

    try:
        recipe = recipe_of(candidate.estimator)
    except ValueError:  # A single fit will say what is wrong with the settings.
        return
    one_at_a_time = threading.Lock()

    def score(batch: Predicted) -> None:
        with one_at_a_time:
            advance(len(batch.fits))
        scores = row_scores(batch.log_proba, scored.codes[batch.rows])
        use(Scored(batch.fits, scores, scored.weights[batch.rows] * batch.is_row))

    train, test = [split.train for split in splits], [split.test for split in splits]
    subsets = Subsets(
        data.schema, data.cells, data.codes, data.weights, data.classes, scored.cells, train, test
    )
    predict_many(recipe, subsets, score)
