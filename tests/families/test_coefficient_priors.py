"""Logistic regression's further priors, against SciPy, scikit-learn and quadrature."""

import pickle

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import scipy.sparse
from examples import CANCER, mixed_table, overlapping
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn import linear_model
from sklearn.base import clone

import gencls
from gencls import LDA, DegenerateFitWarning, LogisticRegression, priors, solvers
from gencls.analytic import occam

X, Y = overlapping()
Z = (X - X.mean(0)) / X.std(0)
LABELS = pytest.mark.parametrize("y", [1 * (Y > 0), Y], ids=["two", "three"])
EVIDENCE = priors.Gaussian("evidence", standardize=True)
MODES = {
    "evidence": EVIDENCE,
    "jeffreys": priors.Jeffreys(),
    "lasso": priors.Lasso(6, ridge=0.5),
    "student": priors.Independent(dist.StudentT(3, 0, 0.5), intercept=dist.Normal(1, 0.5)),
    "bounded": priors.Independent(dist.Normal(0, 1), columns={0: dist.HalfNormal(1)}),
}
EACH_MODE = pytest.mark.parametrize("prior", MODES.values(), ids=MODES)


def mode(prior, rows=X, y=Y, weight=None, **settings):
    model = LogisticRegression(method="map", prior=prior, **settings).fit(rows, y, weight)
    assert model.report_.converged
    return model


def with_ones(rows):
    return np.column_stack([rows, np.ones(len(rows))])


def scores_of(theta, design):
    """One row of θ is the log odds of two classes."""
    scores = design @ theta.reshape(-1, design.shape[1]).T
    return np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores


def climbed(log_prior, y, rows=Z):
    """SciPy's mode, as rows of coefficients and an intercept, and its height."""
    design = with_ones(rows)

    def loss(theta):
        fit = log_softmax(scores_of(theta, design), 1)[np.arange(len(y)), y].sum()
        return -fit - log_prior(theta.reshape(-1, design.shape[1]))

    start = np.zeros((1 if y.max() == 1 else y.max() + 1) * design.shape[1])
    found = minimize(loss, start, method="BFGS", jac="3-point", options={"gtol": 1e-8})
    return found.x.reshape(-1, design.shape[1]), -found.fun


def information(theta, design):
    p = softmax(scores_of(theta, design), 1)[:, -len(theta) :]
    return sum(
        np.kron(np.diag(one) - np.outer(one, one), np.outer(x, x)) for one, x in zip(p, design, strict=True)
    )


@LABELS
def test_the_evidence_chooses_the_peak_of_laplace_s_approximation(y):
    def loss(log_lam):
        lam = np.exp(log_lam)
        theta, height = climbed(lambda theta: -lam * (theta[:, :-1] ** 2).sum(), y)
        hessian = information(theta, with_ones(Z)) + np.diag(np.tile([2 * lam] * 4 + [0], len(theta)))
        sizes = np.linalg.eigvalsh(hessian)[len(theta) > 1 :]  # Nothing depends on the intercepts' sum.
        volume = 2 * len(theta) * log_lam - np.log(sizes).sum() / 2
        return -height - volume - stats.norm.logpdf(log_lam, np.log(0.5), 2)

    model = mode(EVIDENCE, X, y)
    assert model.prior_.lam == pytest.approx(np.exp(minimize_scalar(loss, (-1, 1), tol=1e-4).x), rel=3e-3)
    assert model.prior.lam == "evidence"
    assert_allclose(model.predict_proba(X), mode(model.prior_, X, y).predict_proba(X), atol=1e-8)


def test_the_evidence_chooses_the_same_strength_for_weights_and_for_shuffled_copies():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        wide, y, weight = rng.random((15, 30)), np.arange(15) % 3, rng.integers(1, 5, 15)
        copies = rng.permutation(np.arange(15).repeat(weight))
        weighted = LogisticRegression(method="map", prior=EVIDENCE).fit(wide, y, sample_weight=weight)
        assert weighted.prior_.lam == pytest.approx(mode(EVIDENCE, wide[copies], y[copies]).prior_.lam, 1e-7)


