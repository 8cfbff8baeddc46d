"""Rows that are not copied: in many batches, memory-mapped, spooled from a file or on a device.

Most tests shrink the limits, so that 150 rows take the paths of a billion and must give the plain fit.
"""

import pickle
import tempfile
import tracemalloc
import warnings

import jax
import numpy as np
import pandas as pd
import pytest
from examples import assert_same_fit, clusters, diagonal_program, mixed_table, overlapping, with_holes
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from statsmodels.discrete.discrete_model import MNLogit

from gencls import (
    LDA,
    QDA,
    Classifier,
    DegenerateFitWarning,
    GaussianMixture,
    GaussianNB,
    LogisticRegression,
    NaiveBayes,
    load,
    solvers,
)
from gencls.compute.batches import Place
from gencls.estimators.access import fit_batches, recipe_of

X, Y = overlapping()
WEIGHT = np.random.RandomState(0).gamma(1, size=150) * (np.arange(150) % 11 > 0)
SOME_LABELS = np.where(np.arange(150) % 4, Y, np.nan)
TABLE, LABELS = mixed_table()
CASES = {
    "lda": (LDA(), X, Y),
    "qda by bayes": (QDA(method="bayes"), X, Y),
    "gnb with holes": (GaussianNB(method="map"), with_holes(X), Y),
    "qda by em": (QDA(), with_holes(X, 0.05), SOME_LABELS),
    "gnb by lbfgs": (GaussianNB(solver="lbfgs"), X, SOME_LABELS),
    "mixture": (GaussianMixture(3, n_init=3, random_state=0), clusters()[0], None),
    "lr": (LogisticRegression(), X, Y),
    "own program": (Classifier(diagonal_program), X, Y),
    "nb on a table": (NaiveBayes(families={"visits": "poisson"}), TABLE, LABELS),
    "lda on a table": (LDA(), TABLE[["height", "colour", "visits"]], LABELS),
}


def shrink(monkeypatch):
    for module in "data.dataset", "data.schema":
        monkeypatch.setattr(f"gencls.{module}.MOST_CELLS_COPIED", 10)
    monkeypatch.setattr("gencls.compute.matrix.PIECE_CELLS", 100)
    monkeypatch.setattr("gencls.compute.batches.BATCH_ROWS", 64)
    monkeypatch.setattr("gencls.analytic.moments.FEW_ROWS", 0)
    for module in "moments", "em_step":
        monkeypatch.setattr(f"gencls.analytic.{module}.SMALL_CELLS", 0)
    monkeypatch.setattr("gencls.data.labels.LABELS_AT_A_TIME", 2)


def in_batches(model, X, y, weight=None):
    """Sorted by label and level, so that both come late."""
    frame, y = pd.DataFrame(X), None if y is None else pd.Series(y, name="kind")
    order = frame.assign(y=y).sort_values(["y", frame.columns[1]], ascending=False).index
    parts = [
        (frame.loc[rows], None if y is None else y[rows], None if weight is None else weight[rows])
        for rows in np.split(order.to_numpy(), [1, 40, 100])
    ]
    fit_batches(model, lambda: iter(parts))
    return model


def tolerance(model):
    return 1e-9 if model.report_.solver == "closed_form" else 1e-6


@pytest.mark.parametrize("name", CASES)
def test_every_place_gives_the_same_fit(name, monkeypatch):
    model, rows, labels = CASES[name]
    plain = clone(model).fit(rows, labels, WEIGHT)
    expected = plain.predict_proba(rows)
    shrink(monkeypatch)
    assert_allclose(plain.predict_proba(rows), expected, atol=1e-13)
    assert_same_fit(clone(model).fit(rows, labels, WEIGHT), plain, rows, tolerance(plain))
    assert_same_fit(in_batches(clone(model), rows, labels, WEIGHT), plain, rows, tolerance(plain))
    if isinstance(rows, np.ndarray):
        with jax.enable_x64(True):
            on_device = jax.device_put(rows)
        assert_same_fit(clone(model).fit(on_device, labels, WEIGHT), plain, on_device, tolerance(plain))
        assert_allclose(plain.predict_proba(on_device), expected, atol=1e-13)


