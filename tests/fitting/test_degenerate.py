"""Where no estimate exists: a usable model, one warning, and a prior that cures it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from examples import overlapping, with_holes
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from gencls import LDA, QDA, DegenerateFitWarning, GaussianNB, LogisticRegression, NaiveBayes, priors, solvers

X, Y = overlapping()
TABLE, LABELS = pd.DataFrame(X, columns=list("abcd")), np.array(["ash", "elm", "oak"])[Y]
WIDE = pd.DataFrame(np.random.RandomState(0).normal(size=(12, 20)) + 2 * Y[:12, None])
CASES = {
    "label as a column": (
        [LDA, QDA, GaussianNB, NaiveBayes, LogisticRegression],
        TABLE.assign(d=Y),
        LABELS,
        "column 'd'",
    ),
    "constant in a class": (
        [QDA, GaussianNB],
        TABLE.assign(b=np.where(Y == 1, 0.1, X[:, 1])),
        LABELS,
        "'b' is constant within class 'elm'",
    ),
    "collinear in a class": (
        [QDA],
        TABLE.assign(d=np.where(Y == 2, X[:, 0] - X[:, 1], X[:, 3])),
        LABELS,
        "'a', 'b', 'd' .* 'oak'",
    ),
    "one row": (
        [QDA, GaussianNB],
        TABLE,
        np.where(np.arange(150), np.where(Y, "elm", "oak"), "yew"),
        "class 'yew' has 1 row",
    ),
    "wide": ([LDA, QDA, LogisticRegression], WIDE, LABELS[:12], "row|separated"),
    "never seen": (
        [GaussianNB, QDA],
        TABLE.assign(c=np.where(Y == 0, np.nan, X[:, 2])),
        LABELS,
        "'ash' has no value in column 'c'",
    ),
    "with holes": ([QDA], pd.DataFrame(with_holes(TABLE.assign(d=Y).to_numpy(), 0.05)), LABELS, "column '3'"),
    "never together": (
        [LDA],
        TABLE.assign(c=TABLE["c"][::2], d=TABLE["d"][1::2]),
        LABELS,
        "both columns 'c', 'd'",
    ),
    "never seen, some unlabelled": (
        [GaussianNB],
        TABLE.assign(c=np.where(Y == 0, np.nan, X[:, 2])),
        np.where(np.arange(150), LABELS, None),
        "'ash' has no value in column 'c'",
    ),
    "unlabelled": ([GaussianNB], TABLE.assign(d=Y), np.where(np.arange(150) % 2, LABELS, None), "column 'd'"),
}
every_case = pytest.mark.parametrize(
    ("kind", "rows", "labels", "culprit"),
    [
        pytest.param(kind, *rest, id=f"{name}-{kind.__name__}")
        for name, (kinds, *rest) in CASES.items()
        for kind in kinds
    ],
)


@every_case
def test_one_warning_names_the_culprit_and_the_remedy(kind, rows, labels, culprit):
    with pytest.warns(DegenerateFitWarning, match=f"({culprit}).*method='map'") as caught:
        model = kind().fit(rows, labels)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert not model.report_.converged
    assert model.report_.degenerate in str(caught[0].message)
    assert np.isfinite(model.predict_log_proba(rows)).all()
    assert model.score(rows, labels) > (0.99 if culprit in ("column 'd'", "row|separated") else 0.5)


@every_case
def test_the_default_prior_needs_no_warning(kind, rows, labels, culprit):
    is_exact = kind is not LogisticRegression and not pd.isna(labels).any() and not rows.isna().any(axis=None)
    for method in ["map", "bayes"] if is_exact else ["map"]:
        model = kind(method=method).fit(rows, labels)
        assert model.report_.converged
        assert np.isfinite(model.predict_log_proba(rows)).all()


def test_the_ridge_is_a_millionth_of_each_column_s_variance():
    rows = np.column_stack([X[:, :3], 1000.0 * Y])
    with pytest.warns(DegenerateFitWarning):
        Sigma = QDA().fit(rows, Y).params_["Sigma"]
    assert_allclose(Sigma[0], np.cov(rows[Y == 0].T, ddof=0) + 1e-6 * np.diag(rows.var(0)), atol=1e-13)


@pytest.mark.parametrize("settings", [{}, {"method": "map", "prior": priors.Gaussian(0.5, standardize=True)}])
def test_optax_finds_the_same_ridged_optimum(settings):
    with pytest.warns(DegenerateFitWarning):
        exact, found = (
            GaussianNB(solver=solver, **settings).fit(TABLE.assign(d=Y), Y) for solver in ("auto", "lbfgs")
        )
    assert_allclose(found.params_["var"], exact.params_["var"], rtol=1e-6)


def test_with_more_columns_than_rows_none_is_dropped():
    with pytest.warns(DegenerateFitWarning):
        assert (LDA().fit(WIDE, Y[:12]).coef_ != 0).all()


def test_tight_classes_far_apart_are_not_degenerate():
    rows = 1e-8 * X + Y[:, None]
    assert_allclose(QDA().fit(rows, Y).params_["Sigma"], 1e-16 * QDA().fit(X, Y).params_["Sigma"], rtol=1e-5)


def test_a_column_that_is_only_nearly_redundant_is_not_dropped_in_silence():
    start = 1.7e9 + 1e7 * X[:, 0]
    rows = np.column_stack([start, start + 5 + Y + X[:, 1] / 3, X[:, 2:]])
    with pytest.warns(DegenerateFitWarning, match="'x0', 'x1' are linearly dependent"):
        LDA().fit(rows, Y)
    durations = np.column_stack([start, rows[:, 1] - start, X[:, 2:]])
    expected = LogisticRegression().fit(durations, Y).predict_proba(durations)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        with pytest.warns(UserWarning, match="very nearly determine column 'x1'"):
            model = LogisticRegression().fit(rows, Y)
    assert_allclose(model.predict_proba(rows), expected, atol=1e-3)


def test_a_degenerate_fit_says_if_it_also_ran_out_of_steps():
    with pytest.warns(DegenerateFitWarning, match="where 3 steps stopped"):
        LogisticRegression(solver=solvers.LBFGS(max_iter=3)).fit(TABLE.assign(d=Y), Y)


def test_an_unlabelled_row_does_not_blow_up_a_variance_that_was_never_seen():
    rows = np.column_stack([X[:, :3] + 20 * Y[:, None], np.where(Y == 2, np.nan, X[:, 3])])
    labels = np.where(np.arange(150) == Y.argmin(), np.nan, Y)
    with pytest.warns(DegenerateFitWarning):
        assert GaussianNB().fit(rows, labels).params_["var"][2, 3] == pytest.approx(np.nanvar(rows[:, 3]))


def test_em_does_not_crawl_along_the_ridge_that_rare_levels_and_holes_make():
    random, rates = np.random.default_rng(1), 0.55 ** np.arange(7)
    y = (random.random(150) < 0.3).astype(int)
    table = pd.DataFrame(
        {name: random.choice(list("abcdefg"), 150, p=rates / rates.sum()) for name in "pqrs"}
    )
    flag = np.where(random.random(150) < 0.15 + 0.3 * y, "yes", "no").astype(object)
    flag[random.choice(150, 8, replace=False)] = None
    with pytest.warns(DegenerateFitWarning):
        model = QDA().fit(table.assign(flag=flag), y)
    assert model.report_.n_iter < 200  # Leaps of a fixed length take hundreds or thousands of steps.