@pytest.mark.slow
@LABELS
def test_wide_sparse_and_estimated_determinants_choose_the_same_strength(y, monkeypatch):
    rng = np.random.default_rng(0)
    cells = scipy.sparse.random_array((150, 8000), density=0.01, rng=rng)
    wide = scipy.sparse.hstack([scipy.sparse.csr_array(X), cells], "csr")
    prior = priors.Gaussian("evidence")
    exact = mode(prior, wide, y).prior_.lam
    assert mode(prior, wide.toarray(), y).prior_.lam == pytest.approx(exact, rel=3e-3)
    monkeypatch.setattr(occam, "MOST_EXACT_PARAMETERS", 10)
    assert mode(prior, wide, y).prior_.lam == pytest.approx(exact, rel=0.25)


def test_numeric_standardising_leaves_indicators_and_flags_alone():
    table, labels = mixed_table()
    model = mode(priors.Gaussian(2, standardize="numeric"), table, labels)
    design = model.design_matrix(table)
    design[["height", "visits"]] /= design[["height", "visits"]].std(ddof=0)
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
    expected = peer.fit(design, labels, np.full(150, 1 / 4)).predict_proba(design)
    assert_allclose(model.predict_proba(table), expected, atol=1e-7)


def test_firth_adds_a_half_to_each_cell_of_a_table_even_an_empty_one():
    counts = np.array([[7, 2, 4], [0, 5, 1]])
    rows, y = np.repeat([[0.0], [1.0]], 3, 0), np.tile([0, 1, 2], 2)
    expected = (counts + 0.5) / (counts + 0.5).sum(1, keepdims=True)
    assert_allclose(mode(priors.Jeffreys(), rows, y, counts.ravel()).predict_proba(rows[::3]), expected, 1e-7)


def test_firth_is_finite_where_the_warning_names_it_and_has_fisher_s_errors():
    y = 1 * (X[:, 0] > 0.3)
    with pytest.warns(DegenerateFitWarning, match="Jeffreys"):
        LogisticRegression().fit(X[:, :2], y)
    design = with_ones(X[:, :2])
    theta, _ = climbed(lambda theta: np.linalg.slogdet(information(theta, design))[1] / 2, y, X[:, :2])
    table = mode(priors.Jeffreys(), X[:, :2], y).summary()
    assert_allclose(table["estimate"], theta[0], rtol=1e-4)
    assert_allclose(table["std_error"], np.linalg.inv(information(theta, design)).diagonal() ** 0.5, 1e-4)


@LABELS
@pytest.mark.parametrize("share", [1.0, 0.6])
def test_the_elastic_net_and_its_zeros_are_scikit_learn_s(y, share):
    model = mode(priors.Lasso(10 * share, ridge=5 * (1 - share), standardize=False), X, y)
    peer = linear_model.LogisticRegression(solver="saga", l1_ratio=share, tol=1e-11, max_iter=10**5)
    if getattr(peer, "penalty", None) == "l2":  # Older releases need to be told.
        peer.penalty = "elasticnet"
    peer.fit(X, y, np.full(150, 0.1))
    assert_allclose(model.coef_, peer.coef_, atol=1e-6)
    assert_array_equal(model.coef_ == 0, peer.coef_ == 0)
    assert (model.coef_ == 0).any()


def test_a_lasso_meets_the_optimality_conditions_on_correlated_columns():
    rows, y = CANCER
    model, scaled = mode(priors.Lasso(0.1), rows, y), (rows - rows.mean(0)) / rows.std(0)
    slope, signs = (y - model.predict_proba(rows)[:, 1]) @ scaled, np.sign(model.coef_[0])
    assert_allclose(slope[signs != 0], 0.1 * signs[signs != 0], atol=1e-6)
    assert (np.abs(slope[signs == 0]) < 0.1).all()


def test_a_lasso_s_mode_has_no_errors_and_says_why():
    model = mode(MODES["lasso"])
    with pytest.warns(UserWarning, match="no meaning for this estimate: a lasso"):
        assert model.summary()["std_error"].isna().all()
    with pytest.raises(ValueError, match="no meaning"):
        model.predict_interval(X)


@LABELS
def test_each_column_and_the_intercept_have_their_own_distribution(y):
    prior = priors.Independent(dist.StudentT(3, 0, 0.5), {"c": dist.Normal(1, 0.1)}, dist.Logistic(1, 0.2))

    def log_prior(theta):
        rest = stats.t.logpdf(theta[:, [0, 1, 3]], 3, 0, 0.5).sum()
        return (
            rest + (stats.norm.logpdf(theta[:, 2], 1, 0.1) + stats.logistic.logpdf(theta[:, 4], 1, 0.2)).sum()
        )

    table = pd.DataFrame(X, columns=list("abcd"))
    expected = softmax(scores_of(climbed(log_prior, y)[0], with_ones(Z)), 1)
    assert_allclose(mode(prior, table, y).predict_proba(table), expected, atol=1e-6)


