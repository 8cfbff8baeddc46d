"""The Gibbs sampler, against sums over every labelling, integrals over the holes, and NUTS."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from examples import clusters, mixed_table, overlapping
from numpy.testing import assert_allclose, assert_array_equal
from numpyro.diagnostics import effective_sample_size
from scipy import stats
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import gencls
from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes, priors
from gencls.analytic import collapsed
from gencls.fitting.routes import gibbs
from gencls.inference.diagnostics import effective_sizes
from gencls.solvers import Gibbs

PRIOR = priors.Conjugate(mean=0.0, kappa=0.4, nu=9.0, psi=2.0)
SHORT, LONG = Gibbs(warmup=30, draws=150), Gibbs(warmup=50)


def bayes(model, solver=LONG, **settings):
    return clone(model).set_params(**{"method": "bayes", "solver": solver, "random_state": 0} | settings)


def small(d=3, n=10):
    y = np.arange(n) % 2
    return np.random.default_rng(1).normal(size=(n, d)) + 0.7 * y[:, None], y.astype(float)


def holed():
    X, y = overlapping()
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X), y


def assert_has_mean(draws, expected):
    series = draws.reshape(*draws.shape[:2], -1)
    error = series.std((0, 1)) / np.sqrt(effective_sample_size(series))
    assert np.abs((series.mean((0, 1)) - np.ravel(expected)) / error).max() < 4.5


def assert_sums_over_labellings(model, X, y):
    """The posterior is the mixture of each labelling's exact one, weighted by its evidence."""
    fitted, unknown, parts = bayes(model).fit(X, y), np.flatnonzero(np.isnan(y)), []
    for labels in itertools.product([0, 1], repeat=len(unknown)):
        completed = y.copy()
        completed[unknown] = labels
        parts.append(bayes(model, "closed_form").fit(X, completed))
    weights = softmax([part.log_evidence_ for part in parts])
    for name, draws in fitted.draws_.items():
        assert_has_mean(draws, np.tensordot(weights, [part.params_[name] for part in parts], 1))


@pytest.fixture(params=[False, True], ids=["plain", "collapsed"])
def either_kind_of_step(request, monkeypatch):
    for name in "SLOW_LEVERAGE", "STICKY_NATS":
        monkeypatch.setattr(collapsed, name, 0 if request.param else np.inf)


@pytest.mark.parametrize("model", [LDA, QDA])
def test_missing_labels_under_full_covariances(model, either_kind_of_step):
    X, y = small()
    X[1] = X[0] + 0.3  # Their labels hang together, which draws made all at once would miss.
    X[:2] += 0.5
    y[:4] = np.nan
    assert_sums_over_labellings(model(prior=PRIOR), X, y)


@pytest.mark.parametrize("shared", [False, True])
def test_missing_labels_and_cells_under_variances(shared):
    X, y = small()
    y[:3], X[0, 1], X[5, 2] = np.nan, np.nan, np.nan
    assert_sums_over_labellings(GaussianNB(shared_variance=shared, prior=PRIOR), X, y)


def test_missing_labels_in_every_family():
    (X, y), rng = small(1, 12), np.random.default_rng(0)
    counts = rng.poisson(2 + y[:, None], (12, 3)).astype(float)
    frame = pd.DataFrame(np.c_[X, counts], columns=["size", "visits", "a", "b"])
    frame = frame.assign(colour=list("rgbrrgbbgrrg"), flag=rng.random(12) < 0.5)
    frame.loc[0, ["visits", "colour"]], frame.loc[1, "a"], y[:3] = np.nan, np.nan, np.nan
    prior = priors.Conjugate(mean=0.0, kappa=0.4, nu=9.0, psi=2.0, poisson_rate=1.0)
    families = {"visits": "poisson", "a": "multinomial", "b": "multinomial"}
    assert_sums_over_labellings(NaiveBayes(families=families, prior=prior), frame, y)


def test_missing_labels_of_sparse_counts():
    y = small()[1]
    X = scipy.sparse.csr_array(np.random.default_rng(0).poisson(0.6, (10, 6)).astype(float))
    y[:3] = np.nan
    assert_sums_over_labellings(NaiveBayes(), X, y)


