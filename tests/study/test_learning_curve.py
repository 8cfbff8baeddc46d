"""Batched fits must give what single fits give, and leave to those whatever is irregular."""

from functools import wraps

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn import discriminant_analysis, linear_model
from sklearn.dummy import DummyClassifier
from sklearn.metrics import brier_score_loss, log_loss

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, compare, learning_curve
from gencls.estimators.base import Estimator
from gencls.fitting import many
from gencls.priors import Conjugate, Gaussian

# Every test has two numeric columns and up to 32 rows on either side, so that they share compiled code.
rng = np.random.default_rng(0)
y = np.arange(90) % 3
X = (rng.normal(size=(90, 2)) + np.eye(3, 2)[y]) * [0.5, 3] + [2, -1]
WEIGHTS = rng.uniform(0.3, 3, 90)
CURVE = {"train_sizes": [15, 30], "folds": 3}
SCORES = ["accuracy", "log_loss", "brier"]


@pytest.fixture
def single_fits(monkeypatch):
    """Batches even a few fits, and lists the row counts of those that were fitted alone."""
    sizes, fit = [], Estimator.fit

    @wraps(fit)
    def counting(self, X, *arguments, **keywords):
        sizes.append(len(X))
        return fit(self, X, *arguments, **keywords)

    monkeypatch.setattr(Estimator, "fit", counting)
    monkeypatch.setattr(many, "FEWEST_FITS", 1)
    return sizes


@pytest.fixture
def both_ways(single_fits, monkeypatch):
    """Checks a curve against single fits. Returns it, and how many of its fits were left to those."""

    def run(estimator, X=X, y=y, **options):
        single_fits.clear()
        batched = learning_curve(estimator, X, y, **CURVE | options)
        left = len(single_fits)
        with monkeypatch.context() as patch:
            patch.setattr(many, "FEWEST_FITS", np.inf)
            alone = learning_curve(estimator, X, y, **CURVE | options)
        assert len(single_fits) == left + len(alone)
        tolerance = 1e-6 if isinstance(estimator, LogisticRegression) else 1e-9
        pd.testing.assert_frame_equal(batched, alone, rtol=tolerance, atol=1e-12)
        return batched, left

    return run


def training_sets(X, y, **options):
    seen = []

    class Spy(DummyClassifier):
        def fit(self, X, y):
            seen.append((X, y))
            return super().fit(X, y)

    learning_curve(Spy(), X, y, **options)
    return seen


@pytest.mark.parametrize(
    ("estimator", "oracle", "tolerance"),
    [
        (LDA(), discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr"), 1e-9),
        (
            LogisticRegression(method="map", prior=Gaussian(0.5)),
            linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12),
            1e-6,
        ),
    ],
)
def test_hundreds_of_fits_run_in_batches_and_match_scikit_learn(monkeypatch, estimator, oracle, tolerance):
    options = {"train_sizes": [14, 31], "repeats": 100, "test": (X[60:], y[60:])}
    monkeypatch.delattr(Estimator, "fit")
    curve = learning_curve(estimator, X[:60], y[:60], **options)
    assert curve.columns.tolist() == ["n_train", "repeat", "fold", *SCORES, "status", "note"]
    assert curve["n_train"].tolist() == [14] * 100 + [31] * 100
    assert curve["repeat"].tolist() == [*range(100)] * 2
    assert (curve["status"] == "ok").all()
    for fit, rows in list(enumerate(training_sets(X[:60], y[:60], **options)))[::11]:
        proba = np.exp(log_softmax(oracle.fit(*rows).decision_function(X[60:]), 1))
        want = [oracle.score(X[60:], y[60:]), log_loss(y[60:], proba), brier_score_loss(y[60:], proba)]
        np.testing.assert_allclose(curve.loc[fit, SCORES].astype(float), want, rtol=tolerance)


@pytest.mark.parametrize(
    "estimator",
    [
        QDA(),
        GaussianNB(method="map", prior=Gaussian(0.3)),
        GaussianNB(method="map", prior=Gaussian(2, standardize=True)),
        LDA(method="map", prior=Conjugate(mean=1, psi=[2, 5], class_concentration=3)),
        QDA(method="bayes"),
        LogisticRegression(method="map"),
    ],
    ids=str,
)
def test_a_batch_equals_single_fits_with_weights_and_unequal_folds(both_ways, estimator):
    assert both_ways(estimator, X[1:], y[1:], sample_weight=WEIGHTS[1:])[1] == 0


@pytest.mark.slow
def test_separated_classes_are_left_to_single_fits(both_ways):
    curve, left = both_ways(LogisticRegression(fit_intercept=False), X - [2, -1], y == 0, train_sizes=[3, 30])
    assert 0 < left == (curve["status"] == "degenerate").sum() < len(curve)


def test_singular_covariances_are_left_to_single_fits(both_ways):
    for estimator, too_few in (QDA(), 8), (GaussianNB(method="map", prior=Gaussian(1)), 5):
        curve, left = both_ways(estimator, train_sizes=[too_few, 30])
        assert curve["status"].tolist() == ["degenerate"] * 3 + ["ok"] * 3
        assert left == 3