def test_a_bound_holds_a_coefficient_that_the_rows_would_make_negative():
    y = 1 * (Y > 0)
    model, without = mode(MODES["bounded"], X, y), mode(priors.Gaussian(0.5, True), X[:, 1:], y)
    assert mode(priors.Gaussian(0.5, True), X, y).coef_[0, 0] < -0.1
    assert_allclose(model.coef_[0], np.r_[0, without.coef_[0]], atol=1e-5)


def test_a_text_column_s_prior_reaches_its_levels_and_one_level_overrides_it():
    table, labels = mixed_table()
    columns = {"colour=red": dist.Normal(2, 1e-4), "colour": dist.Normal(-1, 1e-4)}
    model = mode(priors.Independent(dist.Normal(), columns, standardize=False), table, labels == "a")
    found = model.summary().loc["coef", "estimate"].droplevel(0)
    assert_allclose(found[["colour=green", "colour=red"]], [-1, 2], atol=1e-5)


@EACH_MODE
def test_a_mode_has_a_witness_takes_weights_as_repeats_and_is_saved(prior, tmp_path):
    weight = np.arange(150) % 3
    model = mode(prior, X, Y, weight)
    expected = mode(prior, np.repeat(X, weight, 0), np.repeat(Y, weight)).predict_proba(X)
    assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    assert gencls.verify(model, X, Y, weight).passed
    model.save(tmp_path / "model")
    for copy in gencls.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert (copy.prior, copy.prior_, clone(copy).prior) == (prior, model.prior_, prior)


@EACH_MODE
def test_the_witness_catches_an_optimiser_that_stops_short(prior):
    model = LogisticRegression(method="map", prior=prior, solver=solvers.LBFGS(max_iter=2))
    assert not gencls.verify(model, X, Y).passed


@pytest.mark.slow
@EACH_MODE
def test_sparse_and_memory_mapped_rows_give_the_mode_of_their_distinct_rows(prior, tmp_path):
    rows = np.where(np.abs(X) > 1.5, X, 0)
    expected = mode(prior, rows, Y > 0, np.full(150, 2000)).predict_proba(rows)
    np.save(tmp_path / "X.npy", np.tile(rows, (2000, 1)))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for large in mapped, scipy.sparse.csr_array(mapped):
        assert_allclose(mode(prior, large, np.tile(Y > 0, 2000)).predict_proba(rows), expected, atol=1e-5)


def horseshoe_density(b, n=200_000):
    """Of one coefficient, averaged over draws of the scales."""
    rng = np.random.default_rng(0)
    scales = np.abs(rng.standard_cauchy((2, n))).prod(0) / np.sqrt(30 / 4)
    sd = (scales**-2 + rng.gamma(2, 1 / 2, n) / 2.5**2) ** -0.5
    edges = np.r_[b - (b[1] - b[0]) / 2, b[-1] + (b[1] - b[0]) / 2]
    return np.diff([stats.norm.cdf(edge / sd).mean() for edge in edges])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["jeffreys", "lasso", "horseshoe", "bounded"])
