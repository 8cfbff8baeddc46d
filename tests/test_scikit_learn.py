"""The estimators are scikit-learn estimators."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from examples import overlapping
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes, priors

X, Y = overlapping()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # Its tiny data sets are often degenerate.
@pytest.mark.parametrize("kind", [LogisticRegression, LDA, QDA, GaussianNB, NaiveBayes, GaussianMixture])
def test_check_estimator(kind):
    checks = check_estimator(kind(), on_fail=None)
    assert len(checks) > 40
    assert [check for check in checks if check["status"] == "failed"] == []


def test_a_grid_search_over_priors_in_a_pipeline():
    grid = {
        "qda__prior": [
            priors.Gaussian(1e4),
            priors.Conjugate(),
            priors.Conjugate(mean=[90, 0, 0, 0], kappa=50),
        ]
    }
    search = GridSearchCV(
        make_pipeline(StandardScaler(), QDA(method="map")), grid, scoring="neg_log_loss", cv=3
    ).fit(X, Y)
    assert search.best_params_ == {"qda__prior": priors.Conjugate()}


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_two_jobs_give_what_one_gives(backend):
    with joblib.parallel_config(backend):
        found = cross_val_score(
            LDA(method="map"), X, Y, scoring="neg_log_loss", n_jobs=2, error_score="raise"
        )
    assert_array_equal(found, cross_val_score(LDA(method="map"), X, Y, scoring="neg_log_loss"))


def test_threads_can_trace_programs_at_once():
    def draw(d):
        rows = np.tile(X, 4)[:, :d] + np.arange(d)
        return GaussianNB().fit(rows, Y).sample(5, random_state=0)[0]

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(draw, [9, 10, 11]))
    for rows, d in zip(together, [9, 10, 11], strict=True):
        assert_array_equal(rows, draw(d))


def test_a_clone_is_unfitted_and_a_fitted_model_shows_its_report():
    model = LDA(method="bayes", prior=priors.Conjugate(psi=np.eye(4))).fit(X, Y)
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "classes_")
    assert "log evidence" in model._repr_html_()
    assert "log evidence" in model._repr_mimebundle_()["text/html"]