@pytest.mark.parametrize("model", [LDA, QDA])
def test_missing_cells_follow_the_regression_on_the_seen_ones(model, either_kind_of_step):
    """Rows that lack the same columns say nothing about those columns' regression on the rest."""
    X, y = small(5, 16)
    X[:4, 1:4] = np.nan
    draws = bayes(model(prior=PRIOR)).fit(X, y).draws_
    exact = bayes(model(prior=PRIOR), "closed_form").fit(X[4:], y[4:]).draws_

    def regression(draws):
        mu, sigma = draws["mu"], draws["Sigma"].reshape(*draws["mu"].shape[:2], -1, 5, 5)
        seen, across = sigma[..., ::4, ::4], sigma[..., ::4, 1:4]
        slopes = np.linalg.solve(seen, across)
        intercepts = mu[..., 1:4] - (mu[..., None, ::4] @ slopes)[..., 0, :]
        parts = slopes, intercepts, sigma[..., 1:4, 1:4] - across.mT @ slopes
        return np.concatenate([part.reshape(*mu.shape[:2], -1) for part in parts], -1)

    found, expected = regression(draws), regression(exact)
    centre = expected.mean((0, 1))
    for power in 1, 2:
        one, other = (found - centre) ** power, (expected - centre) ** power
        error = np.sqrt(one.var((0, 1)) / effective_sizes(one) + other.var((0, 1)) / other[..., 0].size)
        assert np.abs((one.mean((0, 1)) - other.mean((0, 1))) / error).max() < 4.5
    # The seen columns' own prior is inverse-Wishart, with one degree less for each column left out.
    marginal = priors.Conjugate(mean=0.0, kappa=0.4, nu=6.0, psi=2.0)
    of_seen = bayes(model(prior=marginal), "closed_form").fit(X[:, ::4], y).params_
    assert_has_mean(draws["Sigma"][..., ::4, ::4], of_seen["Sigma"])


@pytest.mark.parametrize("model", [LDA(), QDA(), GaussianNB()])
def test_log_likelihood_is_that_of_the_posterior_mean(model):
    X, y = small(5, 30)
    X[np.random.default_rng(0).random(X.shape) < 0.3], y[:8] = np.nan, np.nan
    weight = np.arange(30) % 3 + 1.0
    fitted = bayes(model, Gibbs(30, 150, min_ess=100)).fit(X, y, sample_weight=weight)
    params, expected = fitted.params_, 0
    sigma = params["var"][..., None] * np.eye(5) if "var" in params else params["Sigma"] * np.ones((2, 1, 1))
    for x, label, w in zip(X, y, weight, strict=True):
        seen = ~np.isnan(x)
        joint = [
            params["pi"][k]
            * stats.multivariate_normal.pdf(x[seen], params["mu"][k, seen], sigma[k][seen][:, seen])
            for k in (0, 1)
        ]
        expected += w * np.log(sum(joint) if np.isnan(label) else joint[int(label)])
    assert fitted.report_.log_likelihood == pytest.approx(expected, rel=1e-10)


def test_log_likelihood_of_counts_and_levels_has_its_constants():
    X, y = mixed_table()
    X = X.assign(a=np.arange(len(X)) % 3, b=np.arange(len(X)) % 4)
    model = NaiveBayes(families={"visits": "poisson", "a": "multinomial", "b": "multinomial"})
    drawn, exact = (bayes(model, solver).fit(X, y).report_ for solver in ("gibbs", "closed_form"))
    assert drawn.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.05)


def test_classes_far_apart_lose_no_precision():
    X, y = small(2, 40)
    X += 1e7 * y[:, None]
    hidden = np.where(np.arange(40) < 10, np.nan, y)
    prior = priors.Conjugate(mean=0.0, kappa=1e-14, nu=9.0, psi=2.0)
    for model in GaussianNB(prior=prior), QDA(prior=prior):
        fitted, exact = bayes(model).fit(X, hidden), bayes(model, "closed_form").fit(X, y)
        name = "var" if "var" in exact.params_ else "Sigma"
        assert_has_mean(fitted.draws_[name], exact.params_[name])
        assert fitted.report_.log_likelihood == pytest.approx(exact.report_.log_likelihood, abs=0.1)


def test_a_whole_weight_is_that_many_rows():
    X, y = small()
    X[0, 1], y[1] = np.nan, np.nan
    weight, model = np.r_[3, 2, np.ones(8, int)], bayes(QDA(prior=PRIOR), SHORT)
    weighted = clone(model).fit(X, y, sample_weight=weight)
    repeated = clone(model).fit(np.repeat(X, weight, 0), np.repeat(y, weight))
    assert_allclose(weighted.draws_["Sigma"], repeated.draws_["Sigma"], rtol=1e-6, atol=1e-9)


