"""The estimators are scikit-learn estimators."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import scipy.sparse
from examples import clusters, overlapping, with_qda_peer
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import discriminant_analysis, linear_model, mixture, naive_bayes
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes, Pool, priors

X, Y = overlapping()
COUNTS = np.random.RandomState(0).poisson(1 + np.eye(6)[Y])
SHARES = [0.6, 0.3, 0.1]


@pytest.mark.parametrize("labels", [Y > 0, Y], ids=["two classes", "three classes"])
@pytest.mark.parametrize("C", [0.1, np.inf])
@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # From 1.10 it is alpha = 1/C.
def test_c_is_one_over_twice_lam(C, labels):
    settings = {"method": "map", "prior": priors.Gaussian(1 / (2 * C))} if C < np.inf else {}
    model = LogisticRegression(**settings).fit(X, labels)
    peer = linear_model.LogisticRegression(C=C, solver="newton-cg", tol=1e-12).fit(X, labels)
    assert_allclose(model.coef_, peer.coef_, atol=1e-7)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "peer", "names"),
    [
        (
            LDA(),
            discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr"),
            {"pi": "priors_", "mu": "means_", "Sigma": "covariance_"},
        ),
        with_qda_peer(
            lambda peer: (
                QDA(class_prior=SHARES),
                peer,
                {"pi": "priors_", "mu": "means_", "Sigma": "covariance_"},
            ),
            priors=SHARES,
            store_covariance=True,
        ),
        (
            GaussianNB(class_prior=SHARES),
            naive_bayes.GaussianNB(var_smoothing=0, priors=SHARES),
            {"pi": "class_prior_", "mu": "theta_", "var": "var_"},
        ),
    ],
    ids=["lda", "qda", "gnb"],
)
def test_params_are_scikit_learn_s_attributes(model, peer, names):
    assert_allclose(model.fit(X, Y).predict_proba(X), peer.fit(X, Y).predict_proba(X), atol=1e-9)
    for ours, theirs in names.items():
        assert_allclose(model.params_[ours], getattr(peer, theirs), atol=1e-9, err_msg=ours)


@pytest.mark.parametrize(
    ("family", "rows", "peer"),
    [
        ("categorical", COUNTS[:, :2].clip(0, 2), naive_bayes.CategoricalNB),
        ("bernoulli", COUNTS > 0, naive_bayes.BernoulliNB),
        ("multinomial", COUNTS, naive_bayes.MultinomialNB),
    ],
    ids=["categorical", "bernoulli", "multinomial"],
)
def test_level_concentration_is_alpha_plus_one(family, rows, peer):
    model = NaiveBayes(method="map", prior=priors.Conjugate(level_concentration=1.3), families=family)
    assert_allclose(model.fit(rows, Y).predict_proba(rows), peer(alpha=0.3).fit(rows, Y).predict_proba(rows))


@pytest.mark.parametrize("value", [0, 1])
def test_a_constant_bernoulli_column_counts_only_in_a_sparse_matrix(value):
    flags, y = (COUNTS > 0)[:100].astype(int), np.minimum(Y, 1)[:100]  # Smoothing favours the larger class.
    rows = np.column_stack([flags, np.full(100, value)])
    without, with_it = (naive_bayes.BernoulliNB().fit(one, y).predict_proba(one) for one in (flags, rows))
    assert np.abs(without - with_it).max() > 1e-3
    model = NaiveBayes(method="map", families="bernoulli")
    assert_allclose(model.fit(rows, y).predict_proba(rows), without)
    assert_allclose(model.fit(scipy.sparse.csr_array(rows), y).predict_proba(rows), with_it)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_word_that_never_occurs_stays_in_a_multinomial(form):
    rows = form(np.column_stack([COUNTS, np.zeros(150)]))
    found = NaiveBayes(method="map", families="multinomial").fit(rows, Y).predict_proba(rows)
    assert_allclose(found, naive_bayes.MultinomialNB().fit(rows, Y).predict_proba(rows))


def test_a_categorical_column_has_only_the_levels_that_occur():
    codes = np.column_stack([COUNTS[:, :2].clip(0, 2), np.zeros(150, int)])[:100]
    y, with_gaps = np.minimum(Y, 1)[:100], 2 * codes + 1
    found = NaiveBayes(method="map", families="categorical").fit(with_gaps, y).predict_proba(with_gaps)
    assert_allclose(found, naive_bayes.CategoricalNB().fit(codes, y).predict_proba(codes))


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_a_mixture_s_params_are_scikit_learn_s_attributes(shape):
    rows = clusters()[0]
    params = GaussianMixture(3, covariance_type=shape, random_state=0).fit(rows).params_
    peer = mixture.GaussianMixture(3, covariance_type=shape, reg_covar=0, tol=1e-13, random_state=0).fit(rows)
    order = np.argsort(peer.means_[:, 0])
    assert_allclose(params["pi"], peer.weights_[order], atol=1e-6)
    if shape in ("full", "tied"):
        assert_allclose(params["Sigma"], peer.covariances_[order if shape == "full" else ...], atol=1e-5)
    else:
        variances = np.broadcast_to(peer.covariances_[order].reshape(3, -1), peer.means_.shape)
        assert_allclose(params["var"], variances, atol=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # Its tiny data sets are often degenerate.
@pytest.mark.parametrize(
    "kind", [LogisticRegression, LDA, QDA, GaussianNB, NaiveBayes, GaussianMixture, Pool]
)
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
