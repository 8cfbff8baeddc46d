"""Sampled posteriors against quadrature, their diagnostics, and ArviZ."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from examples import mixed_table, overlapping
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, log_expit, softmax
from sklearn.exceptions import ConvergenceWarning

from gencls import LDA, QDA, GaussianNB, LogisticRegression, NaiveBayes, priors, solvers
from gencls.inference import nuts

X, Y = overlapping()


def assert_matches_grid(draws, grid, log_density, ess):
    weight = softmax(log_density)
    mean = (weight * grid).sum()
    sd = np.sqrt((weight * (grid - mean) ** 2).sum())
    assert abs(draws.mean() - mean) < 4 * sd / np.sqrt(ess)
    assert draws.std() == pytest.approx(sd, rel=0.08)


@pytest.mark.parametrize(
    ("kind", "site"), [(QDA, "Sigma"), pytest.param(GaussianNB, "var", marks=pytest.mark.slow)]
)
def test_nuts_under_the_gaussian_prior_matches_quadrature(kind, site):
    x, y, lam = 2 * X[:20, :1] + 1, Y[:20] > 0, 0.5
    model = kind(method="bayes", prior=priors.Gaussian(lam), random_state=0).fit(x, y)
    mu, var = np.meshgrid(np.linspace(-6, 6, 500), np.linspace(0.01, 9, 500))
    log_density = stats.norm(mu, np.sqrt(var)).logpdf(x[~y, :, None]).sum(0) - lam * (mu**2 + var**2)
    assert_matches_grid(model.draws_["mu"][:, :, 0], mu, log_density, model.report_.ess)
    assert_matches_grid(model.draws_[site][:, :, 0], var, log_density, model.report_.ess)
    pi = np.linspace(1e-4, 1 - 1e-4, 2000)
    log_density = y.sum() * np.log(pi) + (~y).sum() * np.log1p(-pi) - lam * (pi**2 + (1 - pi) ** 2)
    assert_matches_grid(model.draws_["pi"][:, :, 1], pi, log_density, model.report_.ess)


@pytest.mark.slow
def test_logistic_posterior_and_predictive_match_quadrature():
    x, y = X[:20, :1] + 2, Y[:20] == 0
    model = LogisticRegression(method="bayes", prior=priors.Gaussian(0.2), random_state=0).fit(x, y)
    coef, intercept = np.meshgrid(np.linspace(-5, 7, 500), np.linspace(-20, 12, 500))
    log_density = (
        log_expit(np.where(y, 1, -1)[:, None, None] * (x[..., None] * coef + intercept)).sum(0)
        - 0.2 * coef**2
    )
    assert_matches_grid(model.draws_["coef"], coef, log_density, model.report_.ess)
    assert_matches_grid(model.draws_["intercept"], intercept, log_density, model.report_.ess)
    expected = (softmax(log_density) * expit(5 * coef + intercept)).sum()
    assert model.predict_proba([[5.0]])[0, 1] == pytest.approx(expected, abs=0.02)


def test_the_same_seed_gives_the_same_draws():
    first, again, other = (
        LogisticRegression(method="bayes", random_state=seed).fit(X, Y).draws_["coef"] for seed in (1, 1, 2)
    )
    assert first.shape == (4, 1000, 3, 4)
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_short_chains_warn():
    with pytest.warns(ConvergenceWarning, match="R-hat"):
        model = LogisticRegression(
            method="bayes", solver=solvers.NUTS(draws=10, chains=2), random_state=0
        ).fit(X, Y)
    assert not model.report_.converged
    assert model.report_.ess < 100


@pytest.mark.slow
def test_chains_that_advance_together_find_the_same_posterior(monkeypatch):
    apart = LogisticRegression(method="bayes", random_state=0).fit(X, Y)
    monkeypatch.setattr(nuts.Objective, "is_on_cpu", False)
    together = LogisticRegression(method="bayes", random_state=0).fit(X, Y)
    assert together.draws_["coef"].shape == apart.draws_["coef"].shape
    assert_allclose(together.summary(), apart.summary(), atol=0.08)


@pytest.mark.parametrize(
    ("model", "data", "variable"),
    [
        (LDA(), (X, Y), "mu"),
        (LogisticRegression(), (X, Y), "intercept"),
        (NaiveBayes(), mixed_table(), "probs_colour"),
    ],
    ids=["lda", "lr", "nb"],
)
def test_arviz_reads_the_export(model, data, variable):
    exported = model.set_params(method="bayes", random_state=0).fit(*data).to_arviz()
    assert list(exported.posterior[variable].coords["class"].values) == list(map(str, model.classes_))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ArviZ's own deprecations.
        import arviz as az

        assert_allclose(
            az.summary(exported, var_names=[variable], round_to=6)["mean"].astype(float),
            model.params_[variable].ravel(),
            atol=0.02,
        )
        az.plot_trace(exported, var_names=[variable])
        loo = az.loo(exported)
    assert plt.gcf().axes
    plt.close("all")
    # With many rows, leaving one out costs about one nat for each parameter.
    elpd = loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo
    assert 0.6 < (model.report_.log_likelihood - elpd) / model.n_parameters_ < 1.4


def test_pointwise_log_likelihood_is_in_the_data_s_units():
    model = LDA(method="bayes", random_state=0).fit(100 * X, Y)
    pi, mu, Sigma = (model.draws_[name][2, 7] for name in ("pi", "mu", "Sigma"))
    expected = np.log(pi[Y]) + stats.multivariate_normal(cov=Sigma).logpdf(100 * X - mu[Y])
    assert_allclose(model.to_arviz().log_likelihood["xy"][2, 7], expected)
    assert_allclose(model.to_arviz(100 * X[10:], Y[10:]).log_likelihood["xy"][2, 7], expected[10:])


def test_a_slash_in_a_column_s_name_is_no_group_in_arviz():
    table, labels = mixed_table()
    model = NaiveBayes(method="bayes", families={"visits": "poisson"})
    exported = model.fit(table.rename(columns={"colour": "hue/tint"}), labels).to_arviz()
    assert exported.posterior["probs_hue|tint"].dims[-1] == "level_of_hue|tint"
