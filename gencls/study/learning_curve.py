"""`learning_curve`: one estimator, fitted to many small training sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gencls.compute.rows import subsets_of
from gencls.progress import progress
from gencls.study.design.dataset import read_dataset
from gencls.study.design.splits import plan_splits
from gencls.study.options import read_seed
from gencls.study.rivals.candidates import lone_candidate
from gencls.study.rivals.own_reading import own_reading
from gencls.study.running.batches import Scored, score_in_batches
from gencls.study.running.outcome import run_split
from gencls.study.scoring.metrics import averaged_scores, mean_scores


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    train_sizes: Sequence[float],
    folds: Any = None,
    groups: Any = None,
    repeats: int = 1,
    test: Any = None,
    sample_weight: Any = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Fit one estimator to nested, stratified subsets of the rows, and score each fit on held-out rows.

    The subsets are those of `compare` with the same arguments. Hundreds of small fits of LR, LDA, QDA or
    Gaussian naive Bayes run in batches, with the results that `fit` would give.

    Args:
        estimator: A gencls estimator or a scikit-learn classifier. It runs as it is set, and is not changed.
        X: An array or a pandas or polars frame, shape (n, d).
        y: Labels, shape (n,). A missing one marks an unlabelled row. A mixture needs none.
        train_sizes: Whole numbers of labelled rows, or fractions of a training set.
        folds: The number of stratified folds, or a scikit-learn splitter. Default: 5.
        groups: Each row's group, shape (n,). No group is on both sides of a split.
        repeats: How many times to reshuffle the folds or, with `test`, to redraw the subsets.
        test: `(X_test, y_test)` or `(X_test, y_test, weights)`, to score on in place of folds.
        sample_weight: Row weights for fitting and scoring, shape (n,).
        random_state: Seeds the subsets, and each fit whose estimator has no seed of its own.

    Returns:
        A row for each fit: `n_train`, `repeat`, `fold`, `accuracy`, `log_loss`, `brier`, `status` and
        `note`, as in `Comparison.splits`. A mixture has `log_density` in place of the three scores.
    """
    if train_sizes is None:
        raise ValueError("learning_curve needs train_sizes, such as [20, 50, 100] or [0.25, 0.5, 1.0].")
    seed, data = read_seed(random_state), read_dataset(X, y, sample_weight, own_reading(estimator))
    candidate = lone_candidate(estimator, data)
    data = data.without_labels() if candidate.is_density else data
    plan = plan_splits(
        data,
        (X, y),
        test=test,
        folds=folds,
        groups=groups,
        repeats=repeats,
        train_sizes=train_sizes,
        seed=seed,
    )
    splits = plan.curve_splits
    means = {name: np.full(len(splits), np.nan) for name in averaged_scores(candidate.is_density)}
    status, note = ["ok"] * len(splits), [""] * len(splits)
    is_done = np.zeros(len(splits), bool)

    def keep(scored: Scored) -> None:
        is_done[scored.fits] = True
        for name, mean in mean_scores(list(means), scored.scores, scored.weights).items():
            means[name][scored.fits] = mean

    with progress("Fitting", len(splits)) as advance, subsets_of(data.X.shape[0]):
        score_in_batches(candidate, plan, splits, keep, advance)
        for fit in np.flatnonzero(~is_done).tolist():
            outcome, _ = run_split(candidate, plan, splits[fit], seed)
            keep(Scored(np.array([fit]), outcome.scores, plan.scored.weights[splits[fit].test]))
            status[fit], note[fit] = outcome.status, outcome.note
            advance(1)
    n_train, repeat, fold = np.array([(len(split.train), split.repeat, split.fold) for split in splits]).T
    return pd.DataFrame(
        {"n_train": n_train, "repeat": repeat, "fold": fold, **means, "status": status, "note": note}
    )
