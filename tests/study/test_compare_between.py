"""Leave-one-out, the blend and the pool in a comparison."""

import numpy as np
import pytest
from examples import mixed_table, overlapping
from numpy.testing import assert_allclose
from sklearn import discriminant_analysis
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, Pool, compare
from gencls.study.running import outcome

X, Y = overlapping()


def losses(model, X, y):
    return -np.log(
        cross_val_predict(model, X, y, cv=LeaveOneOut(), method="predict_proba")[np.arange(len(y)), y]
    )


def test_leave_one_out_is_scikit_learn_s(monkeypatch, tmp_path):
    fitted, seeded = [], outcome.seeded
    monkeypatch.setattr(outcome, "seeded", lambda one, seed: fitted.append(type(one)) or seeded(one, seed))
    rows, y, peer = X[:30], Y[:30], discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr")
    found = compare(rows, y, models="lda", methods="mle", baselines={"peer": peer}, folds="loo")
    assert fitted.count(LDA) == 1
    want = losses(peer, rows, y)
    assert_allclose(found.table["log_loss"], want.mean())
    assert_allclose(found.table["log_loss_se"], want.std(ddof=1) / np.sqrt(30))
    assert_allclose(found.splits["log_loss"], np.tile(want, 2))
    assert found.splits["fold"].tolist() == [*range(30)] * 2
    assert (found.record["folds"], *found.splits[["n_train", "n_test"]].iloc[0]) == ("loo", 29, 1)
    assert "each row, left out in turn" in found.save(tmp_path)[-1].read_text()


def test_many_refits_run_in_batches_with_the_same_answer():
    rows, y = overlapping(n=210)
    found = compare(rows, y, models="lr", methods="map", priors="default", folds="loo")
    assert_allclose(found.splits["log_loss"], losses(LogisticRegression(method="map"), rows, y), atol=1e-6)


def test_rows_that_leave_no_estimate_are_reported():
    y = np.r_[np.arange(20) % 2, [2] * 5]
    found = compare(X[:25], y, models="qda", methods="mle", folds="loo")
    assert found.splits["status"].tolist() == ["ok"] * 20 + ["degenerate"] * 5
    assert found.table["note"][0].startswith(
        "Degenerate in 5 of 25 fits: Row 20 of X left out: class 2 has 4"
    )


def test_weights_lone_classes_and_unlabelled_rows():
    y, weight = np.array([*Y[:20], 3, None]), 1.0 + np.arange(22) % 3
    found = compare(X[:22], y, models="lda", methods="mle", folds="loo", sample_weight=weight)
    fits = (LDA().fit(X[:22], y, weight * (np.arange(22) != i)) for i in range(20))
    want = [-fit.predict_log_proba(X[[i]])[0, Y[i]] for i, fit in enumerate(fits)]
    assert found.table["log_loss"][0] == pytest.approx(np.average(want, weights=weight[:20]))
    assert any("never scored: 3" in note for note in found.notes)


def test_mixtures_leave_one_out_too():
    found = compare(X[:12], n_components=1, covariance_type="diag", methods="mle", folds="loo")
    fits = (GaussianMixture(1, covariance_type="diag").fit(np.delete(X[:12], i, 0)) for i in range(12))
    assert_allclose(found.splits["log_density"], [fit.score_samples(X[[i]])[0] for i, fit in enumerate(fits)])


def test_the_blend_is_swept():
    models = ["lr", "gnb", QDA(generative_weight=0.5)]
    found = compare(
        X[:100], Y[:100], models=models, methods="mle", generative_weight=[1, 0.2], test=(X[100:], Y[100:])
    )
    loss = found.table.set_index("model")["log_loss"]
    assert loss.index.tolist() == ["lr", "gnb", "gnb(generative_weight=0.2)", "qda(generative_weight=0.5)"]
    want = GaussianNB(generative_weight=0.2).fit(X[:100], Y[:100]).predict_log_proba(X[100:])
    assert loss.iloc[2] == pytest.approx(-want[np.arange(50), Y[100:]].mean())


def test_a_pool_has_one_row_whatever_the_methods(tmp_path):
    frame = mixed_table()[0]
    split = frame[:100], Y[:100]
    found = compare(*split, models=["nb", "pool", Pool(["nb"])], methods="mle", test=(frame[100:], Y[100:]))
    assert list(found.fits)[1:] == [("pool", "bayes", "members"), ("pool(nb)", "bayes", "members")]
    want = Pool().fit(*split).predict_log_proba(frame[100:])
    assert found.table["log_loss"][1] == pytest.approx(-want[np.arange(50), Y[100:]].mean())
    assert any(note.startswith("On all rows the weights of pool are lr ") for note in found.notes)
    assert "Not drawn" not in found.save(tmp_path)[-1].read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": "all"}, "whole number, a scikit-learn splitter, or 'loo'"),
        ({"folds": "loo", "repeats": 2}, "no use for repeats"),
        ({"folds": "loo", "train_sizes": [20]}, "no use for train_sizes"),
        ({"folds": "loo", "test": (X, Y)}, "not both"),
        ({"generative_weight": [1, 2]}, "from 0 to 1, but is 2"),
        ({"models": "lr", "generative_weight": 0.5}, "no model here can take it"),
        ({"models": "pool", "lam": 1}, "members have their own"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        compare(X, Y, **{"models": "lda"} | settings)
