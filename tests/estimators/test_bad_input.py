"""Bad input gets an error that names the cause, and changes nothing."""

import numpy as np
import optax
import pandas as pd
import pytest
import scipy.sparse
from examples import mixed_table, overlapping
from numpy.testing import assert_array_equal

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes, priors, solvers

X, Y = overlapping()
TABLE = pd.DataFrame(X, columns=list("abcd"))
CLASSIFIERS = [LDA, QDA, GaussianNB, NaiveBayes, LogisticRegression]
every_model = pytest.mark.parametrize("kind", [*CLASSIFIERS, GaussianMixture])


def with_cell(value, row=7, column="c"):
    return TABLE.assign(**{column: [value if i == row else cell for i, cell in enumerate(TABLE[column])]})


@every_model
@pytest.mark.parametrize(
    ("rows", "weight", "message"),
    [
        (with_cell(-np.inf), None, "Column 'c' holds -inf in row 7"),
        (with_cell(np.inf), np.arange(150) > 3, "Column 'c' holds inf in row 7"),
        (with_cell("n/a"), None, "Column 'c' .* 'n/a' in row 7"),
        (with_cell("n/a").astype({"c": str}), None, "Column 'c' .* 'n/a' in row 7"),
        (TABLE.astype({"c": str}), None, "Column 'c' holds numbers as text"),
        (TABLE.assign(b=X[:, 1] * 1e200), None, "Column 'b' is too large"),
        (TABLE.assign(b=X[:, 1] * 1e-200), None, "Column 'b' is too small"),
        (TABLE.assign(id=[f"id{i}" for i in range(150)]), None, "Column 'id' has 150 .* limit .* is 135"),
        (TABLE.set_axis(list("abca"), axis=1), None, "more than one column named 'a'"),
        (TABLE * 0, None, "No column of X varies"),
        (TABLE[:0], None, "X is empty"),
        (TABLE, np.where(np.arange(150) == 3, -1, 1), "sample_weight .* -1.0 in row 3"),
        (TABLE, np.where(np.arange(150) == 3, np.nan, 1), "sample_weight .* nan in row 3"),
        (TABLE, np.ones(3), r"150 rows, but sample_weight has shape \(3,\)"),
        (TABLE, np.zeros(150), "zero for every row"),
    ],
)
def test_bad_rows_are_named_and_the_earlier_fit_survives(kind, rows, weight, message):
    model = kind().fit(X, Y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.fit(rows, Y, weight)
    assert_array_equal(model.predict_proba(X), before)
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (Y[1:], "150 rows, but y has 149"),
        (["same"] * 150, "only one class, 'same'"),
        ([None] * 150, "no labels"),
        (X[:, 0], "continuous"),
        (np.arange(150), "y has 150 different values .* identifier"),
        (np.eye(3)[Y], "1d array"),
    ],
)
def test_bad_labels(kind, labels, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, labels)


@pytest.mark.parametrize(
    "names",
    [
        ["x", "y", "z"],
        [True, False],
        [0.5, 1.5],
        [("a", 1), ("a", 2)],
        [1, "one"],
        list(pd.date_range("2020", periods=2)),
    ],
)
def test_any_type_of_label(names):
    codes = Y % len(names)
    predicted = LDA().fit(X, pd.Series([names[k] for k in codes])).predict(X)
    assert list(predicted) == [names[k] for k in LDA().fit(X, codes).predict(X)]


