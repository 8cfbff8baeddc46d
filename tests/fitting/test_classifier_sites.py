"""A user's program with derived sites, named axes and standardised columns."""

import pickle

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.naive_bayes import GaussianNB

import gencls
from gencls import Classifier, solvers

RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 2, 150)
X = pd.DataFrame(
    (RNG.normal(size=(150, 2)) + 0.8 * CODES[:, None]) * [300, 0.02] + [5000, 1], columns=["mass", "ratio"]
)
Y = np.array(["no", "yes"])[CODES]


def logistic(X, y):
    beta = numpyro.deterministic("beta", 3 * numpyro.sample("z", dist.Normal().expand([2]).to_event(1)))
    numpyro.deterministic("odds", jnp.exp(beta))
    numpyro.deterministic("per_row_count", beta / len(y))
    b = numpyro.sample("b", dist.Normal(0, 3))
    logits = numpyro.deterministic("logits", X @ beta + b)
    numpyro.deterministic("share_extreme", (logits > 50).mean())
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Bernoulli(logits=logits), obs=y)


def naive(X, y):
    pi = numpyro.sample("pi", dist.Dirichlet(jnp.ones(2)))
    mu = numpyro.sample("mu", dist.Normal().expand([2, 2]).to_event(2))
    sd = numpyro.sample("sd", dist.LogNormal().expand([2, 2]).to_event(2))
    numpyro.deterministic("gram", mu @ mu.T)
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Categorical(pi), obs=y)
        numpyro.sample("x", dist.Normal(mu.T[y], sd[y]).to_event(1), obs=X)


def labelled(**settings):
    return Classifier(logistic, standardize=True, dims={"beta": ["feature"], "odds": "feature"}, **settings)


def test_derived_sites_have_estimates_errors_and_names(tmp_path):
    model = labelled().fit(X, Y)
    theirs = sm.Logit(CODES, ((X - X.mean()) / X.std(ddof=0)).assign(b=1)).fit(disp=0)
    model.save(tmp_path / "model")
    for one in model, gencls.load(tmp_path / "model", logistic), pickle.loads(pickle.dumps(model)):
        assert list(one.params_) == ["b", "z", "beta", "odds"]
        table = one.summary().droplevel("class")
        assert table.loc["beta"].index.tolist() == ["mass", "ratio"]
        assert_allclose(
            table.loc["beta", ["estimate", "std_error"]].T, [theirs.params[:2], theirs.bse[:2]], rtol=1e-5
        )
        assert_allclose(table.loc["odds", "std_error"], (np.exp(theirs.params) * theirs.bse)[:2], rtol=1e-5)
        assert_allclose(one.predict_proba(X[:7])[:, 1], theirs.predict()[:7], rtol=1e-5)
        assert_allclose([one.mean_, one.scale_], [X.mean(), X.std(ddof=0)])


def test_a_derived_sites_estimate_is_the_mean_of_its_draws():
    model = labelled(method="bayes", solver="laplace", random_state=0).fit(X, Y)
    odds = np.exp(3 * model.draws_["z"])
    assert_allclose(model.draws_["odds"], odds)
    assert_allclose(model.params_["odds"], odds.mean((0, 1)))
    assert_allclose(model.summary().loc["odds", "upper"], np.quantile(odds, 0.975, (0, 1)))
    posterior = model.to_arviz()["posterior"]
    assert_allclose(posterior["odds"].sel(feature="ratio"), odds[..., 1])


def test_an_edited_deterministic_site_is_not_served_from_older_code():
    def with_copy_of(chosen):
        def program(X, y):
            sites = {name: numpyro.sample(name, dist.Normal()) for name in "ab"}
            numpyro.deterministic("copy", sites[chosen])
            with numpyro.plate("rows", len(y)):
                numpyro.sample("y", dist.Bernoulli(logits=sites["a"] * X[:, 0] + sites["b"]), obs=y)

        return Classifier(program, standardize=True).fit(X, Y).params_

    for name in "ab":
        params = with_copy_of(name)
        assert params["copy"] == params[name]


