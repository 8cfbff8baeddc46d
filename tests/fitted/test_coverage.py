"""Intervals cover the true probabilities as often as they say, over data simulated from the model."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from gencls import LDA, QDA, GaussianNB, LogisticRegression, NaiveBayes, solvers

pytestmark = pytest.mark.slow
LEVEL, REPEATS, N = 0.9, 150, 600
SHARES = np.array([0.5, 0.3, 0.2])
MEANS = np.array([[0, 0], [1.2, 0], [0.3, 1.0]])
SHARED = np.array([[[1, 0.4], [0.4, 1]]] * 3)
DIAGONAL = np.array([np.diag(var) for var in ([1, 1], [2, 0.6], [0.7, 1.5])])
OWN = DIAGONAL + np.array([0.4, -0.3, 0])[:, None, None] * (1 - np.eye(2))
RATES = np.array([[2, 3], [3, 2], [3.5, 4]])
POINTS = np.array([[0.0, 0], [1, 1], [2, 0], [0, 2], [-1, 1], [1, -1]])


def normal(covariances, n_classes=3):
    def simulate(rng):
        y = rng.choice(n_classes, N, p=SHARES[:n_classes] / SHARES[:n_classes].sum())
        return MEANS[y] + np.einsum("nij,nj->ni", np.linalg.cholesky(covariances)[y], rng.randn(N, 2)), y

    log_x = [stats.multivariate_normal.logpdf(POINTS, MEANS[k], covariances[k]) for k in range(n_classes)]
    return simulate, POINTS, softmax(np.log(SHARES[:n_classes]) + np.transpose(log_x), 1)


def poisson():
    def simulate(rng):
        y = rng.choice(3, N, p=SHARES)
        return rng.poisson(RATES[y]), y

    points = 2 + 2 * POINTS
    return simulate, points, softmax(np.log(SHARES) + stats.poisson.logpmf(points[:, None], RATES).sum(-1), 1)


CASES = {
    "lr, two classes": (LogisticRegression(), normal(SHARED, 2)),
    "lr map": (LogisticRegression(method="map"), normal(SHARED)),
    "lr bayes": (LogisticRegression(method="bayes", solver=solvers.Laplace(draws=1000)), normal(SHARED)),
    "lda, two classes": (LDA(), normal(SHARED, 2)),
    "qda": (QDA(), normal(OWN)),
    "qda bayes": (QDA(method="bayes"), normal(OWN)),
    "gnb map": (GaussianNB(method="map"), normal(DIAGONAL)),
    "poisson": (NaiveBayes(families="poisson"), poisson()),
}


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_the_true_probabilities(name):
    model, (simulate, points, truth) = CASES[name]
    rng, covered = np.random.RandomState(0), []
    for seed in range(REPEATS):
        lower, upper = model.set_params(random_state=seed).fit(*simulate(rng)).predict_interval(points, LEVEL)
        covered.append(((lower <= truth) & (truth <= upper)).mean())
    # Only the repeats are independent.
    assert abs(np.mean(covered) - LEVEL) < min(0.05, 3.5 * stats.sem(covered))
