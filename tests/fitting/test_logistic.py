"""Logistic regression against statsmodels and scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
from examples import IRIS, overlapping
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from scipy.special import expit, log_softmax
from sklearn.exceptions import ConvergenceWarning

from gencls import DegenerateFitWarning, LogisticRegression, priors, solvers

X, Y = overlapping()
BINARY = Y > 0


def test_binary_mle_and_its_errors_match_statsmodels():
    model, peer = (
        LogisticRegression().fit(X, BINARY),
        sm.Logit(BINARY, sm.add_constant(X, prepend=False)).fit(disp=0, tol=1e-12),
    )
    table = model.summary()
    assert_allclose(table["estimate"], peer.params, rtol=1e-7)
    assert_allclose(table["std_error"], peer.bse, rtol=1e-6)
    assert_allclose(table[["lower", "upper"]], peer.conf_int(), rtol=1e-5)
    assert model.report_.log_likelihood == pytest.approx(peer.llf)
    assert model.n_parameters_ == 5


def test_multiclass_mle_matches_statsmodels_and_sums_to_zero():
    model, peer = LogisticRegression().fit(X, Y), sm.MNLogit(Y, sm.add_constant(X)).fit(disp=0, tol=1e-12)
    assert_allclose(model.predict_proba(X), peer.predict(), atol=1e-8)
    assert_allclose(model.coef_[1:] - model.coef_[0], peer.params[1:].T, atol=1e-7)
    assert_allclose(np.r_[model.coef_.sum(0), model.intercept_.sum()], 0, atol=1e-12)
    assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_, atol=1e-12)


@pytest.mark.parametrize("penalize_intercept", [False, True])
def test_map_minimises_the_ridge_objective_in_the_data_s_units(penalize_intercept):
    rows, lam = X * [1, 3, 0.2, 1] + 2, 1.5

    def loss(flat):
        theta = flat.reshape(3, 5)
        log_proba = log_softmax(rows @ theta[:, :4].T + theta[:, 4], 1)
        return lam * (theta[:, : 4 + penalize_intercept] ** 2).sum() - log_proba[range(150), Y].sum()

    expected = minimize(loss, np.zeros(15), jac="3-point", tol=1e-9).x.reshape(3, 5)
    model = LogisticRegression(
        method="map", prior=priors.Gaussian(lam, penalize_intercept=penalize_intercept)
    )
    assert_allclose(np.column_stack([model.fit(rows, Y).coef_, model.intercept_]), expected, atol=1e-5)


def test_without_an_intercept_a_column_of_ones_is_one():
    rows = np.column_stack([X[:, :3] + 5, np.ones(150)])
    model = LogisticRegression(fit_intercept=False).fit(rows, BINARY)
    assert_allclose(model.coef_[0], sm.Logit(BINARY, rows).fit(disp=0, tol=1e-12).params, rtol=1e-7)
    assert model.intercept_ == [0]


def test_one_in_a_million_events_give_the_exact_odds_ratio():
    rows, labels, counts = [[0.0], [0], [1], [1]], [0, 1, 0, 1], [1e7, 7, 1e7, 21]
    assert np.exp(LogisticRegression().fit(rows, labels, counts).coef_.item()) == pytest.approx(3, rel=1e-6)


def is_separable(rows, labels):
    signed = np.column_stack([rows, np.ones(len(rows))]) * np.where(labels, 1, -1)[:, None]
    return -linprog(-signed.sum(0), -signed, np.zeros(len(rows)), bounds=(-1, 1)).fun > 1e-7


@pytest.mark.filterwarnings("ignore::gencls.DegenerateFitWarning")
def test_separation_is_reported_exactly_when_a_linear_programme_finds_it():
    rng, verdicts = np.random.RandomState(0), []
    for _ in range(60):
        rows = rng.randint(3, size=(150, 4)).astype(float)[
            : rng.randint(14, 32)
        ]  # Ties make it quasi-complete.
        labels = rng.rand(len(rows)) < expit(1.5 * (rows[:, 0] - rows[:, 1]))
        verdicts.append(is_separable(rows, labels))
        assert (LogisticRegression().fit(rows, labels).report_.degenerate is not None) == verdicts[-1]
    assert 10 < sum(verdicts) < 50


def test_quasi_separation_names_its_column_and_leaves_the_rest_of_the_fit_alone():
    rare = np.isin(np.arange(150), np.flatnonzero(BINARY)[:3])
    with pytest.warns(DegenerateFitWarning, match="x3"):
        model = LogisticRegression().fit(np.column_stack([X[:, :3], rare]), BINARY)
    peer = sm.Logit(BINARY[~rare], sm.add_constant(X[~rare, :3])).fit(disp=0)
    assert_allclose(model.coef_[0, :3], peer.params[1:], atol=1e-4)
    assert model.coef_[0, 3] > 8
    assert model.summary()["std_error"].isna().all()


def test_separated_fit_is_the_optimum_under_the_documented_ridge():
    with pytest.warns(DegenerateFitWarning, match="class 0 is separated"):
        model = LogisticRegression().fit(*IRIS)
    gradient = (np.eye(3)[IRIS[1]] - model.predict_proba(IRIS[0])).T @ (
        (IRIS[0] - IRIS[0].mean(0)) / IRIS[0].std(0)
    )
    assert_allclose(gradient, 2e-6 * model.coef_ * IRIS[0].std(0), rtol=1e-4)


def test_running_out_of_steps_is_a_convergence_warning():
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        model = LogisticRegression(method="map", solver=solvers.LBFGS(max_iter=2)).fit(X, Y)
    assert not model.report_.converged
    assert model.report_.degenerate is None


def test_unlabelled_rows_are_left_out_and_counted():
    labels = np.where(np.arange(150) < 10, np.nan, Y)
    with pytest.warns(UserWarning, match="left out 10 unlabelled"):
        model = LogisticRegression().fit(X, labels)
    assert_allclose(model.coef_, LogisticRegression().fit(X[10:], Y[10:]).coef_)


def test_very_many_columns_in_their_own_units_reach_the_mode():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(150, 2500)) * np.exp(rng.normal(size=2500))
    model = LogisticRegression(method="map", prior=priors.Gaussian(0.5), solver=solvers.LBFGS(max_iter=400))
    residual = BINARY - model.fit(wide, BINARY).predict_proba(wide)[:, 1]
    assert_allclose(residual @ wide, model.coef_[0], atol=1e-6)