def test_an_accelerator_s_layout_gives_the_same_fit(monkeypatch):
    models = GaussianNB(), QDA(), LogisticRegression()
    expected = [clone(model).fit(X, Y, WEIGHT) for model in models]
    shrink(monkeypatch)
    monkeypatch.setattr("gencls.compute.devices.on_cpu", lambda: False)
    monkeypatch.setattr("gencls.compute.devices.spare_bytes", lambda: 2**30)
    monkeypatch.setattr("gencls.compute.chunks.ACCELERATOR_ROWS", (48,))
    for model, plain in zip(models, expected, strict=True):
        assert_same_fit(clone(model).fit(X, Y, WEIGHT), plain, X, tolerance(plain))


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (LogisticRegression(), Y),
        (LogisticRegression(method="map", fit_intercept=False), Y > 0),
        (GaussianNB(), SOME_LABELS),
    ],
    ids=["lr", "binary", "gnb"],
)
def test_standard_errors_come_from_the_user_s_array_unless_it_has_changed(model, labels, monkeypatch):
    expected = clone(model).fit(X, labels, WEIGHT).summary()
    shrink(monkeypatch)
    rows = X.copy()
    first, second = (clone(model).fit(rows, labels, WEIGHT) for _ in range(2))
    assert X[1].tobytes() not in pickle.dumps(first)
    assert_frame_equal(first.summary(), expected, rtol=1e-6)
    rows[5, 2] += 0.5
    with pytest.warns(UserWarning, match="changed in place|no standard errors") as said:
        assert second.summary()["std_error"].isna().all()
    assert "changed in place" in str(said[0].message)


def test_laplace_by_passes_and_adam_from_a_copy(monkeypatch):
    models = (
        LogisticRegression(method="bayes", solver=solvers.Laplace(), random_state=0),
        LogisticRegression(method="map", solver="adam", random_state=0),
    )
    expected = [clone(model).fit(X, Y) for model in models]
    shrink(monkeypatch)
    for model, plain in zip(models, expected, strict=True):
        assert_same_fit(model.fit(X, Y), plain, X, 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"method": "map", "solver": "sgd"}, {"method": "bayes", "solver": solvers.SVI(batch_size=32)}],
    ids=["sgd", "svi"],
)
def test_minibatches_come_from_samples_and_not_from_a_copy(settings, monkeypatch):
    rows, labels = overlapping(n=60_000)
    weight = np.where(labels == 0, 9.0, 0.5)
    expected = LogisticRegression(method="map").fit(rows, labels, weight).predict_proba(X)
    monkeypatch.setattr("gencls.data.dataset.MOST_CELLS_COPIED", 10)
    monkeypatch.delattr("gencls.fitted.model.Model.rows")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if settings["method"] == "bayes" else "error", ConvergenceWarning)
        found = LogisticRegression(random_state=0, **settings).fit(rows, labels, weight)
    assert_allclose(found.predict_proba(X), expected, atol=0.02)


@pytest.mark.parametrize("has_rare_column", [False, True])
def test_a_head_start_from_a_sample_changes_only_the_number_of_steps(has_rare_column, monkeypatch):
    rows, labels = overlapping(n=6000)
    if has_rare_column:  # The sample has none of it, and must then be ignored.
        rows[:, 3] = np.arange(6000) % 200 == 7
    shrink(monkeypatch)
    monkeypatch.setattr("gencls.compute.matrix.PIECE_CELLS", 2**18)
    monkeypatch.setattr("gencls.compute.batches.BATCH_ROWS", 6000)
    cold = LogisticRegression().fit(rows, labels)
    monkeypatch.setattr("gencls.fitting.head_start.FEWEST_ROWS", 600)
    found = LogisticRegression().fit(rows, labels)
    assert (found.report_.n_iter < cold.report_.n_iter) != has_rare_column
    expected = MNLogit(labels, np.column_stack([rows, np.ones(6000)])).fit(disp=False, tol=1e-12).params
    assert_allclose((found.coef_ - found.coef_[0])[1:], expected[:-1].T, rtol=1e-6)


