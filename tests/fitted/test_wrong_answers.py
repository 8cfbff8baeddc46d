"""Scores, samples and programs that could once go wrong with no warning."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
import scipy.sparse
from examples import diagonal_program, mixed_table, overlapping, with_holes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp
from sklearn import discriminant_analysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer, roc_auc_score

import gencls
from gencls import LDA, QDA, Classifier, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes

X, Y = overlapping()


@pytest.mark.parametrize(
    "model",
    [QDA(), GaussianNB(), NaiveBayes(), LDA(method="bayes"), Classifier(diagonal_program)],
    ids=lambda model: type(model).__name__,
)
def test_decision_scores_are_free_of_the_density_of_x(model):
    joint = model.fit(X, Y).predict_joint_log_proba(X)
    assert_allclose(model.decision_function(X), joint - logsumexp(joint, 1, keepdims=True), atol=1e-10)


def test_linear_scores_stay_linear_even_for_a_row_with_holes():
    model, holed = LDA().fit(X, Y), X.copy()
    holed[:, 3] = np.nan
    for rows, columns in (X, X), (holed, X[:, :3]):
        scores = (
            discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr")
            .fit(columns, Y)
            .decision_function(columns)
        )
        assert_allclose(model.decision_function(rows), scores - scores.mean(1, keepdims=True), atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_impossible_class_has_a_finite_score(n_classes):
    labels = np.arange(60) % n_classes
    rows = pd.DataFrame({"x": X[:60, 0], "level": np.where(np.arange(60) < 30, "any", labels.astype(str))})
    model = NaiveBayes().fit(rows, labels)
    proba = model.predict_proba(rows)
    assert (proba == 0).any()
    assert np.isfinite(model.decision_function(rows)).all()
    if n_classes == 2:
        assert get_scorer("roc_auc")(model, rows, labels) == roc_auc_score(labels, proba[:, 1])
    else:
        assert_allclose(np.exp(model.decision_function(rows)), proba, atol=1e-15)


@pytest.mark.parametrize("model", [LDA(), QDA(), GaussianNB(), QDA(method="bayes")], ids=str)
def test_levels_are_sampled_at_their_class_rates_and_with_their_type(model):
    table, labels = mixed_table(n=1500)
    rows, drawn = model.fit(table, labels).sample(30_000, random_state=0)
    assert rows["smoker"].dtype == bool
    for column in "colour", "smoker":
        expected, found = (
            pd.crosstab(y, t[column], normalize="index") for t, y in ((table, labels), (rows, drawn))
        )
        assert_allclose(found, expected, atol=0.02)


def test_sampled_numbers_follow_the_sampled_levels():
    rng, labels = np.random.RandomState(0), np.arange(2000) % 2
    town = rng.choice(["ayr", "bath", "cork"], 2000, p=[0.1, 0.3, 0.6])
    table = pd.DataFrame({"town": town, "abroad": town == "cork"})
    table["rent"] = table["town"].map({"ayr": 0, "bath": 5, "cork": -3}) + labels + rng.normal(size=2000)
    rows, _ = LDA().fit(table, labels).sample(20_000, random_state=0)
    for statistic in "mean", "std":
        expected, found = (one.groupby("town", observed=True)["rent"].agg(statistic) for one in (table, rows))
        assert_allclose(found, expected, atol=0.08)
    assert_array_equal(rows["abroad"], rows["town"] == "cork")


def test_a_mixture_and_an_array_sample_booleans_too():
    flags = np.random.RandomState(0).rand(400, 2) < [0.1, 0.6]
    rows, _ = GaussianMixture(covariance_type="diag").fit(flags).sample(10_000, random_state=0)
    assert rows.dtype == bool
    assert_allclose(rows.mean(0), flags.mean(0), atol=0.02)


@pytest.mark.parametrize("method", ["map", "bayes"])
def test_documents_are_sampled_in_the_memory_that_they_need(method):
    rng, labels = np.random.RandomState(0), np.arange(200) % 4
    cells = np.repeat(np.arange(200), 30), rng.randint(20_000, size=6000)
    model = NaiveBayes(method=method).fit(
        scipy.sparse.csr_array((np.ones(6000), cells), (200, 20_000)), labels
    )
    tracemalloc.start()
    try:
        documents, _ = model.sample(3, random_state=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert documents.sum(1).tolist() == [30] * 3
    assert peak < 30 * model.params_["theta"].nbytes


def test_counts_beside_other_columns_are_sampled_at_their_rates():
    table, labels = mixed_table()
    table = table.assign(u=table["visits"] + 1, v=3)
    model = NaiveBayes(families={"u": "multinomial", "v": "multinomial"}).fit(table, labels)
    rows, _ = model.sample(10_000, y="c", random_state=0)
    own = table[labels == "c"]
    assert rows["u"].sum() / rows["v"].sum() == pytest.approx(own["u"].sum() / own["v"].sum(), rel=0.04)
    assert rows["height"].mean() == pytest.approx(own["height"].mean(), abs=0.1)


@pytest.mark.parametrize("ask", [lambda model: model.boundary(), lambda model: model.summary()])
@pytest.mark.parametrize("model", [GaussianNB(), LogisticRegression(method="map")], ids=str)
def test_a_boundary_or_summary_too_large_for_memory_is_refused(model, ask, monkeypatch):
    model.fit(X, Y)
    monkeypatch.setattr("gencls.compute.memory.memory_limit", lambda: 1000)
    with pytest.raises(MemoryError, match="params_"):
        ask(model)


def test_nothing_that_a_model_hands_out_or_was_given_can_change_it():
    shares = np.array([0.5, 0.3, 0.2])
    model = GaussianNB(method="bayes", class_prior=shares, predictive="average", random_state=0)
    twin = gencls.GaussianNB(**model.get_params() | {"class_prior": shares.copy()}).fit(with_holes(X), Y)
    model.partial_fit(with_holes(X), Y)
    shares[:] = 1 / 3
    for array in *model.draws_.values(), *model.params_.values(), model.classes_:
        array[...] = 0
    pd.testing.assert_frame_equal(model.summary(), twin.summary())
    assert_array_equal(model.predict(X), twin.predict(X))


def means_and_labels(y):
    mu = numpyro.sample("mu", dist.Normal(0, 5).expand([3, 2]).to_event())
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Categorical(jnp.ones(3) / 3), obs=y)
    return mu[y]


def site_for_each_column(X, y):
    mu = means_and_labels(y)
    with numpyro.plate("rows", len(y)):
        for j in 1, 0:
            numpyro.sample(f"column_{j}", dist.Normal(mu[:, j]), obs=None if X is None else X[:, j])


def density_as_factor(X, y):
    mu = means_and_labels(y)
    with numpyro.plate("rows", len(y)):
        numpyro.factor("density", dist.Normal(mu).log_prob(X).sum(1))


@pytest.mark.parametrize("program", [site_for_each_column, density_as_factor])
def test_a_program_is_generative_whatever_it_calls_its_sites(program):
    rows = X[:, :2]
    model = Classifier(program).fit(rows, Y)
    means = np.stack([rows[Y == k].mean(0) for k in range(3)])
    expected = logsumexp(stats.norm(means).logpdf(rows[:, None]).sum(2), 1) - np.log(3)
    assert_allclose(model.score_samples(rows), expected, atol=1e-6)
    if program is site_for_each_column:
        assert_allclose(model.sample(5000, y=0, random_state=0)[0].mean(0), means[0], atol=0.06)


def with_label(label):
    def program(X, y):
        w = numpyro.sample("w", dist.Normal(0, 10).expand([4]).to_event())
        with numpyro.plate("rows", len(y)):
            numpyro.sample("y", label(X, w), obs=y)

    return program


@pytest.mark.parametrize("labels", [Y > 0, X[:, 0] > 0], ids=["overlapping", "separated"])
def test_a_saturated_sigmoid_has_not_converged(labels):
    program = with_label(lambda X, w: dist.Bernoulli(jax.nn.sigmoid(X[:, 0] * w[0])))
    with pytest.warns(ConvergenceWarning, match="saturated"):
        assert not Classifier(program).fit(1e9 * X, labels).report_.converged


def fixed_plate(X, y):
    p = numpyro.sample("p", dist.Uniform())
    with numpyro.plate("rows", 150):
        numpyro.sample("y", dist.Bernoulli(p), obs=y)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (with_label(lambda X, w: dist.Bernoulli(logits=X @ w[:, None])), r"has shape \(n, n\)"),
        (with_label(lambda X, w: dist.Bernoulli(logits=X @ w[:3])), "the data has 4 numeric column"),
        (fixed_plate, "any number of rows"),
    ],
)
def test_a_wrong_shape_is_named(program, message):
    with pytest.raises(ValueError, match=message):
        Classifier(program).fit(X, Y > 0)


def too_few_means(X, y):
    mu = numpyro.sample("mu", dist.Normal(0, 5).expand([2]).to_event())
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Categorical(jnp.ones(3) / 3), obs=y)
        numpyro.sample("x", dist.Normal(mu[y]), obs=X[:, 0])


def observed_outside(X, y):
    numpyro.sample("first", dist.Normal(means_and_labels(y)[:, 0]), obs=X[:, 0])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("program", "message"),
    [
        (too_few_means, "out-of-bounds.*3 classes"),
        (lambda X, y: site_for_each_column(X[:, jnp.array([0, 7])], y), "out-of-bounds.*4 numeric column"),
        (observed_outside, "'first' for each row, but outside"),
    ],
)
def test_a_slip_that_jax_lets_pass_is_pointed_out(program, message):
    with pytest.warns(UserWarning, match=message):
        Classifier(program).fit(X, Y)
