"""Saved models."""

import datetime
import enum
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from examples import assert_same_fit, diagonal_program, overlapping, saved_model_rows
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone

import gencls
from gencls import LDA, Classifier, GaussianNB, LogisticRegression, NaiveBayes, priors, solvers
from gencls.fitted import fit as fitted

X, Y = overlapping()
COMMITTED = sorted((Path(__file__).parents[1] / "saved").glob("format_*/*.gencls"))


def reloaded(model, folder):
    model.save(folder / "model.gencls")
    return gencls.load(folder / "model.gencls")


def test_every_model_has_a_committed_file():
    assert {path.stem for path in COMMITTED} >= {"lr", "lda", "qda", "gnb", "nb", "gmm", "classifier"}


@pytest.mark.parametrize("path", COMMITTED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_first_files_still_load(path):
    expected = json.loads((path.parent / "expected.json").read_text())[path.stem]
    model = gencls.load(path, program=diagonal_program if path.stem == "classifier" else None)
    rows, _ = saved_model_rows(path.stem)
    assert list(model.feature_names_in_) == list(rows.columns)
    assert_allclose(model.predict_proba(rows[:3]), expected["proba"], rtol=0, atol=1e-12)
    assert model.summary()["std_error"].sum() == pytest.approx(expected["total_error"], rel=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(solver=solvers.LBFGS(max_iter=300)),
        LogisticRegression(method="bayes", random_state=3),
        LDA(method="bayes", prior=priors.Conjugate(psi=np.eye(4)), predictive="average"),
    ],
    ids=["point", "sampled", "exact"],
)
def test_a_model_comes_back_whole(model, tmp_path):
    rows = pd.DataFrame(X, columns=list("abcd"))
    loaded = reloaded(model.fit(rows, pd.Series(Y, name="kind")), tmp_path)
    assert loaded.get_params() == model.get_params()
    assert (loaded.target_name_, loaded.prior_, loaded.log_evidence_) == (
        "kind",
        model.prior_,
        model.log_evidence_,
    )
    assert repr(loaded.report_) == repr(model.report_)
    assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    assert_frame_equal(loaded.summary(), model.summary())
    if model.method == "bayes":
        with pytest.warns(UserWarning, match=r"to_arviz\(X, y\)"):
            assert loaded.to_arviz().posterior.equals(model.to_arviz().posterior)
        assert loaded.to_arviz(rows, Y).log_likelihood.equals(model.to_arviz().log_likelihood)


def one_slope(X, y):
    slope = numpyro.sample("slope", dist.Normal(0, 2))
    with numpyro.plate("rows", len(X)):
        numpyro.sample("y", dist.Bernoulli(logits=slope * X[:, 0]), obs=y)


@pytest.mark.parametrize("method", ["map", "bayes"])
@pytest.mark.parametrize("program", [None, one_slope], ids=["df", "own"])
def test_a_parameter_with_no_axes_comes_back(program, method, tmp_path):
    settings = {"method": method, "solver": "laplace" if method == "bayes" else "auto"}
    model = Classifier(program, **settings) if program else LDA(df="auto", **settings)
    model.fit(X, Y == 1).save(tmp_path / "model.gencls")
    loaded = gencls.load(tmp_path / "model.gencls", program=program)
    assert loaded.params_["slope" if program else "df"].shape == ()
    assert_frame_equal(loaded.summary(), model.summary())


@pytest.mark.parametrize(
    "names",
    [
        ["né", "=1+1", "日本"],
        [-1, 2**60, 5],
        [(1, "a"), (1, "b"), (2, "a")],
        [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        list(pd.date_range("2020", periods=3, tz="UTC")),
        list(pd.interval_range(0.0, 3.0)),
        list(pd.period_range("2020-01", periods=3, freq="Q")),
    ],
)
def test_labels_and_levels_keep_their_type(names, tmp_path):
    labels = pd.Series([names[k] for k in Y])
    rows = pd.DataFrame({"x": X[:, 0], 7: labels[::-1].reset_index(drop=True).astype("category")})
    model = NaiveBayes().fit(rows, labels)
    loaded = reloaded(model, tmp_path)
    assert (list(loaded.classes_), loaded.classes_.dtype, loaded.levels_) == (
        list(model.classes_),
        model.classes_.dtype,
        model.levels_,
    )
    assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))


def test_a_failed_save_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    path = tmp_path / "model.gencls"
    LDA().fit(X, Y).save(path)
    before = path.read_bytes()
    with pytest.raises(TypeError, match="cannot be saved without pickle"):
        LDA().fit(X, np.array(list(enum.Enum("Tree", "ash elm oak")))[Y]).save(path)

    def full_disk(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        GaussianNB().fit(X, Y).save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_damaged_foreign_and_newer_files(tmp_path):
    path = tmp_path / "model.gencls"
    model = LDA().fit(X, Y)
    model.save(path)
    whole = path.read_bytes()
    at = whole.index(model._fitted.result.params["mu"].tobytes())
    for content in (
        b"",
        whole[:10],
        whole[: len(whole) // 2],
        whole[:-1],
        whole[:at] + b"\x55" * 8 + whole[at + 8 :],
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated or damaged"):
            gencls.load(path)
    np.savez(tmp_path / "other.npz", X)
    for content in pickle.dumps(model), b"a,b\n1,2\n", (tmp_path / "other.npz").read_bytes():
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a gencls model file"):
            gencls.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("gencls.json", json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        gencls.load(path)


def test_a_pickle_drops_many_rows_but_not_what_they_were_for(monkeypatch):
    model = LogisticRegression().fit(X, Y)
    monkeypatch.setattr(fitted, "MOST_CELLS_COPIED", 100)
    assert len(pickle.dumps(model)) < X.nbytes
    assert_frame_equal(pickle.loads(pickle.dumps(model)).summary(), model.summary())


def test_costly_standard_errors_are_saved_only_once_they_have_been_asked_for(monkeypatch, tmp_path):
    monkeypatch.setattr(fitted, "MOST_UNASKED_WORK", 100)
    model = gencls.GaussianNB().fit(X, np.where(np.arange(150) % 4, Y, np.nan))
    model.save(tmp_path / "model")
    with pytest.warns(UserWarning, match="before summary"):
        assert gencls.load(tmp_path / "model").summary()["std_error"].isna().all()
    expected = model.summary()
    model.save(tmp_path / "model")
    assert expected["std_error"].notna().all()
    assert_frame_equal(gencls.load(tmp_path / "model").summary(), expected)


@pytest.mark.parametrize(
    "folder", sorted((Path(__file__).parents[1] / "saved").glob("format_1")), ids=lambda path: path.name
)
def test_the_first_models_go_on_learning(folder):
    for name in "lda", "qda", "nb":
        rows, labels = saved_model_rows(name)
        model = (
            gencls.load(folder / f"{name}.gencls").set_params(predictive="joint").partial_fit(rows, labels)
        )
        assert_same_fit(model, clone(model).fit(rows, labels, np.full(150, 2)), rows)
    rest = labels != "a"
    model = gencls.load(folder / "one_class.stream").partial_fit(rows[rest], labels[rest])
    assert_same_fit(model, clone(model).fit(rows, labels), rows)


def test_saving_needs_no_package_metadata(tmp_path, monkeypatch):
    monkeypatch.delattr("importlib.metadata.Distribution.from_name")
    assert reloaded(LDA().fit(X, Y), tmp_path).n_features_in_ == 4
