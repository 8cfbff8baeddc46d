"""`compare` on missing cells and labels, text columns and sparse counts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model, naive_bayes
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from studies import FOLDS, QUICK, SK_GNB, SK_LDA, X, losses, said, y

from gencls import GaussianNB, LogisticRegression, NaiveBayes, compare


def test_unlabelled_rows_train_generative_models_only():
    labels = np.where(np.arange(150) % 3 == 0, None, y.astype(object))
    known = pd.notna(labels)
    result = compare(X, labels, baselines=[SK_GNB], **QUICK)
    want = []
    for _, test in FOLDS.split(X[known], y[known]):
        test = np.flatnonzero(known)[test]
        model = GaussianNB().fit(np.delete(X, test, axis=0), np.delete(labels, test))
        want.append(log_loss(y[test], model.predict_proba(X[test])))
    np.testing.assert_allclose(
        result.splits["log_loss"], [*want, *losses(SK_GNB, X[known], y[known])], rtol=1e-6
    )
    assert "50 unlabelled rows" in said(result)


@pytest.fixture
def untidy():
    rng = np.random.default_rng(0)
    colour = np.array(["red", "green", "blue"], dtype=object)[(y + (rng.random(150) < 0.4)) % 3]
    colour[:40:5], colour[60:80], colour[77] = None, "red", "seen once"
    return pd.DataFrame({"length": np.where(rng.random(150) < 0.2, np.nan, X[:, 0]), "colour": colour})


def test_gaps_are_filled_from_each_training_fold(untidy):
    result = compare(untidy, y, models="lr", methods="map", baselines=[SK_LDA])
    own, baseline = [], []
    for train, test in FOLDS.split(untidy, y):
        known, filled = untidy.iloc[train], untidy.copy()
        filled["length"] = filled["length"].fillna(known["length"].mean())
        filled.loc[~filled["colour"].isin(known["colour"].dropna()), "colour"] = known["colour"].mode()[0]
        coded = pd.get_dummies(filled, drop_first=True).to_numpy(float)
        for found, model in [
            (own, LogisticRegression(method="map")),
            (baseline, SK_LDA),
        ]:
            found.append(log_loss(y[test], model.fit(coded[train], y[train]).predict_proba(coded[test])))
    np.testing.assert_allclose(result.splits["log_loss"], own + baseline, rtol=1e-6)
    assert "filled for lr, LinearDiscriminantAnalysis with each training set's mean" in said(result)


def test_a_pipeline_does_its_own_preparation(untidy):
    columns = make_column_transformer(
        (SimpleImputer(strategy="constant"), ["length"]), (OneHotEncoder(handle_unknown="ignore"), ["colour"])
    )
    for data, first in [(untidy, columns), (untidy[["length"]], SimpleImputer(strategy="constant"))]:
        pipeline = make_pipeline(first, linear_model.LogisticRegression(max_iter=1000))
        result = compare(data, y, models="nb", methods="map", priors="default", baselines=[pipeline])
        want = [losses(NaiveBayes(method="map"), data).mean(), losses(pipeline, data).mean()]
        assert result.table["log_loss"].tolist() == pytest.approx(want)


def test_polars_gives_what_pandas_gives(untidy):
    frame = pl.DataFrame({name: [None if pd.isna(v) else v for v in untidy[name]] for name in untidy})
    first, second = (compare(data, y, models="nb", methods="bayes") for data in (untidy, frame))
    assert first.table["log_loss"][0] == second.table["log_loss"][0]


def test_sparse_counts():
    counts = sparse.csr_array(np.random.default_rng(0).poisson(np.eye(3, 8)[y] + 0.3))
    result = compare(counts, y, methods="map", priors="default")
    assert result.table["log_loss"].tolist() == pytest.approx(
        [losses(naive_bayes.MultinomialNB(), counts).mean()]
    )