def test_complete_rows_take_any_weights():
    (X, y), weight = small(), np.linspace(0.3, 2.5, 10)
    drawn, exact = (bayes(QDA(), one).fit(X, y, sample_weight=weight) for one in ("gibbs", "closed_form"))
    for name, draws in drawn.draws_.items():
        assert_has_mean(draws, exact.params_[name])


@pytest.mark.parametrize(("first", "reason"), [(1.5, "fractional weight"), (1e6, "too many")])
def test_it_steps_aside_for_weights_that_are_not_a_few_copies(first, reason):
    X, y = small()
    X[0, 1] = np.nan
    with pytest.raises(ValueError, match=f"{reason}.*These can: .*'nuts'"):
        bayes(LDA()).fit(X, y, sample_weight=np.r_[first, np.ones(9)])


def test_it_steps_aside_for_rows_that_would_not_fit(monkeypatch):
    monkeypatch.setattr(gibbs, "memory_limit", lambda: 1000)
    with pytest.raises(ValueError, match=r"not fit in memory.*'nuts'"):
        bayes(LDA()).fit(*holed())


def test_refusals_give_the_reason():
    X, y = small()
    with pytest.raises(ValueError, match="not conjugate"):
        bayes(LDA(prior=priors.Gaussian(1.0))).fit(X, y)
    with pytest.raises(ValueError, match="no closed form"):
        bayes(LogisticRegression()).fit(X, y)
    with pytest.raises(ValueError, match="has no mean"):
        bayes(QDA(prior=priors.Conjugate(nu=2.5))).fit(X[:3], y[:3])
    with pytest.raises(ValueError, match="more than the 40 draws"):
        Gibbs(draws=10, min_ess=100)


def test_auto_takes_it_and_the_seed_fixes_the_draws():
    first, again, other = (bayes(LDA(), "auto", random_state=seed).fit(*holed()) for seed in (0, 0, 1))
    assert (first.report_.solver, first.report_.n_iter, first.report_.converged) == ("gibbs", 1200, True)
    assert_array_equal(first.draws_["Sigma"], again.draws_["Sigma"])
    assert not np.array_equal(first.draws_["Sigma"], other.draws_["Sigma"])


def test_it_compiles_nothing_beyond_the_survey(compilations):
    X, y = small(7, 40)
    X[:5, 2], y[5:9] = np.nan, np.nan
    bayes(QDA(), SHORT).fit(X[:, :6], y)
    compilations.clear()
    bayes(QDA(), SHORT).fit(X, y)
    assert compilations == []


def rare_level():
    X, y = small(3, 200)
    X[:, 2] = np.arange(200) == 0
    return QDA(prior=priors.Conjugate(mean=0.0, kappa=1.0, nu=6.0, psi=[1, 1, 0.002])), X, y


def test_the_only_row_of_a_level_still_changes_class():
    model, X, y = rare_level()
    y[0] = np.nan
    assert_sums_over_labellings(model, X, y)


def test_a_hole_in_the_only_row_of_a_level_still_moves(monkeypatch):
    model, X, y = rare_level()
    X[0, 0] = np.nan
    assert bayes(model, SHORT).fit(X, y).report_.ess > 200
    monkeypatch.setattr(collapsed, "SLOW_LEVERAGE", np.inf)
    with pytest.warns(ConvergenceWarning, match="have not mixed"):
        assert bayes(model, SHORT).fit(X, y).report_.ess < 50


@pytest.mark.parametrize("n_draws", [100, 101])
def test_slow_mixing_shows_and_min_ess_outlasts_it(n_draws):
    X, y = small(1, 200)
    y[24:] = np.nan
    with pytest.warns(ConvergenceWarning, match="min_ess"):
        plain = bayes(GaussianNB(), Gibbs(50, n_draws)).fit(X, y).report_
    longer = bayes(GaussianNB(), Gibbs(50, n_draws, min_ess=150)).fit(X, y)
    assert plain.ess < 100
    assert not plain.converged
    assert longer.report_.ess >= 150
    assert longer.report_.n_iter > 2 * plain.n_iter
    assert longer.draws_["mu"].shape[:2] == (4, n_draws)


