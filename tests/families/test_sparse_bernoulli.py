"""Bernoulli columns in a sparse matrix, and smoothing that is chosen by evidence."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from examples import assert_same_fit, mixed_table, with_holes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.utils import get_tags

import gencls
from gencls import NaiveBayes, priors, verify

Y = np.arange(150) % 3
RNG = np.random.RandomState(1)
FLAGS = (RNG.rand(150, 6) < 0.15 + 0.5 * np.eye(3, 6)[Y]).astype(float)
HOLED, SOME_LABELS, WEIGHT = with_holes(FLAGS), np.where(np.arange(150) % 4, Y, np.nan), RNG.rand(150) + 0.1
EVIDENCE = priors.Conjugate(level_concentration="evidence")
sparse = scipy.sparse.csr_array


def bernoulli(**settings):
    return NaiveBayes(families="bernoulli", random_state=0, **settings)


def test_the_default_map_is_scikit_learn_s_even_with_a_word_that_never_occurs():
    X = sparse(FLAGS * [1, 1, 1, 1, 1, 0], dtype=bool)
    model, peer = bernoulli(method="map").fit(X, Y, WEIGHT), BernoulliNB().fit(X, Y, WEIGHT)
    assert_allclose(model.params_["p"], np.exp(peer.feature_log_prob_))
    for rows in sparse(FLAGS), FLAGS:
        assert_allclose(model.predict_joint_log_proba(rows), peer.predict_joint_log_proba(rows))
    assert get_tags(model).input_tags.sparse


@pytest.mark.parametrize(
    ("method", "y"), [("mle", Y), ("bayes", Y), ("map", SOME_LABELS), ("bayes", SOME_LABELS)]
)
def test_stored_holes_and_missing_labels_give_the_dense_fit(method, y):
    weight = np.where(np.isnan(y), 1, WEIGHT)
    found, expected = (bernoulli(method=method).fit(X, y, weight) for X in (sparse(HOLED), HOLED))
    assert_same_fit(found, expected, HOLED, 1e-8)
    assert_allclose(found.predict_proba(sparse(HOLED)), expected.predict_proba(HOLED), atol=1e-8)
    assert_array_equal(found.impute(HOLED), expected.impute(HOLED))


def test_a_word_in_every_row_of_a_class_cannot_be_absent():
    X = np.where((Y == 0)[:, None] & (np.arange(6) == 0), 1, FLAGS)
    model = bernoulli().fit(sparse(X), Y, WEIGHT)
    assert_array_equal(np.isneginf(model.predict_joint_log_proba(sparse(X))[:, 0]), X[:, 0] == 0)


def test_it_streams_through_a_file_and_samples_sparse_rows(tmp_path):
    X, model = sparse(HOLED), bernoulli(method="map")
    expected = clone(model).fit(X, Y)
    for k in 2, 0, 1:
        model.partial_fit(X[Y == k], Y[Y == k]).save(tmp_path / "model")
        model = gencls.load(tmp_path / "model")
    assert_same_fit(model, expected, X)
    pd.testing.assert_frame_equal(model.summary(), expected.summary())
    rows, _ = model.sample(10_000, y=1, random_state=0)
    assert scipy.sparse.issparse(rows)
    assert_allclose(rows.mean(0), model.params_["p"][1], atol=0.02)


def test_a_wide_matrix_is_never_made_dense(tmp_path):
    n, d = 40_000, 200_000  # 64 GB if dense.
    y = np.arange(n) % 2
    rows = sparse((np.ones(n), (np.arange(n), (2 * np.arange(n) + y) % d)), (n, d))
    bernoulli(method="map").partial_fit(rows, y).save(tmp_path / "model")
    model = gencls.load(tmp_path / "model")
    assert model.score(rows, y) == 1
    assert model.sample(10, random_state=0)[0].nnz < 1000


def test_a_count_or_another_family_is_refused():
    counts = FLAGS.copy()
    counts[7, 3] = 2
    for use in lambda X: bernoulli().fit(X, Y), bernoulli().fit(sparse(FLAGS), Y).predict:
        with pytest.raises(ValueError, match=r"Column 3 holds 2 in row 7\. .* Use X > 0"):
            use(sparse(counts))
    for families in "gamma", {0: "bernoulli"}:
        with pytest.raises(TypeError, match="one bernoulli or multinomial block"):
            NaiveBayes(families=families).fit(sparse(FLAGS), Y)


@pytest.mark.slow
def test_optax_on_the_sparse_program_meets_em():
    assert verify(bernoulli(method="map", prior=priors.Gaussian(2.0)), sparse(HOLED), SOME_LABELS).passed


def test_smoothing_by_evidence_maximises_the_dirichlet_multinomial():
    counts = RNG.poisson(RNG.gamma(0.4, 0.1, (3, 40))[Y])
    totals = np.eye(3, dtype=int)[Y].T @ counts
    alpha = optimize.minimize_scalar(
        lambda a: -stats.dirichlet_multinomial(np.full(40, a), totals.sum(1)).logpmf(totals).sum(),
        bounds=(0.01, 10),
        options={"xatol": 1e-9},
    ).x
    assert alpha < 1
    expected = np.exp(MultinomialNB(alpha=alpha).fit(counts, Y).feature_log_prob_)
    for method in "map", "bayes":  # The mode is the posterior mean.
        model = NaiveBayes(method=method, prior=EVIDENCE).fit(sparse(counts), Y)
        assert_allclose(model.params_["theta"], expected, rtol=1e-6)


def test_one_smoothing_serves_all_discrete_columns_in_a_stream_and_a_file(tmp_path):
    X, y = mixed_table()
    model = NaiveBayes(method="bayes", prior=EVIDENCE).partial_fit(X[:50], y[:50]).partial_fit(X[50:], y[50:])
    model.save(tmp_path / "model")
    loaded = gencls.load(tmp_path / "model")
    assert loaded.prior == EVIDENCE
    (found,) = {float(block.concentration) for block in loaded.program_.prior.blocks[1:]}
    less, same, more = (
        NaiveBayes(method="bayes", prior=priors.Conjugate(level_concentration=found * factor)).fit(X, y)
        for factor in (0.99, 1, 1.01)
    )
    assert loaded.log_evidence_ == pytest.approx(same.log_evidence_)
    assert same.log_evidence_ > max(less.log_evidence_, more.log_evidence_)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [("aaaabbbb", 0.01), ("abababab", 1000), ("ab", 1)],
    ids=["pure", "even", "silent"],
)
def test_smoothing_by_evidence_stays_within_its_bounds(levels, expected):
    y = np.repeat([0, 1], len(levels) // 2)
    model = NaiveBayes(method="bayes", prior=EVIDENCE).fit(pd.DataFrame({"level": list(levels)}), y)
    assert model.program_.prior.blocks[0].concentration == pytest.approx(expected)


def test_smoothing_by_evidence_needs_a_discrete_column_and_its_own_name():
    with pytest.raises(ValueError, match="no column of that family"):
        NaiveBayes(method="map", prior=EVIDENCE).fit(FLAGS, Y)
    with pytest.raises(ValueError, match=r"level_concentration must be .*'evidence'"):
        priors.Conjugate(level_concentration="auto")
