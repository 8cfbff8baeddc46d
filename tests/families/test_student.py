"""Student-t classes, against SciPy's distributions and optimisers."""

import numpy as np
import pytest
from examples import IRIS, assert_same_fit, overlapping, with_holes
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import optimize, stats

import gencls
from gencls import LDA, QDA, DegenerateFitWarning, priors

X, Y = overlapping()


def student_rows(df, n=400, seed=0):
    rng, y = np.random.RandomState(seed), np.arange(n) % 2
    return stats.multivariate_t([0, 0], [[1, 0.5], [0.5, 2]], df).rvs(n, rng) + 2 * y[:, None], y


def test_one_column_is_scipy_s_fit():
    rows, y = student_rows(3)
    params = QDA(df="auto").fit(rows[:, :1], y).params_

    def thorough(loss, start, args, disp):
        return optimize.fmin(loss, start, args, xtol=1e-10, ftol=1e-12, maxiter=5000, maxfun=5000, disp=False)

    for k in range(2):
        found = params["df"][k], params["mu"][k, 0], params["Sigma"][k, 0, 0] ** 0.5
        assert_allclose(found, stats.t.fit(rows[y == k, 0], optimizer=thorough), rtol=1e-5)


@pytest.mark.parametrize("method", ["mle", "map"])
def test_a_shared_estimate_maximises_the_stated_density(method):
    rows, y = student_rows(4)
    prior = priors.Conjugate(mean=0, kappa=2, nu=6, psi=3) if method == "map" else None

    def loss(theta):
        mu, root, df = theta[:4].reshape(2, 2), np.array([[theta[4], 0], theta[5:7]]), 1 + np.exp(theta[7])
        Sigma = root @ root.T
        total = stats.multivariate_t([0, 0], Sigma, df).logpdf(rows - mu[y]).sum()
        if prior:
            total += stats.invwishart(6, 3 * np.eye(2)).logpdf(Sigma) + stats.gamma(2, 1, 10).logpdf(df)
            total += stats.multivariate_normal([0, 0], Sigma / 2).logpdf(mu).sum()
        return -total

    theta = optimize.minimize(loss, [0, 0, 0, 0, 1, 0, 1, 2], jac="3-point").x
    params = LDA(df="auto", method=method, prior=prior).fit(rows, y).params_
    assert_allclose(params["mu"].ravel(), theta[:4], atol=1e-5)
    assert_allclose(np.linalg.cholesky(params["Sigma"])[np.tril_indices(2)], theta[4:7], atol=1e-5)
    assert params["df"] == pytest.approx(1 + np.exp(theta[7]), rel=1e-4)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("prior", [None, priors.Conjugate(), priors.Gaussian(2.0, standardize=True)], ids=str)
def test_many_degrees_of_freedom_are_normal(kind, prior):
    settings = {"method": "map", "prior": prior} if prior else {}
    found, normal = kind(df=1e12, **settings).fit(X, Y), kind(**settings).fit(X, Y)
    assert_same_fit(found, normal, X, 1e-6)


@pytest.mark.parametrize(
    ("rows", "bound"),
    [(np.random.RandomState(0).rand(200, 2), 1e4), (student_rows(0.6, 200)[0], 1)],
    ids=["uniform", "wilder than Cauchy"],
)
def test_an_estimate_on_a_bound_is_regular_and_verifies(rows, bound):
    y = np.arange(200) % 2
    model = LDA(df="auto").fit(rows, y)
    assert model.params_["df"] == pytest.approx(bound)
    assert model.report_.converged
    assert model.n_parameters_ == 1 + 4 + 3 + 1
    assert gencls.verify(model, rows, y).passed
    assert model.summary()["std_error"].isna().tolist() == [False] * 9 + [True]


def test_em_converges_uphill_wherever_the_degrees_of_freedom_lie():
    for seed, df in enumerate([1, 2, 10, 50, 200, 1e6] * 2):
        rows, y = student_rows(df, 3000 if seed < 6 else 40, seed)
        report = QDA(df="auto").fit(with_holes(rows, 0.05), y).report_
        assert report.converged
        assert np.diff(report.trace).min() > -1e-7


@pytest.mark.parametrize("method", ["mle", "map"])
@pytest.mark.parametrize("cells", [[1], [0, 1, 2, 3]], ids=["a cell", "a row"])
@pytest.mark.parametrize("size", [1e5, 1e12])
def test_a_gross_error_hardly_matters(method, cells, size):
    spoiled = X.copy()
    spoiled[0, cells] = size
    model, clean = (LDA(df=4, method=method).fit(rows, Y) for rows in (spoiled, X))
    assert model.report_.converged
    assert model.n_parameters_ == clean.n_parameters_
    assert np.abs(model.predict_proba(X) - clean.predict_proba(X)).mean() < 0.02


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("method", ["mle", "map"])
def test_a_small_and_distant_class_is_not_written_off(kind, method):
    rows, y = np.vstack([X, X[:12] + 1000]), np.append(Y, [3] * 12)
    assert_allclose(kind(df=3, method=method).fit(rows, y).params_["mu"][3], 1000, rtol=0.01)


def test_the_default_prior_does_not_take_cauchy_rows_variance_for_their_scale():
    rows, y = student_rows(1, 2000)
    params = LDA(df="auto", method="map").fit(rows, y).params_
    assert_allclose(params["Sigma"], [[1, 0.5], [0.5, 2]], rtol=0.2)
    assert params["df"] < 1.15


def test_a_redundant_column_of_heavy_tails_follows_the_others():
    rows, y = student_rows(1)
    model = LDA(df=2).fit(np.column_stack([rows, rows @ [1, -2] + 5]), y)
    mu = LDA(df=2).fit(rows, y).params_["mu"]
    assert_allclose(model.params_["mu"], np.column_stack([mu, mu @ [1, -2] + 5]), atol=1e-7)


def test_too_many_equal_cells_are_a_collapse_that_names_the_column():
    rows = np.column_stack([X[:, 0], np.where(np.arange(150) % 20, 0, X[:, 1])])
    with pytest.warns(DegenerateFitWarning, match="x1.*write off as outliers"):
        LDA(df=2).fit(rows, Y)


def test_a_drawn_ellipse_holds_95_percent():
    rows, y = student_rows(3, 4000)
    ellipse = gencls.plots.decision_regions(QDA(df="auto").fit(rows, y), rows, y).patches[0]
    on_circle = ellipse.get_patch_transform().inverted().transform(rows[y == 0])
    pyplot.close("all")
    assert np.mean(np.hypot(*on_circle.T) < 1) == pytest.approx(0.95, abs=0.01)


def test_it_offers_no_formula_that_does_not_hold():
    model = LDA(df=4).fit(*IRIS)
    assert not hasattr(model, "coef_")
    for ask in model.to_logistic, model.boundary:
        with pytest.raises(ValueError, match="log odds of Student-t classes are not"):
            ask()
    assert_allclose(model.decision_function(IRIS[0]), model.predict_log_proba(IRIS[0]))
    assert model.transform(IRIS[0]).shape == (150, 2)


@pytest.mark.parametrize("df", [0, -1, np.inf, np.nan, True, "Auto", [4, 5]], ids=str)
def test_bad_degrees_of_freedom_are_refused(df):
    with pytest.raises(ValueError, match="df must be a positive"):
        QDA(df=df).fit(X, Y)
