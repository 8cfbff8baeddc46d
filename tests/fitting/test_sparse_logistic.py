"""Logistic regression on sparse X, beside the dense matrix and scikit-learn."""

import pickle
import re
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from numpyro.infer.util import log_likelihood
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn import linear_model
from sklearn.base import clone

import gencls
from gencls import DegenerateFitWarning, LogisticRegression, priors, solvers
from gencls.analytic import sparse_separation

RNG = np.random.default_rng(0)
DENSE = RNG.poisson(0.3, (400, 8)) * np.array([1, 1, 1e-3, 1, 1e3, 0, 1, 1.0])
DENSE[:, 6], DENSE[:, 7] = 0.1, 1e6 + RNG.normal(size=400)  # A constant, and a far origin.
Y = (DENSE[:, :3] / DENSE[:, :3].std(0) + RNG.gumbel(size=(400, 3))).argmax(1)
WEIGHT = RNG.integers(4, size=400) / 2


@pytest.fixture(autouse=True)
def no_matrix_is_small(monkeypatch):
    """Or the fit would work on a dense copy."""
    monkeypatch.setattr(
        "gencls.data.dataset.Dataset.is_small", property(lambda data: data.schema.container != "sparse")
    )


def wide(n=1500, d=30_000):
    rng = np.random.default_rng(1)
    X = scipy.sparse.csr_array(
        (rng.random(20 * n), (np.arange(20 * n) % n, rng.integers(d, size=20 * n))), (n, d)
    )
    return X, rng.random(n) < expit(X @ rng.normal(size=d))


@pytest.mark.parametrize(
    ("model", "labels", "columns"),
    [
        (LogisticRegression(), Y > 0, 8),
        (LogisticRegression(method="map"), Y, 8),
        (LogisticRegression(method="map", prior=priors.Gaussian(2.0, penalize_intercept=True)), Y > 0, 7),
        (LogisticRegression(method="map", prior=priors.Gaussian(2.0), fit_intercept=False), Y > 0, 7),
    ],
    ids=["mle", "three classes", "penalised intercept", "no intercept"],
)
def test_the_answers_are_those_of_the_dense_matrix(model, labels, columns, tmp_path):
    rows = DENSE[:, :columns]
    X = scipy.sparse.csc_matrix(rows)
    found, expected = clone(model).fit(X, labels, WEIGHT), clone(model).fit(rows, labels, WEIGHT)
    assert found.report_.converged
    assert_frame_equal(found.summary(), expected.summary(), rtol=1e-6)
    assert_allclose(found.boundary().b, expected.boundary().b, rtol=1e-6)
    assert_allclose(found.predict_interval(X[:20]), expected.predict_interval(rows[:20]), atol=1e-6)
    found.save(tmp_path / "model")
    for fitted in found, expected, gencls.load(tmp_path / "model"), pickle.loads(pickle.dumps(found)):
        for given in X, rows:
            assert_allclose(fitted.predict_proba(given), expected.predict_proba(rows), atol=1e-8)
    assert gencls.verify(model, X, labels, WEIGHT)


def test_wide_rows_are_never_made_dense_and_reach_scikit_learn_s_optimum():
    X, y = wide()
    model = LogisticRegression(method="map", prior=priors.Gaussian(0.5))
    tracemalloc.start()
    try:
        found = model.fit(X, y).predict_proba(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1]  # An eighth of the dense matrix.
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y)
    assert_allclose(found, peer.predict_proba(X), atol=1e-7)
    assert gencls.verify(model, X, y)
    sites = model.params_ | {"coef": model.coef_[:, np.unique(X.indices)]}  # An empty column has none.
    of_rows = log_likelihood(model.program_, sites, X, y.astype(int), batch_ndims=0)["y"]
    assert float(of_rows.sum()) == pytest.approx(model.report_.log_likelihood, rel=1e-4)
    with pytest.warns(UserWarning, match=r"no standard errors\. It has [\d,]+ parameters"):
        assert model.summary()["std_error"].isna().all()
    with pytest.raises(ValueError, match=r"no intervals\. It has [\d,]+ parameters.*Use fewer columns"):
        model.predict_interval(X)


def test_a_posterior_too_large_is_refused_at_once():
    with pytest.raises(ValueError, match=r"too large to sample.*method='map'"):
        LogisticRegression(method="bayes").fit(*wide())


def test_a_small_posterior_is_that_of_the_dense_matrix():
    model = LogisticRegression(method="bayes", solver=solvers.Laplace(draws=200), random_state=0)
    X = scipy.sparse.csr_array(DENSE)
    found, expected = clone(model).fit(X, Y), clone(model).fit(DENSE, Y)
    assert_allclose(found.predict_proba(X), expected.predict_proba(DENSE), atol=1e-7)
    assert_allclose(found.predict_interval(X), expected.predict_interval(DENSE), atol=1e-7)


def test_a_redundant_column_is_left_out():
    rows = np.column_stack([DENSE, DENSE[:, 0] - 2 * DENSE[:, 1]])
    found = LogisticRegression().fit(scipy.sparse.csr_array(rows), Y > 0, WEIGHT)
    assert_allclose(found.coef_[0], [*LogisticRegression().fit(DENSE, Y > 0, WEIGHT).coef_[0], 0], rtol=1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_cell_is_named(bad):
    rows = DENSE.copy()
    rows[5, 3] = bad
    model = LogisticRegression().fit(scipy.sparse.csr_array(DENSE), Y > 0, WEIGHT)
    for use in model.predict, lambda X: model.fit(X, Y):
        with pytest.raises(ValueError, match=r"Column 3 holds .* in row 5"):
            use(scipy.sparse.csr_array(rows))


@pytest.mark.parametrize(
    ("is_hidden", "reason"), [(False, "from the rest by column 'x3'"), (True, "by columns 'x[03]', 'x[03]'$")]
)
def test_separation_is_reported(is_hidden, reason):
    rows = DENSE.copy()
    rows[:, 3] = ((np.arange(400) < 30) & (Y > 0)) + is_hidden * rows[:, 0]
    with pytest.warns(DegenerateFitWarning):
        found = LogisticRegression().fit(scipy.sparse.csr_array(rows), Y > 0)
    assert re.search(reason, found.report_.degenerate)


@pytest.mark.parametrize(
    ("last_rows", "theta", "is_separated"),
    [
        ([[40, 0], [40, 0]], [1, 0], False),
        ([[40, 1], [40, 2]], [1, 5], True),
        ([[40, 1], [40, 2]], [1, -5], True),
        ([[40, 1], [40, -2]], [1, 0], False),
    ],
    ids=["no free direction", "along the fit", "against the fit", "free but no gain"],
)
def test_settled_rows_are_separated_only_by_a_direction_that_lowers_none(last_rows, theta, is_separated):
    design = scipy.sparse.csr_array(np.array([[1.0, 0], [1, 0], [1, 0], *last_rows]))
    found = sparse_separation.direction(design, np.array([0, 1, 1, 1, 1]), np.array([[0.0, 0], theta]))
    assert (found is not None) == is_separated
    if is_separated:
        assert abs(found[1, 0]) < 1e-9 < found[1, 1]
