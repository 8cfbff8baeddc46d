"""A mixture in each class, against scikit-learn's mixtures and against LDA and QDA."""

import numpy as np
import pytest
from examples import clusters, overlapping, with_holes
from numpy.testing import assert_allclose
from sklearn import mixture

import gencls
from gencls import (
    LDA,
    QDA,
    DegenerateFitWarning,
    GaussianMixture,
    GaussianNB,
    MixtureDiscriminant,
    priors,
    solvers,
)

X, Y = overlapping()
LUMPS = np.vstack([clusters(0)[0], clusters(1, 120)[0][:, ::-1] + 2]), np.repeat(["a", "b"], [150, 120])


@pytest.mark.parametrize("shape", ["full", "diag", "spherical"])
def test_each_class_is_scikit_learn_s_mixture(shape):
    rows, y = LUMPS
    model = MixtureDiscriminant(3, covariance_type=shape, random_state=0).fit(rows, y)
    n_parameters = 1
    for k, label in enumerate("ab"):
        own = rows[y == label]
        peer = mixture.GaussianMixture(3, covariance_type=shape, reg_covar=0, tol=1e-13, random_state=0).fit(
            own
        )
        order = np.argsort(peer.means_[:, 0])
        assert_allclose(model.params_["mu"][k], peer.means_[order], atol=1e-5)
        assert_allclose(model.params_["w"][k], peer.weights_[order], atol=1e-6)
        expected = np.log(len(own) / 270) + peer.score_samples(own)
        assert_allclose(model.predict_joint_log_proba(own)[:, k], expected, atol=1e-4)
        n_parameters += (peer.bic(own) - peer.aic(own)) / (np.log(len(own)) - 2)
    assert model.n_parameters_ == round(n_parameters)


@pytest.mark.parametrize(("shape", "kind"), [("tied", LDA), ("full", QDA), ("diag", GaussianNB)])
@pytest.mark.parametrize("method", ["mle", "map"])
def test_one_component_is_the_plain_model(shape, kind, method):
    found = MixtureDiscriminant(1, covariance_type=shape, method=method).fit(X, Y)
    assert_allclose(found.predict_proba(X), kind(method=method).fit(X, Y).predict_proba(X), atol=1e-6)


def test_each_class_keeps_its_own_best_start():
    found = MixtureDiscriminant(3, covariance_type="diag", random_state=0).fit(X, Y).report_.log_likelihood
    climber = MixtureDiscriminant(3, covariance_type="diag", n_init=1, random_state=0)
    assert found > climber.fit(X, Y).report_.log_likelihood
    alone = (
        GaussianMixture(3, covariance_type="diag", n_init=1, random_state=0).fit(X[Y == k]) for k in range(3)
    )
    assert found > sum(one.report_.log_likelihood for one in alone) - 150 * np.log(3)


def test_it_learns_a_chessboard_that_qda_cannot():
    rng = np.random.RandomState(0)
    squares = rng.randint(3, size=(900, 2))
    rows, y = squares + rng.normal(size=(900, 2)) / 10, squares.sum(1) % 2
    model = MixtureDiscriminant(5, covariance_type="tied", method="map", random_state=0).fit(
        rows[:400], y[:400]
    )
    assert model.score(rows[400:], y[400:]) == 1 > 0.8 > QDA().fit(rows, y).score(rows, y)
    assert_allclose(model.params_["Sigma"].diagonal(), 0.01, rtol=0.4)


def test_a_class_with_fewer_rows_than_components_is_named():
    rows, y = np.vstack([LUMPS[0], X[:2]]), np.append(LUMPS[1], ["c", "c"])
    with pytest.warns(DegenerateFitWarning, match="class 'c' has 2 row"):
        MixtureDiscriminant(3, random_state=0).fit(rows, y)


def test_a_collapsed_component_is_named_by_its_class():
    rows, y = np.vstack([LUMPS[0], X[:8]]), np.append(LUMPS[1], ["c"] * 8)
    with pytest.warns(DegenerateFitWarning, match="collapsed, as a component of class 'c' has"):
        MixtureDiscriminant(3, random_state=0).fit(rows, y)


def test_gibbs_has_the_exact_posterior_of_components_that_are_far_apart():
    """No row's component is then in doubt, so they are QDA's classes."""
    rows, lump = clusters(0, 60)
    rows = np.vstack([rows, rows[::-1] * 2 - 40]) + 30 * np.eye(4)[np.append(lump, lump[::-1])]
    lump, y = np.append(lump, 3 + lump[::-1]), np.repeat([0, 1], 60)
    settings = {
        "method": "bayes",
        "prior": priors.Conjugate(mean=0, kappa=1e-3, nu=8, psi=4),
        "random_state": 0,
    }
    model, exact = MixtureDiscriminant(3, **settings).fit(rows, y), QDA(**settings).fit(rows, lump)
    assert model.report_.solver == "gibbs"
    order = np.argsort(exact.params_["mu"][:, 0].reshape(2, 3), 1) + np.array([[0], [3]])
    assert_allclose(model.params_["mu"], exact.params_["mu"][order], atol=0.05)
    assert_allclose(model.draws_["mu"].std((0, 1)), exact.draws_["mu"].std((0, 1))[order], rtol=0.08)
    assert_allclose(model.draws_["w"].std((0, 1)), np.sqrt(2 / 9 / 67), rtol=0.06)  # Dirichlet(22, 22, 22)


@pytest.mark.slow
def test_nuts_meets_gibbs_with_holes_and_unlabelled_rows():
    rows, y = with_holes(LUMPS[0][::2, :3], 0.05), np.where(np.arange(135) % 6, LUMPS[1][::2], None)
    model = MixtureDiscriminant(3, covariance_type="diag", method="bayes", solver=solvers.NUTS(300, 400, 2))
    verification = gencls.verify(model, rows, y)
    assert verification.passed, verification
    assert set(verification.table["witness"]) == {"gibbs"}


def test_compare_gives_it_the_sizes_and_shapes():
    result = gencls.compare(
        *LUMPS,
        models=["lda", "mda"],
        methods="map",
        n_components=[1, 3],
        covariance_type="tied",
        priors="default",
        folds=2,
    )
    loss = result.table.set_index("model")["log_loss"]
    assert loss["mda(1, tied)"] == pytest.approx(loss["lda"], rel=1e-4)
    assert loss["mda(3, tied)"] < loss["lda"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "n_components"),
        ({"n_init": 1.5}, "n_init"),
        ({"covariance_type": "VEV"}, "tied"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MixtureDiscriminant(**settings).fit(X, Y)