@pytest.mark.parametrize("quasi", [False, True])
def test_separation_is_found_a_few_constraints_at_a_time(quasi, monkeypatch):
    rows = X + 12 * np.outer(Y == 2, [1, -1, 0, 0]) + 30 * X[:, 2:3] * [1, 1, 0, 0]
    if quasi:
        rows = np.column_stack([X[:, :3], (Y == 1) & (np.arange(150) < 20)])
    shrink(monkeypatch)
    monkeypatch.setattr("gencls.analytic.separation.MOST_NEW_CONSTRAINTS", 3)
    with pytest.warns(
        DegenerateFitWarning, match=f"class {1 if quasi else 2} (is|are) separated|from class 2"
    ):
        LogisticRegression().fit(rows, Y)


@pytest.mark.parametrize("model", [LDA(), LogisticRegression(), GaussianMixture(2)], ids=repr)
def test_an_error_names_the_row_among_all_batches(model, monkeypatch):
    shrink(monkeypatch)
    rows = pd.DataFrame(X).assign(last=np.where(np.arange(150) == 131, np.inf, X[:, 0] ** 2)).iloc[:, 1:]
    parts = [(rows[at : at + 50], pd.Series(Y[at : at + 50]), WEIGHT[at : at + 50]) for at in (0, 50, 100)]
    with pytest.raises(ValueError, match="'last' holds inf in row 131"):
        clone(model).fit(rows, Y, WEIGHT)
    with pytest.raises(ValueError, match="'last' holds inf in row 131"):
        fit_batches(clone(model), lambda: iter(parts))


def test_the_temporary_file_has_no_name_to_outlive_the_process(monkeypatch, tmp_path):
    shrink(monkeypatch)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = in_batches(LogisticRegression(), X, Y)
    assert model.target_name_ == "kind"
    assert not list(tmp_path.iterdir())
    assert model.summary()["std_error"].notna().all()


def test_a_model_is_saved_even_if_its_rows_are_gone(monkeypatch, tmp_path):
    shrink(monkeypatch)
    np.save(tmp_path / "X.npy", X)
    on_device = jax.device_put(X)
    models = [LogisticRegression().fit(rows, Y) for rows in (np.load(tmp_path / "X.npy", "r"), on_device)]
    np.save(tmp_path / "X.npy", X[:10])
    on_device.delete()
    for model in models:
        with pytest.warns(UserWarning, match="changed in place"):
            model.save(tmp_path / "model")
        assert_allclose(load(tmp_path / "model").coef_, model.coef_)


def test_a_map_is_known_through_a_frame_or_a_view(monkeypatch, tmp_path):
    shrink(monkeypatch)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", "r")
    views = pd.DataFrame(mapped, copy=False), np.lib.stride_tricks.sliding_window_view(mapped[:, 0], 1), X
    places = [recipe_of(LDA()).intake.whole(rows, Y, None).batches.place for rows in views]
    assert places == [Place.MAPPED, Place.MAPPED, Place.MEMORY]


def test_big_endian_arrays():
    rows = np.column_stack([X[:, 0], X[:, 1] > 0])
    model = NaiveBayes(families={1: "categorical"})
    assert_same_fit(clone(model).fit(rows.astype(">f8"), (Y - 1).astype(">i4")), model.fit(rows, Y - 1), rows)


@pytest.mark.parametrize(
    "model",
    [
        QDA(),
        LogisticRegression(),
        NaiveBayes(families={0: "categorical"}),
        GaussianMixture(3, n_init=1, solver=solvers.EM(tol=10.0), random_state=0),
    ],
    ids=repr,
)
def test_a_memory_mapped_array_is_never_copied_whole(model, monkeypatch, tmp_path):
    rng, n = np.random.RandomState(0), 160_000
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", float, (n, 48))
    rows[:] = rng.normal(size=rows.shape)
    rows[:, 0], labels, weight = rng.randint(2, size=n), rng.randint(2, size=n), np.arange(n) % 9
    monkeypatch.setattr("gencls.compute.devices.worker_count", lambda: 1)  # Each worker has a buffer.
    monkeypatch.setattr("gencls.analytic.partitions.MOST_ROWS", 2000)
    rows = np.load(tmp_path / "rows.npy", "r")
    clone(model).fit(rows[:30_000], labels[:30_000]).predict(rows[:9])
    tracemalloc.start()
    model.fit(rows, labels, weight).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2
