"""Gaussian mixtures against scikit-learn."""

import warnings

import numpy as np
import pytest
from examples import IRIS, clusters, overlapping
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from gencls import DegenerateFitWarning, GaussianMixture, priors, rank_mixtures, solvers

X, Y = clusters()
every_type = pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])


@every_type
def test_optimum_and_criteria_match_scikit_learn(covariance_type):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    peer = mixture.GaussianMixture(
        3, covariance_type=covariance_type, reg_covar=0, tol=1e-13, random_state=0
    ).fit(X)
    assert_allclose(model.score_samples(X), peer.score_samples(X), rtol=1e-6)
    assert_allclose(model.params_["mu"], peer.means_[np.argsort(peer.means_[:, 0])], atol=1e-6)
    assert_allclose([model.bic(X), model.aic(X), model.score(X)], [peer.bic(X), peer.aic(X), peer.score(X)])
    assert model.report_.log_likelihood == pytest.approx(150 * peer.score(X))


@pytest.mark.parametrize(
    ("covariance_type", "prior"),
    [
        ("full", priors.Conjugate()),
        ("spherical", priors.Conjugate()),
        ("tied", None),
        ("diag", priors.Gaussian(0.5)),
    ],
)
def test_em_never_goes_downhill(covariance_type, prior):
    settings = {"method": "map", "prior": prior} if prior else {}
    model = GaussianMixture(3, covariance_type=covariance_type, n_init=3, random_state=1, **settings)
    trace = model.fit(overlapping()[0]).report_.trace
    assert len(trace) == model.report_.n_iter > 30
    assert np.diff(trace).min() > -1e-9


def test_zero_tolerance_runs_exactly_the_steps_asked_for():
    with pytest.warns(ConvergenceWarning):
        model = GaussianMixture(3, n_init=1, solver=solvers.EM(max_iter=7, tol=0), random_state=0).fit(X)
    assert model.report_.n_iter == 7


def test_fit_predict_and_sample():
    model = GaussianMixture(3, random_state=0)
    assert adjusted_rand_score(model.fit_predict(X), Y) == 1
    rows, drawn_from = model.sample(500, random_state=0)
    assert (model.predict(rows) == drawn_from).mean() > 0.99


def test_a_start_that_collapses_loses():
    rows, collapsed = IRIS[0][::6], []
    for seed in range(12):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            GaussianMixture(3, n_init=1, random_state=seed).fit(rows)
        collapsed += [seed] * len(caught)
    assert collapsed
    for seed in collapsed[:2]:  # The first of many starts is that very one.
        model = GaussianMixture(3, n_init=20, random_state=seed).fit(rows)
        assert model.report_.converged
        assert np.linalg.eigvalsh(model.params_["Sigma"]).min() > 1e-8


def test_an_unavoidable_collapse_is_named_and_the_default_prior_cures_it():
    rows = np.r_[X[:100], [X[0] + 50] * 50]
    with pytest.warns(DegenerateFitWarning, match="component .* fewer components") as caught:
        model = GaussianMixture(3, random_state=0).fit(rows)
    assert len(caught) == 1
    assert np.isfinite(model.score_samples(X)).all()
    assert GaussianMixture(3, method="map", random_state=0).fit(rows).report_.converged


def test_bic_finds_the_true_count():
    table = rank_mixtures(X, [2, 3], ["tied", "spherical"], random_state=0, n_init=3)
    assert (table.loc[0, "n_components"], table.loc[0, "covariance_type"]) == (3, "tied")
    assert table["bic"].is_monotonic_increasing
    assert table.loc[0, "model"].bic(X) == table.loc[0, "bic"]


def test_relabelling_undoes_any_switching():
    fitted = GaussianMixture(3, random_state=0).fit(X)._fitted
    rng, params = np.random.RandomState(0), fitted.result.params
    orders = np.array([[rng.permutation(3) for _ in range(20)] for _ in range(2)])
    relabelled = fitted.model.relabelled({name: value[orders] for name, value in params.items()}, params)
    for name, value in params.items():
        assert_array_equal(relabelled[name], np.broadcast_to(value, relabelled[name].shape))


def test_densities_of_different_columns_are_not_ranked():
    with pytest.raises(ValueError, match="determine 'x4'"):
        rank_mixtures(np.column_stack([X, X.sum(1)]), 3, ["full", "diag"], n_init=1, random_state=0)


def test_a_sampled_mixture_reports_the_likelihood_of_its_relabelled_estimate():
    rows = np.random.RandomState(1).normal(size=(50, 1)) + (np.arange(50) % 2)[:, None]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = GaussianMixture(2, method="bayes", solver="laplace", random_state=0).fit(rows)
    pi, mu, var = (model.params_[name].ravel() for name in ("pi", "mu", "Sigma"))
    expected = np.log(stats.norm(mu, np.sqrt(var)).pdf(rows) @ pi).sum()
    assert model.report_.log_likelihood == pytest.approx(expected, rel=1e-9)
