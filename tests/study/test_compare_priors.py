"""Logistic regression's priors in a study."""

import pytest
from examples import CANCER, overlapping
from numpy.testing import assert_allclose
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from gencls import LogisticRegression, compare, priors
from gencls.inference import orthant

X, Y = overlapping()


def test_each_named_prior_is_a_row_of_lr_alone():
    names = ["default", "evidence", "jeffreys", "lasso", "independent"]
    result = compare(X, Y, models=["lr", "lda"], methods="map", priors=names, folds=2)
    assert result.table.groupby("model")["prior"].agg(list).to_dict() == {
        "lr": [
            "Gaussian(0.5)",
            "Gaussian(evidence)",
            "Jeffreys",
            "Lasso(0.5)",
            "Independent(Cauchy(0, 2.5))",
        ],
        "lda": ["Conjugate"],
    }
    assert set(result.table["status"]) == {"ok"}
    chosen = result.fits["lr", "map", "Gaussian(evidence)"].prior_.lam
    assert any(f"chose lam = {chosen:.3g}" in note for note in result.notes)


def test_a_sweep_of_the_lasso_starts_from_its_last_answer_and_ends_where_a_lone_fit_does(monkeypatch):
    strengths, is_warm, fit = [8, 4, 2], [], orthant.fit
    monkeypatch.setattr(orthant, "fit", lambda *given: is_warm.append(given[2].any()) or fit(*given))
    result = compare(*CANCER, models="lr", methods="map", priors="lasso", lam=strengths, folds=2)
    assert sum(is_warm) == 4
    folds = RepeatedStratifiedKFold(n_splits=2, n_repeats=1, random_state=0)
    for lam, loss in zip(strengths, result.table["log_loss"], strict=True):
        model = LogisticRegression(method="map", prior=priors.Lasso(lam))
        assert_allclose(loss, -cross_val_score(model, *CANCER, cv=folds, scoring="neg_log_loss").mean(), 1e-6)


@pytest.mark.parametrize(("models", "prior"), [("lda", "lasso"), ("lr", "horseshoe")])
def test_a_prior_that_no_row_can_take_is_refused(models, prior):
    with pytest.raises(ValueError, match="No row can take the prior"):
        compare(X, Y, models=models, methods="map", priors=["default", prior])
