"""Boundaries, their kinds, and the logistic twin."""

import numpy as np
import pytest
from examples import overlapping
from numpy.testing import assert_allclose

from gencls import LDA, QDA, GaussianNB, LogisticRegression

X, Y = overlapping()
CROSS = np.sqrt(2) * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])  # Mean zero and covariance I, exactly.


@pytest.mark.parametrize(
    "model", [LDA(class_prior=[0.1, 0.2, 0.7]), QDA(), GaussianNB(), LogisticRegression()], ids=repr
)
def test_the_quadric_is_the_log_odds(model):
    rows = X * [1, 10, 0.1, 1] + 3
    edge, log_proba = model.fit(rows, Y).boundary(2, 0), model.predict_log_proba(rows)
    assert_allclose(
        ((rows @ edge.Q) * rows).sum(1) - 2 * rows @ edge.b + edge.c,
        log_proba[:, 0] - log_proba[:, 2],
        atol=1e-9,
    )
    assert edge.kind is None


@pytest.mark.parametrize(
    ("stretch", "shift", "class_prior", "kind"),
    [
        ([1, 1], [1, 2], None, "line"),
        ([2, 3], [1, 0], None, "ellipse"),
        ([2, 1], [0, 1], None, "parabola"),
        ([2, 0.4], [1, 0], None, "hyperbola"),
        ([2, 1], [0, 0], None, "two lines"),
        ([2, 0.5], [0, 0], None, "two lines"),
        ([2, 2], [0, 0], [0.01, 0.99], "empty"),
    ],
)
def test_kinds_in_any_units(stretch, shift, class_prior, kind):
    rows = np.r_[CROSS, CROSS * stretch + shift] @ [[0.8, 0.6], [-0.6, 0.8]]
    for moved in rows, rows * [1e5, 1e-6] + [1e6, 0]:
        assert QDA(class_prior=class_prior).fit(moved, np.repeat([0, 1], 4)).boundary(0, 1).kind == kind


def test_two_class_lda_has_the_textbook_coefficients():
    model = LDA().fit(X, Y > 0)
    pi, (mu_0, mu_1), precision = (
        model.params_["pi"],
        model.params_["mu"],
        np.linalg.inv(model.params_["Sigma"]),
    )
    assert_allclose(model.coef_, [precision @ (mu_1 - mu_0)])
    assert_allclose(
        model.intercept_, np.log(pi[1] / pi[0]) - (mu_1 @ precision @ mu_1 - mu_0 @ precision @ mu_0) / 2
    )


@pytest.mark.parametrize(
    "model", [LDA(), GaussianNB(shared_variance=True, class_prior=[0.5, 0.3, 0.2])], ids=repr
)
def test_the_logistic_twin_has_the_generative_probabilities(model):
    twin = model.fit(X, Y).to_logistic()
    assert type(twin) is LogisticRegression
    assert_allclose(
        twin.predict_log_proba(X),
        model.predict_joint_log_proba(X) - model.score_samples(X)[:, None],
        atol=1e-12,
    )
    assert_allclose(X @ twin.coef_.T + twin.intercept_, model.decision_function(X), atol=1e-12)


def test_a_quadratic_model_has_no_twin():
    model = GaussianNB().fit(X, Y)
    assert not hasattr(model, "coef_")
    with pytest.raises(ValueError, match="shared_variance=True"):
        model.to_logistic()
    with pytest.raises(ValueError, match="class indices from 0 to 2"):
        model.boundary(0, 3)
