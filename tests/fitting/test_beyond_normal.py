"""Covariance structures, Student-t classes and mixtures in each class can do all that LDA can."""

import numpy as np
import pandas as pd
import pytest
from examples import assert_same_fit, mixed_table, overlapping, with_holes
from numpy.testing import assert_allclose, assert_array_equal
from numpyro.infer.util import log_likelihood
from scipy import stats
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import gencls
from gencls import LDA, QDA, DegenerateFitWarning, MixtureDiscriminant, priors, solvers
from gencls.compute.precision import in_float64


def two_lumps_each():
    X, y = overlapping()
    rng = np.random.RandomState(1)
    wild = X / np.sqrt(rng.gamma(3, 1 / 3, (150, 1)))
    return wild + 12 * (np.arange(150) % 2)[:, None] * np.array([1, -1, 0, 0]), y


def heavy_tailed():
    X, y = overlapping()
    centres = np.eye(4)[y]
    return centres + (X - centres) / np.sqrt(np.random.RandomState(1).gamma(2, 1 / 2, (150, 1))), y


MODELS = {
    "VEV": (QDA(covariance_type="VEV"), overlapping()),
    "EVI": (QDA(covariance_type="EVI"), overlapping()),
    "lda_t": (LDA(df="auto"), heavy_tailed()),
    "qda_t": (QDA(df=4), heavy_tailed()),
    "VEI_t": (QDA(df="auto", covariance_type="VEI"), heavy_tailed()),
    "mda": (MixtureDiscriminant(2, n_init=3), two_lumps_each()),
    "mda_tied": (MixtureDiscriminant(2, n_init=3, covariance_type="tied"), two_lumps_each()),
    "mda_diag": (MixtureDiscriminant(2, n_init=3, covariance_type="diag"), two_lumps_each()),
}
FEW = ["VEV", "lda_t", "mda"]
each_model = pytest.mark.parametrize("name", MODELS)
each_kind = pytest.mark.parametrize("name", FEW)
few_quickly = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in FEW)) for name in MODELS]
)


def made(name, **settings):
    model, (X, y) = MODELS[name]
    return clone(model).set_params(random_state=0, **settings), X, y


def untidy(X, y):
    return with_holes(X, 0.08), np.where(np.arange(len(y)) % 5, y, np.nan)


def components(model):
    """(class, log weight, mean, scale matrix, df or None), from the public parameters alone."""
    params, df = model.params_, getattr(model, "df", None)
    mu = params["mu"].reshape(3, -1, 4)
    spread = params["Sigma"] if "Sigma" in params else params["var"][..., None] * np.eye(4)
    spread = np.broadcast_to(spread, (*params["mu"].shape, 4)).reshape(*mu.shape, 4)
    weight = params["pi"][:, None] * params.get("w", 1)
    dfs = np.broadcast_to(params.get("df", df), 3)
    return [(k, np.log(weight[k, g]), mu[k, g], spread[k, g], dfs[k]) for k, g in np.ndindex(mu.shape[:2])]


def by_scipy(model, X):
    """Each component's log joint, (n, K, G), and its conditional mean of the row, (n, K, G, d)."""
    joint, filled = [], []
    for x in X:
        seen = ~np.isnan(x)
        for _, log_weight, mu, Sigma, df in components(model):
            own = mu[seen], Sigma[np.ix_(seen, seen)]
            density = stats.multivariate_t(*own, df) if df else stats.multivariate_normal(*own)
            joint.append(log_weight + density.logpdf(x[seen]))
            filled.append(mu + Sigma[:, seen] @ np.linalg.solve(own[1], x[seen] - own[0]))
    return np.reshape(joint, (len(X), 3, -1)), np.reshape(filled, (len(X), 3, -1, 4))


@each_model
def test_densities_and_filled_cells_are_scipy_s(name):
    model, X, y = made(name)
    X, labels = untidy(X, y)
    model.fit(X, labels)
    each, filled = by_scipy(model, X)
    joint = logsumexp(each, 2)
    assert model.report_.converged
    assert_allclose(model.predict_joint_log_proba(X), joint, rtol=1e-9)
    own = np.where(np.isnan(labels), logsumexp(joint, 1), joint[np.arange(150), y])
    assert model.report_.log_likelihood == pytest.approx(own.sum())
    assert np.diff(model.report_.trace).min(initial=0) > -1e-9
    if name in FEW:
        share = np.exp(each - logsumexp(joint, 1)[:, None, None])
        assert_allclose(model.impute(X), np.einsum("nkg,nkgd->nd", share, filled), atol=1e-9)


@each_model
@pytest.mark.parametrize("prior", [None, priors.Conjugate(), priors.Gaussian(0.5, standardize=True)], ids=str)
def test_a_weight_is_as_many_copies(name, prior):
    model, X, y = made(name, method="map" if prior else "mle", prior=prior)
    weight = np.arange(150) % 4
    copies = clone(model).fit(X.repeat(weight, 0), y.repeat(weight))
    assert_same_fit(model.fit(X, y, weight), copies, X, 1e-6)


@each_model
def test_units_change_no_probability(name):
    model, X, y = made(name, method="map")
    scale = 1e6 if name == "VEV" else np.array([1e-6, 1, 30, 1e8])
    moved = clone(model).fit((X + 100) * scale, y)
    assert_allclose(moved.predict_proba((X + 100) * scale), model.fit(X, y).predict_proba(X), atol=1e-6)


