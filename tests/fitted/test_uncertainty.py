"""Draws and intervals of the probabilities, beside formulas worked by hand and SciPy's densities."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from examples import clusters, overlapping, with_holes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, softmax
from sklearn import linear_model

import gencls
from gencls import LDA, QDA, Classifier, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes, priors
from gencls.fitted import uncertainty

X, Y = overlapping()
DESIGN = np.c_[X, np.ones(len(X))]
WEIGHT = np.random.RandomState(0).randint(1, 4, len(X))
# 10 of 40 unexposed rows and 18 of 30 exposed ones are cases.
EXPOSED = pd.DataFrame({"exposed": np.repeat([False, True], [40, 30])})
IS_CASE = np.repeat([1, 0, 1, 0], [10, 30, 18, 12])


def wald(log_odds, variance, level=0.95):
    return expit(stats.norm.interval(level, log_odds, np.sqrt(variance)))


def second_class(model, rows, level=0.95):
    lower, upper = model.predict_interval(rows, level)
    assert_allclose([lower[:, 0], upper[:, 0]], [1 - upper[:, 1], 1 - lower[:, 1]], atol=1e-12)
    return np.array([lower[:, 1], upper[:, 1]])


def logistic_wald(lam, level=0.95):
    peer = linear_model.LogisticRegression(C=1 / (2 * lam) if lam else 1e20, solver="newton-cg", tol=1e-12)
    log_odds = peer.fit(X, Y > 0, WEIGHT).decision_function(X)
    information = DESIGN.T * (WEIGHT * expit(log_odds) * expit(-log_odds)) @ DESIGN
    covariance = np.linalg.inv(information + 2 * lam * np.diag([1, 1, 1, 1, 0]))
    return wald(log_odds, (DESIGN @ covariance * DESIGN).sum(1), level)


def logistic_program(X, y):
    theta = numpyro.sample("theta", dist.Normal(0, 10).expand([5]).to_event())
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Bernoulli(logits=X @ theta[:-1] + theta[-1]), obs=y)


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize(
    ("model", "lam"),
    [
        (LogisticRegression(), 0),
        (LogisticRegression(method="map", prior=priors.Gaussian(3.0)), 3),
        (Classifier(logistic_program), 0),
    ],
    ids=["mle", "map", "own program"],
)
def test_two_classes_get_the_wald_interval_of_the_log_odds(model, lam, tmp_path):
    model.fit(X, Y > 0, WEIGHT).save(tmp_path / "model")
    loaded, expected = (
        gencls.load(tmp_path / "model", getattr(model, "program", None)),
        logistic_wald(lam, 0.9),
    )
    for fitted in model, loaded:
        assert_allclose(second_class(fitted, X, 0.9), expected, atol=1e-6)
    draws = loaded.predict_proba_draws(X)
    assert draws.shape == (1, 4096, 150, 2)
    assert_allclose(np.quantile(draws[0, :, :, 1], [0.05, 0.95], 0), expected, atol=0.005)


def test_three_classes_get_the_quantiles_under_the_inverse_information():
    model = LogisticRegression().fit(X, Y)
    p = model.predict_proba(X)[:, 1:]
    by_row = p[:, :, None] * (np.eye(2) - p[:, None])
    information = np.einsum("ijk,ia,ib->jakb", by_row, DESIGN, DESIGN).reshape(10, 10)
    errors = np.random.default_rng(0).multivariate_normal(np.zeros(10), np.linalg.inv(information), 100_000)
    scores = model.predict_log_proba(X[:10]) + np.pad(
        DESIGN[:10] @ errors.reshape(-1, 2, 5).mT, [(0, 0), (0, 0), (1, 0)]
    )
    expected = np.quantile(softmax(scores, -1), [0.025, 0.975], 0)
    assert_allclose(model.predict_interval(X[:10]), expected, atol=0.004)
    draws = model.predict_proba_draws(X[:10])[0]  # Joint over rows, so that they can be compared.
    assert_allclose(np.corrcoef(draws[..., 0].T), np.corrcoef(softmax(scores, -1)[..., 0].T), atol=0.02)


@pytest.mark.parametrize("class_prior", [None, [0.9, 0.1]])
def test_lda_meets_the_delta_method_and_skips_a_missing_cell(class_prior):
    model = LDA(class_prior=class_prior).fit(X, Y > 0)
    x, rows = np.array([-3.0, 0.5, 4]), np.full((3, 4), np.nan)
    rows[:, 0] = x
    groups, counts = [X[Y == 0, 0], X[Y > 0, 0]], np.array([50, 100])
    offsets = x[:, None] - [one.mean() for one in groups]
    var = sum(one.var() * len(one) for one in groups) / 150
    log_ratio = (offsets[:, 0] ** 2 - offsets[:, 1] ** 2) / (2 * var)
    variance = offsets**2 @ (1 / counts) / var + log_ratio**2 * 2 / 150  # From the means, and the variance.
    variance += 0 if class_prior else (1 / counts).sum()
    shares = class_prior or counts
    expected = wald(log_ratio + np.log(shares[1] / shares[0]), variance)
    assert_allclose(second_class(model, rows), expected, atol=1e-6)


def test_naive_bayes_on_one_flag_gives_woolf_s_interval_from_a_stream_s_statistics(tmp_path):
    model = NaiveBayes().partial_fit(EXPOSED[:45], IS_CASE[:45]).partial_fit(EXPOSED[45:], IS_CASE[45:])
    model.save(tmp_path / "model")
    expected = wald(np.log([10 / 30, 18 / 12]), np.array([1 / 10 + 1 / 30, 1 / 18 + 1 / 12]))
    assert_allclose(second_class(gencls.load(tmp_path / "model"), EXPOSED.iloc[[0, -1]]), expected, atol=1e-6)


def normal_probabilities(draws, at, row):
    seen = ~np.isnan(row)
    pi, mu, Sigma = (draws[name][at] for name in ("pi", "mu", "Sigma"))
    parts = zip(mu, Sigma, strict=True)
    log_x = [stats.multivariate_normal.logpdf(row[seen], m[seen], S[np.ix_(seen, seen)]) for m, S in parts]
    return softmax(np.log(pi) + log_x)


@pytest.mark.parametrize(
    ("model", "training"),
    [
        (QDA(method="bayes", class_prior=[0.2, 0.1, 0.7], random_state=0), X),
        (GaussianMixture(3, method="bayes", n_init=2, random_state=0), X + 5 * np.eye(4)[Y]),
    ],
    ids=["exact", "sampled mixture"],
)
def test_each_posterior_draw_gives_bayes_rule_on_the_cells_that_are_seen(model, training):
    rows = with_holes(training[:12], 0.25)
    found, draws = model.fit(training, Y).predict_proba_draws(rows), model.draws_
    assert found.shape == (*draws["pi"].shape[:2], 12, 3)
    for at in (0, 0), (1, 17), (-1, -1):
        assert_allclose(found[at], [normal_probabilities(draws, at, row) for row in rows], atol=1e-10)
    assert_allclose(model.predict_interval(rows, 0.8), np.quantile(found, [0.1, 0.9], (0, 1)), atol=1e-12)


def test_many_rows_are_taken_a_few_at_a_time(monkeypatch):
    model = LogisticRegression(method="bayes", solver=gencls.solvers.Laplace(draws=500)).fit(X, Y)
    rows, draws = np.tile(X, (20, 1)), model.draws_
    by_draw = softmax(X @ draws["coef"][0].mT + draws["intercept"][0, :, None], -1)
    monkeypatch.setattr(uncertainty, "MOST_SCORES", 2**17)
    tracemalloc.start()
    try:
        found, peak = model.predict_interval(rows), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 500 * rows.shape[0] * 3 / 4
    assert_allclose(found, np.tile(np.quantile(by_draw, [0.025, 0.975], 0), (1, 20, 1)), atol=1e-12)
    with pytest.warns(UserWarning, match=r"500 draws are too few for a 99\.9% interval"):
        model.predict_interval(X, 0.999)
    rows[2900, 1] = np.nan
    with pytest.raises(ValueError, match="Column 1 holds NaN in row 2900"):
        model.predict_interval(rows)
    monkeypatch.setattr("gencls.compute.memory.memory_limit", lambda: 2**20)
    with pytest.raises(MemoryError, match="use predict_interval"):
        model.predict_proba_draws(X)


def test_a_large_curvature_is_saved_only_once_it_has_been_asked_for(monkeypatch, tmp_path):
    monkeypatch.setattr("gencls.fitted.fit.MOST_PARAMETERS_KEPT", 4)
    model = LogisticRegression().fit(X, Y > 0)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"before predict_interval\(\) was first called"):
        gencls.load(tmp_path / "model").predict_interval(X)
    expected = model.predict_interval(X)
    model.save(tmp_path / "model")
    for copy in gencls.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_interval(X), expected)


def test_saved_errors_of_other_parameters_are_refused(tmp_path):
    model = LogisticRegression().fit(X, Y > 0)
    lean = model._fitted.without_rows()
    model._state = replace(lean, known_loadings=lean.known_loadings | {"coef": np.zeros((5, 1, 1))})
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="contradicts itself"):
        gencls.load(tmp_path / "model")


def separated():
    with pytest.warns(gencls.DegenerateFitWarning):
        return LogisticRegression().fit(*clusters())


@pytest.mark.parametrize(
    ("fit", "reason"),
    [
        (separated, "No estimate exists, since class . is separated"),
        (lambda: NaiveBayes().fit(EXPOSED[:58], IS_CASE[:58]), "a probability is estimated at zero"),
        (lambda: LDA().fit(X, Y).to_logistic(), "It was converted"),
        (lambda: GaussianNB().fit(np.tile(X, 130), Y), "3,122 parameters.*method='bayes'"),
    ],
    ids=["degenerate", "boundary", "converted", "too large"],
)
def test_a_fit_with_nothing_to_go_by_is_refused_with_the_reason(fit, reason):
    model = fit()
    for ask in model.predict_interval, model.predict_proba_draws:
        with pytest.raises(ValueError, match=f"no intervals.*{reason}"):
            ask(np.zeros((1, model.n_features_in_)))


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "0.9", None])
def test_a_bad_level_is_refused(level):
    model = GaussianNB().fit(X, Y)
    for ask in model.summary, lambda level: model.predict_interval(X, level):
        with pytest.raises(ValueError, match="level must be between 0 and 1"):
            ask(level)


def test_the_odds_ratio_of_a_table_has_woolf_s_interval():
    table = LogisticRegression().fit(EXPOSED, IS_CASE).summary(0.8, exponentiate=True)
    odds, errors = np.array([4.5, 1 / 3]), np.sqrt([1 / 10 + 1 / 30 + 1 / 18 + 1 / 12, 1 / 10 + 1 / 30])
    expected = [odds, odds * errors, *np.exp(stats.norm.interval(0.8, np.log(odds), errors))]
    assert_allclose(table.T, expected, rtol=1e-6)


def test_a_posterior_s_odds_ratios_are_those_of_its_draws():
    model = LogisticRegression(method="bayes", solver=gencls.solvers.Laplace(draws=500)).fit(X, Y)
    ratios = np.exp(model.draws_["coef"]).reshape(500, -1)
    expected = [stats.gmean(ratios), ratios.std(0, ddof=1), *np.quantile(ratios, [0.25, 0.75], 0)]
    assert_allclose(model.summary(0.5, exponentiate=True).loc["coef"].T, expected, rtol=1e-4)


def test_only_log_odds_are_exponentiated():
    with pytest.raises(ValueError, match="LDA's parameters are not known to be log odds"):
        LDA().fit(X, Y).summary(exponentiate=True)
    with pytest.raises(ValueError, match="exponentiate must be True or False"):
        LDA().fit(X, Y).summary(exponentiate="no")
