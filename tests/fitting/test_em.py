"""EM's two ways to step, its stacked starts and its extrapolation."""

import numpy as np
import pytest
from examples import IRIS, overlapping, with_holes
from numpy.testing import assert_allclose, assert_array_equal

from gencls import LDA, QDA, GaussianMixture, GaussianNB, linalg, priors, rank_mixtures, solvers
from gencls.analytic import gaussian_prior, simplex
from gencls.hyperparameters import Penalty

X, Y = overlapping()
PENALISED = {"method": "map", "prior": priors.Gaussian(0.5)}


@pytest.mark.parametrize(
    "model",
    [QDA(), LDA(**PENALISED), GaussianNB(method="map"), GaussianMixture(2, n_init=2, random_state=0)],
    ids=repr,
)
def test_numpy_and_compiled_code_agree(model, monkeypatch):
    rows, labels = with_holes(X), np.where(np.arange(len(Y)) % 5, Y, np.nan)
    weight = np.arange(len(Y)) % 3 / 2

    def outcome():
        model.fit(rows, labels, sample_weight=weight)
        return model.params_ | {"first": model.report_.trace[:5], "scores": model.predict_log_proba(rows)}

    in_numpy = outcome()
    monkeypatch.setattr("gencls.analytic.em_step.SMALL_CELLS", 0)
    for name, value in outcome().items():
        assert_allclose(in_numpy[name], value, rtol=1e-7, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("settings", [{}, {"method": "map"}, PENALISED], ids=["mle", "conjugate", "gaussian"])
@pytest.mark.parametrize("rows", [X, with_holes(X)], ids=["complete", "holed"])
def test_starts_in_step_climb_as_they_do_alone(covariance_type, settings, rows, monkeypatch):
    few_steps = solvers.EM(max_iter=6, tol=0)
    model = GaussianMixture(3, covariance_type=covariance_type, n_init=3, solver=few_steps, random_state=0)

    def trace():
        with pytest.warns(UserWarning, match="steps"):
            return model.set_params(**settings).fit(rows).report_.trace

    together = trace()
    monkeypatch.setattr("gencls.analytic.em_step.CELLS_IN_CACHE", 0)
    assert_allclose(together, trace(), rtol=1e-11)


def test_a_ranked_mixture_is_the_lone_fit():
    table = rank_mixtures(IRIS[0], [2, 4], n_init=4, random_state=3)
    for row in table.itertuples():
        alone = GaussianMixture(
            row.n_components, covariance_type=row.covariance_type, n_init=4, random_state=3
        )
        assert_array_equal(row.model.report_.trace, alone.fit(IRIS[0]).report_.trace)


def test_a_long_climb_is_cut_short_and_ends_at_the_same_peak(monkeypatch):
    rows = np.random.RandomState(0).standard_t(12, (300, 1))
    model = GaussianMixture(3, n_init=1, solver=solvers.EM(max_iter=20_000), random_state=0)
    found = model.fit(rows).report_
    monkeypatch.setattr("gencls.analytic.em.STUBBORN_STEPS", np.inf)
    slow = model.fit(rows).report_
    assert found.converged
    assert found.n_iter < slow.n_iter / 2
    assert np.diff(found.trace).min() > -1e-9
    assert found.log_likelihood == pytest.approx(slow.log_likelihood, abs=1e-8)


def test_a_bad_matrix_does_not_spoil_its_stack():
    good = np.cov(X.T)
    stack = np.stack([good, -good, np.full_like(good, np.nan)])
    with np.errstate(invalid="ignore"):
        whiteners, (sizes, _) = linalg.whitener(stack), linalg.eigh(stack)
    assert_allclose(whiteners[0].T @ whiteners[0], np.linalg.inv(good))
    assert_allclose(sizes[0], np.linalg.eigvalsh(good))
    assert np.isnan(linalg.log_det_from(whiteners[1:])).all()
    assert np.isnan(sizes[2]).all()


@pytest.mark.parametrize("lam", [1e-12, 0.5, 1e8])
@pytest.mark.parametrize("counts", [[5.0, 0, 1], [1e-9, 3e-9, 0], [1e9, 1, 1e-9], [0.0, 0, 0], [0.0, 7, 0]])
def test_penalised_probabilities_are_stationary(counts, lam):
    counts = np.array(counts)
    with np.errstate(all="ignore"):
        probs = simplex.mode(counts, Penalty(lam))
    multiplier = counts.sum() - 2 * lam * probs @ probs
    assert_allclose(probs * (multiplier + 2 * lam * probs), counts, atol=1e-12 * (counts.sum() + lam))


def test_the_gaussian_prior_s_mode_stops_at_rounding_error(monkeypatch):
    rng, factorised = np.random.default_rng(0), []
    rows = rng.normal(size=(200, 8)) @ rng.normal(size=(8, 8))
    rows[:, 4:6], rows[:, 7] = 1e3 * np.exp(rows[:, 4:6] / 3), rows[:, 6] + rows[:, 7] / 100
    rows[::20, 2] = np.nan
    monkeypatch.setattr(gaussian_prior, "eigh", lambda total: factorised.append(1) or linalg.eigh(total))
    report = LDA(**PENALISED).fit(rows, np.arange(200) % 2).report_
    assert report.converged
    assert len(factorised) < 200 * report.n_iter
