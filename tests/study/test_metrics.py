import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, brier_score_loss, log_loss

from gencls.study.scoring import metrics


@pytest.fixture
def predictions():
    rng = np.random.default_rng(0)
    return log_softmax(2 * rng.normal(size=(300, 3)), axis=1), rng.integers(3, size=300)


def test_scores_match_scikit_learn(predictions):
    log_proba, y = predictions
    scores, proba = metrics.row_scores(log_proba, y), np.exp(log_proba)
    assert scores["accuracy"].mean() == accuracy_score(y, proba.argmax(1))
    assert scores["log_loss"].mean() == pytest.approx(log_loss(y, proba))
    assert scores["brier"].mean() == pytest.approx(brier_score_loss(y, proba))


def test_log_loss_is_not_clipped():
    scores = metrics.row_scores(np.array([[0.0, -5000.0], [0.0, -np.inf]]), np.array([1, 1]))
    assert scores["log_loss"].tolist() == [5000, np.inf]
    assert scores["brier"].tolist() == [2, 2]


def test_calibration_bins_match_scikit_learn(predictions):
    scores = metrics.row_scores(*predictions)
    bins = metrics.calibration_bins(scores["confidence"], scores["accuracy"], np.ones(300))
    accuracy, confidence = calibration_curve(
        scores["accuracy"], scores["confidence"], n_bins=10, strategy="uniform"
    )
    np.testing.assert_allclose([bins["accuracy"], bins["confidence"]], [accuracy, confidence])


def test_calibration_error_by_hand():
    confidence, correct = np.array([0.55, 0.55, 0.95, 1.0]), np.array([1.0, 0, 1, 0])
    # Two bins, each with half the weight: |0.75 − 0.55| and |0.5 − 0.975|.
    error = metrics.calibration_error(confidence, correct, np.array([3.0, 1, 2, 2]))
    assert error == pytest.approx((0.2 + 0.475) / 2)


def test_resampled_error_by_hand():
    # The variance of 1..5 is 2.5, and five folds hold out a quarter as many rows as they train on.
    assert metrics.resampled_error(np.arange(1.0, 6), 0.25) == pytest.approx(np.sqrt(2.5 * (1 / 5 + 1 / 4)))
    assert np.isnan(metrics.resampled_error(np.array([1, np.inf]), 1))


def test_error_on_one_test_set_is_the_standard_error_of_the_mean():
    scores = np.random.default_rng(1).exponential(size=40)
    assert metrics.test_set_error(scores[None], np.ones(40)) == pytest.approx(stats.sem(scores))


@pytest.mark.parametrize("counts", [[7, 7, 7], [1, 4, 2], [5]])
def test_a_test_row_of_weight_k_is_k_copies(counts):
    scores = np.array([0.2, 1.5, 0.7])[: len(counts)]
    error = metrics.test_set_error(scores[None], np.array(counts, float))
    assert error == pytest.approx(stats.sem(np.repeat(scores, counts)))


def test_two_halves_of_a_test_row_are_one_row():
    error = metrics.test_set_error(np.array([[1.0, 1, 4, 9]]), np.array([0.5, 0.5, 1, 1]))
    assert error == pytest.approx(stats.sem([1, 4, 9]))


@pytest.mark.parametrize("total", [1e-6, 1, 1.9])
def test_weights_too_small_to_be_counts_are_relative(total):
    scores = np.random.default_rng(1).exponential(size=40)
    assert metrics.test_set_error(scores[None], np.full(40, total / 40)) == pytest.approx(stats.sem(scores))


def test_error_on_one_test_set_adds_the_spread_between_fits():
    rows, fits = np.array([1.0, 2, 6]), np.array([0.0, 1, 5, 6])
    error = metrics.test_set_error(fits[:, None] + rows, np.ones(3))
    assert error == pytest.approx(np.hypot(stats.sem(rows), stats.sem(fits)))
