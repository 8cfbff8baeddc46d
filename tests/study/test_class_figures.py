"""The figures by class, against scikit-learn's numbers from its own held-out predictions."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.model_selection import FixedThresholdClassifier, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from gencls import GaussianMixture, compare, plots

FOLDS = StratifiedKFold(3)
BY_THRESHOLD = plots.roc_curves, plots.precision_recall_curves, plots.calibration_by_class


def made(n_classes, n=240):
    codes = np.arange(n) % n_classes
    X = np.random.default_rng(0).normal(size=(n, 2)) + codes[:, None] / 2
    return X, np.array([f"${code:02}" for code in codes])


def drawn(plot, *arguments, **options):
    ax = plot(*arguments, **options, ax=Figure().add_subplot())
    ax.figure.canvas.draw()
    return ax


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture(scope="module")
def three():
    X, y = made(3)
    result = compare(X, y, models=["lda", "gnb"], methods=["mle", "map"], folds=FOLDS)
    return result, y, cross_val_predict(GaussianNB(var_smoothing=0), X, y, cv=FOLDS, method="predict_proba")


def test_a_curve_for_each_class_of_one_row(three):
    result, y, proba = three
    roc, recall, calibration = (drawn(plot, result, model="gnb", method="mle") for plot in BY_THRESHOLD)
    for at, label in enumerate(result.classes):
        is_member, own = y == label, proba[:, at]
        assert_allclose(roc.lines[at + 1].get_data(), metrics.roc_curve(is_member, own)[:2])
        assert f"AUC {metrics.roc_auc_score(is_member, own):.3f}" in legend_of(roc)[at]
        x, height = recall.lines[at].get_data()
        assert -np.diff(x) @ height[:-1] == pytest.approx(metrics.average_precision_score(is_member, own))
        points = plots.numbers(calibration).query("`class` == @label")
        assert points["frequency"] @ points["share"] == pytest.approx(1 / 3)
        fine = drawn(plots.calibration_by_class, result, label, model="gnb", method="mle", fewest_rows=1)
        assert_allclose(fine.lines[1].get_data(), calibration_curve(is_member, own, n_bins=10)[::-1])


def test_one_class_has_a_curve_for_each_models_best_row(three):
    result = three[0]
    best = result.table.loc[result.table.groupby("model", sort=False)["log_loss"].idxmin()]
    keys = ["model", "method", "prior"]
    assert_array_equal(
        plots.numbers(drawn(plots.roc_curves, result, "$01"))[keys].drop_duplicates(), best[keys]
    )
    assert len(legend_of(drawn(plots.roc_curves, result, "$01", model="lda"))) == 3


def test_the_confusion_matrix_counts_held_out_rows(three):
    result, y, proba = three
    ax = drawn(plots.confusion_matrix, result, model="gnb", method="mle")
    expected = metrics.confusion_matrix(y, np.unique(y)[proba.argmax(1)])
    assert [int(text.get_text()) for text in ax.texts] == expected.ravel().tolist()
    assert [text.get_position() for text in ax.texts[:2]] == [(0, 0), (1, 0)]
    assert_allclose(ax.collections[0].get_array(), expected / 80)
    assert_array_equal(plots.numbers(ax).pivot(index="true", columns="predicted", values="count"), expected)


def test_weights_count_and_a_baseline_needs_no_probabilities():
    (X, y), weights = made(2), 1 + np.arange(240) % 5
    result = compare(
        X, y, models="gnb", methods="mle", baselines={"svm": LinearSVC()}, folds=FOLDS, sample_weight=weights
    )
    said = cross_val_predict(LinearSVC(), X, y, cv=FOLDS, params={"sample_weight": weights})
    counts = plots.numbers(drawn(plots.confusion_matrix, result, model="svm"))["count"]
    assert_array_equal(counts, metrics.confusion_matrix(y, said, sample_weight=weights).ravel())
    proba = cross_val_predict(
        GaussianNB(), X, y, cv=FOLDS, params={"sample_weight": weights}, method="predict_proba"
    )
    area = metrics.roc_auc_score(y, proba[:, 1], sample_weight=weights)
    assert legend_of(drawn(plots.roc_curves, result)) == [f"MLE (AUC {area:.3f})"]
    with pytest.raises(ValueError, match="gave probabilities"):
        drawn(plots.roc_curves, result, model="svm")


def test_of_many_classes_the_worst_are_drawn():
    result = compare(*made(12), models="lda", methods="mle", folds=FOLDS)
    kept = result.predictions
    areas = pd.Series({c: metrics.roc_auc_score(kept["y"] == c, kept[f"p_{c}"]) for c in result.classes})
    assert set(plots.numbers(drawn(plots.roc_curves, result))["class"]) == set(areas.nsmallest(8).index)


def test_a_long_curve_is_thinned_and_keeps_its_area():
    result = compare(*made(2, 30_000), models="lda", methods="mle", folds=FOLDS)
    false, true = drawn(plots.roc_curves, result).lines[1].get_data()
    assert len(false) <= 2000
    area = metrics.roc_auc_score(result.predictions["y"], result.predictions["p_$01"])
    assert np.trapezoid(true, false) == pytest.approx(area, abs=1e-4)


def test_a_mixtures_points_take_their_components_colour():
    rng = np.random.default_rng(0)
    X = np.concatenate([rng.normal(size=(60, 2)), rng.normal(12, size=(30, 2))])
    ax = drawn(plots.decision_regions, GaussianMixture(2, random_state=0).fit(X), X)
    assert plots.numbers(ax).groupby("class").size().sort_values().tolist() == [30, 60]
    assert len({tuple(points.get_facecolor()[0]) for points in ax.collections[-2:]}) == 2
    assert sorted(len(points.get_offsets()) for points in ax.collections[-2:]) == [30, 60]


def test_refusals(three):
    with pytest.raises(ValueError, match="Cannot draw the class 'x'"):
        drawn(plots.roc_curves, three[0], "x")
    with pytest.raises(ValueError, match="needs the result of compare"):
        drawn(plots.confusion_matrix, three[1])
    with pytest.raises(ValueError, match="needs the result of compare_many"):
        drawn(plots.critical_difference, three[0])
    with pytest.raises(ValueError, match="numbers needs the Axes"):
        plots.numbers(Figure().add_subplot())


def test_probabilities_that_round_to_one_keep_their_order():
    X, y = made(2)
    X = np.tile(X, 150)  # Naive Bayes counts the evidence 150 times.
    result = compare(X, y, models="gnb", methods="mle", test=(X, y))
    assert (result.predictions["p_$01"] == 1).sum() > 20
    joint = GaussianNB(var_smoothing=0).fit(X, y).predict_joint_log_proba(X)
    false, true = drawn(plots.roc_curves, result).lines[1].get_data()
    assert np.trapezoid(true, false) == pytest.approx(metrics.roc_auc_score(y, joint[:, 1] - joint[:, 0]))


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_dates_as_classes_and_a_threshold_of_a_baselines_own(unit):
    X, codes = made(2)[0], np.arange(240) % 2
    eager = FixedThresholdClassifier(GaussianNB(), threshold=0.3)
    dates = np.array(["2020-01-01", "2021-01-01"], f"M8[{unit}]")[codes]
    for labels, model, theirs in (dates, "gnb", GaussianNB()), (codes, "eager", eager):
        baselines = {"eager": eager} if model == "eager" else None
        result = compare(X, labels, models="gnb", methods="mle", baselines=baselines, folds=FOLDS)
        expected = metrics.confusion_matrix(codes, cross_val_predict(theirs, X, codes, cv=FOLDS))
        assert_array_equal(
            plots.numbers(drawn(plots.confusion_matrix, result, model=model))["count"], expected.ravel()
        )
        assert len(plots.numbers(drawn(plots.roc_curves, result))) > 20


def test_cleared_axes_forget_their_numbers(three):
    ax = drawn(plots.roc_curves, three[0])
    ax.clear()
    assert "recall" in plots.numbers(plots.precision_recall_curves(three[0], ax=ax))
    assert "true_positive_rate" not in plots.numbers(ax)