def test_a_posterior_of_two_parameters_is_that_of_a_grid(name):
    x, y = np.linspace(-1, 1, 30), 1 * (np.arange(30) % 4 + np.arange(30) // 5 > 3)
    x, b, a = x / x.std(), np.arange(-3, 9, 0.04) + 0.02, np.linspace(-4, 4, 161)
    scores = b[:, None, None] * x + a[:, None]
    variance = expit(scores) * expit(-scores)
    prior, density = {
        "jeffreys": lambda: (
            MODES[name],
            np.sqrt(variance.sum(-1) * (variance @ x**2) - (variance @ x) ** 2),
        ),
        "lasso": lambda: (priors.Lasso(2, ridge=0.3), np.exp(-2 * np.abs(b) - 0.3 * b**2)[:, None]),
        "horseshoe": lambda: (priors.Horseshoe(), horseshoe_density(b)[:, None]),
        "bounded": lambda: (priors.Independent(dist.Gamma(2, 3)), stats.gamma.pdf(b, 2, 0, 1 / 3)[:, None]),
    }[name]()
    marginal = (np.exp(log_expit((2 * y - 1) * scores).sum(-1)) * density).sum(1)
    mean = np.average(b, weights=marginal)
    sd = np.average((b - mean) ** 2, weights=marginal) ** 0.5
    model = LogisticRegression(method="bayes", prior=prior, random_state=0).fit(x[:, None], y)
    assert model.draws_["coef"].mean() == pytest.approx(mean, abs=4 * sd / model.report_.ess**0.5)
    assert model.draws_["coef"].std() == pytest.approx(sd, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_horseshoe_finds_a_few_effects_without_divergences(n_classes, tmp_path):
    rng = np.random.default_rng(3)
    rows = rng.normal(size=(150, 30))
    y = (
        np.outer(2 * rows[:, 4] - 2 * rows[:, 9], np.eye(n_classes)[-1]) + rng.gumbel(size=(150, n_classes))
    ).argmax(1)
    model = LogisticRegression(method="bayes", prior=priors.Horseshoe(), random_state=0).fit(rows, y)
    assert model.report_.divergences == 0
    effects = model.coef_[-1] - model.coef_[0] * (n_classes > 2)
    assert_allclose(effects[[4, 9]], [2, -2], atol=0.9)
    assert np.abs(np.delete(effects, [4, 9])).mean() < 0.1
    model.save(tmp_path / "model")
    assert_array_equal(gencls.load(tmp_path / "model").predict_interval(rows), model.predict_interval(rows))
    assert model.to_arviz()["posterior"]["coef"].shape[-1] == 30


@pytest.mark.slow
@pytest.mark.parametrize("prior", [*MODES.values(), priors.Horseshoe()], ids=[*MODES, "horseshoe"])
def test_a_sampler_of_three_classes_meets_its_witness(prior):
    verification = gencls.verify(LogisticRegression(method="bayes", prior=prior, random_state=0), X, Y)
    assert verification.passed, verification


class Own(dist.Normal):
    pass


def test_a_distribution_of_one_s_own_fits_and_is_refused_at_save(tmp_path):
    model = mode(priors.Independent(Own(0, 1)))
    assert_allclose(model.coef_, mode(priors.Gaussian(0.5, True)).coef_, atol=1e-7)
    with pytest.raises(TypeError, match="Own cannot be saved"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("attempt", "reason"),
    [
        (lambda: mode(priors.Horseshoe()), "infinite at zero, so it has no mode"),
        (lambda: mode(priors.Lasso(1), solver="adam"), "corner at zero"),
        (lambda: mode(priors.Jeffreys(), solver=solvers.Optax("sgd", batch_size=8)), "minibatches"),
        (lambda: mode(priors.Jeffreys(), CANCER[0][::30], CANCER[1][::30]), "information is singular"),
        (lambda: mode(priors.Independent(dist.Gamma(0.5, 1))), "infinite at its bound"),
        (lambda: mode(priors.Independent(dist.Laplace(1, 1))), "has a corner"),
        (lambda: mode(priors.Independent(dist.Normal(), {"age": dist.Normal()})), "names the column 'age'"),
        (lambda: mode(MODES["student"], fit_intercept=False), "fit_intercept is False"),
        (lambda: LogisticRegression(method="bayes", prior=priors.Horseshoe(4)).fit(X, Y), "less than the 4"),
        (lambda: LDA(method="map", prior=EVIDENCE).fit(X, Y), "for logistic regression"),
        (lambda: LDA(method="map", prior=priors.Lasso(1)).fit(X, Y), "for logistic regression"),
        (lambda: priors.Independent(dist.Poisson(1)), "continuous"),
        (lambda: priors.Independent(dist.Normal(np.zeros(3))), "one number"),
        (lambda: priors.Independent(stats.norm()), "NumPyro distribution"),
        (lambda: priors.Gaussian("auto"), "'evidence'"),
        (lambda: priors.Lasso(0), "lam must be"),
        (lambda: priors.Lasso(1, standardize="all"), "'numeric'"),
    ],
)
def test_refusals_name_the_cause(attempt, reason):
    with pytest.raises(ValueError, match=reason):
        attempt()
