"""`compare` takes what its estimators can fit, and weights reach every baseline."""

import enum

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import config_context, linear_model, naive_bayes
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from studies import QUICK, SK_GNB, X, losses, said, y

from gencls import NaiveBayes, compare, learning_curve

CODES = 4 * y + np.arange(150) % 6
WEIGHTS = np.where(y == 1, 9.0, 1.0) * (1 + (X[:, 0] > 6))
BY_DEFAULT = {"methods": "map", "priors": "default"}


@pytest.mark.parametrize("cells", [CODES.astype(str), [code or "none" for code in CODES.tolist()]])
def test_families_say_how_a_doubtful_column_is_read(cells):
    table, model = pd.DataFrame({"zip": cells}), NaiveBayes(families={"zip": "categorical"})
    result = compare(table, y, models={"nb": model, "lr": "lr", "lda": "lda"}, **BY_DEFAULT)
    expected = losses(naive_bayes.CategoricalNB(), CODES[:, None])
    assert result.table["log_loss"][0] == pytest.approx(expected.mean())
    assert result.table["status"].tolist() == ["ok", "failed", "failed"]
    assert result.table["note"][1:].str.contains("'zip'").all()
    curve = learning_curve(model.set_params(method="map"), table, y, train_sizes=[1.0])
    np.testing.assert_allclose(curve["log_loss"], expected)
    with pytest.raises(ValueError, match="'zip'"):
        compare(table, y, models="nb", **BY_DEFAULT)


def test_numbers_as_text_may_be_named_gaussian():
    text = pd.DataFrame(X).astype(str)
    result = compare(text, y, models=NaiveBayes(families="gaussian"), methods="mle", test=(text, y))
    assert result.table["log_loss"][0] == pytest.approx(log_loss(y, SK_GNB.fit(X, y).predict_proba(X)))


def test_a_search_over_a_pipeline_picks_its_own_columns():
    table = pd.DataFrame({"id": [f"r{row}" for row in range(150)], "zip": CODES.astype(str)})
    columns = make_column_transformer((OneHotEncoder(), ["zip"]))
    search = GridSearchCV(make_pipeline(columns, naive_bayes.BernoulliNB()), {"bernoullinb__alpha": [1, 2]})
    curve = learning_curve(search, table, y, train_sizes=[1.0])
    np.testing.assert_allclose(curve["log_loss"], losses(search, table))


@pytest.mark.parametrize(
    "levels",
    [
        list(enum.Enum("Tide", "A B C")),
        list(pd.period_range("2024", periods=3, freq="M")),
        [b"a", b"b", b"\xff"],
    ],
)
def test_other_types_of_level_and_label_score_as_text_does(levels):
    found, expected = (
        compare(
            pd.DataFrame({"x": X[:, 0], "kind": [own[code % 3] for code in CODES]}),
            [own[label] for label in y],
            models=["lr", "nb"],
            baselines=[SK_GNB],
            **BY_DEFAULT,
        )
        for own in (levels, "abc")
    )
    np.testing.assert_allclose(found.table["log_loss"], expected.table["log_loss"])


def test_a_test_set_may_hold_its_dates_in_another_type():
    days = pd.DataFrame({"day": pd.Timestamp("2024") + pd.to_timedelta(CODES, unit="D")})
    found, expected = (
        compare(days.astype("category"), y, models=["lr", "nb"], test=(test, y), **BY_DEFAULT).table
        for test in (days.astype(str), days)
    )
    np.testing.assert_allclose(found["log_loss"], expected["log_loss"])


def test_warnings_about_the_data_come_once_and_not_from_the_fits():
    table = pd.DataFrame({"x": X[:, 0], "kind": np.array(["a", "b"])[CODES % 2]})
    with pytest.warns(UserWarning, match="fractions|No value in column 'kind'") as caught:
        result = compare(table, y / 4, test=(table.assign(kind="A"), y / 4), **QUICK)
    assert len(caught) == 2
    assert result.table["status"].tolist() == ["ok"]


def test_test_weights_are_counts_unless_they_cannot_be():
    row_losses = -SK_GNB.fit(X, y).predict_log_proba(X)[np.arange(150), y]
    counted = compare(X, y, test=(X, y, WEIGHTS), **QUICK)
    assert counted.table["log_loss_se"][0] == pytest.approx(stats.sem(row_losses.repeat(WEIGHTS.astype(int))))
    relative = compare(X, y, test=(X, y, np.full(150, 1 / 150)), **QUICK)
    assert relative.table["log_loss_se"][0] == pytest.approx(stats.sem(row_losses))
    assert "cannot be counts" in said(relative)
    assert "cannot be counts" not in said(counted)


def peer():
    return linear_model.LogisticRegression(solver="newton-cg", tol=1e-10)


def weighted_loss(baseline):
    result = compare(X, y, test=(X, y), sample_weight=WEIGHTS, baselines=[baseline], **QUICK)
    assert result.table["note"][1] == ""
    return result.table["log_loss"][1]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"max_iter": [200]}, cv=2),
        lambda model: make_pipeline(StandardScaler(), GridSearchCV(model, {"max_iter": [200]}, cv=2)),
        lambda model: GridSearchCV(make_pipeline(StandardScaler(), peer()), {"logisticregression": [model]}),
        lambda model: VotingClassifier([("one", make_pipeline(StandardScaler(), model))], voting="soft"),
        OneVsRestClassifier,
    ],
)
def test_a_baseline_s_weights_are_copies_of_rows(wrap, routing):
    copies = np.arange(150).repeat(WEIGHTS.astype(int))
    expected = log_loss(y, wrap(peer()).fit(X[copies], y[copies]).predict_proba(X))
    with config_context(enable_metadata_routing=routing):
        assert weighted_loss(wrap(peer())) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_a_search_over_a_pipeline_weights_its_scores(scoring):
    # Class 1 has most of the weight and a third of the rows, so only weighted scores favour the second.
    grid, folds = [[1 / 3] * 3, [0.1, 0.8, 0.1]], StratifiedKFold(3, shuffle=True, random_state=0)
    pipeline = make_pipeline(naive_bayes.GaussianNB())
    search = GridSearchCV(pipeline, {"gaussiannb__priors": grid}, scoring=scoring, cv=folds)
    expected = naive_bayes.GaussianNB(priors=grid[1]).fit(X, y, WEIGHTS).predict_proba(X)
    assert weighted_loss(search) == pytest.approx(log_loss(y, expected))


def test_a_step_may_decline_the_weights_under_routing():
    scaled = StandardScaler().fit_transform(X)
    expected = log_loss(y, peer().fit(scaled, y, WEIGHTS).predict_proba(scaled))
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), peer())
        assert weighted_loss(pipeline) == pytest.approx(expected, rel=1e-6)


def test_a_search_over_a_model_without_weights_is_refused():
    with pytest.raises(ValueError, match="does not take sample_weight"):
        weighted_loss(GridSearchCV(make_pipeline(StandardScaler(), KNeighborsClassifier()), {}))
