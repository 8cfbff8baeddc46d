"""The 14 covariance structures, against a search by brute force and against published figures."""

import numpy as np
import pytest
from examples import IRIS, overlapping, with_holes
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from scipy.spatial.transform import Rotation

import gencls
from gencls import LDA, QDA, GaussianMixture, GaussianNB, priors, solvers

CODES = ["EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"]
X, Y = overlapping()
X = X[:, :3] * [1, 2, 0.5]


def covariances(code, theta):
    """From log volumes, log shapes and rotation vectors, of which an equal part uses only the first."""
    parts = zip(code, np.split(theta.reshape(3, 6), [1, 3], 1), strict=True)
    volume, shape, turn = ({"E": part[[0, 0, 0]], "V": part, "I": 0 * part}[letter] for letter, part in parts)
    axes = Rotation.from_rotvec(turn).as_matrix()
    return axes * np.exp(volume + np.column_stack([shape, -shape.sum(1)]))[:, None] @ axes.mT


def spread_of(model):
    params = model.params_
    return np.broadcast_to(
        params["Sigma"] if "Sigma" in params else params["var"][..., None] * np.eye(3), (3, 3, 3)
    )


@pytest.mark.parametrize("code", CODES)
def test_the_mle_is_what_a_search_finds(code):
    scatter = np.array([np.cov(X[Y == k].T, bias=True) for k in range(3)])

    def loss(theta):
        Sigma = covariances(code, theta)
        return np.linalg.slogdet(Sigma)[1].sum() + np.linalg.solve(Sigma, scatter).trace(0, 1, 2).sum()

    starts = np.random.RandomState(0).normal(size=(2, 18)) / 2
    best = min((optimize.minimize(loss, start) for start in starts), key=lambda one: one.fun)
    model = QDA(covariance_type=code).fit(X, Y)
    assert_allclose(spread_of(model), covariances(code, best.x), atol=1e-3)
    moves = optimize.approx_fprime(starts[0], lambda theta: covariances(code, theta).ravel())
    assert model.n_parameters_ == 2 + 9 + np.linalg.matrix_rank(moves, 1e-5)


@pytest.mark.parametrize(("code", "model"), [("EEE", LDA()), ("VVV", QDA()), ("VVI", GaussianNB())])
def test_a_code_for_a_named_model_keeps_its_exact_posterior(code, model):
    found = QDA(covariance_type=code, method="bayes").fit(X, Y)
    assert found.log_evidence_ == model.set_params(method="bayes").fit(X, Y).log_evidence_


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "prior"),
    [(code, [None, priors.Conjugate(), priors.Gaussian(1.0)][at % 3]) for at, code in enumerate(CODES[2:-1])],
    ids=str,
)
def test_optax_meets_each_m_step(code, prior):
    model = QDA(covariance_type=code, method="map" if prior else "mle", prior=prior)
    verification = gencls.verify(model, X, Y)
    assert verification.passed, verification


@pytest.mark.parametrize("code", CODES)
def test_em_never_goes_downhill(code):
    for prior in None, priors.Gaussian(1.0):
        model = QDA(covariance_type=code, method="map" if prior else "mle", prior=prior)
        report = model.fit(with_holes(X), np.where(np.arange(150) % 3, Y, np.nan)).report_
        assert report.converged
        assert np.diff(report.trace).min() > -1e-9


def test_sharing_gives_an_estimate_where_a_class_alone_has_none():
    rows, y = np.vstack([X, [[5, 5, 5]]]), np.append(Y, 3)
    assert QDA(covariance_type="EII").fit(rows, y).report_.converged
    with pytest.warns(gencls.DegenerateFitWarning, match="class 3 has 1 row"):
        QDA(covariance_type="VEE").fit(rows, y)


@pytest.mark.slow
def test_the_posterior_is_in_the_stated_coordinates():
    """Under EII one variance v stands for all K d, each with its density and a factor v, per unit log v."""
    rows, y = X[:12, :2], np.arange(12) % 2
    prior = priors.Conjugate(mean=0, kappa=1, nu=3, psi=2)
    model = QDA(
        covariance_type="EII", method="bayes", prior=prior, solver=solvers.HMC(min_ess=4000), random_state=0
    )

    def density(v):
        cells = stats.multivariate_normal(np.zeros(6), v * (np.eye(6) + 1)).pdf(
            np.vstack([rows[y == k].T for k in (0, 1)])
        )
        return cells.prod() * (stats.invgamma(1.5, scale=1).pdf(v) * v) ** 4 / v

    grid = np.linspace(0.1, 15, 400)
    heights = np.array([density(v) for v in grid])
    mean = integrate.simpson(grid * heights) / integrate.simpson(heights)
    assert model.fit(rows, y).params_["var"][0, 0] == pytest.approx(mean, rel=0.015)


def test_the_search_on_iris_has_mclust_s_published_winners():
    """Scrucca, Fop, Murphy and Raftery's mclust reports these, with the opposite sign."""
    ranking = gencls.rank_mixtures(IRIS[0], [2, 3], "all", n_init=3, random_state=0)
    assert sorted(set(ranking["covariance_type"])) == sorted(CODES)
    best = ranking.head(3)
    assert list(zip(best["covariance_type"], best["n_components"], strict=True)) == [
        ("VEV", 2),
        ("VEV", 3),
        ("VVV", 2),
    ]
    assert_allclose(best["bic"], [561.7285, 562.5522, 574.0178], atol=2e-3)
    ax = gencls.plots.mixture_criteria(ranking, "icl")
    assert len(ax.lines) == 14
    assert_allclose(ax.lines[0].get_ydata(), best["icl"][:2])


def test_icl_adds_the_doubt_about_each_row():
    weight = 1 + np.arange(150) % 3
    model = GaussianMixture(3, covariance_type="EEV", random_state=0).fit(X)
    doubt = -2 * weight @ np.log(model.predict_proba(X).max(1))
    assert model.icl(X, weight) == pytest.approx(model.bic(X, weight) + doubt)


def test_the_figure_leaves_out_degenerate_fits():
    ranking = gencls.rank_mixtures(X[:7], [1, 3], "VVV", random_state=0)
    assert np.isnan(gencls.plots.mixture_criteria(ranking).lines[0].get_ydata()).tolist() == [False, True]
    with pytest.raises(ValueError, match="Every mixture in this ranking is degenerate"):
        gencls.plots.mixture_criteria(ranking[1:])
