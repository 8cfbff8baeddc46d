"""The pool, against its formula summed on a grid from real refits."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from examples import diagonal_program, mixed_table, overlapping
from numpy.testing import assert_allclose
from scipy.special import expit, log_softmax, softmax
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import gencls
from gencls import LDA, QDA, Classifier, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes, Pool
from gencls.estimators.access import fit_of, recipe_of
from gencls.fitting.left_out import refits
from gencls.fitting.left_out.quick import left_out_quickly
from gencls.priors import Gaussian

X, Y = overlapping()
MIXED = mixed_table()[0].iloc[3 * (np.arange(150) % 50) + Y].reset_index(drop=True)  # Of the same classes.


@pytest.mark.parametrize("n", [18, 150])
def test_it_is_the_formula(n):
    rows, y, members = X[:n], Y[:n], [LDA(), GaussianNB()]
    counts = np.bincount(y)
    shares = np.log((counts - np.eye(3)[y]) / (n - 1))
    held_out = [
        cross_val_predict(one, rows, y, cv=LeaveOneOut(), method="predict_log_proba") for one in members
    ]
    axis = np.arange(0.005, 2.5, 0.01)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    density = -2 * grid.sum(1)
    for i in range(n):
        density += log_softmax(shares[i] + grid @ (np.array(held_out)[:, i] - shares[i]), 1)[:, y[i]]
    posterior, prior = softmax(density), np.log(counts / n)
    said = np.array([clone(one).fit(rows, y).predict_log_proba(X[-8:]) for one in members])
    want = np.tensordot(posterior, softmax(prior + np.tensordot(grid, said - prior, 1), 2), 1)

    pool = Pool(members).fit(rows, y)
    assert pool.weights_.index.tolist() == ["LDA", "GaussianNB"]
    assert_allclose(pool.weights_, posterior @ grid, atol=0.015)
    assert_allclose(
        pool.summary()["std_error"], np.sqrt(np.cov(grid.T, aweights=posterior).diagonal()), rtol=0.08
    )
    assert_allclose(pool.predict_proba(X[-8:]), want, atol=0.005)


@pytest.mark.slow
def test_nuts_on_the_program_agrees_with_the_quadrature():
    verdict = gencls.verify(Pool([LDA(), QDA(), GaussianNB()]), X, Y)
    assert verdict, verdict
    assert set(verdict.table["witness"]) == {"quadrature"}


def test_copies_of_a_column_are_counted_once():
    rng = np.random.default_rng(1)
    y = np.arange(4000) % 2
    x = rng.normal(size=4000) + y
    rows = x[:, None] + 1e-3 * rng.normal(size=(4000, 5))
    pool = Pool([GaussianNB()]).fit(rows, y)
    assert pool.weights_.item() == pytest.approx(1 / 5, abs=0.02)
    assert np.abs(pool.predict_proba(rows)[:, 1] - expit(x - 0.5)).mean() < 0.02


@pytest.mark.parametrize("member", [LDA(), LDA(solver="lbfgs")], ids=["exact", "by folds"])
def test_class_shares_give_nothing_away(member):
    """The member knows only the shares, so that the weight keeps its prior, whose mean is 1."""
    rows, y = np.tile([[-1e-3], [1e-3]], (600, 1)), np.repeat([0, 1, 1], 400)
    assert Pool([member]).fit(rows, y).weights_.item() < 1.05


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("labels", [Y, Y > 0], ids=["three", "two"])
def test_one_newton_step_is_close_to_a_refit(labels, wide):
    rows = np.c_[X, np.random.default_rng(0).normal(size=(150, 50 * wide))][:40]
    model, y = LogisticRegression(method="map", prior=Gaussian(2.0)), labels[:40]
    want = cross_val_predict(model, rows, y, cv=LeaveOneOut(), method="predict_proba")
    in_sample = np.abs(model.fit(rows, y).predict_proba(rows) - want).mean()
    for form in rows, scipy.sparse.csr_array(rows):
        got = np.exp(left_out_quickly(recipe_of(model), form, y, None, np.arange(40)).log_proba)
        assert np.abs(got - want).mean() < 0.1 * in_sample


def test_the_fits_do_not_grow_with_the_rows(monkeypatch):
    made, fit = [], refits.fit
    monkeypatch.setattr(refits, "fit", lambda recipe, *rows: made.append(recipe.owner) or fit(recipe, *rows))
    Pool(["lr", "lda", "nb", QDA(solver="lbfgs")]).fit(X, Y)
    assert made == ["LogisticRegression", "LDA", "NaiveBayes", *["QDA"] * 11]


def test_the_members_suit_the_columns(monkeypatch):
    counts = scipy.sparse.csr_array(np.random.default_rng(0).poisson(0.3 + np.eye(5)[Y]))
    cases = [(X, "lr lda qda"), (MIXED, "lr lda qda nb"), (counts, "lr nb"), (counts * 0.5, "lr")]
    for rows, names in cases:
        pool = Pool().fit(rows, Y)
        assert list(pool.estimators_) == names.split()
        assert pool.score(rows, Y) > 0.5
    monkeypatch.setattr("gencls.estimators.pool_members.MOST_COVARIANCE_ENTRIES", 20)
    assert list(Pool().fit(X, Y).estimators_) == ["lr", "lda", "nb"]


def test_holes_are_filled_with_the_training_means():
    holed = np.where(np.arange(600).reshape(150, 4) % 28 == 0, np.nan, X)
    filled = np.where(np.isnan(holed), np.nanmean(holed, 0), holed)
    pool, want = Pool().fit(holed, Y), Pool().fit(filled, Y)
    assert_allclose(pool.predict_proba(holed), want.predict_proba(filled), atol=1e-6)
    new = np.array([[0.5, np.nan, 0.1, 0.2]])
    members = pool.estimators_
    assert_allclose(
        members["lr"].predict_proba(new), members["lr"].predict_proba(np.nan_to_num(new, nan=X[:, 1].mean()))
    )
    assert_allclose(members["lda"].predict_proba(new), LDA(method="bayes").fit(filled, Y).predict_proba(new))


def test_untidy_rows():
    """A level of one row, one never seen, an empty column, a class of one row, and rows with no label."""
    frame = pd.DataFrame({"x": X[:, 0], "text": ["rare", None, *"ab" * 74], "empty": np.nan, "same": "k"})
    y = np.where(np.arange(150) < 147, Y, [None] * 149 + [3])
    with pytest.warns(UserWarning, match="Pool left out 2 unlabelled") as heard:
        pool = Pool().fit(frame, y)
    assert len(heard) == 1
    want = Pool().fit(frame.drop([147, 148]), np.delete(y, [147, 148]))
    new = frame.head(4).assign(text=["new", None, "a", "rare"])
    assert_allclose(pool.predict_proba(new), want.predict_proba(new), atol=1e-6)
    assert pool.classes_.tolist() == [0, 1, 2, 3]


def test_a_weight_is_so_many_copies():
    weight = np.arange(150) % 4
    copies = Pool().fit(MIXED.loc[MIXED.index.repeat(weight)], Y.repeat(weight))
    assert_allclose(Pool().fit(MIXED, Y, weight).predict_proba(MIXED), copies.predict_proba(MIXED), atol=1e-6)


def test_a_fractional_weight_is_left_out_whole():
    weight = 1.5 + np.arange(150) % 4
    said = fit_of(Pool([QDA()]).fit(X, Y, weight)).rows.Z[:, 3:]
    assert_allclose(said[7], QDA().fit(X, Y, weight * (np.arange(150) != 7)).predict_log_proba(X[[7]])[0])


def test_a_member_that_rules_out_the_truth_gets_next_to_no_weight():
    levels = pd.DataFrame({"x": X[:, 0], "text": pd.Categorical(np.arange(150) // 4)})
    weights = Pool({"zeros": NaiveBayes(), "smooth": NaiveBayes(method="bayes")}).fit(levels, Y).weights_
    assert weights["zeros"] < 1e-3 < weights["smooth"]


def test_many_members():
    pool = Pool([GaussianNB(method="map", prior=Gaussian(lam)) for lam in np.geomspace(0.01, 30, 10)]).fit(
        X, Y
    )
    assert (pool.report_.solver, pool.report_.converged) == ("quadrature", True)
    assert pool.weights_.index[-1] == "GaussianNB-10"


def test_it_is_saved_and_pickled_whole(tmp_path):
    inner = Pool({"own": NaiveBayes(method="bayes"), "usual": "lda"})
    pool = Pool(["lr", ("inner", inner)]).fit(MIXED, Y)
    pool.save(tmp_path / "pool")
    for back in gencls.load(tmp_path / "pool"), pickle.loads(pickle.dumps(pool)):
        assert repr(back) == repr(pool)
        assert_allclose(back.predict_proba(MIXED), pool.predict_proba(MIXED), atol=1e-13)
        pd.testing.assert_frame_equal(back.estimators_["lr"].summary(), pool.estimators_["lr"].summary())
        assert_allclose(clone(back).fit(MIXED, Y).weights_, pool.weights_)


@pytest.mark.slow
def test_a_member_s_program_is_given_again(tmp_path):
    pool = Pool({"own": Classifier(diagonal_program, method="map"), "lda": LDA()}).fit(X, Y)
    pool.save(path := tmp_path / "pool")
    for program in diagonal_program, {"own": diagonal_program}:
        back = gencls.load(path, program)
        assert_allclose(back.predict_proba(X), pool.predict_proba(X), atol=1e-13)
        assert back.estimators["own"].program is diagonal_program
    with pytest.raises(ValueError, match="needs its program again"):
        gencls.load(path)
    with pytest.raises(ValueError, match="needs the program of its member 'own'"):
        gencls.load(path, {"other": diagonal_program})


def test_its_program_takes_its_design_matrix():
    from numpyro.infer import log_likelihood

    pool = Pool([LDA(), QDA()]).fit(X, Y)
    design = pool.design_matrix(X)
    assert design.columns[[0, 3, 8]].tolist() == ["share: 0", "LDA: 0", "QDA: 2"]
    by_draw = log_likelihood(pool.program_, pool.draws_, design, Y, batch_ndims=2)["y"]
    assert_allclose(np.exp(by_draw).mean((0, 1)), pool.predict_proba(X)[np.arange(150), Y], rtol=1e-4)
    assert pool.n_parameters_ == 2 + LDA().fit(X, Y).n_parameters_ + QDA().fit(X, Y).n_parameters_


def test_a_member_s_trouble_is_told_in_its_name():
    with pytest.warns(gencls.DegenerateFitWarning, match="member 'QDA': No estimate exists"):
        Pool([QDA()]).fit(X[:9], Y[:9])
    with pytest.raises(ValueError, match=r"member 'LogisticRegression' cannot be fitted.*NaN in row 0"):
        Pool([LogisticRegression()]).fit(np.where(X == X[0, 0], np.nan, X), Y)
    rare = pd.DataFrame({"x": X[:, 0], "text": ["rare", *"ab" * 74, "a"]})
    with pytest.warns(UserWarning, match="has no say on 15 of 150 rows.*not seen in training"):
        Pool([LogisticRegression(method="map", prior=gencls.priors.Lasso(1.0))]).fit(rare, Y)


@pytest.mark.parametrize(
    ("members", "error", "message"),
    [
        ([], ValueError, "must be a list of classifiers"),
        (LDA(), ValueError, "must be a list of classifiers"),
        (["svm"], ValueError, "no usual member 'svm'"),
        ([("a", LDA()), ("a", QDA())], ValueError, "two members named 'a'"),
        ([naive_bayes.GaussianNB()], TypeError, "takes a gencls classifier"),
        ([GaussianMixture()], TypeError, "takes a gencls classifier"),
        ([LDA(method="mode")], ValueError, "method"),
    ],
)
def test_bad_members(members, error, message):
    with pytest.raises(error, match=message):
        Pool(members).fit(X, Y)


def test_what_it_refuses():
    pool = Pool([LDA()]).fit(X, Y)
    with pytest.raises(ValueError, match="over its weights alone"):
        pool.predict_interval(X)
    with pytest.raises(ValueError, match="Pool is expecting 4 features"):
        pool.predict(X[:, :2])
    with pytest.raises(ValueError, match="Every class has a single row"):
        Pool().fit(X[:3], [0, 1, 2])
    with pytest.raises(ValueError, match="serves only a pool"):
        LDA(method="bayes", solver="quadrature").fit(X, Y)
    assert fit_of(pool).members[0].estimator is not pool.estimators[0]
