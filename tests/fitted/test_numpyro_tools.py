"""A fit's program under NumPyro's own tools, and its predictive draws under ArviZ."""

import sys

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from examples import mixed_table, overlapping
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from numpyro.infer import MCMC, NUTS, Predictive, log_likelihood
from scipy.special import expit

import gencls
from gencls import QDA, GaussianMixture, LogisticRegression, NaiveBayes

TABLE, LABELS = mixed_table()
TABLE.index += 100
IS_A = (LABELS == "a").astype(int)


def test_text_becomes_named_indicators_or_codes():
    model, names = LogisticRegression().fit(TABLE, IS_A), ["height", "colour=green", "colour=red"]
    expected = pd.get_dummies(TABLE, prefix_sep="=")[[*names, "smoker", "visits"]].astype(float)
    pd.testing.assert_frame_equal(model.design_matrix(TABLE.iloc[:, ::-1]), expected)
    assert_array_equal(model.design_matrix(pl.DataFrame(TABLE.to_dict("list"))), expected)
    unseen = TABLE[:3].assign(colour=["red", "mauve", "blue"])
    assert_array_equal(model.design_matrix(unseen)["colour=red"], [1, np.nan, 0])
    assert_array_equal(NaiveBayes().fit(TABLE, LABELS).design_matrix(unseen)["colour"], [2, np.nan, 0])


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_the_design_matrix_is_a_copy(form):
    X, y = overlapping()
    given = form(X)
    design = LogisticRegression().fit(given, y).design_matrix(given)
    assert scipy.sparse.issparse(design) == scipy.sparse.issparse(given)
    found, own = (design.data, given.data) if scipy.sparse.issparse(given) else (design.to_numpy(), given)
    assert_array_equal(found, own)
    assert not np.shares_memory(found, own)


@pytest.mark.parametrize("kind", [LogisticRegression, pytest.param(QDA, marks=pytest.mark.slow)])
def test_numpyro_scores_the_rows_as_the_fit_did(kind):
    model = kind(method="map").fit(TABLE, IS_A)
    with jax.enable_x64(True):
        sites = log_likelihood(model.program_, model.params_, model.design_matrix(TABLE), IS_A, batch_ndims=0)
        total = sum(float(value.sum()) for value in sites.values())
    assert total == pytest.approx(model.report_.log_likelihood, rel=1e-9)


def test_numpyro_draws_labels_with_the_fit_s_probabilities():
    model = LogisticRegression(method="map").fit(TABLE, IS_A)
    repeated = {name: np.repeat(value[None], 4000, 0) for name, value in model.params_.items()}
    drawn = Predictive(model.program_, repeated)(jax.random.key(0), model.design_matrix(TABLE))["y"]
    assert_allclose(drawn.mean(0), model.predict_proba(TABLE)[:, 1], atol=0.035)


@pytest.mark.slow
def test_numpyro_s_own_sampler_finds_the_same_posterior():
    model = LogisticRegression(method="bayes", random_state=0).fit(TABLE, IS_A)
    design = model.design_matrix(TABLE)
    sampler = MCMC(NUTS(model.program_), num_warmup=500, num_samples=2000, progress_bar=False)
    sampler.run(jax.random.key(0), design, IS_A)
    draws = {name: np.asarray(value) for name, value in sampler.get_samples().items()}
    probabilities = expit(draws["coef"][:, 0] @ design.to_numpy().T + draws["intercept"])
    gaps = np.quantile(probabilities, [0.1, 0.9], 0) - np.array(model.predict_interval(TABLE, 0.8))[..., 1]
    assert np.abs(gaps).max() < 0.03


def test_replicated_labels_follow_each_draw_s_probabilities(tmp_path):
    X, y = overlapping()
    X[::10, 2] = np.nan
    model = gencls.GaussianNB(method="bayes", random_state=0).fit(X, y)
    exported, by_draw = model.to_arviz(posterior_predictive=True), model.predict_proba_draws(X)
    labels = exported["posterior_predictive"]["y"]
    assert labels.dims == ("chain", "draw", "row")
    assert_array_equal(exported["observed_data"]["y"], y)
    indicators = np.eye(3)[labels.to_numpy()]
    assert_allclose(indicators.mean((0, 1)), by_draw.mean((0, 1)), atol=0.035)
    # Labels drawn from the mean probabilities would have a slope of 0.
    spread = by_draw - by_draw.mean((0, 1))
    assert (indicators * spread).sum() / (spread**2).sum() == pytest.approx(1, abs=0.05)

    model.save(tmp_path / "model")
    loaded = gencls.load(tmp_path / "model")
    assert_array_equal(loaded.to_arviz(X, y, posterior_predictive=True)["posterior_predictive"]["y"], labels)
    with pytest.raises(ValueError, match=r"has not kept its rows.*to_arviz\(X, y, posterior_predictive"):
        loaded.to_arviz(posterior_predictive=True)


def test_a_mixture_replicates_its_rows():
    rng = np.random.default_rng(0)
    X = np.concatenate([rng.normal(size=(150, 2)), rng.normal(8, size=(50, 2))]) * [1, 100]
    exported = GaussianMixture(2, method="bayes", random_state=0).fit(X).to_arviz(posterior_predictive=True)
    rows = exported["posterior_predictive"]["x"]
    assert rows.dims == ("chain", "draw", "row", "feature")
    assert_allclose(exported["observed_data"]["x"], X)
    assert_allclose(rows.std(("chain", "draw", "row")), X.std(0), rtol=0.03)
    # Each replicate has its own share of the far component, so the binomial variance counts twice.
    far = (rows[..., 0] > 4).mean("row")
    assert float(far.mean()) == pytest.approx(0.25, abs=0.01)
    assert float(far.var()) == pytest.approx(2 * 0.25 * 0.75 / 200, rel=0.15)


def test_arviz_checks_the_labelled_rows():
    X, y = overlapping()
    known = np.arange(len(y)) % 4 > 0
    model = gencls.LDA(method="bayes", random_state=0).fit(X, np.where(known, y, np.nan))
    exported = model.to_arviz(posterior_predictive=True)
    assert_array_equal(exported["observed_data"]["y"], y[known])
    assert_array_equal(exported["posterior_predictive"]["labelled_row"], np.flatnonzero(known))
    arviz = sys.modules["arviz"]
    if arviz.__version__.startswith("0."):
        arviz.plot_ppc(exported, num_pp_samples=5, ax=(ax := Figure().add_subplot()))
        assert len(ax.lines) > 5
    else:
        assert "observed_dist" in arviz.plot_ppc_dist(exported, num_samples=5, backend="none").viz