@every_model
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TABLE.drop(columns="b"), "lacks the training column.* 'b'"),
        (TABLE.rename(columns={"b": "B"}), "lacks .* 'b'. It has 'B'"),
        (X[:, :3], "X has 3 features, but .* is expecting 4"),
        (with_cell(np.inf), "Column 'c' holds inf in row 7"),
        (with_cell(1e200), "Row 7 of X lies too far"),
        (with_cell("n/a"), "'n/a' in row 7"),
    ],
)
def test_bad_rows_in_prediction(kind, rows, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(TABLE, Y).predict_proba(rows)


def test_levels_of_another_type_are_not_all_skipped_in_silence():
    table = TABLE.assign(grade=pd.Categorical(Y + (X[:, 0] > 0)))
    with pytest.raises(ValueError, match=r"'grade' had levels such as 0 .* '[0-3]'"):
        NaiveBayes().fit(table, Y).predict(table.astype({"grade": str}))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LDA(method="ml"), "method must be one of 'mle', 'map', 'bayes'"),
        (LDA(solver="svd"), "solver must be one of 'auto'"),
        (LDA(solver="nuts"), "These can: 'closed_form', 'em', 'lbfgs', 'adam', 'sgd'"),
        (
            LDA(method="bayes", prior=priors.Gaussian(1), solver="closed_form"),
            "These can: 'hmc', 'nuts', 'svi', 'laplace'",
        ),
        (LDA(prior=priors.Gaussian(1)), "'mle' takes no prior"),
        (LDA(method="map", prior=0.5), "prior must be"),
        (LDA(method="bayes", prior=priors.Gaussian(0)), "positive lam"),
        (LDA(method="map", prior=priors.Gaussian(1, penalize_intercept=True)), "no intercept"),
        (LDA(method="map", prior=priors.Conjugate(poisson_shape=3)), "'poisson_shape'"),
        (LDA(method="map", prior=priors.Conjugate(class_concentration=0.5)), "class_concentration below 1"),
        (LDA(method="map", prior=priors.Conjugate(nu=2)), "nu must exceed 3"),
        (LDA(method="map", prior=priors.Conjugate(mean=[1, 2])), "mean has shape"),
        (LDA(predictive="mean"), "predictive must be"),
        (LDA(class_prior=[0.5, 0.5]), "class_prior must hold a probability for each"),
        (LDA(class_prior=[-0.5, 0.5, 1]), "class_prior must be positive"),
        (LDA(class_prior={0: 0.5, 1: 0.2, 5: 0.3}), "class_prior names"),
        (LDA(random_state="x"), "random_state must be"),
        (GaussianNB(shared_variance="yes"), "shared_variance must be True or False"),
        (LogisticRegression(solver="closed_form"), "These can: 'lbfgs', 'adam', 'sgd'"),
        (LogisticRegression(method="map", prior=priors.Conjugate()), "no conjugate prior"),
        (GaussianMixture(0), "n_components must be"),
        (GaussianMixture(151), "at least as many rows"),
        (GaussianMixture(covariance_type="IVV"), "covariance_type must be"),
        (GaussianMixture(solver="closed_form"), "cannot fit a mixture"),
    ],
)
def test_bad_settings(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: priors.Gaussian(-1), "lam must be"),
        (lambda: priors.Gaussian(float("nan")), "lam must be"),
        (lambda: priors.Conjugate(kappa=0), "kappa must be"),
        (lambda: priors.Conjugate(psi=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: solvers.NUTS(chains=0), "chains must be"),
        (lambda: solvers.Optax("adamm"), "not an optax optimiser"),
        (lambda: solvers.Optax(optax.adam(0.1), learning_rate=0.1), "carries its own"),
    ],
)
def test_bad_priors_and_solvers(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("kind", [LDA, QDA, GaussianMixture])
def test_a_covariance_too_large_for_memory_is_refused_at_once(kind):
    with pytest.raises(MemoryError, match=r"100,000 columns .* the limit here is \d+ GiB"):
        kind().fit(np.eye(4, 100_000), [0, 0, 1, 1])


def test_sparse_rows_are_pointed_to_naive_bayes():
    with pytest.raises(TypeError, match="NaiveBayes for sparse counts"):
        LDA().fit(scipy.sparse.csr_array(X), Y)


def test_a_warning_raised_as_an_error_leaves_the_earlier_fit():
    model = QDA().fit(X, Y)
    with pytest.raises(UserWarning, match="No estimate exists"):
        model.fit(X[:9], Y[:9])
    assert model.report_.converged


def test_a_name_is_not_taken_for_data():
    with pytest.raises(TypeError, match="read_table"):
        LDA().fit("rows.csv", Y)
    with pytest.raises(TypeError, match=r"X\.pop\('kind'\)"):
        LDA().fit(X, "kind")


def test_the_user_s_data_is_neither_changed_nor_relied_on():
    table, labels = mixed_table()
    rows, weight = X.copy(), np.ones(150)
    model = QDA(method="bayes", random_state=0).fit(rows, Y, weight)
    assert_array_equal(rows, X)
    rows[:], weight[:] = 0, 0
    expected = QDA(method="bayes", random_state=0).fit(X, Y).to_arviz().log_likelihood["xy"]
    assert_array_equal(model.to_arviz().log_likelihood["xy"], expected)
    NaiveBayes().fit(table, labels).impute(table)
    assert table.equals(mixed_table()[0])