def test_a_generative_program_gives_densities_and_samples_in_the_datas_units():
    weights = 1 + np.arange(150) % 3
    dims = {"mu": ["feature", "class"], "gram": ["feature", "feature"]}
    model = Classifier(naive, standardize=True, dims=dims).fit(X, Y, weights)
    theirs = GaussianNB(var_smoothing=0).fit(X, Y, weights)
    joint = theirs.predict_joint_log_proba(X)
    assert_allclose(model.predict_joint_log_proba(X), joint, rtol=1e-5, atol=1e-5)
    assert model.report_.log_likelihood == pytest.approx(weights @ joint[np.arange(150), CODES])
    assert_allclose(model.mean_, np.average(X, 0, weights))
    mu = model.summary().loc[("mu", "yes"), "estimate"]
    assert_allclose(mu[["mass", "ratio"]] * model.scale_ + model.mean_, theirs.theta_[1], rtol=1e-6)
    rows, _ = model.sample(4000, "yes", random_state=0)
    assert_allclose((rows.mean() - theirs.theta_[1]) / np.sqrt(theirs.var_[1]), 0, atol=0.07)


def test_a_density_of_some_columns_is_rescaled_by_those_alone():
    def of_second(X, y):
        mu = numpyro.sample("mu", dist.Normal().expand([2]).to_event(1))
        sd = numpyro.sample("sd", dist.LogNormal())
        with numpyro.plate("rows", len(y)):
            numpyro.sample("y", dist.Bernoulli(0.5), obs=y)
            numpyro.sample("second", dist.Normal(mu[y], sd), obs=X[:, 1])

    residuals = X["ratio"] - X["ratio"].groupby(CODES).transform("mean")
    expected = norm.logpdf(residuals, scale=residuals.std(ddof=0)).sum() + 150 * np.log(0.5)
    assert Classifier(of_second, standardize=True).fit(X, Y).report_.log_likelihood == pytest.approx(expected)


def test_rows_that_are_not_copied_are_standardised_too(monkeypatch):
    expected = Classifier(naive, standardize=True).fit(X, Y)
    monkeypatch.setattr("gencls.fitting.program.are_few", lambda data: False)
    model = Classifier(naive, standardize=True, solver=solvers.LBFGS()).fit(X, Y)
    assert_allclose(model.summary(), expected.summary(), rtol=1e-4, atol=1e-6)


def test_a_constant_column_is_only_centred():
    model = labelled(method="map").fit(X.assign(ratio=0.1), Y)
    assert_array_equal(model.scale_[1], 1)
    assert model.params_["beta"][1] == pytest.approx(0, abs=1e-6)


def counts(X, y):
    rate = numpyro.sample("rate", dist.LogNormal().expand([2, 2]).to_event(2))
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Bernoulli(0.5), obs=y)
        numpyro.sample("x", dist.Poisson(rate[y]).to_event(1), obs=X)


@pytest.mark.parametrize(
    ("program", "settings", "message"),
    [
        (logistic, {"dims": {"logits": [None]}}, "does not depend on X or y"),
        (logistic, {"dims": {"beta": ["features"]}}, "'feature', 'class' or None"),
        (logistic, {"dims": {"b": ["class"]}}, r"has shape \(\)"),
        (logistic, {"dims": ["feature"]}, "must be a dict"),
        (logistic, {"standardize": "yes"}, "standardize"),
        (counts, {}, "whole numbers"),
    ],
)
def test_refusals(program, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Classifier(program, **{"standardize": True} | settings).fit(X, Y)


def test_an_axis_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="length 2 'feature', but the data has 3"):
        Classifier(lambda X, y: logistic(X[:, :2], y), standardize=True, dims={"beta": ["feature"]}).fit(
            X.assign(more=X["mass"] ** 2), Y
        )


def test_programs_that_swap_two_scalars_are_told_apart():
    def with_slope(slope, intercept):
        def program(X, y):
            sites = {
                name: numpyro.sample(name, dist.ImproperUniform(dist.constraints.real, (), ()))
                for name in "ab"
            }
            with numpyro.plate("rows", len(y)):
                numpyro.sample("y", dist.Bernoulli(logits=sites[slope] * X[:, 0] + sites[intercept]), obs=y)

        return Classifier(program, standardize=True).fit(X, Y).params_

    one, other = with_slope("a", "b"), with_slope("b", "a")
    assert_allclose([one["a"], one["b"]], [other["b"], other["a"]], rtol=1e-6)


def test_a_site_that_is_defined_only_for_some_parameters_is_kept():
    def program(X, y):
        b = numpyro.sample("b", dist.Normal())
        numpyro.deterministic("root", jnp.sqrt(-b))
        with numpyro.plate("rows", len(y)):
            numpyro.sample("y", dist.Bernoulli(logits=b), obs=y)

    root = Classifier(program).fit(X, np.arange(150) < 30).params_["root"]
    assert root == pytest.approx(np.sqrt(np.log(4)))
