"""The proof itself, and that it can fail."""

import numpy as np
import optax
import pytest
from examples import CANCER, IRIS, WINE, overlapping, relative_gap, with_holes

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, priors, solvers, verify
from gencls.analytic import conjugate
from gencls.models import whitening
from gencls.study import gaps

GOALS = {
    "mle": {},
    "conjugate": {"method": "map"},
    "standardised": {"method": "map", "prior": priors.Gaussian(0.5, standardize=True)},
}
slow = pytest.mark.slow


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("kind", [LDA, pytest.param(QDA, marks=slow), pytest.param(GaussianNB, marks=slow)])
@pytest.mark.parametrize(
    "data",
    [IRIS, pytest.param(WINE, marks=slow), pytest.param(CANCER, marks=slow)],
    ids=["iris", "wine", "cancer"],
)
def test_lbfgs_recovers_the_closed_form(data, kind, goal):
    assert verify(kind(**GOALS[goal]), *data).passed
    exact, found = (kind(solver=solver, **GOALS[goal]).fit(*data) for solver in ("closed_form", "lbfgs"))
    assert found.report_.n_iter > 5
    assert found.report_.log_likelihood == pytest.approx(exact.report_.log_likelihood)
    assert all(relative_gap(found.params_[name], value) < 1e-6 for name, value in exact.params_.items())


@pytest.mark.parametrize("kind", [LDA, pytest.param(QDA, marks=slow), pytest.param(GaussianNB, marks=slow)])
def test_lbfgs_recovers_the_unstandardised_map(kind):
    assert verify(kind(method="map", prior=priors.Gaussian(0.5)), *IRIS).passed


@slow
@pytest.mark.parametrize("kind", [LDA, QDA, GaussianNB])
@pytest.mark.parametrize(("method", "solver"), [("mle", "adam"), ("map", "sgd"), ("bayes", "nuts")])
def test_other_solvers_on_iris(kind, method, solver):
    verification = verify(kind(method=method, solver=solver), *IRIS)
    assert verification.passed, verification


def test_minibatches_weigh_a_strong_prior_as_all_rows_do():
    X, y = overlapping()
    model = LogisticRegression(method="map", prior=priors.Gaussian(20.0), solver="sgd")
    assert verify(model, X, y, sample_weight=1 + np.arange(150) % 4).passed


def test_any_optax_object_is_used_as_it_is():
    assert verify(
        LogisticRegression(method="map", solver=solvers.Optax(optax.sgd(0.5, momentum=0.9), steps=500)),
        *overlapping(),
    ).passed


def test_newton_is_the_witness_even_under_separation():
    with pytest.warns(UserWarning, match="separated"):
        verification = verify(LogisticRegression(), *IRIS)
    assert verification.passed, verification
    assert set(verification.table["witness"]) == {"newton"}


@slow
@pytest.mark.parametrize("covariance_type", ["full", "tied", "spherical"])
def test_optax_and_em_agree_on_a_mixture(covariance_type):
    verification = verify(GaussianMixture(3, covariance_type=covariance_type), IRIS[0])
    assert verification.passed, verification


@slow
@pytest.mark.parametrize(
    "settings",
    [GOALS["standardised"], {"method": "bayes", "solver": solvers.NUTS(300, 500, 2)}],
    ids=["map", "bayes"],
)
def test_solvers_agree_where_cells_and_labels_are_missing(settings):
    X, y = overlapping()
    labels = np.where(np.arange(150) % 5 == 0, np.nan, y)
    verification = verify(LDA(**settings), with_holes(X[:, :2], 0.08), labels)
    assert verification.passed, verification


@pytest.mark.parametrize("model", [LDA(), LogisticRegression(method="map")], ids=repr)
def test_a_solver_that_stops_early_fails(model):
    verification = verify(model.set_params(solver=solvers.LBFGS(max_iter=4)), *IRIS)
    assert not verification.passed
    assert "Failed" in repr(verification)


@slow
def test_a_lazy_solver_is_no_fixed_point_of_em():
    assert not verify(GaussianMixture(3, solver=solvers.LBFGS(max_iter=2)), IRIS[0]).passed


def test_an_off_by_one_in_the_witness_fails(monkeypatch):
    right = conjugate.mode_divisor
    monkeypatch.setattr(conjugate, "mode_divisor", lambda *arguments: right(*arguments) + 1)
    X, y = IRIS[0][:, :1], np.arange(150) % 7  # A shape of its own, so that nothing compiled is reused.
    table = verify(GaussianNB(method="map"), X, y).table
    assert list(table.loc[~table["passed"], "parameter"]) == ["var"]


@slow
def test_a_missing_jacobian_fails(monkeypatch):
    monkeypatch.setattr(whitening.WhitenedCovariance, "log_abs_det_jacobian", lambda *arguments: 0.0)
    weak = priors.Conjugate(nu=3.0, kappa=1.0, psi=1.0)  # A tuned ν can be so large as to drown the Jacobian.
    table = verify(LDA(method="bayes", prior=weak), IRIS[0][50::5, :1], IRIS[1][50::5]).table
    assert "Sigma" in set(table.loc[~table["passed"], "parameter"])


@pytest.mark.parametrize(("shift", "stretch", "passes"), [(0, 1, True), (0.15, 1, False), (0, 1.15, False)])
def test_monte_carlo_checks_see_small_errors(shift, stretch, passes):
    exact, draws = np.random.RandomState(0).normal(size=(2, 4, 1000, 3))
    draws = shift + stretch * draws
    for found in gaps.from_exact_draws({"mu": exact}, {"mu": draws}), gaps.from_scores(draws, -draws):
        assert all(gap.gap <= gap.tolerance for gap in found) == passes
