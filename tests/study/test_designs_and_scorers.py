"""Splitters, groups, scorers, pipelines and kept predictions, against scikit-learn's cross-validation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn import model_selection as selection
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB as TheirNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from gencls import LDA, GaussianNB, compare, priors

RNG = np.random.default_rng(3)
CODES = RNG.binomial(1, 0.35, 180)
X = RNG.normal(size=(180, 3)) + 0.7 * CODES[:, None]
Y = np.array(["well", "worse"])[CODES]
PATIENT = np.array([f"p{row // 6}" for row in range(180)])
TWO = {"models": ["lda", "gnb"], "methods": "mle"}
THEIRS = {"lda": LinearDiscriminantAnalysis(solver="lsqr"), "gnb": TheirNB(var_smoothing=0)}


@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (selection.GroupKFold(4), PATIENT),
        (selection.GroupShuffleSplit(3, random_state=1), PATIENT),
        (selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1), None),
        (selection.TimeSeriesSplit(3), None),
        ([(np.arange(100), np.arange(100, 140)), (np.arange(140), np.arange(140, 180))], None),
    ],
)
def test_scores_are_those_of_cross_validate(splitter, groups):
    names = ["roc_auc", "balanced_accuracy"]
    table = compare(X, Y, **TWO, folds=splitter, groups=groups, scoring=names).table.set_index("model")
    for model, theirs in THEIRS.items():
        found = selection.cross_validate(
            theirs, X, Y, cv=splitter, groups=groups, scoring=[*names, "neg_log_loss"]
        )
        assert_allclose(table.loc[model, names].astype(float), [found[f"test_{n}"].mean() for n in names])
        assert table.loc[model, "log_loss"] == pytest.approx(-found["test_neg_log_loss"].mean())


def test_rank_by_chooses_the_best_row_and_pairs_its_differences():
    folds = selection.StratifiedKFold(5, shuffle=True, random_state=0)
    result = compare(X, Y, **TWO, folds=folds, rank_by="roc_auc")
    areas = {
        name: selection.cross_val_score(m, X, Y, cv=folds, scoring="roc_auc") for name, m in THEIRS.items()
    }
    worse, best = sorted(areas, key=lambda name: areas[name].mean())
    assert (result.rank_by, result.best["model"]) == ("roc_auc", best)
    gaps, row = areas[worse] - areas[best], result.table.set_index("model").loc[worse]
    assert row["difference"] == pytest.approx(gaps.mean())
    assert row["difference_se"] == pytest.approx(np.sqrt((1 / 5 + 1 / 4) * gaps.var(ddof=1)))


@pytest.mark.parametrize("folds", [4, "loo"])
def test_a_group_is_held_out_whole_and_every_row_once(folds):
    result = compare(X, Y, models="lda", methods="mle", folds=folds, groups=PATIENT)
    kept = result.predictions
    assert sorted(kept["row"]) == list(range(180))
    assert_array_equal(kept["group"], PATIENT[kept["row"]])
    assert (kept.groupby("group")["fold"].nunique() == 1).all()
    assert kept["fold"].nunique() == (30 if folds == "loo" else 4)
    for _, fold in kept.groupby("fold"):
        rest = ~np.isin(PATIENT, fold["group"])
        expected = THEIRS["lda"].fit(X[rest], Y[rest]).predict_proba(X[fold["row"]])
        assert_allclose(fold[["p_well", "p_worse"]], expected, atol=1e-10)
    assert any("only a guide" in note for note in result.notes)


def test_the_notes_say_when_splits_are_not_random():
    def doubts(folds):
        return any("only a guide" in note for note in compare(X, Y, **TWO, folds=folds).notes)

    assert doubts(selection.TimeSeriesSplit(3))
    assert not doubts(selection.KFold(3, shuffle=True))


def test_scorers_pool_folds_that_lack_a_class():
    result = compare(X, Y, models="lda", methods="mle", folds="loo", scoring="roc_auc")
    proba = selection.cross_val_predict(
        THEIRS["lda"], X, Y, cv=selection.LeaveOneOut(), method="predict_proba"
    )
    assert result.table["roc_auc"].item() == pytest.approx(metrics.roc_auc_score(Y, proba[:, 1]))
    assert any("biases a score downwards" in note for note in result.notes)


def test_the_error_of_an_area_on_one_test_set_is_near_delongs():
    rng = np.random.default_rng(0)
    codes = rng.binomial(1, 0.4, 900)
    rows = rng.normal(size=(900, 3)) + 0.7 * codes[:, None]
    row = compare(X, CODES, models="lda", methods="mle", test=(rows, codes), scoring="roc_auc").table.iloc[0]
    scores = THEIRS["lda"].fit(X, CODES).decision_function(rows)
    wins = scores[codes == 1, None] > scores[codes == 0]
    delong = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    assert row["roc_auc"] == pytest.approx(wins.mean())
    assert row["roc_auc_se"] == pytest.approx(delong, rel=0.3)  # Three sds of a jackknife in 50 parts.


def test_callables_and_weights_reach_the_scorers():
    def top(estimator, rows, labels, sample_weight):
        return np.average(estimator.predict_proba(rows).max(1), weights=sample_weight)

    weights, folds = 1 + np.arange(180) % 3, selection.KFold(3)
    scoring = {"top": top, "recall": metrics.make_scorer(metrics.recall_score, pos_label="well")}
    row = compare(X, Y, models="gnb", methods="mle", folds=folds, scoring=scoring, sample_weight=weights)
    expected = []
    for train, test in folds.split(X):
        theirs = THEIRS["gnb"].fit(X[train], Y[train], weights[train])
        expected.append(
            [one(theirs, X[test], Y[test], sample_weight=weights[test]) for one in scoring.values()]
        )
    assert_allclose(row.table[["top", "recall"]].iloc[0], np.mean(expected, axis=0))
    assert_array_equal(row.predictions["weight"], weights)


def test_a_pipelines_preparation_is_learnt_inside_the_fold():
    """Columns chosen on all rows would classify this noise well."""
    noise, labels = np.random.default_rng(0).normal(size=(60, 800)), np.arange(60) % 2
    folds = selection.StratifiedKFold(3)
    result = compare(noise, labels, models=make_pipeline(SelectKBest(k=8), LDA()), methods="mle", folds=folds)
    theirs = make_pipeline(SelectKBest(k=8), THEIRS["lda"])
    expected = selection.cross_val_predict(theirs, noise, labels, cv=folds, method="predict_proba")
    assert_allclose(result.predictions.sort_values("row")[["p_0", "p_1"]], expected, atol=1e-9)
    assert result.table["model"].tolist() == ["SelectKBest+lda"]
    assert result.table["accuracy"].item() < 0.7


def test_as_given_runs_each_estimator_once_as_it_is_set():
    models = {"tight": GaussianNB(method="map", prior=priors.Gaussian(40.0)), "plain": LDA()}
    folds = selection.StratifiedKFold(3)
    table = compare(X, Y, models=models, methods="as_given", folds=folds).table
    assert table["method"].tolist() == ["map", "mle"]
    losses = [
        -selection.cross_val_score(m, X, Y, cv=folds, scoring="neg_log_loss").mean() for m in models.values()
    ]
    assert_allclose(table["log_loss"], losses)


def test_a_baseline_without_probabilities_keeps_its_choices():
    folds = selection.StratifiedKFold(3)
    result = compare(X, Y, **TWO, baselines={"svm": LinearSVC()}, folds=folds, scoring="roc_auc")
    kept = result.predictions.query("model == 'svm'").sort_values("row")
    assert kept["p_well"].isna().all()
    assert_array_equal(kept["predicted"], selection.cross_val_predict(LinearSVC(), X, Y, cv=folds))
    area = selection.cross_val_score(LinearSVC(), X, Y, cv=folds, scoring="roc_auc").mean()
    assert result.table["roc_auc"].iloc[-1] == pytest.approx(area)


def test_many_scorers_fit_the_terminal_and_their_names_are_text_in_latex():
    names = [
        "roc_auc",
        "balanced_accuracy",
        "f1_macro",
        "average_precision",
        "matthews_corrcoef",
        "f1_weighted",
    ]
    result = compare(X, CODES, **TWO, scoring=names)
    headers = [line.split() for line in repr(result).splitlines() if line.startswith("model ")]
    assert {name for header in headers for name in header} >= set(names)
    assert r"balanced\_accuracy" in result.to_latex()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": selection.KFold(4), "groups": PATIENT}, "group 'p7' on both sides"),
        ({"folds": [(np.arange(100), np.arange(99, 180))]}, "row 99 on both sides"),
        ({"folds": selection.GroupKFold(3)}, "could not split"),
        ({"groups": PATIENT[:-1]}, "179"),
        ({"groups": pd.Series(PATIENT).mask(np.arange(180) == 4)}, "no value in row 4"),
        ({"groups": np.arange(180) % 3}, "too few for 5 folds"),
        ({"scoring": "rocauc"}, "Is it 'roc_auc'"),
        ({"scoring": metrics.f1_score}, "make_scorer"),
        ({"rank_by": "speed"}, "neither a column"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(X, Y, **TWO, **settings)


def test_a_scorer_that_needs_every_class_is_refused_before_the_fits():
    with pytest.raises(ValueError, match=r"none of 2\. A class with one row"):
        compare(X, np.r_[2, CODES[1:]], **TWO, rank_by="roc_auc_ovr")
