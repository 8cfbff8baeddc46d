"""One contract, over every model, method and solver."""

import pickle
import warnings
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from examples import clusters, mixed_table, overlapping, with_holes
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import gencls
from gencls import (
    LDA,
    QDA,
    GaussianMixture,
    GaussianNB,
    LogisticRegression,
    MixtureDiscriminant,
    NaiveBayes,
    solvers,
)

MODELS = {
    "lr": (LogisticRegression(), overlapping()),
    "lda": (LDA(), overlapping()),
    "qda": (QDA(), overlapping()),
    "gnb": (GaussianNB(), overlapping()),
    "gnb_shared": (GaussianNB(shared_variance=True), overlapping()),
    "nb": (NaiveBayes(families={"visits": "poisson"}), mixed_table()),
    "structure": (QDA(covariance_type="VEI"), overlapping()),
    "student": (LDA(df=8), overlapping()),
    "mda": (MixtureDiscriminant(3, covariance_type="diag", n_init=2), (clusters()[0], np.arange(150) % 2)),
    "gmm": (GaussianMixture(3, covariance_type="diag", n_init=2), clusters()),
}
ONLY_BY_STEPS = "student", "mda", "gmm"
GENERIC = [
    ("mle", "lbfgs"),
    ("map", "lbfgs"),
    ("mle", "adam"),
    ("map", "sgd"),
    ("bayes", "hmc"),
    ("bayes", "nuts"),
    ("bayes", "svi"),
    ("bayes", "laplace"),
]

# Another number of steps must compile nothing either.
SHORTER = {
    "adam": solvers.Optax("adam", steps=600),
    "sgd": solvers.Optax("sgd", steps=600, batch_size=32),
    "svi": solvers.SVI(steps=600),
}


def cases():
    for name in MODELS:
        analytic = {
            "lr": [],
            "structure": [("mle", "closed_form"), ("map", "closed_form"), ("map", "em")],
            **{climbing: [("mle", "em"), ("map", "em")] for climbing in ONLY_BY_STEPS},
        }.get(name, [("mle", "closed_form"), ("map", "closed_form"), ("bayes", "closed_form"), ("map", "em")])
        # Sharing its variances changes only a shape in a program that is covered in full.
        generic = [("map", "lbfgs"), ("bayes", "laplace")] if name == "gnb_shared" else GENERIC
        if name in ("structure", "student", "mda"):  # No solver knows a model, so a few stand for all.
            generic = [("map", "lbfgs"), ("mle", "adam")] + [("bayes", "hmc")] * (name != "mda")
        for method, solver in (
            analytic + generic + [("bayes", "gibbs")] * (name not in ("lr", "structure", "student"))
        ):
            is_quick = (method, solver) in analytic or (name == "lr" and solver != "nuts")
            yield pytest.param(
                (name, method, solver),
                id=f"{name}-{method}-{solver}",
                marks=() if is_quick else pytest.mark.slow,
            )


def test_the_compilation_counter_counts(compilations):
    jax.jit(lambda x: x + 1)(1.0)
    assert compilations


def test_ranking_small_mixtures_compiles_nothing(compilations):
    rows = np.random.RandomState(0).normal(size=(300, 7))  # No other test has compiled for this width.
    assert len(gencls.rank_mixtures(rows, range(1, 4), n_init=3, random_state=0)) == 12
    assert not compilations


def first_run_jobs():
    """Each has a width that no other test has compiled for."""
    rng, labels = np.random.RandomState(0), np.arange(120) % 3

    def table(width):
        return rng.normal(size=(120, width)) + 0.3 * labels[:, None]

    def one_fit():
        LDA(method="bayes").fit(rows := table(9), labels).predict_proba(rows)

    def curves():
        levels = pd.DataFrame(table(6) > 0).astype(str).assign(rare=np.where(np.arange(120) < 3, "a", "b"))
        for model in NaiveBayes, LogisticRegression:
            gencls.learning_curve(model(method="map"), levels, labels, train_sizes=[0.3, 0.6, 1.0])

    yield pytest.param(one_fit, 1, id="one fit")
    yield pytest.param(curves, 12, id="curves")
    for name, rows, y, most in (
        ("complete", table(10), labels, 11),
        ("holes", with_holes(table(11), 0.02), labels, 13),
        ("unlabelled", table(12), np.where(np.arange(120) % 10, labels, np.nan), 13),
    ):
        yield pytest.param(partial(gencls.compare, rows, y), most, id=name, marks=pytest.mark.slow)


@pytest.mark.parametrize(("job", "most"), list(first_run_jobs()))
def test_a_first_run_compiles_little(job, most, compilations):
    job()
    assert 0 < len(compilations) <= most


@pytest.mark.parametrize("case", list(cases()))
def test_contract(case, compilations, tmp_path):
    name, method, solver = case
    template, (X, y) = MODELS[name]
    model = clone(template).set_params(method=method, solver=solver, random_state=0).fit(X, y)
    report, proba = model.report_, model.predict_proba(X)
    assert report.converged
    assert report.solver == solver
    assert not jax.config.jax_enable_x64

    assert all(
        type(value) is np.ndarray and value.dtype == np.float64 for value in [proba, *model.params_.values()]
    )
    assert_allclose(proba.sum(1), 1, atol=1e-14)
    assert_allclose(np.exp(model.predict_log_proba(X)), proba, atol=1e-14)
    assert_array_equal(
        model.predict(X), proba.argmax(1) if name == "gmm" else model.classes_[proba.argmax(1)]
    )
    assert hasattr(model, "draws_") == (method == "bayes")
    if method == "bayes":
        assert {key: draws.shape[2:] for key, draws in model.draws_.items()} == {
            key: value.shape for key, value in model.params_.items()
        }
    if name != "lr":
        assert_allclose(
            np.exp(model.predict_joint_log_proba(X) - model.score_samples(X)[:, None]), proba, atol=1e-12
        )

    if solver == "em" and name not in ONLY_BY_STEPS:  # With nothing missing, EM is the closed form.
        assert_allclose(proba, clone(model).set_params(solver="closed_form").fit(X, y).predict_proba(X))

    compilations.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        again = clone(model).set_params(solver=SHORTER.get(solver, solver)).fit(X[:-3], y[:-3])
    again.predict_proba(X[:7])
    assert not compilations
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), proba)
    if method == "bayes" or solver == "closed_form":  # Elsewhere saving compiles a Hessian, tested apart.
        model.save(tmp_path / "model")
        assert_array_equal(gencls.load(tmp_path / "model").predict_proba(X), proba)
    if solver not in ("closed_form", "em"):
        verification = gencls.verify(model, X, y)
        assert verification.passed, verification