def test_a_missed_min_ess_is_reported(monkeypatch):
    monkeypatch.setattr(gibbs, "MOST_DOUBLINGS", 0)
    with pytest.warns(ConvergenceWarning):
        report = bayes(LDA(), Gibbs(30, 150, min_ess=600)).fit(*holed()).report_
    assert 100 < report.ess < 600


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_a_clear_mixture_finds_its_clusters(covariance):
    X = clusters()[0].copy()
    X[::15, 0] = np.nan
    mixture = GaussianMixture(3, covariance_type=covariance, n_init=3, method="map", random_state=0)
    fitted, mode = bayes(mixture, SHORT).fit(X), mixture.fit(X)
    assert fitted.report_.converged
    assert np.abs((fitted.params_["mu"] - mode.params_["mu"]) / fitted.draws_["mu"].std((0, 1))).max() < 0.5


def test_a_spherical_variance_pools_its_columns():
    X = small()[0]
    draws = bayes(GaussianMixture(1, covariance_type="spherical", prior=PRIOR)).fit(X).draws_
    scatter = ((X - X.mean(0)) ** 2).sum() + 0.4 * 10 / 10.4 * (X.mean(0) ** 2).sum()
    assert_has_mean(draws["var"][..., 0], (2 + scatter) / (9 + 30 - 2))


def test_components_that_swap_are_relabelled():
    X = np.array([[-1.2], [-1.0], [-0.7], [0.8], [1.0], [1.3]])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mu = bayes(GaussianMixture(2, covariance_type="tied", prior=PRIOR)).fit(X).draws_["mu"]
    assert (mu[..., 0, 0] < mu[..., 1, 0]).all()


def test_compare_takes_it_as_its_sampler():
    X, y = holed()
    with pytest.raises(ValueError, match="can fit none"):
        gencls.compare(X, y, models="lr", methods="bayes", sampler="gibbs")
    result = gencls.compare(X, y, models="lda", methods="bayes", sampler=SHORT, folds=2)
    assert any("Gibbs, 4 chains of 150 draws" in note for note in result.notes)


def test_verify_sets_nuts_beside_an_estimators_own_gibbs_sampler(monkeypatch):
    X, y = small(1, 30)
    y[:10] = np.nan
    table = gencls.verify(bayes(GaussianNB()), X, y).table
    assert set(table["witness"]) == {"gibbs"}
    assert table["passed"].all()

    def likeliest(log_odds, rng):
        return (log_odds == log_odds.max(1, keepdims=True)).astype(float)

    monkeypatch.setattr("gencls.analytic.gibbs.draw_classes", likeliest)
    assert not gencls.verify(bayes(GaussianNB()), X, y)


@pytest.mark.slow
def test_verify_sets_both_beside_an_exact_posterior():
    table = gencls.verify(bayes(GaussianNB(), Gibbs(draws=10)), *small(1, 30)).table
    assert set(table["witness"]) == {"closed_form"}
    assert table.groupby("solver")["passed"].all().to_dict() == {"nuts": True, "gibbs": False}


@pytest.mark.slow
def test_with_a_fractional_weight_nuts_serves_and_steins_identities_check_it():
    (X, y), weight = small(1, 30), np.full(30, 1.5)
    y[:10] = np.nan
    model = bayes(GaussianNB(), "auto")
    assert model.fit(X, y, sample_weight=weight).report_.solver == "nuts"
    table = gencls.verify(model, X, y, weight).table
    assert set(table["witness"]) == {"score"}
    assert table["passed"].all()


@pytest.mark.slow
@pytest.mark.parametrize("model", [LDA(), QDA(), GaussianMixture(3, covariance_type="spherical")])
def test_it_agrees_with_nuts_where_cells_and_labels_are_missing(model):
    X, y = holed()
    y = np.where(np.arange(len(y)) % 5 == 0, np.nan, y)
    rows = (clusters()[0],) if isinstance(model, GaussianMixture) else (X, y)
    verification = gencls.verify(bayes(model, "gibbs"), *rows)
    assert verification.passed, verification


@pytest.mark.parametrize("memory", [-0.3, 0.0, 0.5, 0.95])
def test_effective_sizes_are_numpyros(memory):
    series = np.random.default_rng(0).normal(size=(3, 301, 200))
    for draw in range(1, 301):
        series[:, draw] += memory * series[:, draw - 1]
    assert_allclose(effective_sizes(series), np.minimum(effective_sample_size(series), 903 * np.log10(903)))
