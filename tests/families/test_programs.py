"""`program_` is plain NumPyro, in the data's own units."""

import jax
import numpy as np
import pytest
from examples import overlapping
from numpy.testing import assert_allclose
from numpyro.infer import MCMC, NUTS, Predictive, log_likelihood
from numpyro.infer.util import log_density
from scipy import stats

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, priors

X, Y = overlapping()
X = X * [1, 5, 0.1, 1] + [0, 3, 0, -2]


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


def density(model, params):
    return float(jax.jit(lambda params: log_density(model.program_, (X, Y), {}, params)[0])(params))


@pytest.mark.parametrize("model", [LDA(), LogisticRegression(), GaussianNB(method="map")], ids=repr)
def test_observed_sites_give_the_reported_log_likelihood(model):
    model.fit(X, Y)
    sites = jax.jit(lambda params: log_likelihood(model.program_, params, X, Y, batch_ndims=0))(model.params_)
    assert set(sites) == ({"y"} if isinstance(model, LogisticRegression) else {"x", "y"})
    assert sum(float(value.sum()) for value in sites.values()) == pytest.approx(model.report_.log_likelihood)


def test_a_mixture_s_program_sums_out_the_label():
    model = GaussianMixture(3, covariance_type="diag", random_state=0).fit(X)
    sites = jax.jit(lambda params: log_likelihood(model.program_, params, X, batch_ndims=0))(model.params_)
    assert_allclose(sites["x"] + sites["y"], model.score_samples(X))


def test_the_gaussian_prior_is_literally_minus_lambda_times_the_squared_norm():
    model = QDA(method="map", prior=priors.Gaussian(0.3)).fit(X, Y)

    def by_hand(params):
        normals = [
            stats.multivariate_normal(*pair) for pair in zip(params["mu"], params["Sigma"], strict=True)
        ]
        likelihood = sum((np.log(params["pi"][k]) + normals[k].logpdf(X[Y == k])).sum() for k in range(3))
        return likelihood - 0.3 * sum((value**2).sum() for value in params.values())

    one, other = model.params_, QDA().fit(X[:100], Y[:100]).params_
    assert density(model, one) - density(model, other) == pytest.approx(by_hand(one) - by_hand(other))


def test_predictive_draws_from_a_proper_prior_and_refuses_a_flat_one():
    prior = priors.Conjugate(mean=[0, 30, 0, 0], nu=50.0, psi=1.0, kappa=1.0)
    program = GaussianNB(method="map", prior=prior).fit(X, Y).program_
    drawn = jax.jit(lambda key: Predictive(program, num_samples=200)(key, None, Y))(jax.random.key(0))
    assert_allclose(drawn["x"].mean((0, 1)), [0, 30, 0, 0], atol=0.05)
    flat = LDA().fit(X, Y).program_
    with pytest.raises(ValueError, match="no prior predictive"):
        Predictive(flat, num_samples=2)(jax.random.key(0), None, Y)


@pytest.mark.slow
def test_stock_mcmc_finds_the_exact_posterior():
    model = GaussianNB(method="bayes", random_state=0).fit(X, Y)
    mcmc = MCMC(NUTS(model.program_), num_warmup=300, num_samples=1000, progress_bar=False)
    mcmc.run(jax.random.key(0), X, Y)
    for name, draws in mcmc.get_samples().items():
        assert np.abs((draws.mean(0) - model.params_[name]) / model.draws_[name].std((0, 1))).max() < 0.2