@pytest.mark.parametrize(
    "second",
    [np.full(90, 0.1), 3 * X[:, 0] + 1, X[:, 0] + 1e-5 * X[:, 1], 1e9 + X[:, 1], 1e-150 * X[:, 1]],
    ids=["constant", "redundant", "nearly redundant", "far off", "too small"],
)
def test_awkward_columns_are_left_to_single_fits(both_ways, second):
    assert both_ways(LDA(), np.column_stack([X[:, 0], second]))[1] == 6


def test_a_subset_that_lacks_a_level_is_left_to_a_single_fit(both_ways):
    # The first level has no dummy, so without it no column is constant, and this prior has an answer.
    colours = pd.DataFrame({"colour": np.where(np.arange(90) < 4, "blue", rng.choice(["green", "red"], 90))})
    options = {"repeats": 5, "folds": None, "test": (colours[60:], y[60:]), "train_sizes": [16, 31]}
    lacking = [rows.shape[1] < 2 for rows, _ in training_sets(colours, y, **CURVE | options)]
    assert 0 < both_ways(LDA(method="map"), colours, **options)[1] == sum(lacking) < 10


def test_missing_cells_and_labels_are_left_to_single_fits(both_ways):
    holed = X.copy()
    holed[0, 0] = np.nan
    assert 2 <= both_ways(LogisticRegression(method="map"), holed, train_sizes=[6, 12])[1] < 6
    assert both_ways(LogisticRegression(method="map"), y=np.where(np.arange(90) < 3, np.nan, y))[1] == 0
    assert both_ways(GaussianNB(), y=np.where(np.arange(90) < 2, np.nan, y))[1] == 6


def test_a_tied_row_is_left_to_a_single_fit(both_ways):
    mirrored, labels = np.vstack([X[:10], -X[:10], X[10:20] + 9]), np.repeat([0, 1, 2], 10)
    options = {"train_sizes": [30], "folds": None}
    assert both_ways(LDA(), mirrored, labels, test=([[0.0, 0.0]], [0]), **options)[1] == 1
    assert both_ways(LDA(), mirrored, labels, test=([[0.1, 0.0]], [0]), **options)[1] == 0


@pytest.mark.parametrize(
    "estimator",
    [
        LDA(class_prior=[0.8, 0.1, 0.1]),
        LDA(solver="nuts"),
        LDA(method="map", prior=Conjugate(poisson_shape=2)),
        LDA(method="map", prior=Conjugate(mean=[1, 2, 3])),
        LogisticRegression(fit_intercept="no"),
        LogisticRegression(method="map", prior=Conjugate()),
        LDA(method="map", prior=Gaussian(1, penalize_intercept=True)),
        type("Subclass", (LDA,), {})(),
    ],
    ids=str,
)
def test_other_settings_are_left_to_single_fits(both_ways, estimator):
    assert both_ways(estimator, train_sizes=[30])[1] == 3


def test_a_handful_of_fits_compiles_no_batch(monkeypatch):
    monkeypatch.delattr(many, "in_parallel")
    assert (learning_curve(LDA(), X, y, **CURVE)["status"] == "ok").all()


def test_small_fits_get_their_own_shape_only_when_they_are_many():
    for n_small, shapes in (10, [4096]), (5000, [4096, 32]):
        sizes = np.r_[4000, [20] * n_small]
        groups = dict(many._by_padded_size(np.arange(len(sizes)), sizes, cells_per_row=10))
        assert list(groups) == shapes
        assert sorted(np.concatenate(list(groups.values()))) == [*range(len(sizes))]
        assert all(sizes[fits].max() <= shape for shape, fits in groups.items())


def test_compare_averages_the_same_fits(single_fits):
    options = CURVE | {"train_sizes": [8, 30], "sample_weight": WEIGHTS[1:], "random_state": 4}
    curves = compare(X[1:], y[1:], models="qda", methods="mle", **options).curves
    assert 8 in single_fits
    assert 30 not in single_fits
    means = learning_curve(QDA(), X[1:], y[1:], **options).groupby("n_train")[SCORES].mean()
    np.testing.assert_allclose(curves[SCORES], means, rtol=1e-12)
    assert curves["status"].tolist() == ["degenerate", "ok"]


def test_a_mixture_is_scored_by_density():
    curve = learning_curve(GaussianMixture(n_init=1), X, train_sizes=[1.0], test=X)
    want = -np.log(2 * np.pi * np.e) - np.linalg.slogdet(np.cov(X.T, ddof=0))[1] / 2
    assert curve["log_density"].tolist() == pytest.approx([want])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"estimator": "lda"}, TypeError, "estimator object"),
        ({"estimator": LDA(method="ml")}, ValueError, "method must be"),
        ({"y": None}, ValueError, "needs class labels"),
        ({"train_sizes": None}, ValueError, "needs train_sizes"),
    ],
)
def test_bad_arguments_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        learning_curve(**{"estimator": LDA(), "X": X, "y": y} | CURVE | options)
