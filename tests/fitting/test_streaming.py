"""`partial_fit` equals one `fit` on all the rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from examples import assert_same_fit, mixed_table, overlapping, with_holes
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import gencls
from gencls import LDA, QDA, DegenerateFitWarning, GaussianNB, NaiveBayes, priors

X, Y = overlapping()
WEIGHT = np.random.RandomState(0).gamma(1, size=150) * (np.arange(150) % 11 > 0)
TABLE, LABELS = mixed_table()
METHODS = ["mle", "map", "bayes"]


def streamed(model, X, y, order, sizes=(1, 1, 3, 40, 55), weight=None):
    model = clone(model)
    for rows in np.split(order, np.cumsum(sizes)):
        part = X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
        model.partial_fit(part, y[rows], sample_weight=None if weight is None else weight[rows])
    return model


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", [LDA, QDA, GaussianNB])
def test_any_order_of_batches_gives_the_one_fit(kind, method):
    whole = kind(method=method).fit(X, Y, WEIGHT)
    for order in np.arange(150), np.argsort(-Y, kind="stable"):  # In the second, classes come one by one.
        assert_same_fit(streamed(whole, X, Y, order, weight=WEIGHT), whole, X)


@pytest.mark.parametrize("kind", [LDA, QDA, GaussianNB])
def test_a_gaussian_prior_and_its_standard_errors(kind):
    whole = kind(method="map", prior=priors.Gaussian(0.5)).fit(X, Y)
    found = streamed(whole, X, Y, np.arange(150))
    assert_same_fit(found, whole, X)
    if kind is GaussianNB:
        assert_frame_equal(found.summary(), whole.summary(), rtol=1e-7)


def test_row_by_row_far_from_the_origin():
    far = X + 1e9
    found = streamed(QDA(), far, Y, np.arange(150), sizes=[1] * 149).params_
    near = far - 1e9  # Exact, so these are the very numbers that the model saw.
    assert_allclose(found["mu"] - 1e9, [near[Y == k].mean(0) for k in range(3)], atol=1e-6)
    assert_allclose(found["Sigma"], [np.cov(near[Y == k].T, ddof=0) for k in range(3)], atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_naive_bayes_with_late_levels_classes_and_columns(method):
    table = TABLE.assign(u=TABLE["visits"] % 3, v=np.arange(150) % 3 + 1, fixed=2)
    table.loc[::7, ["height", "colour", "visits"]] = np.nan
    families = {"visits": "poisson", "fixed": "poisson", "u": "multinomial", "v": "multinomial"}
    whole = NaiveBayes(method=method, families=families).fit(table, LABELS, WEIGHT)
    # Holes come first, then the levels from the last to the first.
    order = table.sort_values(["colour", "smoker"], ascending=False, na_position="first").index.to_numpy()
    found = streamed(whole, table, LABELS, order, weight=WEIGHT)
    assert_same_fit(found, whole, table)
    assert found.levels_ == {"colour": ["blue", "green", "red"]}


@pytest.mark.parametrize("kind", [LDA, GaussianNB])
def test_a_late_level_may_become_the_reference_of_the_dummies(kind):
    table = TABLE[["height", "colour", "visits"]].copy()
    if kind is GaussianNB:
        table.loc[3::9, "colour"] = None
    order = TABLE.sort_values("colour", ascending=False).index.to_numpy()
    assert_same_fit(streamed(kind(), table, LABELS, order), kind().fit(table, LABELS), table)


def test_a_text_column_that_starts_empty_and_categories_that_keep_their_order():
    sizes = pd.Categorical(np.array(["small", "medium", "large"])[Y], ["small", "medium", "large"])
    table = pd.DataFrame(
        {"height": X[:, 0], "colour": TABLE["colour"].mask(np.arange(150) < 5), "size": sizes}
    )
    model = NaiveBayes(method="map").partial_fit(table[:1].assign(colour=np.nan), LABELS[:1])
    model.partial_fit(table[1:], LABELS[1:])
    assert_same_fit(model, NaiveBayes(method="map").fit(table, LABELS), table)
    assert model.levels_["size"] == ["small", "medium", "large"]


def test_sparse_counts():
    counts = scipy.sparse.csr_array(np.random.RandomState(0).poisson(1 + Y[:, None] * np.eye(4)[0]))
    whole = NaiveBayes(method="bayes").fit(counts, Y)
    assert_same_fit(streamed(whole, counts, Y, np.argsort(Y)), whole, counts)


def test_a_column_is_redundant_only_if_every_batch_agrees():
    rows = np.column_stack([X[:, :3], X[:, 0] - X[:, 1]])
    found = streamed(LDA(), rows, Y, np.arange(150))
    assert_same_fit(found, LDA().fit(rows, Y), rows)
    assert found.n_parameters_ == 2 + 3 * 3 + 6
    rows[20:22, 3] += [1e-7, -1e-7]
    with pytest.warns(DegenerateFitWarning, match="linearly dependent"):
        assert streamed(LDA(), rows, Y, np.arange(150)).n_parameters_ == 2 + 3 * 4 + 10


def test_a_column_may_be_constant_in_every_batch_and_still_vary():
    rows = np.column_stack([X[:, :3], np.arange(150) >= 100])
    assert_same_fit(streamed(QDA(), rows, Y, np.arange(150), sizes=[100]), QDA().fit(rows, Y), rows)
    with pytest.raises(ValueError, match="Column 3 is too small"):
        streamed(QDA(), rows * [1, 1, 1, 1e-200], Y, np.arange(150), sizes=[100])


@pytest.mark.parametrize("first", [1, 90])
def test_a_saved_or_pickled_model_goes_on_learning(first, tmp_path):
    whole = NaiveBayes(method="bayes").fit(TABLE, LABELS)
    begun = clone(whole)
    (begun.partial_fit if first == 1 else begun.fit)(TABLE[:first], LABELS[:first]).save(tmp_path / "model")
    for model in gencls.load(tmp_path / "model"), pickle.loads(pickle.dumps(begun)):
        assert_same_fit(model.partial_fit(TABLE[first:], LABELS[first:]), whole, TABLE)


def test_fit_starts_afresh_and_settings_count_from_the_next_batch():
    model = LDA().partial_fit(X + 5, Y).fit(X[:90], Y[:90])
    model.set_params(method="bayes").partial_fit(X[90:], Y[90:]).set_params(method="mle")
    assert_same_fit(model, LDA(method="bayes").fit(X, Y), X)


def test_a_generic_solver_runs_on_the_statistics():
    found = streamed(GaussianNB(solver="lbfgs"), X, Y, np.arange(150))
    assert found.report_.solver == "lbfgs"
    assert_same_fit(found, GaussianNB().fit(X, Y), X, rtol=1e-6)


def test_declared_classes():
    model = LDA().partial_fit(X[Y < 2], Y[Y < 2], classes=[2, 1, 0])
    with pytest.warns(DegenerateFitWarning, match="class 2 has no rows"):
        proba = model.predict_proba(X)
    assert_allclose(proba[:, :2], LDA().fit(X[Y < 2], Y[Y < 2]).predict_proba(X), atol=1e-5)
    assert proba[:, 2].max() < 1e-100
    assert_same_fit(model.partial_fit(X[Y == 2], Y[Y == 2]), LDA().fit(X, Y), X)


@pytest.mark.parametrize("method", ["map", "bayes"])
def test_a_declared_class_without_rows_has_its_prior(method):
    model = QDA(method=method).partial_fit(X[Y < 2], Y[Y < 2], classes=[0, 1, 2])
    assert_allclose(model.params_["pi"][2], 1 / 103 if method == "bayes" else 0)
    assert_allclose(model.params_["mu"][2], X[Y < 2].mean(0))
    assert_allclose(model.predict_proba(X).sum(1), 1)


def test_too_few_rows_so_far():
    model = QDA().partial_fit(X[Y == 0], Y[Y == 0])
    assert model.classes_.tolist() == [0]
    with pytest.raises(NotFittedError, match="fewer than two classes"):
        model.predict(X)
    assert "QDA" in model._repr_html_()


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"X": with_holes(X[:9])}, r"Column \d has no value in row \d.*full covariance"),
        ({"X": np.where(np.eye(9, 4), np.inf, X[:9])}, "Column 0 holds inf in row 0"),
        ({"X": X[:9] * 1e200}, "too large"),
        ({"X": X[:9, :3]}, "expecting 4 features"),
        ({"y": [None, *Y[1:9]]}, "unlabelled rows"),
        ({"y": Y[:9].astype(str)}, "same type in every batch"),
        ({"y": Y[:9] + 5, "sample_weight": -np.ones(9)}, "non-negative"),
        ({"classes": [0, 1]}, "classes lacks 2"),
    ],
)
def test_a_refused_batch_changes_nothing(batch, message):
    model = LDA().partial_fit(X[:90], Y[:90])
    with pytest.raises(ValueError, match=message):
        model.partial_fit(**{"X": X[:9], "y": Y[:9]} | batch)
    model.partial_fit(X[90:], Y[90:]).partial_fit(X[:9] + 7, Y[:9] + 5, sample_weight=np.zeros(9))
    assert_same_fit(model, LDA().fit(X, Y), X)
    assert_array_equal(model.classes_, [0, 1, 2])


def test_what_needs_the_rows_is_refused_at_once():
    with pytest.raises(ValueError, match="fitted with missing labels, or missing cells"):
        LDA().fit(with_holes(X), Y).partial_fit(X, Y)
    with pytest.raises(ValueError, match=r"solver='em' cannot fit .* keeps no rows"):
        LDA(solver="em").partial_fit(X, Y)
    with pytest.raises(ValueError, match=r"keeps no rows.* Use fit, or the default prior"):
        NaiveBayes(method="bayes", prior=priors.Gaussian(1)).partial_fit(TABLE, LABELS)
    model = NaiveBayes().partial_fit(TABLE, LABELS).set_params(families={"visits": "poisson"})
    with pytest.raises(ValueError, match="'visits' has so far been 'gaussian'"):
        model.partial_fit(TABLE, LABELS)


@pytest.mark.parametrize("values", [X[:, 3] + 100, TABLE["colour"]], ids=["numbers", "text"])
def test_a_column_that_starts_empty_is_missing_and_not_zero(values):
    table = pd.DataFrame(X[:, :3]).assign(late=values)
    first, holed = table[:50].assign(late=None), table.assign(late=table["late"].mask(table.index < 50))
    with pytest.raises(ValueError, match="'late' has no value in the earlier batches"):
        LDA().partial_fit(first, Y[:50]).partial_fit(table[50:], Y[50:])
    found = GaussianNB().partial_fit(first, Y[:50]).partial_fit(table[50:], Y[50:])
    assert_same_fit(found, GaussianNB().fit(holed, Y), holed)
    assert GaussianNB().partial_fit(first[["late"]], Y[:50]).n_features_in_ == 1


@pytest.mark.filterwarnings("ignore:y holds fractions")
def test_labels_are_matched_across_units_and_never_dropped():
    days = np.array(["2020-01-01", "2020-02-01", "2020-03-01"], "M8[s]")[Y]
    model = LDA().partial_fit(X[:100], days[:100], classes=pd.Series(days.astype("M8[ns]")).unique())
    assert_same_fit(model.partial_fit(X[100:], days[100:].astype("M8[ns]")), LDA().fit(X, days), X)
    for before, after in (Y.astype(bytes), Y), (Y / 10, (Y / 10).astype(np.float32)), (days, Y):
        with pytest.raises(ValueError, match="same type in every batch"):
            LDA().partial_fit(X, before).partial_fit(X, after)


def test_a_row_of_whole_numbers_does_not_refute_a_relation_in_float32():
    rows = X.astype(np.float32)
    rows[[30, 149]] = [0, 0, 0, 0], [1, 2, 0, 3]
    rows[:, 3] = rows[:, 0] + rows[:, 1]
    assert streamed(LDA(), rows, Y, np.arange(150), sizes=[1] * 149).n_parameters_ == 2 + 3 * 3 + 6


def test_a_stream_waits_for_every_class_in_its_class_prior(tmp_path):
    model = LDA(class_prior=[0.2, 0.3, 0.5]).partial_fit(X[Y < 2], Y[Y < 2])
    with pytest.raises(NotFittedError, match="class_prior"):
        model.predict(X)
    model.save(tmp_path / "model")
    assert_same_fit(
        gencls.load(tmp_path / "model").partial_fit(X[Y == 2], Y[Y == 2]), clone(model).fit(X, Y), X
    )


def test_a_million_weights_do_not_add_up_to_a_missing_cell():
    rows, labels = np.tile(X, (7000, 1)), np.tile(Y, 7000)
    GaussianNB(solver="lbfgs").partial_fit(rows, labels, sample_weight=np.full(len(rows), 0.1))
    rows[5] = np.nan
    with pytest.raises(ValueError, match="keeps no rows"):
        GaussianNB(solver="lbfgs").partial_fit(rows, labels, sample_weight=np.full(len(rows), 0.1))
