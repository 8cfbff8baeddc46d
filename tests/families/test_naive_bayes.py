"""Naive Bayes with a family for each column."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from examples import mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import naive_bayes

from gencls import NaiveBayes, priors, verify

TABLE, LABELS = mixed_table()
Y = np.arange(150) % 3
RNG = np.random.RandomState(0)
COUNTS = np.array(
    [RNG.multinomial(RNG.randint(1, 12), np.roll([0.4, 0.3, 0.1, 0.1, 0.05, 0.05], k)) for k in Y]
)


def test_the_diabetes_example():
    table = pd.DataFrame({"age": [25, 40, 35, 50, 45, 60], "exercise": ["Low", "Medium", "High"] * 2})
    model = NaiveBayes().fit(table, ["No", "Yes", "No", "Yes", "Yes", "No"])
    assert_allclose(model.params_["var"], [[650 / 3], [50 / 3]])
    assert model.levels_ == {"exercise": ["High", "Low", "Medium"]}
    assert_allclose(model.params_["probs_exercise"], [[2 / 3, 1 / 3, 0], [0, 1 / 3, 2 / 3]])
    assert model.predict_proba(pd.DataFrame({"age": [30], "exercise": ["Low"]}))[0, 1] == pytest.approx(
        0.00528935, abs=5e-9
    )


def test_each_family_contributes_its_own_density():
    model = NaiveBayes(families={"visits": "poisson"}).fit(TABLE, LABELS)
    for k, (_, rows) in enumerate(TABLE.groupby(LABELS)):
        expected = (
            np.log(1 / 3 * TABLE["colour"].map(rows["colour"].value_counts(normalize=True)))
            + stats.norm(rows["height"].mean(), rows["height"].std(ddof=0)).logpdf(TABLE["height"])
            + stats.bernoulli(rows["smoker"].mean()).logpmf(TABLE["smoker"])
            + stats.poisson(rows["visits"].mean()).logpmf(TABLE["visits"])
        )
        assert_allclose(model.predict_joint_log_proba(TABLE)[:, k], expected)
    assert model.report_.log_likelihood == pytest.approx(
        model.predict_joint_log_proba(TABLE)[range(150), Y].sum()
    )
    assert model.n_parameters_ == 2 + 3 * (2 + 2 + 1 + 1)


@pytest.mark.parametrize(
    ("family", "rows", "peer"),
    [
        ("categorical", COUNTS[:, :2].clip(0, 2), naive_bayes.CategoricalNB()),
        ("bernoulli", COUNTS > 0, naive_bayes.BernoulliNB()),
        ("multinomial", COUNTS, naive_bayes.MultinomialNB()),
        (None, scipy.sparse.csr_array(COUNTS), naive_bayes.MultinomialNB()),
    ],
)
def test_default_map_is_add_one_smoothing(family, rows, peer):
    model = NaiveBayes(method="map", families=family).fit(rows, Y)
    assert_allclose(model.predict_proba(rows), peer.fit(rows, Y).predict_proba(rows))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_matrix])
def test_multinomial_predictive_is_the_dirichlet_multinomial(form):
    joint = (
        NaiveBayes(method="bayes", families="multinomial")
        .fit(form(COUNTS), Y)
        .predict_joint_log_proba(form(COUNTS))
    )
    expected = stats.dirichlet_multinomial(2 + COUNTS[Y == 1].sum(0), COUNTS.sum(1)).logpmf(COUNTS)
    assert_allclose(joint[:, 1], np.log(1 / 3) + expected)


def test_one_more_row_adds_its_predictive_to_the_evidence():
    prior = priors.Conjugate(
        mean=0, kappa=1.0, nu=3.0, psi=1.0, poisson_shape=1.5, poisson_rate=0.5, level_concentration=0.5
    )
    model = NaiveBayes(method="bayes", prior=prior, families={"visits": "poisson"})
    after = model.fit(TABLE[:31], LABELS[:31]).log_evidence_
    model.fit(TABLE[:30], LABELS[:30])
    assert after - model.log_evidence_ == pytest.approx(model.predict_joint_log_proba(TABLE[30:31])[0, 0])
    only_visits = TABLE[:9].assign(height=np.nan, colour=None, smoker=None)
    expected = stats.nbinom(1.5 + TABLE["visits"][:30:3].sum(), 10.5 / 11.5).logpmf(only_visits["visits"])
    assert_allclose(model.predict_joint_log_proba(only_visits)[:, 0], np.log(1 / 3) + expected)


def test_a_wide_sparse_matrix_is_never_made_dense():
    n, d = 40_000, 200_000  # 64 GB if dense.
    y = np.arange(n) % 2
    rows = scipy.sparse.csr_array((np.ones(n), (np.arange(n), (2 * np.arange(n) + y) % d)), (n, d))
    assert NaiveBayes(method="map").fit(rows, y).score(rows, y) == 1


@pytest.mark.slow
def test_optax_recovers_the_gaussian_map_of_every_family():
    prior = priors.Gaussian(2.0)
    assert verify(NaiveBayes(method="map", prior=prior, families={"visits": "poisson"}), TABLE, LABELS).passed
    assert verify(NaiveBayes(method="map", prior=prior), scipy.sparse.csr_array(COUNTS), Y).passed


def test_an_impossible_row_goes_to_the_classes_with_the_fewest_zeros():
    table = pd.DataFrame({"u": list("aabbcc"), "v": list("pqpqrr"), "w": list("xxyyzz")})
    model = NaiveBayes().fit(table, list("AABBCC"), sample_weight=[1, 1, 3, 1, 1, 1])
    row = pd.DataFrame({"u": ["a"], "v": ["p"], "w": ["y"]})
    assert np.isneginf(model.predict_joint_log_proba(row)).all()
    assert_allclose(model.predict_proba(row), [[1 / 4, 3 / 4, 0]])


def test_levels_are_matched_by_label_and_unseen_ones_skipped():
    model = NaiveBayes().fit(TABLE, LABELS)
    reordered = TABLE.astype({"colour": pd.CategoricalDtype(["violet", "red", "blue", "green"])})
    assert_array_equal(model.predict_proba(reordered.iloc[:, ::-1]), model.predict_proba(TABLE))
    without = NaiveBayes().fit(TABLE.drop(columns="colour"), LABELS)
    assert_allclose(model.predict_proba(TABLE.assign(colour="violet")), without.predict_proba(TABLE))


def test_polars_gives_what_pandas_gives():
    table = TABLE.assign(
        colour=TABLE["colour"].mask(TABLE.index < 5), height=TABLE["height"].mask(TABLE.index > 140)
    )
    frame = pl.from_pandas(table).with_columns(pl.col("colour").cast(pl.Categorical))
    model = NaiveBayes().fit(frame, pl.Series(LABELS))
    assert_array_equal(model.predict_proba(frame), NaiveBayes().fit(table, LABELS).predict_proba(table))
    assert model.sample(4, random_state=0)[0].columns == frame.columns


def test_samples_have_the_original_columns_and_levels():
    model = NaiveBayes(families={"visits": "poisson"}).fit(TABLE.assign(site="north", flag=True), LABELS)
    rows, labels = model.sample(20_000, y="c", random_state=0)
    assert list(rows.columns) == [*TABLE.columns, "site", "flag"]
    assert (rows["smoker"].dtype, rows["visits"].dtype.kind, set(labels)) == (bool, "i", {"c"})
    assert (set(rows["site"]), set(rows["flag"])) == ({"north"}, {True})
    truth = TABLE[LABELS == "c"]
    assert (rows["colour"] == "blue").mean() == pytest.approx((truth["colour"] == "blue").mean(), abs=0.015)
    assert_allclose(rows[["smoker", "visits"]].mean(), truth[["smoker", "visits"]].mean(), rtol=0.02)


@pytest.mark.parametrize(
    ("families", "message"),
    [
        ({"weight": "gaussian"}, "names column 'weight'"),
        ({"height": "weibull"}, "must be one of 'gaussian'"),
        ({"height": "poisson"}, "'height' holds .* whole numbers"),
        ({"visits": "bernoulli"}, "'visits' holds .* only 0 and 1"),
        ({"colour": "bernoulli"}, "'colour' has 3 levels"),
        ({"colour": "gaussian"}, "'colour' is read as numbers"),
        ({"height": "multinomial", "visits": "multinomial"}, "'height' holds -.*Negative"),
    ],
)
def test_a_family_that_does_not_fit_is_refused(families, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayes(families=families).fit(TABLE, LABELS)
