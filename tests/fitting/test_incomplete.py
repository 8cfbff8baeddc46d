"""Missing labels, missing cells, imputation and dummy coding."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import mixed_table, overlapping, with_holes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy.special import softmax

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes, priors

X, Y = overlapping()
HOLED = with_holes(X, 0.25)


def joint_by_hand(params, rows):
    joint = np.tile(np.log(params["pi"]), (len(rows), 1))
    for (i, k), _ in np.ndenumerate(joint):
        if (seen := ~np.isnan(rows[i])).any():
            Sigma = (
                np.diag(params["var"][k])
                if "var" in params
                else np.broadcast_to(params["Sigma"], (3, 4, 4))[k]
            )
            joint[i, k] += stats.multivariate_normal(params["mu"][k, seen], Sigma[np.ix_(seen, seen)]).logpdf(
                rows[i, seen]
            )
    return joint


@pytest.mark.parametrize(
    "model",
    [LDA(), QDA(), GaussianNB(), GaussianMixture(3, n_init=1, method="map", random_state=0)],
    ids=repr,
)
def test_missing_cells_are_marginalised(model):
    rows = np.r_[HOLED, [[np.nan] * 4]]
    joint = joint_by_hand(model.fit(X, Y).params_, rows)
    assert_allclose(model.predict_joint_log_proba(rows), joint, atol=1e-10)
    assert_allclose(model.predict_proba(rows), softmax(joint, 1), atol=1e-10)


def test_the_student_t_predictive_is_marginalised():
    def fit(columns, nu):
        return QDA(method="bayes", prior=priors.Conjugate(nu=nu, psi=2.0, kappa=1.0)).fit(X[:, columns], Y)

    # Leaving a column out of an inverse-Wishart takes one from its degrees of freedom.
    rows = np.where([False, False, False, True], np.nan, X)
    assert_allclose(
        fit(slice(4), 8.0).predict_joint_log_proba(rows), fit(slice(3), 7.0).predict_joint_log_proba(X[:, :3])
    )


@pytest.mark.parametrize("kind", [LDA, QDA, GaussianNB])
def test_the_fit_with_holes_and_unlabelled_rows_is_a_peak_of_their_likelihood(kind):
    labels = np.where(np.arange(150) % 2, None, Y)

    def log_likelihood(params):
        joint = joint_by_hand(params, HOLED)
        return joint[::2][range(75), Y[::2]].sum() + np.logaddexp.reduce(joint[1::2], 1).sum()

    model, rng = kind().fit(HOLED, labels), np.random.RandomState(0)
    peak = log_likelihood(model.params_)
    assert model.report_.log_likelihood == pytest.approx(peak)
    assert np.diff(model.report_.trace).min() > -1e-9
    for name, value in model.params_.items():
        step = 1e-5 * rng.normal(size=value.shape)
        step = step + step.mT if name == "Sigma" else step - step.mean()
        up, down = (log_likelihood(model.params_ | {name: value + sign * step}) for sign in (1, -1))
        assert max(up, down) < peak
        assert abs(up - down) < 1e-9


def test_naive_bayes_learns_from_unlabelled_rows():
    table, labels = pd.DataFrame({"vote": list("yyynnyyyyn")}), ["a", "a", "b", "b", "a", *[None] * 5]

    def loss(theta):
        pi, a, b = theta
        yes = pi * a + (1 - pi) * b
        return -np.log(
            [pi * a, pi * a, (1 - pi) * b, (1 - pi) * (1 - b), pi * (1 - a), yes**4, 1 - yes]
        ).sum()

    expected = optimize.minimize(loss, [0.5] * 3, bounds=[(0.01, 0.99)] * 3, tol=1e-14).x
    params = NaiveBayes().fit(table, labels).params_
    assert_allclose([params["pi"][0], *params["probs_vote"][:, 1]], expected, atol=1e-6)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_every_spelling_of_a_missing_label_and_minus_one_is_a_label(missing):
    labels = [missing if i % 4 == 0 else [-1, 5, 7][k] for i, k in enumerate(Y)]
    model = LDA().fit(X, labels)
    assert list(model.classes_) == [-1, 5, 7]
    assert model.report_.solver == "em"
    assert model.score(X, labels) == pytest.approx(
        np.mean((model.predict(X) == np.array([-1, 5, 7])[Y])[np.arange(150) % 4 > 0])
    )


def test_diagonal_models_skip_cells_in_closed_form():
    model = GaussianNB().fit(HOLED, Y)
    assert model.report_.solver == "closed_form"
    assert_allclose(model.params_["var"][1], np.nanvar(HOLED[Y == 1], 0))
    assert model.report_.log_likelihood == pytest.approx(
        joint_by_hand(model.params_, HOLED)[range(150), Y].sum()
    )
    with pytest.raises(ValueError, match="These can: 'em', 'lbfgs'"):
        QDA(solver="closed_form").fit(HOLED, Y)


def test_a_pattern_for_every_row():
    rng = np.random.RandomState(0)
    y = np.arange(600) % 2
    rows = rng.normal(size=(600, 24)) + rng.normal(size=(600, 1)) + y[:, None]
    holed = with_holes(rows, 0.2)
    assert len(np.unique(np.isnan(holed), axis=0)) > 550
    assert_allclose(LDA().fit(holed, y).params_["Sigma"], 1 + np.eye(24), atol=0.4)


def test_impute_is_the_conditional_mean():
    model, rows = QDA().fit(X, Y), np.where([True, False, False, False], np.nan, X)
    mu, Sigma = model.params_["mu"], model.params_["Sigma"]
    by_class = [
        mu[k, 0] + (X[:, 1:] - mu[k, 1:]) @ np.linalg.solve(Sigma[k, 1:, 1:], Sigma[k, 1:, 0])
        for k in range(3)
    ]
    filled = model.impute(rows)
    assert_allclose(
        filled[:, 0], (softmax(joint_by_hand(model.params_, rows), 1) * np.transpose(by_class)).sum(1)
    )
    assert_array_equal(filled[:, 1:], X[:, 1:])
    assert np.isnan(rows[:, 0]).all()


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_impute_keeps_a_frame_s_columns_and_fills_levels(library):
    table, labels = mixed_table()
    model = NaiveBayes(families={"visits": "poisson"}).fit(table, labels)
    given = {
        "note": ["p", "q"],
        "height": [-2.0, None],
        "colour": [None, "violet"],
        "smoker": [None, True],
        "visits": [None, 3],
    }
    rows = (pd.DataFrame if library == "pandas" else pl.DataFrame)(given)
    filled, proba = model.impute(rows), model.predict_proba(rows)
    assert type(filled) is type(rows)
    assert list(filled.columns) == list(given)
    likeliest = model.levels_["colour"][(proba[0] @ model.params_["probs_colour"]).argmax()]
    assert list(filled["colour"]) == [likeliest, "violet"]
    assert list(filled["smoker"]) == [proba[0] @ model.params_["p"][:, 0] > 0.5, True]
    assert_allclose(filled["visits"], [proba[0] @ model.params_["rate"][:, 0], 3])
    assert_allclose(filled["height"], [-2, proba[1] @ model.params_["mu"][:, 0]])


@pytest.mark.parametrize("kind", [LDA, LogisticRegression])
def test_text_columns_are_dummy_coded(kind):
    table, labels = mixed_table()
    table = table.drop(columns="visits")
    model, dummies = kind().fit(table, labels), pd.get_dummies(table, drop_first=True, dtype=float)
    assert_allclose(model.predict_proba(table), kind().fit(dummies, labels).predict_proba(dummies), atol=1e-8)
    assert {"colour=green", "colour=red"} <= set(model.summary().index.get_level_values("feature"))


def test_logistic_regression_refuses_holes_by_name():
    table, labels = mixed_table()
    table = table.drop(columns="visits")
    with pytest.raises(ValueError, match=r"'height' holds NaN in row 4.*LDA, QDA, GaussianNB or NaiveBayes"):
        LogisticRegression().fit(table.assign(height=table["height"].mask(table.index == 4)), labels)
    with pytest.raises(ValueError, match=r"'colour'.*not seen in training"):
        LogisticRegression().fit(table, labels).predict(table.assign(colour="violet"))


def test_a_prior_tuned_on_six_labels_does_not_overrule_the_unlabelled_rows():
    y, errors = np.arange(150) % 3, []
    for seed in range(12):
        rows = np.random.RandomState(seed).normal(size=(150, 4)) @ (0.6 * np.eye(4) + 0.4) + 3 * np.eye(4)[y]
        model = LDA(method="map").fit(rows, np.where(np.arange(150) < 6, y, np.nan))
        errors.append(1 - model.score(rows, y))
    assert max(errors) < 0.05  # The true model errs on under 0.1%.
