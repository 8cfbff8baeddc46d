"""A program of the user's own gets every reading."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from examples import IRIS, diagonal_program, overlapping
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import gencls
from gencls import Classifier, GaussianNB, LogisticRegression, priors, solvers

X, Y = overlapping()
PRIOR = {"lam": 0.5}


def logistic_program(X, y):
    coef = numpyro.sample("coef", dist.ImproperUniform(dist.constraints.real_vector, (), (X.shape[1],)))
    numpyro.factor("ridge", -PRIOR["lam"] * coef @ coef)
    with numpyro.plate("rows", len(X)):
        numpyro.sample("y", dist.Bernoulli(logits=X @ coef), obs=y)


def test_mle_of_a_generative_program_is_the_built_in_one():
    weight = 1 + np.arange(150) % 3
    model, peer = Classifier(diagonal_program).fit(X, Y, weight), GaussianNB().fit(X, Y, weight)
    assert_allclose(model.params_["sd"] ** 2, peer.params_["var"], rtol=1e-6)
    assert_allclose(model.predict_joint_log_proba(X), peer.predict_joint_log_proba(X), rtol=1e-6)
    assert model.n_parameters_ == peer.n_parameters_
    assert_allclose(model.summary().loc["mu", "std_error"], peer.summary().loc["mu", "std_error"], rtol=1e-6)
    rows, labels = model.sample(20_000, random_state=0)
    assert_allclose(rows[labels == 1].mean(0), peer.params_["mu"][1], atol=0.06)


def test_a_generative_program_learns_from_unlabelled_rows():
    labels = np.where(np.arange(150) % 5, Y, np.nan)
    assert_allclose(
        Classifier(diagonal_program).fit(X, labels).params_["mu"],
        GaussianNB().fit(X, labels).params_["mu"],
        atol=1e-6,
    )


def test_a_factor_is_prior_and_an_edited_global_takes_effect(monkeypatch):
    for lam in 0.5, 30.0:
        monkeypatch.setitem(PRIOR, "lam", lam)
        model = Classifier(logistic_program, method="map").fit(X, Y > 0)
        peer = LogisticRegression(method="map", prior=priors.Gaussian(lam), fit_intercept=False).fit(X, Y > 0)
        assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-7)
    assert not hasattr(model, "score_samples")


def test_an_optimum_at_infinity_is_not_called_converged():
    with pytest.warns(ConvergenceWarning, match="may not exist"):
        Classifier(logistic_program).fit(IRIS[0], IRIS[1] > 0)


@pytest.mark.slow
def test_the_posterior_is_the_built_in_one():
    model = Classifier(logistic_program, method="bayes", random_state=0).fit(X, Y > 0)
    peer = LogisticRegression(
        method="bayes", prior=priors.Gaussian(0.5), fit_intercept=False, random_state=1
    ).fit(X, Y > 0)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=0.015)
    assert model.to_arviz().log_likelihood["y"].shape == (4, 1000, 150)
    assert gencls.verify(
        Classifier(logistic_program, method="bayes", solver=solvers.Laplace()), X, Y > 0
    ).passed


def test_loading_needs_the_same_program(tmp_path):
    model = Classifier(diagonal_program).fit(X, Y)
    model.save(tmp_path / "own")
    assert_array_equal(
        gencls.load(tmp_path / "own", program=diagonal_program).predict_proba(X), model.predict_proba(X)
    )
    with pytest.raises(ValueError, match="needs its program"):
        gencls.load(tmp_path / "own")
    with pytest.raises(ValueError, match="not the one"):
        gencls.load(tmp_path / "own", program=lambda X, y: diagonal_program(2 * X, y))


def no_plate(X, y):
    numpyro.sample("y", dist.Categorical(numpyro.sample("pi", dist.Dirichlet(jnp.ones(3)))), obs=y)


def four_classes(X, y):
    pi = numpyro.sample("pi", dist.Dirichlet(jnp.ones(4)))
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Categorical(pi), obs=y)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (no_plate, "plate named 'rows'"),
        (four_classes, "do not sum to 1 over the 3 classes"),
        (lambda X, y: diagonal_program(X - X.mean(0), y), "depends on the other rows"),
        (lambda X, y: int(y.max()), "fix the number of classes"),
        (lambda X, y: numpyro.param("w", 0.0), "numpyro.param"),
        (lambda X, y: numpyro.sample("z", dist.Bernoulli(0.5)), "'z' is discrete"),
        ("lda", "must be a function"),
    ],
)
def test_a_program_that_breaks_the_contract_is_told_how(program, message):
    with pytest.raises(ValueError, match=message):
        Classifier(program).fit(X, Y)
