"""The analytic fitter against scikit-learn, SciPy and the mathematics."""

import numpy as np
import pytest
from examples import IRIS, WINE, overlapping, with_qda_peer
from numpy.testing import assert_allclose
from scipy import linalg, optimize, stats
from scipy.special import multigammaln, softmax
from sklearn import discriminant_analysis, naive_bayes

from gencls import LDA, QDA, GaussianNB, priors

X, Y = overlapping()
PEERS = [
    (LDA, discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr")),
    with_qda_peer(lambda peer: (QDA, peer)),
    (GaussianNB, naive_bayes.GaussianNB(var_smoothing=0)),
]
FIXED = {"mean": [0.5, 0, 1, -1], "kappa": 0.7, "nu": 7.5, "psi": [1.0, 2, 3, 4], "class_concentration": 1.5}
STRUCTURES = [LDA(), QDA(), GaussianNB(), GaussianNB(shared_variance=True)]
every_structure = pytest.mark.parametrize("model", STRUCTURES, ids=repr)


def exact(model, **prior):
    return type(model)(
        **model.get_params() | {"method": "bayes", "prior": priors.Conjugate(**prior), "random_state": 0}
    )


@pytest.mark.parametrize(("kind", "peer"), PEERS)
def test_mle_matches_scikit_learn(kind, peer):
    assert_allclose(
        kind().fit(*WINE).predict_proba(WINE[0]), peer.fit(*WINE).predict_proba(WINE[0]), atol=1e-9
    )


def test_fisher_s_iris_figures():
    model = LDA().fit(*IRIS)
    assert_allclose(model.params_["mu"][0], [5.006, 3.428, 1.462, 0.246])
    assert (model.predict(IRIS[0]) != IRIS[1]).sum() == 3


def test_joint_and_log_likelihood_match_scipy():
    model = QDA().fit(X, Y)
    normals = [stats.multivariate_normal(X[Y == k].mean(0), np.cov(X[Y == k].T, ddof=0)) for k in range(3)]
    joint = np.log(1 / 3) + np.column_stack([normal.logpdf(X) for normal in normals])
    assert_allclose(model.predict_joint_log_proba(X), joint)
    assert_allclose(model.score_samples(X), np.logaddexp.reduce(joint, 1))
    assert model.report_.log_likelihood == pytest.approx(joint[range(len(Y)), Y].sum())


def test_shared_variance_is_the_diagonal_of_lda():
    residuals = X - np.array([X[Y == k].mean(0) for k in range(3)])[Y]
    assert_allclose(GaussianNB(shared_variance=True).fit(X, Y).params_["var"], [residuals.var(0)] * 3)


@pytest.mark.parametrize(
    ("model", "count"), list(zip(STRUCTURES, [12 + 10 + 2, 12 + 30 + 2, 24 + 2, 12 + 4 + 2], strict=True))
)
def test_parameter_counts(model, count):
    assert model.fit(X, Y).n_parameters_ == count


def test_gaussian_map_satisfies_its_stationarity_equations():
    rows, labels, lam = X[:100], Y[:100], 3.0
    pi, mu, Sigma = map(
        QDA(method="map", prior=priors.Gaussian(lam)).fit(rows, labels).params_.get, ["pi", "mu", "Sigma"]
    )
    counts = np.bincount(labels)
    assert np.ptp(counts / pi - 2 * lam * pi) < 1e-9
    for k, n in enumerate(counts):
        residuals = rows[labels == k] - mu[k]
        assert_allclose(residuals.sum(0), 2 * lam * Sigma[k] @ mu[k], atol=1e-9)
        assert_allclose(
            4 * lam * np.linalg.matrix_power(Sigma[k], 3) + n * Sigma[k], residuals.T @ residuals, atol=1e-9
        )


def test_standardised_gaussian_prior_is_the_literal_one_on_standardised_columns():
    Z = (X - X.mean(0)) / X.std(0)
    literal = QDA(method="map", prior=priors.Gaussian(2.0)).fit(Z, Y)
    model = QDA(method="map", prior=priors.Gaussian(2.0, standardize=True)).fit(X, Y)
    assert_allclose(model.params_["mu"], X.mean(0) + X.std(0) * literal.params_["mu"])
    assert_allclose(model.predict_proba(X), literal.predict_proba(Z))


def test_gaussian_map_takes_the_higher_of_two_modes():
    rows = X + np.array([40, 0, 0, 0])
    x = rows[Y == 0, 0]

    def loss(theta, lam):
        return (
            lam * (theta[0] ** 2 + np.exp(2 * theta[1]))
            - stats.norm(theta[0], np.exp(theta[1] / 2)).logpdf(x).sum()
        )

    for lam in 0.002, 5.0:
        modes = [
            optimize.minimize(loss, start, (lam,), method="Nelder-Mead", tol=1e-10)
            for start in ([40, 0], [1, 5])
        ]
        found = GaussianNB(method="map", prior=priors.Gaussian(lam)).fit(rows, Y).params_["mu"][0, 0]
        assert found == pytest.approx(min(modes, key=lambda mode: mode.fun).x[0], rel=1e-5)


def textbook_posterior(x):
    n, mean = len(x), np.array(FIXED["mean"])
    kappa, gap = FIXED["kappa"] + n, x.mean(0) - mean
    psi = np.diag(FIXED["psi"]) + n * np.cov(x.T, ddof=0) + FIXED["kappa"] * n / kappa * np.outer(gap, gap)
    return mean + n / kappa * gap, kappa, FIXED["nu"] + n, psi


def test_conjugate_mode_mean_and_predictive_match_the_textbook():
    bayes = exact(QDA(), **FIXED).fit(X, Y)
    mode = QDA(method="map", prior=priors.Conjugate(**FIXED)).fit(X, Y)
    for k in range(3):
        mean, kappa, nu, psi = textbook_posterior(X[Y == k])
        assert_allclose(mode.params_["mu"][k], mean)
        assert_allclose(mode.params_["Sigma"][k], psi / (nu + 4 + 2))
        assert_allclose(bayes.params_["Sigma"][k], stats.invwishart(nu, psi).mean())
        student = stats.multivariate_t(mean, psi * (kappa + 1) / (kappa * (nu - 3)), nu - 3)
        assert_allclose(bayes.predict_joint_log_proba(X)[:, k], np.log(1 / 3) + student.logpdf(X))
        assert_allclose(
            bayes.draws_["Sigma"][:, :, k].var((0, 1)), stats.invwishart(nu, psi).var(), rtol=0.15
        )
        assert_allclose(bayes.draws_["mu"][:, :, k].var((0, 1)), psi.diagonal() / (nu - 5) / kappa, rtol=0.1)


@every_structure
def test_one_more_row_adds_its_predictive_to_the_evidence(model):
    before, after = (exact(model, **FIXED).fit(X[:n], Y[:n]) for n in (30, 31))
    assert after.log_evidence_ - before.log_evidence_ == pytest.approx(
        before.predict_joint_log_proba(X[30:31])[0, Y[30]]
    )


def test_evidence_is_prior_times_likelihood_over_posterior():
    prior = stats.invwishart(FIXED["nu"], np.diag(FIXED["psi"]))
    pi, Sigma, total = np.array([0.2, 0.3, 0.5]), np.eye(4), 0.0
    for k in range(3):
        mean, kappa, nu, psi = textbook_posterior(X[Y == k])
        total += stats.multivariate_normal(mean, Sigma).logpdf(X[Y == k]).sum() + 50 * np.log(pi[k])
        total += prior.logpdf(Sigma) + stats.multivariate_normal(
            FIXED["mean"], Sigma / FIXED["kappa"]
        ).logpdf(mean)
        total -= stats.invwishart(nu, psi).logpdf(Sigma) + stats.multivariate_normal(
            mean, Sigma / kappa
        ).logpdf(mean)
    total += stats.dirichlet([1.5] * 3).logpdf(pi) - stats.dirichlet([51.5] * 3).logpdf(pi)
    assert exact(QDA(), **FIXED).fit(X, Y).log_evidence_ == pytest.approx(total)


def restricted_evidence(rows, labels, shared, nu, psi, kappa):
    """Up to a constant. Under a shared covariance it is the density of the rows' contrasts, a matrix t."""
    n, p = rows.shape
    same_class = labels[:, None] == labels
    if shared:
        contrasts = linalg.null_space(np.ones((1, n)))
        among = contrasts.T @ (np.eye(n) + same_class / kappa) @ contrasts
        parts, rest = [(n - 1, among, contrasts.T @ rows)], 0.0
    else:
        groups, counts = [rows[labels == k] - rows.mean(0) for k in range(3)], np.bincount(labels)
        parts = [(len(group) - 1 / 3, np.eye(len(group)) + 1 / kappa, group) for group in groups]
        rest = -p / 2 * np.log((kappa * counts / (kappa + counts)).sum())
    return rest + sum(
        multigammaln((nu + count) / 2, p)
        - multigammaln(nu / 2, p)
        + nu / 2 * np.linalg.slogdet(psi)[1]
        - (nu + count) / 2 * np.linalg.slogdet(psi + values.T @ np.linalg.solve(among, values))[1]
        - p / 2 * np.linalg.slogdet(among)[1]
        for count, among, values in parts
    )


@every_structure
@pytest.mark.parametrize("is_mean_given", [False, True])
def test_default_prior_maximises_the_evidence(model, is_mean_given):
    rows, labels = IRIS[0][12::5], IRIS[1][12::5]
    p, mean = 1 if isinstance(model, GaussianNB) else 4, rows.mean(0) if is_mean_given else None
    shared = isinstance(model, LDA) or getattr(model, "shared_variance", False)

    def loss(logs):
        excess, multiple, kappa = np.exp(logs)
        nu, psi = excess + p + 1, excess * multiple * rows.var(0)
        if is_mean_given:
            evidence = exact(model, nu=nu, psi=psi, kappa=kappa).fit(rows, labels).log_evidence_
        else:
            evidence = sum(
                restricted_evidence(rows[:, block], labels, shared, nu, np.diag(psi[block]), kappa)
                for block in np.arange(4).reshape(-1, p)
            )
        return (logs[2] / 2) ** 2 / 2 - evidence

    best = optimize.minimize(loss, [2.0, -1.0, 0.0], bounds=np.log([(2, 1e4), (0.01, 3), (0.01, 100)]))
    (tuned,) = exact(model, mean=mean).fit(rows, labels).program_.prior.blocks
    multiple = tuned.psi.ravel()[0] / (tuned.nu - p - 1) / rows[:, 0].var()
    assert loss(np.log([tuned.nu - p - 1, multiple, tuned.kappa])) == pytest.approx(best.fun, abs=1e-5)


@every_structure
def test_the_default_posterior_learns_from_far_more_columns_than_rows(model):
    """It comes close to the rule that is told the true prior and variances, and must only learn the means."""
    rng, labels = np.random.RandomState(0), np.arange(630) % 3
    rows = rng.normal(size=(630, 400)) + rng.normal(0, 0.2, (3, 400))[labels]
    shrink = 10 / (10 + 1 / 0.2**2)
    means = shrink * np.stack([rows[:30][labels[:30] == k].mean(0) for k in range(3)])
    told = stats.norm(means, np.sqrt(1 + shrink / 10)).logpdf(rows[30:, None]).sum(-1)
    found = exact(model).fit(rows[:30], labels[:30]).predict_log_proba(rows[30:])
    best, loss = (-np.log(softmax(scores, 1))[np.arange(600), labels[30:]].mean() for scores in (told, found))
    assert loss < best + 0.15


@every_structure
def test_tuning_is_settled_to_rounding_error(model):
    shuffled = np.random.RandomState(0).permutation(30)
    one, other = (
        exact(model).fit(X[rows], Y[rows]).predict_log_proba(X) for rows in (np.arange(30), shuffled)
    )
    assert_allclose(one, other, rtol=1e-9, atol=1e-9)


def test_average_predictive_is_the_mean_of_the_draws_probabilities():
    model = GaussianNB(method="bayes", predictive="average", random_state=0).fit(X[:15], Y[:15])
    pi, mu, var = (model.draws_[name].reshape(4000, 3, -1) for name in ("pi", "mu", "var"))
    joint = np.log(pi[..., 0]) + stats.norm(mu, np.sqrt(var)).logpdf(X[:20, None, None]).sum(-1)
    assert_allclose(model.predict_proba(X[:20]), softmax(joint, 2).mean(1))


def test_standard_errors_match_the_spread_of_repeated_fits():
    rng = np.random.RandomState(0)
    truth = QDA().fit(X, Y).params_
    estimates = []
    for _ in range(2000):
        x = rng.multivariate_normal(truth["mu"][0], truth["Sigma"][0], 50)
        estimates.append([x[:, 1].mean(), np.cov(x.T, ddof=0)[0, 2], rng.binomial(150, 1 / 3) / 150])
    errors = QDA().fit(X, Y).summary()["std_error"]
    found = [errors["mu", "0", "x1"], errors["Sigma", "0", "x0, x2"], errors["pi", "0", ""]]
    assert_allclose(found, np.std(estimates, 0), rtol=0.06)


def test_standard_errors_by_curvature_meet_the_closed_form_as_the_prior_fades():
    faint = GaussianNB(method="map", prior=priors.Gaussian(1e-9)).fit(X, Y).summary()
    assert_allclose(faint, GaussianNB().fit(X, Y).summary(), rtol=1e-6)


def test_transform_matches_scikit_learn():
    found = LDA().fit(*IRIS).transform(IRIS[0])
    expected = discriminant_analysis.LinearDiscriminantAnalysis(solver="eigen").fit(*IRIS).transform(IRIS[0])
    expected -= expected.mean(0)
    assert_allclose(found, expected * np.sign(found[0] * expected[0]), atol=1e-9)


@pytest.mark.parametrize("model", [QDA(), GaussianNB(shared_variance=True)], ids=repr)
def test_samples_have_the_model_s_moments(model):
    rows, labels = model.fit(X[:100], Y[:100]).sample(60_000, random_state=0)
    params = model.params_
    assert_allclose(np.bincount(labels) / len(labels), params["pi"], atol=0.01)
    assert_allclose(rows[labels == 2].mean(0), params["mu"][2], atol=0.05)
    assert_allclose(
        np.cov(rows[labels == 2].T),
        params["Sigma"][2] if "Sigma" in params else np.diag(params["var"][2]),
        atol=0.1,
    )
    assert list(model.sample(3, y=[2, 0, 2])[1]) == [2, 0, 2]


def test_bayesian_samples_come_from_the_predictive():
    rows, _ = exact(QDA(), **FIXED).fit(X[:12], Y[:12]).sample(20_000, y=1, random_state=0)
    mean, kappa, nu, psi = textbook_posterior(X[:12][Y[:12] == 1])
    student = stats.t(nu - 3, mean[0], np.sqrt(psi[0, 0] * (kappa + 1) / (kappa * (nu - 3))))
    assert stats.kstest(rows[:, 0], student.cdf).statistic < 0.015
