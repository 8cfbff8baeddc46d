"""`compare` sets naive Bayes beside logistic regression on sparse X."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, naive_bayes
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss

from gencls import LogisticRegression, compare, priors

RNG = np.random.default_rng(0)
Y = np.arange(400) % 2
WORDS = (RNG.zipf(1.1, (400, 30)) + 2 * Y[:, None] * (RNG.random((400, 30)) < 0.2)) % 12_000
X = sparse.csr_array((np.ones(WORDS.size), (np.arange(WORDS.size) // 30, WORDS.ravel())), (400, 12_000))
RIDGE = priors.Gaussian(0.5)


def peer():
    return linear_model.LogisticRegression(solver="newton-cg", tol=1e-12)


def test_both_models_score_as_scikit_learn_s_do_and_get_a_report(tmp_path):
    train, test = (X[:300], Y[:300]), (X[300:], Y[300:])
    result = compare(*train, test=test, models=["nb", "lr"], methods=["map", "bayes"], priors=["default"])
    table = result.table.set_index(["model", "method"])
    scale = X[:300].toarray().std(0)
    scaling = sparse.diags_array(np.divide(1, scale, where=scale > 0, out=np.zeros_like(scale)))
    for name, model, by in (
        ("nb", naive_bayes.MultinomialNB(), sparse.eye_array(12_000)),
        ("lr", peer(), scaling),
    ):
        expected = log_loss(test[1], model.fit(train[0] @ by, train[1]).predict_proba(test[0] @ by))
        assert table.loc[(name, "map"), "log_loss"] == pytest.approx(expected, rel=1e-6)
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Estimates of lr by method" in page
    assert "too large to sample" in page
    assert len(page) < 500_000


def test_the_default_is_naive_bayes_and_a_note_says_how_to_add_the_other():
    result = compare(X[:, :50], Y, methods="map", priors="default", folds=2)
    assert result.table["model"].tolist() == ["nb"]
    assert any('models=["nb", "lr"]' in note for note in result.notes)


def test_a_stored_nan_is_filled_with_the_training_mean():
    rows = X[:, 1:9].toarray()
    rows[RNG.random(rows.shape) < 0.05] = np.nan
    given, model = sparse.csr_array(rows), LogisticRegression(prior=RIDGE)
    result = compare(
        given[:300], Y[:300], test=(given[300:], Y[300:]), models=[model], methods="map", priors=RIDGE
    )
    filled = SimpleImputer().fit(rows[:300]).transform(rows)
    expected = log_loss(Y[300:], peer().fit(filled[:300], Y[:300]).predict_proba(filled[300:]))
    assert result.table["log_loss"].tolist() == pytest.approx([expected], rel=1e-6)
    assert any(note.startswith(f"{np.isnan(rows).sum()} missing cells") for note in result.notes)
