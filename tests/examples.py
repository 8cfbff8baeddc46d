"""Data shared by the tests. Reusing a few shapes lets them share compiled code."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

IRIS, WINE, CANCER = (load(return_X_y=True) for load in (load_iris, load_wine, load_breast_cancer))


def with_qda_peer(case, **settings):
    """`case(peer)` as parameters, for scikit-learn's QDA by maximum likelihood, which older releases lack."""
    peer = QuadraticDiscriminantAnalysis(**settings)
    has_mle = hasattr(peer, "solver")
    skip = pytest.mark.skipif(not has_mle, reason="this scikit-learn divides by n − 1")
    return pytest.param(*case(peer.set_params(solver="eigen") if has_mle else peer), marks=skip)


def overlapping(seed=0, n=150):
    """Three correlated classes in four columns that no plane separates."""
    rng = np.random.RandomState(seed)
    y = rng.permutation(np.arange(n) % 3)
    mixing = np.eye(4) + 0.4 * np.tri(4, k=-1)
    return (rng.normal(size=(n, 4)) * (1 + y[:, None] / 4) + np.eye(4)[y]) @ mixing.T, y


def clusters(seed=0, n=150):
    """Three distinct clusters in four columns."""
    X, y = overlapping(seed, n)
    return X + 9 * np.eye(4)[y], y


def mixed_table(seed=0, n=150):
    rng = np.random.RandomState(seed)
    y = np.arange(n) % 3
    table = pd.DataFrame(
        {
            "height": rng.normal(y, 1 + y / 2),
            "colour": np.array(["red", "green", "blue"])[(y + rng.choice(3, n, p=[0.6, 0.25, 0.15])) % 3],
            "smoker": rng.rand(n) < 0.25 * (1 + y),
            "visits": rng.poisson(2 + y),
        }
    )
    return table, np.array(["a", "b", "c"])[y]


def with_holes(X, share=0.15, seed=0):
    return np.where(np.random.RandomState(seed).rand(*X.shape) < share, np.nan, X)


def diagonal_program(X, y):
    """Gaussian naive Bayes for three classes and four columns, as a user would write it."""
    pi = numpyro.sample("pi", dist.Dirichlet(np.ones(3)))
    mu = numpyro.sample("mu", dist.Normal(0, 10).expand([3, 4]).to_event())
    sd = numpyro.sample("sd", dist.HalfNormal(5).expand([3, 4]).to_event())
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Categorical(pi), obs=y)
        numpyro.sample("x", dist.Normal(mu[y], sd[y]).to_event(1), obs=X)


def relative_gap(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def saved_model_rows(name):
    """What the committed model files were fitted on. It must never change."""
    if name != "nb":
        X, y = overlapping()
        return pd.DataFrame(X, columns=["w", "x", "y", "é"]), np.array(["a", "b", "c"])[y]
    table, labels = mixed_table()
    return table.assign(u=table["visits"] % 3, v=np.arange(150) % 3 + 1), labels


def assert_same_fit(found, expected, X, rtol=1e-9):
    """The same classes, parameters, likelihood and predictions."""
    assert found.params_.keys() == expected.params_.keys()
    for name, value in expected.params_.items():
        assert_allclose(found.params_[name], value, rtol, rtol * np.nanmax(np.abs(value)), err_msg=name)
    assert_array_equal(getattr(found, "classes_", 0), getattr(expected, "classes_", 0))
    assert_allclose(found.report_.log_likelihood, expected.report_.log_likelihood, rtol)
    assert_allclose(found.log_evidence_ or 0, expected.log_evidence_ or 0, rtol)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=10 * rtol)
    assert found.report_.degenerate == expected.report_.degenerate
