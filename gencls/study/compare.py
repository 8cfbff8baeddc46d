"""`compare`: every model under every method, scored on the same held-out rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from gencls.study.comparison import Comparison
from gencls.study.design.dataset import read_dataset
from gencls.study.design.splits import plan_splits
from gencls.study.options import read_seed
from gencls.study.rivals.candidates import choose_candidates
from gencls.study.rivals.catalogue import along_the_blend, named_models
from gencls.study.rivals.own_reading import own_reading
from gencls.study.running.study import run_study
from gencls.study.scoring.scorers import read_scoring


def compare(
    X: Any,
    y: Any = None,
    *,
    models: Any = None,
    methods: str | Sequence[str] | None = None,
    priors: Any = None,
    lam: float | Sequence[float] | None = None,
    generative_weight: float | Sequence[float] | None = None,
    baselines: Mapping[str, Any] | Sequence[Any] | None = None,
    folds: Any = None,
    groups: Any = None,
    repeats: int = 1,
    test: Any = None,
    train_sizes: Sequence[float] | None = None,
    scoring: Any = None,
    rank_by: str | None = None,
    n_components: int | Sequence[int] | None = None,
    covariance_type: str | Sequence[str] | None = None,
    sampler: Any = None,
    sample_weight: Any = None,
    random_state: int | None = 0,
    name: str | None = None,
) -> Comparison:
    """Fit models by MLE, MAP and Bayes on the same splits, and score them on the held-out rows.

    Args:
        X: An array or a pandas or polars frame, shape (n, d). Text columns and missing cells are welcome.
        y: Labels, shape (n,). A missing one marks an unlabelled row. Without `y`, mixtures are
            compared by held-out log density.
        models: Names (`lr`, `lda`, `qda`, `gnb`, `nb`, `mda`, `gmm`, `pool`), gencls estimators or pipelines
            that end in one, as a list or a dict by display name. Default: the first four, and `nb` if a
            column is not a number.
        methods: Any of `mle`, `map` and `bayes`; or `"as_given"`, for each model once, just as it is set.
            Default: all three.
        priors: `"default"`, `"gaussian"`, `"conjugate"` or prior objects, each used for both MAP and Bayes;
            and for `lr`, `"evidence"`, `"jeffreys"`, `"lasso"`, `"horseshoe"` or `"independent"`.
            If left out, MAP runs under the Gaussian prior and the default, and Bayes under the default.
        lam: λ of the standardised Gaussian prior or lasso, or several to sweep. Default: 0.5.
        generative_weight: From 0 to 1, or several to sweep: each generative classifier runs at each.
        baselines: scikit-learn estimators, as a dict by display name or as a list.
        folds: The number of stratified folds, `"loo"` to leave out each row in turn, a scikit-learn
            splitter, or a list of (train, test) positions. Default: 5.
        groups: Each row's patient, site or other group, shape (n,). No group is on both sides of a split.
        repeats: How many times to reshuffle the folds (with `test`, the learning curves' subsets).
        test: `(X_test, y_test)` or `(X_test, y_test, weights)` to score on in place of folds;
            for mixtures, `X_test` will do.
        train_sizes: Sizes for learning curves: whole numbers of rows, or fractions of a training set.
        scoring: More scores, each a column: scikit-learn's scorer names or callables, alone, in a list or in
            a dict by name. Higher is better.
        rank_by: The score that chooses the best row and the paired differences. Default: `log_loss`.
        n_components: The number of components of `gmm`, or of each class of `mda`; or several.
        covariance_type: For `gmm` or `mda`: one that it takes, several, or `"all"`. Default: `full`.
        sampler: The solver for posteriors that have no closed form. Default: a short run of Gibbs, HMC
            or NUTS, whichever `"auto"` would take.
        sample_weight: Row weights for fitting and scoring, shape (n,).
        random_state: Seeds the splits and every fit. With `None` a seed is drawn and recorded.
        name: What to call the data in titles.
    """
    seed = read_seed(random_state)
    data = read_dataset(X, y, sample_weight, own_reading([models, baselines]))
    named = along_the_blend(named_models(data, models, n_components, covariance_type), generative_weight)
    candidates, notes = choose_candidates(data, named, methods, priors, lam, baselines, sampler)
    if models is None and not candidates[0].is_density and data.cells.container == "sparse":
        notes.insert(0, 'On sparse X the default is nb alone. models=["nb", "lr"] adds logistic regression.')
    if candidates[0].is_density and data.classes is not None:
        data = data.without_labels()
        notes.append("Mixtures do not use the labels.")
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
    scores = read_scoring(scoring, rank_by, plan)
    return Comparison(run_study(candidates, plan, scores, seed), notes, name)
