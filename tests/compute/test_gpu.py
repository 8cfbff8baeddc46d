"""On a GPU, against scikit-learn. Without one these skip, and `test_placement.py` tries the same paths."""

import jax
import numpy as np
import pytest
from examples import assert_same_fit, clusters, overlapping, with_qda_peer
from numpy.testing import assert_allclose
from sklearn import discriminant_analysis, linear_model, naive_bayes

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, verify

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(jax.default_backend() != "gpu", reason="JAX offers no GPU")]
X, Y = overlapping(n=300_000)


def on_gpu(array):
    with jax.enable_x64(True):
        return jax.device_put(array)


@pytest.mark.parametrize("place", [np.asarray, on_gpu])
@pytest.mark.parametrize(
    ("model", "peer", "atol"),
    [
        (LDA(), discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr"), 1e-9),
        with_qda_peer(lambda peer: (QDA(), peer, 1e-9)),
        (GaussianNB(), naive_bayes.GaussianNB(var_smoothing=0), 1e-9),
        (LogisticRegression(), linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10), 1e-3),
    ],
    ids=["lda", "qda", "gnb", "lr under scikit-learn's slight ridge"],
)
def test_fits_agree_with_scikit_learn(model, peer, atol, place):
    model.fit(place(X), Y)
    assert model.report_.device == jax.devices()[0].device_kind
    assert_allclose(model.predict_proba(place(X)), peer.fit(X, Y).predict_proba(X), atol=atol)


def test_a_mixture_is_the_same_from_the_host_and_from_the_device():
    rows = clusters(n=300_000)[0]
    fits = [GaussianMixture(3, n_init=1, random_state=0).fit(place(rows)) for place in (np.asarray, on_gpu)]
    assert_same_fit(*fits, rows, rtol=1e-7)


def test_vectorised_chains_match_the_exact_posterior():
    assert verify(LDA(method="bayes", random_state=0), X, Y).passed