@few_quickly
def test_optax_meets_em_on_untidy_rows(name):
    model, X, y = made(name, method="map")
    verification = gencls.verify(model, *untidy(X, y), sample_weight=1 + np.arange(150) % 3 / 2)
    assert verification.passed, verification
    assert set(verification.table["witness"]) == {"em"}


@pytest.mark.slow
@each_kind
@pytest.mark.parametrize("prior", [None, priors.Gaussian(0.5)], ids=str)
def test_optax_meets_the_witness_under_other_priors(name, prior):
    model, X, y = made(name, method="map" if prior else "mle", prior=prior)
    verification = gencls.verify(model, X, y)
    assert verification.passed, verification


@few_quickly
def test_the_program_in_the_data_s_units_has_the_same_likelihood(name):
    model, X, y = made(name)
    model.fit(X, y)
    by_site = in_float64(log_likelihood)(model.program_, model.params_, X, y, batch_ndims=0)
    assert sum(np.sum(np.asarray(one)) for one in by_site.values()) == pytest.approx(
        model.report_.log_likelihood
    )


@few_quickly
def test_a_sample_has_the_fitted_distribution(name):
    model, X, y = made(name)
    drawn, labels = model.fit(X, y).sample(6000, random_state=0)
    along = np.array([1.0, -0.5, 2.0, 0.3])
    for k in range(3):
        parts = [
            (np.exp(log_weight), stats.t(df or np.inf, along @ mu, np.sqrt(along @ Sigma @ along)))
            for own, log_weight, mu, Sigma, df in components(model)
            if own == k
        ]
        points = drawn[labels == k] @ along
        uniform = sum(weight * one.cdf(points) for weight, one in parts) / model.params_["pi"][k]
        assert stats.kstest(uniform, "uniform").pvalue > 1e-3


@each_kind
def test_a_sample_of_a_table_has_real_levels(name):
    table, labels = mixed_table()
    drawn, _ = made(name, method="map")[0].fit(table, labels).sample(500, random_state=0)
    assert set(drawn["colour"]) == {"red", "green", "blue"}
    assert drawn["smoker"].mean() == pytest.approx(table["smoker"].mean(), abs=0.1)


@few_quickly
def test_a_saved_fit_is_whole(name, tmp_path):
    model, X, y = made(name, method="map")
    model.fit(X, y).save(tmp_path / "model")
    loaded = gencls.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())
    assert (model.summary()["std_error"] > 0).all()


@pytest.mark.slow
@each_kind
def test_a_memory_map_gives_the_fit_of_its_rows(name, tmp_path):
    model, X, y = made(name)
    np.save(tmp_path / "rows.npy", np.tile(X, (120, 1)))  # Too many cells for NumPy's steps.
    mapped = clone(model).fit(np.load(tmp_path / "rows.npy", mmap_mode="r"), np.tile(y, 120))
    assert_same_fit(mapped, model.fit(X, y, np.full(150, 120)), X, 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["EVI", "lda_t", "mda_tied"])
def test_the_posterior_verifies_and_goes_to_arviz(name):
    model, X, y = made(name, method="bayes")
    data = model.fit(X, y).to_arviz()
    assert model.report_.converged
    for site, value in model.params_.items():
        assert data.posterior[site].shape[2:] == value.shape
    assert_allclose(
        logsumexp(data.log_likelihood["xy"].values.reshape(-1, 150), 0)
        - np.log(data.posterior["pi"][..., 0].size),
        model.predict_joint_log_proba(X)[np.arange(150), y],
    )
    verification = gencls.verify(model.set_params(solver=solvers.HMC()), X, y)
    assert verification.passed, verification


@each_model
def test_a_collapse_is_reported_and_the_default_prior_cures_it(name):
    model, X, y = made(name)
    X = np.column_stack([X[:, :3], y % 2])
    with pytest.warns(DegenerateFitWarning, match="constant within"):
        model.fit(X, y)
    assert np.isfinite(model.predict_log_proba(X)[np.arange(150), y]).all()
    assert model.set_params(method="map").fit(X, y).report_.converged


@each_model
def test_a_class_of_one_row_has_a_mode(name):
    model, X, y = made(name, method="map")
    model.fit(np.vstack([X, [[40, 40, 40, 40]]]), np.append(y, 3))
    assert model.report_.converged
    assert model.predict([[40, 40, 40, 40]]) == 3


@pytest.mark.parametrize("name", ["lda_t", "mda"])
def test_partial_fit_is_refused_with_the_reason(name):
    model, X, y = made(name)
    assert not hasattr(model, "partial_fit")
    with pytest.raises(ValueError, match="No statistics are sufficient"):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match=r"no statistics are sufficient.*These can: 'em'"):
        model.set_params(solver="closed_form").fit(X, y)


@pytest.mark.parametrize("name", ["VEV", "EVI"])
def test_a_structure_streams(name):
    model, X, y = made(name, method="map")
    streamed = clone(model).partial_fit(X[:70], y[:70]).partial_fit(X[70:], y[70:])
    assert_same_fit(streamed, model.fit(X, y), X, 1e-7)


@pytest.mark.slow
@each_kind
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_s_checks(name):
    results = check_estimator(made(name, method="map")[0], on_fail=None)
    assert [(one["check_name"], one["exception"]) for one in results if one["status"] == "failed"] == []
