"""Leave-one-out against its definition: a new fit to the table without each row."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import discriminant_analysis, naive_bayes
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from gencls import (
    LDA,
    QDA,
    DegenerateFitWarning,
    GaussianMixture,
    GaussianNB,
    LogisticRegression,
    NaiveBayes,
    leave_one_out,
)
from gencls.fitting.left_out import refits
from gencls.priors import Conjugate, Gaussian

N = 27
RNG = np.random.default_rng(0)
Y = np.arange(N) % 3
X = (RNG.normal(size=(N, 3)) + 0.7 * Y[:, None]) * [1, 3, 0.5] + [0, 2, -1]
WEIGHT = RNG.uniform(0.3, 3, N)
HOLED = np.where(RNG.random(X.shape) < 0.15, np.nan, X)
COUNTS = RNG.poisson(np.array([[2, 0.3, 1, 0.1], [1, 1, 1, 0.2], [0.3, 2, 3, 0]])[Y]).astype(float)
FIXED = Conjugate(mean=[0.5, 3.0, -1.0], kappa=0.7, nu=6.0, psi=[1.0, 8.0, 0.4])
PRIORS = {
    "mle": {},
    "gaussian": {"method": "map", "prior": Gaussian(0.05)},
    "standardised": {"method": "map", "prior": Gaussian(0.5, standardize=True)},
    "conjugate": {"method": "map", "prior": FIXED},
    "bayes": {"method": "bayes", "prior": FIXED},
}


def by_refits(model, X, y, weight=None, rows=None):
    def take(X, rows):
        return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]

    found = []
    for i in range(len(y)) if rows is None else rows:
        rest = np.delete(np.arange(len(y)), i)
        with warnings.catch_warnings(action="ignore"):
            fit = clone(model).fit(take(X, rest), y[rest], None if weight is None else weight[rest])
            found.append(fit.predict_log_proba(take(X, [i]))[0])
    return np.array(found)


@pytest.fixture
def fits(monkeypatch):
    """The fits that leave_one_out has made."""
    made, fit = [], refits.fit
    monkeypatch.setattr(refits, "fit", lambda *arguments: made.append(arguments) or fit(*arguments))
    return made


def check(model, X, fits, n_refits=0, y=Y, weight=WEIGHT, atol=1e-7):
    got = leave_one_out(model, X, y, weight)
    assert len(fits) == 1 + n_refits
    np.testing.assert_allclose(got, by_refits(model, X, y, weight), atol=atol)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(
    ("model", "rows"),
    [(LDA(), X), (QDA(), X), (GaussianNB(), HOLED), (GaussianNB(shared_variance=True), HOLED)],
)
def test_normal_classes_need_no_refits(model, rows, prior, fits):
    check(clone(model).set_params(**PRIORS[prior]), rows, fits)


@pytest.mark.parametrize("prior", ["mle", "standardised", "conjugate"])
@pytest.mark.parametrize("covariance", ["VEI", "EVV", "VEE", "EEV"])
def test_so_do_shared_parts(covariance, prior, fits):
    check(QDA(covariance_type=covariance, **PRIORS[prior]), X, fits, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        PRIORS["gaussian"],
        PRIORS["standardised"],
        {"method": "bayes", "prior": Conjugate(mean=0.0, kappa=1.0, nu=3.0, psi=2.0)},
    ],
)
def test_one_variance_for_all_columns(settings, fits):
    check(QDA(covariance_type="VII", **settings), X, fits)


@pytest.mark.parametrize("prior", ["mle", "gaussian", "standardised"])
@pytest.mark.parametrize("family", ["lognormal", "gamma"])
def test_positive_columns(family, prior, fits):
    check(NaiveBayes(families=family, **PRIORS[prior]), np.exp(HOLED / 2), fits)


@pytest.mark.parametrize("method", ["mle", "gaussian", "map", "bayes"])
@pytest.mark.parametrize(
    ("family", "rows"),
    [
        ("categorical", np.where(np.isnan(HOLED), np.nan, COUNTS[:, :3])),
        ("bernoulli", np.c_[COUNTS > 0, np.arange(N) == 4]),
        ("bernoulli", scipy.sparse.csr_array(1.0 * (COUNTS > 0))),
        ("multinomial", COUNTS),
        ("multinomial", scipy.sparse.csr_array(COUNTS)),
        ("poisson", np.c_[np.where(np.isnan(HOLED), np.nan, COUNTS[:, :3]), COUNTS[:, 3], np.arange(N) == 4]),
    ],
)
def test_counts_with_their_zeros_and_lone_levels(family, rows, method, fits):
    own = {"poisson_shape": 2.0, "poisson_rate": 1.5} if family == "poisson" else {"level_concentration": 1.5}
    settings = (
        PRIORS.get(method) if method in ("mle", "gaussian") else {"method": method, "prior": Conjugate(**own)}
    )
    check(NaiveBayes(families=family, **settings), rows, fits)


@pytest.mark.parametrize("covariance", ["VEI", "EVV"])
def test_a_fit_under_a_prior_leaves_its_statistics_as_they_were(covariance):
    mle, mode = (QDA(covariance_type=covariance, **PRIORS[prior]).fit(X, Y) for prior in ("mle", "conjugate"))
    np.testing.assert_array_equal(*(fit._fitted.statistics.blocks[0].scatter for fit in (mle, mode)))


def test_against_scikit_learn():
    X, y = load_iris(return_X_y=True)
    peers = (
        discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr"),
        naive_bayes.GaussianNB(var_smoothing=0),
    )
    for model, peer in zip((LDA(), GaussianNB()), peers, strict=True):
        want = cross_val_predict(peer, X, y, cv=LeaveOneOut(), method="predict_proba")
        np.testing.assert_allclose(np.exp(leave_one_out(model, X, y)), want, atol=1e-9)


def test_a_tuned_prior_keeps_the_values_tuned_on_all_rows():
    tuned = LDA(method="bayes").fit(X, Y).program_.prior.blocks[0]
    fixed = LDA(method="bayes", prior=Conjugate(**tuned._asdict()))
    np.testing.assert_allclose(leave_one_out(LDA(method="bayes"), X, Y), by_refits(fixed, X, Y), atol=1e-9)


def test_class_prior_and_rows_of_no_weight(fits):
    check(LDA(class_prior=[0.6, 0.3, 0.1]), X, fits, weight=WEIGHT * (np.arange(N) > 1))


@pytest.mark.parametrize(
    ("model", "rows"),
    [(LogisticRegression(method="map"), X), (LDA(method="map"), HOLED), (LDA(generative_weight=0.5), X)],
)
def test_the_rest_are_refitted(model, rows, fits):
    check(model, rows[:15], fits, 15, Y[:15], WEIGHT[:15])


def test_a_lone_level_or_cell_is_refitted(fits):
    text = np.where(np.arange(N) == 5, "a", np.where(np.arange(N) % 2, "b", "c"))
    frame = pd.DataFrame({"x": X[:, 0], "text": text, "spike": 1.0 * (np.arange(N) == 7)})
    check(LDA(), frame, fits, 2)


def test_rows_that_leave_no_estimate_are_named():
    """Class 2 has four rows in three columns, and none to spare."""
    rows, y = X[:22], np.r_[np.arange(18) % 2, [2] * 4]
    with pytest.warns(
        DegenerateFitWarning, match="any one of rows 18, 19, 20, 21 leaves no estimate.*class 2 has 3 row"
    ):
        got = leave_one_out(QDA(), rows, y)
    np.testing.assert_allclose(got, by_refits(QDA(), rows, y), rtol=1e-6, atol=1e-7)


def test_a_class_of_one_row():
    y = np.r_[Y[:-1] % 2, 2]
    with pytest.warns(DegenerateFitWarning, match="row 26 leaves no estimate.*Class 2 has no row left"):
        got = leave_one_out(LDA(), X, y)
    np.testing.assert_allclose(got[-1], [*by_refits(LDA(), X, y, rows=[26])[0], -np.inf])
    with pytest.warns(DegenerateFitWarning, match="row 26 leaves no fit.*NaN.*only one class"):
        got = leave_one_out(LDA(), X, y == 2)
    assert np.isnan(got[-1]).all()
    assert np.isfinite(got[:-1]).all()


def test_a_far_outlier_loses_no_digits(fits):
    rows = X.copy()
    rows[3, 0] = 1e9
    for model in QDA(), GaussianNB():
        np.testing.assert_allclose(leave_one_out(model, rows, Y)[3], by_refits(model, rows, Y, rows=[3])[0])


def test_the_estimator_is_left_alone():
    leave_one_out(model := LDA(), X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_what_it_cannot_take():
    class Logged(LDA):
        def fit(self, X, y):
            return super().fit(np.log(X), y)

    for other in GaussianMixture(), naive_bayes.GaussianNB(), LDA:
        with pytest.raises(TypeError, match="takes a gencls classifier"):
            leave_one_out(other, X, Y)
    with pytest.raises(TypeError, match="pass over its own fit"):
        leave_one_out(Logged(), X, Y)
