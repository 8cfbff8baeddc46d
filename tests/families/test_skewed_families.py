"""Lognormal, gamma, negative binomial and Student-t columns, against SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from examples import assert_same_fit
from numpy.testing import assert_allclose, assert_array_equal
from numpyro.infer.util import log_density
from scipy import optimize, special, stats
from skewed import FAMILIES, skewed_table
from sklearn.base import clone
from sklearn.utils import estimator_checks, get_tags
from statsmodels.tools.numdiff import approx_hess

import gencls
from gencls import DegenerateFitWarning, NaiveBayes, priors, solvers, verify
from gencls.cli import main
from gencls.compute.batches import Batch, Batches
from gencls.compute.precision import compiled
from gencls.families.majority import majority_share

TABLE, Y = skewed_table()
RNG = np.random.RandomState(1)
HOLED, SOME_LABELS = TABLE.mask(RNG.rand(*TABLE.shape) < 0.1), np.where(np.arange(150) % 4, Y, np.nan)
WEIGHT = RNG.randint(1, 4, 150)
STEADY = RNG.binomial(8, 0.3 + 0.1 * Y)  # Its variance is below its mean.
COLUMN = {family: column for column, family in FAMILIES.items()}
SCIPY = {
    "lognormal": lambda mu, var: stats.lognorm(np.sqrt(var), scale=np.exp(mu)),
    "gamma": lambda mean, phi: stats.gamma(1 / phi, scale=mean * phi),
    "negative_binomial": lambda mean, phi: stats.nbinom(1 / phi, 1 / (1 + mean * phi)),
    "student_t": lambda loc, scale: stats.t(4, loc, scale),
}
GOALS = {
    "mle": {},
    "map": {"method": "map"},
    "gaussian": {"method": "map", "prior": priors.Gaussian(0.05)},
    "standardised": {"method": "map", "prior": priors.Gaussian(0.5, standardize=True)},
}
each_family = pytest.mark.parametrize("family", SCIPY)


def alone(family, table=TABLE):
    return table[[COLUMN[family]]]


def pair(model, family):
    """Its two parameters in the first column, shape (2, K)."""
    return np.array([value[:, 0] for name, value in model.params_.items() if name.startswith(family)])


def log_pdf(family, parameters, x):
    frozen = SCIPY[family](*parameters)
    return frozen.logpmf(x) if family == "negative_binomial" else frozen.logpdf(x)


def climb(objective, start):
    """Over positive parameters."""
    options = {"xatol": 1e-9, "fatol": 1e-13}
    found = optimize.minimize(
        lambda logs: -objective(np.exp(logs)), np.log(start), method="Nelder-Mead", options=options
    )
    return np.exp(found.x)


@each_family
def test_the_mle_its_errors_and_its_density_are_scipy_s(family):
    X = alone(family, HOLED)
    model, x = NaiveBayes(families=family).fit(X, Y, WEIGHT), X.to_numpy()
    own = (Y == 1) & ~np.isnan(x[:, 0])

    def log_likelihood(parameters):
        return WEIGHT[own] @ log_pdf(family, parameters, x[own, 0])

    best = climb(log_likelihood, [3, 1])
    assert_allclose(pair(model, family)[:, 1], best, rtol=1e-6)
    errors = np.sqrt(np.diag(np.linalg.inv(-approx_hess(best, log_likelihood))))
    assert_allclose(model.summary().xs("1", level="class")["std_error"][1:], errors, rtol=1e-4)
    joint = np.log(model.params_["pi"]) + np.nan_to_num(log_pdf(family, pair(model, family), x))
    assert_allclose(model.predict_joint_log_proba(X), joint, atol=1e-11)
    assert model.report_.log_likelihood == pytest.approx(WEIGHT @ joint[range(150), Y])
    assert model.n_parameters_ == 2 + 3 * 2


@each_family
def test_the_gaussian_prior_is_on_the_published_parameters(family):
    x = alone(family).to_numpy()
    model = NaiveBayes(families=family, method="map", prior=priors.Gaussian(0.2)).fit(x, Y)
    best = climb(lambda theta: log_pdf(family, theta, x[Y == 2]).sum() - 0.2 * theta @ theta, [5, 1])
    assert_allclose(pair(model, family)[:, 2], best, rtol=1e-6)


def test_under_a_far_gaussian_prior_a_gamma_takes_the_higher_of_two_peaks():
    x = np.random.RandomState(0).gamma(1e4, 1e-3, (150, 1))
    for lam in 1.0, 4.0:

        def objective(theta, lam=lam):
            return log_pdf("gamma", theta, x[Y == 0]).sum() - lam * theta @ theta

        near, far = climb(objective, [10, 1e-4]), climb(objective, [3, 1])
        model = NaiveBayes(families="gamma", method="map", prior=priors.Gaussian(lam)).fit(x, Y)
        assert_allclose(pair(model, "gamma")[:, 0], max(near, far, key=objective), rtol=1e-5)
    assert near[0] > 1.5 * far[0]


@pytest.mark.parametrize("goal", ["map", "standardised"])
def test_the_program_in_the_data_s_units_is_level_at_the_mode(goal):
    model = NaiveBayes(families=FAMILIES, **GOALS[goal]).fit(TABLE, Y)
    height = compiled(lambda params: log_density(model.program_, (TABLE, Y), {}, params)[0])
    step = {name: 1e-5 * value * (name != "pi") for name, value in model.params_.items()}
    up, down = (height({n: v + sign * step[n] for n, v in model.params_.items()}) for sign in (1, -1))
    assert abs(up - down) / 2e-5 < 1e-5


def test_unlabelled_rows_and_holes_are_summed_out_of_a_mixed_model():
    model = NaiveBayes(families=FAMILIES).fit(HOLED, SOME_LABELS)

    def log_likelihood(family=None, factor=1.0):
        normal = stats.norm(model.params_["mu"].T, np.sqrt(model.params_["var"].T))
        joint = np.log(model.params_["pi"]) + np.nan_to_num(normal.logpdf(HOLED[["height"]]))
        for one in SCIPY:
            parameters = pair(model, one) * (factor if one == family else 1)
            joint = joint + np.nan_to_num(log_pdf(one, parameters, alone(one, HOLED).to_numpy()))
        return np.where(np.isnan(SOME_LABELS), special.logsumexp(joint, 1), joint[range(150), Y]).sum()

    assert model.report_.log_likelihood == pytest.approx(log_likelihood(), abs=1e-8)
    for family in SCIPY:
        nudge = 1e-5 * RNG.normal(size=(2, 3))
        assert abs(log_likelihood(family, 1 + nudge) - log_likelihood(family, 1 - nudge)) / 2e-5 < 1e-5


@pytest.mark.parametrize("goal", ["mle", "map"])
def test_weights_are_repeats_and_units_do_not_matter(goal):
    model = NaiveBayes(families=FAMILIES, **GOALS[goal])
    expected, repeats = clone(model).fit(HOLED, SOME_LABELS, WEIGHT), np.repeat(np.arange(150), WEIGHT)
    assert_same_fit(clone(model).fit(HOLED.iloc[repeats], SOME_LABELS[repeats]), expected, HOLED, 1e-7)
    other = HOLED * [1e-40, 1e40, 1, 1e-7, 1] + [0, 0, 0, 1e-3, 0]
    assert_allclose(
        model.fit(other, SOME_LABELS, WEIGHT).predict_proba(other), expected.predict_proba(HOLED), atol=1e-7
    )


@each_family
def test_samples_and_filled_cells_follow_the_fit(family):
    model = NaiveBayes(families=family).fit(alone(family), Y)
    frozen, drawn = SCIPY[family](*pair(model, family)), model.sample(5000, y=2, random_state=0)[0]
    points = np.unique(drawn)[:, None]
    assert np.abs((drawn.to_numpy().T <= points).mean(1) - frozen.cdf(points)[:, 2]).max() < 0.025
    assert drawn.dtypes.iloc[0].kind == ("i" if family == "negative_binomial" else "f")
    assert_allclose(model.impute(alone(family)[:1] * np.nan), [[frozen.mean().mean()]])


def test_a_negative_binomial_that_varies_too_little_is_exactly_poisson():
    X = STEADY[:, None]
    model, limit = (NaiveBayes(families=family).fit(X, Y) for family in ("negative_binomial", "poisson"))
    assert model.report_.converged
    assert_array_equal(model.params_["negative_binomial_dispersion"], 0)
    assert_allclose(model.predict_joint_log_proba(X), limit.predict_joint_log_proba(X), atol=1e-12)
    assert_allclose(model.summary()["std_error"], [*limit.summary()["std_error"], 0, 0, 0], atol=1e-9)
    assert model.sample(5000, y=0, random_state=0)[0].var() == pytest.approx(STEADY[Y == 0].mean(), rel=0.1)


def test_a_class_of_zero_counts_rules_out_any_other_count():
    model = NaiveBayes(families="negative_binomial").fit([[0], [0], [0], [9]], list("aabb"))
    assert_array_equal(pair(model, "negative_binomial")[:, 0], 0)
    assert_array_equal(model.predict_proba([[3]]), [[0, 1]])


@pytest.mark.parametrize(("mean", "phi"), [(0.05, 30), (3, 1e-1), (1e3, 1e-4), (1e9, 2)])
def test_negative_binomials_of_any_size_reach_the_root_of_their_score(mean, phi):
    rng, y = np.random.RandomState(0), np.arange(2000) % 2
    x = rng.poisson(rng.gamma(1 / phi, phi * mean, 2000))
    model, own = NaiveBayes(families="negative_binomial").fit(x[:, None], y), x[y == 0]

    def score(size):
        return (special.digamma(own + size) - special.digamma(size)).mean() - np.log1p(own.mean() / size)

    size = optimize.brentq(score, 0.01 / phi, 100 / phi)
    assert_allclose(pair(model, "negative_binomial")[:, 0], [own.mean(), 1 / size], rtol=1e-6)


def test_a_gamma_that_hardly_varies_keeps_its_digits():
    x = 1e5 + 1e-3 * TABLE[["height"]]
    model = NaiveBayes(families="gamma").fit(x, Y)
    assert_allclose(model.predict_proba(x), NaiveBayes().fit(x, Y).predict_proba(x), atol=1e-6)


@pytest.mark.parametrize("goal", ["mle", "map"])
def test_how_far_off_an_outlier_lies_does_not_matter_to_a_student_t(goal):
    near, far = (
        NaiveBayes(families="student_t", **GOALS[goal]).fit(np.r_[alone("student_t"), [[size]]], [*Y, 0])
        for size in (1e4, 1e14)
    )
    assert_allclose(pair(far, "student_t"), pair(near, "student_t"), rtol=2e-3)


def test_the_lognormal_posterior_is_the_normal_one_of_the_logarithms():
    X = HOLED[["income", "wait"]]
    logs, jacobian = np.log(X), -np.nansum(np.log(X), 1)
    prior = priors.Conjugate(kappa=0.5)
    model = NaiveBayes(families="lognormal", method="bayes", prior=prior, random_state=0).fit(X, Y)
    normal = gencls.GaussianNB(method="bayes", prior=prior, random_state=0).fit(logs, Y)
    assert_allclose(
        model.predict_joint_log_proba(X), normal.predict_joint_log_proba(logs) + jacobian[:, None]
    )
    assert model.log_evidence_ == pytest.approx(normal.log_evidence_ + jacobian.sum())
    assert_allclose(model.draws_["lognormal_mu"], normal.draws_["mu"])
    mu, var = pair(model, "lognormal")
    assert model.impute(X[:1] * np.nan).iloc[0, 0] == pytest.approx(np.exp(mu + var / 2).mean())
    assert model.fit(X, SOME_LABELS).report_.solver == "gibbs"
    assert_allclose(model.draws_["lognormal_var"], normal.fit(logs, SOME_LABELS).draws_["var"])
    assert model.report_.log_likelihood == pytest.approx(normal.report_.log_likelihood + jacobian.sum())


@pytest.mark.parametrize("goal", GOALS)
def test_lognormal_and_gamma_columns_stream_through_a_file(goal, tmp_path):
    order = np.argsort(-Y, kind="stable")
    X, y, weight = (
        HOLED.assign(late=np.maximum(np.arange(150) % 7 * (Y == 0), 1)).iloc[order],
        Y[order],
        WEIGHT,
    )
    X["late"] += (y > 0) * (np.arange(150) > 30) * np.arange(150) % 2
    model = NaiveBayes(families={"income": "lognormal", "wait": "gamma", "late": "gamma"}, **GOALS[goal])
    expected = clone(model).fit(X, y, weight)
    for part in np.split(np.arange(150), [1, 20, 70]):
        model.partial_fit(X.iloc[part], y[part], sample_weight=weight[part])
        if part[-1] in (19, 149):
            model.save(tmp_path / "model")
            model = gencls.load(tmp_path / "model")
    assert_same_fit(model, expected, X, 1e-7)


@pytest.mark.parametrize("family", ["negative_binomial", "student_t"])
def test_what_needs_sufficient_statistics_is_refused(family):
    assert not hasattr(NaiveBayes(families={0: "gamma", 1: family}), "partial_fit")
    with pytest.raises(ValueError, match=f"No statistics are sufficient for the family '{family}'"):
        NaiveBayes(families=family).partial_fit(alone(family), Y)
    with pytest.raises(ValueError, match=r"no statistics are sufficient.*These can: 'em'"):
        NaiveBayes(families=family, solver="closed_form").fit(alone(family), Y)


def test_what_needs_a_conjugate_prior_is_refused():
    with pytest.raises(ValueError, match="the prior is not conjugate"):
        NaiveBayes(families="gamma", method="bayes", solver="gibbs").fit(alone("gamma"), Y)
    with pytest.raises(ValueError, match="partial_fit keeps no rows"):
        NaiveBayes(families="gamma", method="bayes").partial_fit(alone("gamma"), Y)
    with pytest.raises(ValueError, match="sets 'psi', but the model has no column"):
        NaiveBayes(families="lognormal", method="map", prior=priors.Conjugate(psi=1)).fit(alone("gamma"), Y)


@pytest.mark.parametrize(
    ("column", "value", "why"),
    [
        ("income", 0, "above 0"),
        ("income", np.inf, "infinity"),
        ("wait", -2, "Negative values"),
        ("claims", 1.5, "whole numbers"),
        ("claims", -1, "Negative values"),
        ("error", -np.inf, "infinity"),
    ],
)
def test_a_value_outside_the_support_is_named_with_its_column_and_row(column, value, why):
    bad, model = TABLE.astype(float), NaiveBayes(families=FAMILIES).fit(TABLE, Y)
    bad.loc[17, column] = value
    for use in lambda X: clone(model).fit(X, Y), model.predict, model.score_samples, model.impute:
        with pytest.raises(ValueError, match=rf"'{column}' holds {value:g} in row 17\. .*{why}"):
            use(bad)


@pytest.mark.parametrize("family", ["lognormal", "gamma", "student_t"])
@pytest.mark.parametrize("goal", ["mle", "gaussian"])
def test_a_class_that_does_not_vary_is_reported(family, goal):
    x = np.where(Y == 1, 0.3, alone("gamma").to_numpy().T).T
    with pytest.warns(DegenerateFitWarning, match="class 1"):
        model = NaiveBayes(families=family, **GOALS[goal]).fit(x, Y)
    assert_array_equal(model.predict([[0.3], [0.6]]) == 1, [True, False])
    with pytest.warns(DegenerateFitWarning, match="collapsed.*class 1"):
        model.fit(x, np.where(np.arange(150) % 4, Y, np.nan))


def test_a_student_t_has_no_estimate_once_four_fifths_of_a_class_are_equal():
    x, y = np.array([[3, 1, 1, 1, 1, 2, 4, 7, 8.0]]).T, [0] * 5 + [1] * 4
    with pytest.warns(DegenerateFitWarning, match="class 0 has 5 row.*four fifths or more of column 'x0'"):
        NaiveBayes(families="student_t").fit(x, y)
    assert NaiveBayes(families="student_t").fit(x, y, [1.2] + [1] * 8).report_.converged


def test_a_majority_is_found_wherever_the_batches_hide_it():
    rng, y = np.random.RandomState(0), np.arange(61) % 2
    X = np.sort(rng.choice([1, 2, 3, np.nan], (61, 200), p=[0.2, 0.5, 0.2, 0.1]), 0)
    weight = rng.rand(61)
    batches = Batches.of(Batch(X[at], y[at], weight[at]) for at in np.split(np.arange(61), [1, 20, 55]))
    by_value = np.array([(np.eye(2)[y].T * weight) @ (X == value) for value in (1, 2, 3)])
    found, expected = majority_share(batches, 2), by_value.max(0) / by_value.sum(0)
    assert_array_equal(found > 0.5, expected > 0.5)
    assert_allclose(found[found > 0.5], expected[found > 0.5])


@each_family
def test_a_class_with_one_value_or_none_has_a_mode_but_no_mle(family):
    X = alone(family)[:21].assign(same=2).astype(float)
    X.iloc[20, 0], y = np.nan, [0] * 19 + [1, 2]
    model = NaiveBayes(families=family, method="map").fit(X, y)
    assert model.report_.converged
    assert np.isfinite(model.predict_joint_log_proba(X)).all()
    assert set(model.sample(5, random_state=0)[0]["same"]) == {2}
    with pytest.warns(DegenerateFitWarning, match="class 2 has no value"):
        assert np.isfinite(NaiveBayes(families=family).fit(X, y).score_samples(X)).all()


@pytest.mark.slow
def test_the_command_takes_each_family_and_saves_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HOLED.assign(kind=Y).to_csv("rows.csv", index=False)
    flags = [f"--family={column}={family}" for column, family in FAMILIES.items()]
    monkeypatch.setattr("gencls.compute.cache.enable_compile_cache", lambda: None)
    assert main(["fit", "rows.csv", "--target=kind", "--model=nb", "-o", "model", *flags]) == 0
    loaded, expected = gencls.load("model"), NaiveBayes(families=FAMILIES).fit(HOLED, Y)
    assert_allclose(loaded.predict_proba(HOLED), expected.predict_proba(HOLED), atol=1e-9)
    pd.testing.assert_frame_equal(loaded.summary(), expected.summary())


@pytest.mark.slow
def test_a_memory_map_gives_what_its_distinct_rows_give(tmp_path):
    np.save(tmp_path / "X.npy", np.repeat(HOLED.to_numpy(), 120, 0))
    model = NaiveBayes(families=dict(enumerate(FAMILIES.values())), method="map")
    found = clone(model).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), np.repeat(Y, 120))
    assert_same_fit(found, model.fit(HOLED.to_numpy(), Y, np.full(150, 120)), HOLED.to_numpy(), 1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["mle", "map", "gaussian"])
def test_optax_meets_the_m_steps_also_at_the_poisson_limit(goal):
    X, model = HOLED.assign(steady=STEADY), NaiveBayes(**GOALS[goal])
    model.set_params(families=FAMILIES | {"steady": "negative_binomial"})
    table = verify(model, X, SOME_LABELS, WEIGHT / 2).table
    assert table["passed"].all()
    assert set(zip(table["witness"], table["measure"], strict=True)) == {("em", "relative error")}


@pytest.mark.slow
def test_hmc_samples_the_posterior_of_the_twins_and_exports_it():
    model = NaiveBayes(families=FAMILIES, method="bayes", random_state=0)
    assert verify(model.set_params(solver="hmc"), HOLED, Y).passed
    exported = model.set_params(solver=solvers.Laplace(draws=5)).fit(TABLE, Y).to_arviz()
    assert exported["posterior"]["gamma_mean"].dims[2:] == ("class", "gamma_feature")
    first = {name: value[0, 0, Y] for name, value in model.draws_.items()}
    expected = (
        np.log(first["pi"]) + stats.norm(first["mu"], first["var"] ** 0.5).logpdf(TABLE[["height"]])[:, 0]
    )
    for family in SCIPY:
        parameters = [value for name, value in first.items() if name.startswith(family)]
        expected += log_pdf(family, parameters, alone(family).to_numpy())[:, 0]
    assert_allclose(exported["log_likelihood"]["xy"][0, 0], expected)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # Its tiny data sets are often degenerate.
@each_family
def test_check_estimator(family, monkeypatch):
    """No tag says "above zero" or "whole numbers", so the checks' rows are moved into the support here."""
    usual, into = estimator_checks._enforce_estimator_tags_X, np.round if "binomial" in family else np.asarray

    def inside(*arguments, **settings):
        rows = usual(*arguments, **settings)
        return tuple(into(3 * X + 1) for X in rows) if isinstance(rows, tuple) else into(3 * rows + 1)

    monkeypatch.setattr(estimator_checks, "_enforce_estimator_tags_X", inside)
    model = NaiveBayes(families=family)
    assert get_tags(model).input_tags.positive_only == (family != "student_t")
    outside = {} if family == "student_t" else {"check_decision_proba_consistency": "It ignores the tags."}
    if family == "negative_binomial":  # test_weights_are_repeats_and_units_do_not_matter does it on counts.
        outside["check_sample_weight_equivalence_on_dense_data"] = "Its rows are fractions."
    checks = estimator_checks.check_estimator(model, on_fail=None, expected_failed_checks=outside)
    assert len(checks) > 40
    assert [(one["check_name"], one["exception"]) for one in checks if one["status"] == "failed"] == []


def test_a_lognormal_s_intervals_are_those_of_the_logarithms():
    X = alone("lognormal")
    expected = gencls.GaussianNB().fit(np.log(X), Y).predict_interval(np.log(X))
    assert_allclose(NaiveBayes(families="lognormal").fit(X, Y).predict_interval(X), expected, atol=1e-5)


@pytest.mark.slow
def test_passes_over_many_positive_rows_reach_the_closed_form():
    X, model = np.exp(RNG.normal(size=(150, 4))), NaiveBayes(families={0: "gamma", 1: "lognormal"})
    found = clone(model).set_params(solver="lbfgs").fit(np.tile(X, (1800, 1)), np.tile(Y, 1800))
    assert_allclose(found.predict_proba(X), model.fit(X, Y).predict_proba(X), atol=1e-7)
