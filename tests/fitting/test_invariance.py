"""What must not change a probability."""

import numpy as np
import pandas as pd
import pytest
from examples import clusters, overlapping, with_holes
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import log_softmax
from sklearn.base import clone

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes

SUPERVISED = [
    kind(method=method) for kind in (LDA, QDA, GaussianNB, NaiveBayes) for method in ("mle", "map", "bayes")
]
SUPERVISED += [GaussianNB(shared_variance=True), LogisticRegression(), LogisticRegression(method="map")]
MIXTURES = [
    GaussianMixture(3, n_init=2, random_state=0),
    GaussianMixture(3, covariance_type="diag", method="map", n_init=2, random_state=0),
]
every_model = pytest.mark.parametrize(
    "model", SUPERVISED + MIXTURES, ids=lambda model: "".join(repr(model).split())
)
seeds = st.integers(0, 1000)
NEW = overlapping(seed=1001)[0][:20]


def rows_for(model, seed):
    return (clusters if isinstance(model, GaussianMixture) else overlapping)(seed)


def log_proba(model, X, y, new=NEW, weight=None):
    return clone(model).fit(X, y, weight).predict_log_proba(new)


def same(found, expected):
    assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def four(values):
    return st.lists(values, min_size=4, max_size=4).map(np.array)


@every_model
@given(seed=seeds, exponents=four(st.integers(-30, 30)), origins=four(st.sampled_from([0, -3, 1e4, 1e7])))
def test_units_and_origins(model, seed, exponents, origins):
    def moved(rows):
        return (rows + origins) * 10.0**exponents

    X, y = rows_for(model, seed)
    same(log_proba(model, moved(X), y, moved(NEW)), log_proba(model, X, y))


@pytest.mark.parametrize("model", [QDA(), LDA(method="map")], ids=repr)
def test_units_where_cells_and_labels_are_missing(model):
    def moved(rows):
        return rows * [1e4, 1e-6, 1, -1] + [1.7e9, 0, 0, 5]

    X, y = overlapping()
    X, y = with_holes(X), np.where(np.arange(150) % 4, y, np.nan)
    same(log_proba(model, moved(X), y, moved(with_holes(NEW))), log_proba(model, X, y, with_holes(NEW)))


def test_units_under_a_sampler():
    X, y = overlapping()
    model, scale = LogisticRegression(method="bayes", random_state=0), np.array([1e4, 1e-6, 1, 1])
    assert_allclose(
        np.exp(log_proba(model, X * scale + 1e9 * (scale > 1), y, NEW * scale + 1e9 * (scale > 1))),
        np.exp(log_proba(model, X, y)),
        atol=0.01,
    )


def test_dates_are_their_timestamps():
    X, y = overlapping()
    table = (
        pd.DataFrame(X)
        .assign(when=pd.Timestamp("2024-03-01") + pd.to_timedelta(X[:, 0], unit="D"))
        .drop(columns=0)
    )
    same(log_proba(QDA(), table, y, table), log_proba(QDA(), X, y, X))


@every_model
@given(
    seed=seeds,
    value=st.sampled_from([0, 0.1, -1.7e9]),
    later=st.sampled_from([5.0, np.nan, 1e300]),
    at=st.integers(0, 4),
)
def test_a_constant_column_whatever_it_holds_later(model, seed, value, later, at):
    X, y = rows_for(model, seed)
    same(
        log_proba(model, np.insert(X, at, value, 1), y, np.insert(NEW, at, later, 1)), log_proba(model, X, y)
    )


@pytest.mark.parametrize("model", [LDA(), QDA(), LogisticRegression()], ids=repr)
@given(seed=seeds, mix=four(st.integers(-3, 3)), at=st.integers(0, 4))
def test_a_redundant_column(model, seed, mix, at):
    def widened(rows):
        return np.insert(rows, at, rows @ mix + 7, 1)

    X, y = overlapping(seed)
    same(log_proba(model, widened(X), y, widened(NEW)), log_proba(model, X, y))


def test_a_redundant_column_still_has_its_parameters():
    X, y = overlapping()
    X = np.column_stack([X, X.sum(1), np.full(150, 2.0)])
    params = QDA().fit(X, y).params_
    assert_allclose(params["mu"][1], X[y == 1].mean(0))
    assert_allclose(params["Sigma"][1], np.cov(X[y == 1].T, ddof=0), atol=1e-12)


@every_model
@given(seed=seeds)
def test_weights_are_copies_in_any_order(model, seed):
    X, y = rows_for(model, seed)
    rng = np.random.RandomState(seed)
    weight = rng.permutation(np.arange(150) % 4)
    copies = rng.permutation(np.repeat(np.arange(150), weight))
    X[weight == 0], y[weight == 0] = np.inf, 99
    same(log_proba(model, X, y, weight=weight), log_proba(model, X[copies], y[copies]))


@every_model
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_narrow_types_give_float64_s_answer(model, dtype):
    X, y = rows_for(model, 0)
    X = np.asfortranarray((100 * X + 20_000).astype(dtype))
    assert_allclose(
        log_proba(model, X, y, X[:20]),
        log_proba(model, X.astype(float), y, X[:20].astype(float)),
        rtol=1e-9,
        atol=1e-9,
    )


@pytest.mark.parametrize(
    "model", [*SUPERVISED[:12], QDA(method="bayes", predictive="average", random_state=0)], ids=repr
)
def test_class_prior_only_shifts_the_log_odds(model):
    X, y = overlapping()
    plain, class_prior = clone(model).fit(X[:100], y[:100]), np.array([0.7, 0.1, 0.2])
    shifted = clone(model).set_params(class_prior=class_prior).fit(X[:100], y[:100])
    expected = log_softmax(plain.predict_log_proba(NEW) + np.log(class_prior / plain.params_["pi"]), 1)
    assert_allclose(shifted.predict_log_proba(NEW), expected, atol=1e-12)
    assert_allclose(shifted.params_["pi"], class_prior)
    assert_allclose(shifted.params_["mu"], plain.params_["mu"])


@pytest.mark.parametrize("model", [LDA(), LogisticRegression()], ids=repr)
@pytest.mark.parametrize("distance", [100, 1e12])
def test_log_probabilities_far_into_the_tails(model, distance):
    X, y = overlapping()
    model.fit(X, y > 0)
    far = distance * model.coef_ / (model.coef_**2).sum()
    log_odds = distance + model.intercept_[0]
    assert_allclose(model.predict_log_proba(far), [[-log_odds, -np.exp(-log_odds)]], rtol=1e-9)


def test_thousands_of_features():
    rng, y = np.random.RandomState(0), np.arange(40) % 2
    X = rng.normal(size=(40, 5000)) + y[:, None]
    joint = np.column_stack(
        [stats.norm(X[y == k].mean(0), X[y == k].std(0)).logpdf(X).sum(1) for k in (0, 1)]
    )
    model = GaussianNB().fit(X, y)
    assert_allclose(model.predict_log_proba(X), log_softmax(joint, 1), rtol=1e-10)
    assert_allclose(model.predict_proba(X).sum(1), 1, rtol=1e-15)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, np.float64])
def test_a_total_taken_in_float32_is_redundant_in_any_container(form):
    X, y = overlapping()
    X = X.astype(np.float32)
    rows = form(np.column_stack([X, X.sum(1)]))
    same(log_proba(QDA(), rows, y, rows), log_proba(QDA(), X, y, X))


def test_under_huge_weights_the_posterior_is_the_mle():
    X, y = overlapping()
    weight = 1e14 * (1 + y)
    same(log_proba(QDA(method="bayes"), X, y, weight=weight), log_proba(QDA(), X, y, weight=weight))
