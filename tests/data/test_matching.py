"""New data is matched to the fit rightly, or the mismatch is named."""

import datetime
import enum
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import overlapping
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import discriminant_analysis, linear_model
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from studies import SK_GNB

from gencls import (
    LDA,
    GaussianMixture,
    GaussianNB,
    LogisticRegression,
    NaiveBayes,
    compare,
    learning_curve,
    plots,
    priors,
    solvers,
    verify,
)

X, Y = overlapping()
TABLE = pd.DataFrame(X, columns=list("abcd"))
PEER = discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr").fit(X, Y)
EXPECTED = PEER.predict_proba(X)
# One of the first level's five rows is of class 1, and four of the second's.
WHICH, LABELS = np.repeat([0, 1], 5), np.array([0, 0, 0, 0, 1, 0, 1, 1, 1, 1])
SHARES = np.array([0.2, 0.8])[WHICH]
Tide = enum.Enum("Tide", {"EBB": "out", "FLOW": "in"})
DAYS = [datetime.date(2023, 1, 1), datetime.date(2023, 6, 1)]
STAMPS = list(pd.to_datetime(DAYS))
SPANS = [datetime.timedelta(hours=2), datetime.timedelta(days=1)]
MONTHS = [pd.Period("2023-01"), pd.Period("2023-06")]


def column_of(pair, dtype=None):
    return pd.DataFrame({"kind": pd.Series([pair[one] for one in WHICH], dtype=dtype)})


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (DAYS, STAMPS),
        (STAMPS, DAYS),
        (DAYS, ["2023-01-01", "2023-06-01T00:00:00"]),
        (["2023-01-01", "2023-06-01"], STAMPS),
        (SPANS, ["PT2H", "1 days 00:00:00"]),
        ([b"ebb", "flöw".encode()], ["ebb", "flöw"]),
        (["ebb", "flow"], [b"ebb", b"flow"]),
        (list(Tide), ["out", "in"]),
        (list(Tide), ["EBB", "Tide.FLOW"]),
        (["out", "in"], list(Tide)),
        (MONTHS, ["2023-01", "2023-06"]),
        (MONTHS, STAMPS),
    ],
)
def test_a_level_is_known_in_another_type(trained, later):
    model = NaiveBayes(families="categorical").fit(column_of(trained), LABELS)
    assert_allclose(model.predict_proba(column_of(later))[:, 1], SHARES)
    model.partial_fit(column_of(later), LABELS)
    assert len(model.levels_["kind"]) == 2


@pytest.mark.parametrize("pair", [[b"ebb", b"\xff"], list(Tide), MONTHS])
@pytest.mark.parametrize("model", [NaiveBayes, LogisticRegression])
def test_bytes_enums_and_periods_are_levels(model, pair):
    assert_allclose(model().fit(column_of(pair), LABELS).predict_proba(column_of(pair))[:, 1], SHARES)


def test_an_array_of_bytes_holds_levels_unless_they_spell_numbers():
    words = np.array([[b"ebb"], [b"flow"]])[WHICH]
    assert_allclose(NaiveBayes().fit(words, LABELS).predict_proba(words)[:, 1], SHARES)
    assert_allclose(LDA().fit(X.astype("S32"), Y).predict_proba(X), EXPECTED, atol=1e-9)


def test_two_spellings_of_a_date_stay_two_levels_of_text():
    model = NaiveBayes().partial_fit(column_of(["2023-01-01", "x"]), LABELS)
    assert len(model.partial_fit(column_of(["2023-01-01 00:00", "x"]), LABELS).levels_["kind"]) == 3


@pytest.mark.parametrize(
    ("trained", "later"),
    [(list(Tide), list(Tide)), (MONTHS, MONTHS), (DAYS, STAMPS), (STAMPS, DAYS), ([b"a", b"b"], ["a", "b"])],
)
def test_a_label_is_known_in_another_type(trained, later):
    model = NaiveBayes().fit(column_of("uv"), pd.Series([trained[one] for one in LABELS]))
    assert model.score(column_of("uv"), pd.Series([later[one] for one in LABELS])) == 0.8


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["ebb", "flow"], ["low", "high"]),
        (["ebb", "flow"], ["Ebb ", "Ebb "]),
        ([pd.Interval(0, 5), pd.Interval(5, 9)], [3, 3]),
        ([10, 20], [0, 1]),
        (STAMPS, [STAMPS[0].tz_localize("Asia/Tokyo")] * 2),
    ],
)
def test_a_column_with_no_known_level_is_named(trained, later):
    model = NaiveBayes().fit(column_of(trained, "category").assign(other=WHICH == 1), LABELS)
    with pytest.warns(UserWarning, match="No value in column 'kind'"):
        assert_allclose(model.predict_proba(column_of(later).assign(other=WHICH == 1))[:, 1], SHARES)


def test_one_new_level_is_skipped_quietly_unless_it_is_all_there_is():
    model = NaiveBayes().fit(column_of(["ebb", "flow"]), LABELS)
    assert_allclose(model.predict_proba({"kind": "slack"}), [[0.5, 0.5]])
    assert_allclose(model.predict_proba({"kind": ["slack", "calm", "ebb"]})[:, 1], [0.5, 0.5, 0.2])
    with pytest.warns(UserWarning, match="'kind'"):
        model.predict(column_of(["slack", "slack"]))


SECONDS = np.round(1e5 * X[:, :2])
TIMES = pd.DataFrame(
    {
        "when": pd.Timestamp("2024-03-01") + pd.to_timedelta(SECONDS[:, 0], unit="s"),
        "long": pd.to_timedelta(SECONDS[:, 1], unit="s"),
    }
)


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table.astype(str),
        lambda table: table.map(lambda cell: cell.isoformat()),
        lambda table: table.astype("category"),
        lambda table: table.astype(object),
        lambda table: table.assign(when=table["when"].dt.to_period("s")),
        lambda table: table.assign(when=table["when"].dt.tz_localize("UTC").dt.tz_convert("EST").astype(str)),
        lambda table: pl.from_pandas(table.astype(str)),
    ],
)
def test_a_date_column_is_known_in_another_type(form):
    peer = discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr").fit(SECONDS, Y)
    assert_allclose(LDA().fit(TIMES, Y).predict_proba(form(TIMES)), peer.predict_proba(SECONDS), atol=1e-8)


def test_periods_may_be_named_gaussian():
    periods = TIMES.assign(when=TIMES["when"].dt.to_period("s"))
    assert_allclose(
        NaiveBayes(families="gaussian").fit(periods, Y).params_["var"], SK_GNB.fit(SECONDS, Y).var_
    )


def test_missing_dates_among_text_are_filled_in():
    model, text = LDA().fit(TIMES, Y), TIMES.astype(str).mask(np.eye(150, 2, dtype=bool))
    expected = model.impute(TIMES.mask(np.eye(150, 2, dtype=bool)))
    assert (model.impute(text) == expected).all(axis=None)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("when", "03/04/2024"), ("when", "2024"), ("when", 5.0), ("long", "5"), ("long", 5), ("long", "P1M")],
)
def test_an_ambiguous_time_is_refused(name, cell):
    with pytest.raises(ValueError, match=f"'{name}' held .* in row 0"):
        LDA().fit(TIMES, Y).predict(TIMES.assign(**{name: cell}))


def test_a_lost_time_zone_is_named():
    zoned = TIMES.assign(when=TIMES["when"].dt.tz_localize("Asia/Tokyo"))
    model = LDA().fit(zoned, Y)
    assert_allclose(model.predict_proba(zoned.astype(str)), model.predict_proba(zoned))
    with pytest.warns(UserWarning, match="'when' have no time zone.*Tokyo"):
        model.predict(TIMES)


@pytest.mark.parametrize("names", [range(4), [2019, 2020, 2021, 2022]])
@pytest.mark.parametrize(("trained", "later"), [(int, str), (str, int)])
def test_numbered_columns_are_known_as_text(names, trained, later):
    table = pd.DataFrame(X, columns=names)
    model, new = LDA().fit(table.rename(columns=trained), Y), table.rename(columns=later).iloc[:, ::-1]
    assert_allclose(model.predict_proba(new), EXPECTED, atol=1e-9)
    filled = model.impute(new.mask(np.eye(150, 4, dtype=bool)))
    assert list(filled) == list(new)
    assert filled.notna().all(axis=None)


def test_a_stream_keeps_its_families_when_names_become_text():
    table = column_of([3, 7]).set_axis([2019], axis=1)
    model = NaiveBayes(families={2019: "categorical"}).fit(table, LABELS)
    assert_allclose(model.partial_fit(table.rename(columns=str), LABELS).predict_proba(table)[:, 1], SHARES)


@pytest.mark.parametrize(
    ("trained", "later"),
    [(X, TABLE.set_axis(list("1023"), axis=1)), (TABLE.set_axis(list("1023"), axis=1), pd.DataFrame(X))],
)
def test_numbers_that_may_not_be_names_go_by_position_with_a_warning(trained, later):
    with pytest.warns(UserWarning, match="matched by position"):
        assert_allclose(LDA().fit(trained, Y).predict_proba(later), EXPECTED, atol=1e-9)


BACKWARDS = TABLE.iloc[:2, ::-1]


@pytest.mark.parametrize(
    "rows",
    [
        BACKWARDS.iloc[0],
        BACKWARDS.iloc[0].to_dict(),
        [BACKWARDS.iloc[0], TABLE.iloc[1]],
        BACKWARDS.assign(extra="x").to_dict("records"),
        BACKWARDS.to_dict("list"),
        list(BACKWARDS.itertuples()),
    ],
)
def test_labelled_rows_are_matched_by_name(rows):
    found = LDA().fit(TABLE, Y).predict_proba(rows)
    assert_allclose(found, EXPECTED[: len(found)], atol=1e-9)


def test_rows_with_other_labels_go_by_position_with_a_warning():
    model, other = LDA().fit(TABLE, Y), TABLE.iloc[1].set_axis(list("wxyz"))
    for rows in [other], [TABLE.iloc[0], other]:
        with pytest.warns(UserWarning, match="by position"):
            assert_allclose(model.predict_proba(rows)[-1], EXPECTED[1], atol=1e-9)


def test_a_series_that_may_be_a_column_is_refused():
    with pytest.raises(ValueError, match="to_frame"):
        LDA().fit(TABLE, Y).predict(TABLE["a"])
    with pytest.raises(ValueError, match="to_frame"):
        LDA().fit(TABLE["a"].rename(index=str), Y)


PLANE = TABLE[["a", "b"]]
QUICK = {"models": "lda", "methods": "mle"}


@pytest.mark.parametrize(
    "use",
    [
        lambda y, w: LDA().fit(PLANE, y),
        lambda y, w: LDA().fit(PLANE, Y, w),
        lambda y, w: LDA().fit(X, pd.Series(Y), w),
        lambda y, w: LDA().partial_fit(PLANE, y),
        lambda y, w: LDA().fit(PLANE, Y).score(PLANE, y),
        lambda y, w: LDA(method="bayes").fit(PLANE, Y).to_arviz(PLANE, y),
        lambda y, w: GaussianMixture().fit(PLANE, sample_weight=w),
        lambda y, w: GaussianMixture().fit(PLANE).score(PLANE, sample_weight=w),
        lambda y, w: GaussianMixture().fit(PLANE).bic(PLANE, w),
        lambda y, w: compare(PLANE, y, **QUICK),
        lambda y, w: compare(PLANE, Y, test=(PLANE, Y, w), **QUICK),
        lambda y, w: learning_curve(LDA(), PLANE, y, train_sizes=[30]),
        lambda y, w: verify(LDA(), PLANE, y),
        lambda y, w: plots.decision_regions(LDA().fit(PLANE, Y), PLANE, y, ax=Figure().subplots()),
    ],
)
def test_an_index_in_another_order_is_named(use):
    index = TABLE.index[::-1]
    with pytest.warns(UserWarning, match="index of (y|sample_weight) is that of [Xy] in another order"):
        use(pd.Series(Y, index), pd.Series(1.0, index))


def test_rows_are_paired_by_position_whatever_their_index():
    assert_allclose(LDA().fit(TABLE, pd.Series(Y, TABLE.index + 7)).params_["mu"], PEER.means_)
    with pytest.warns(UserWarning, match=r"y.loc\[X.index\]"):
        assert_allclose(LDA().fit(TABLE, pd.Series(Y, TABLE.index[::-1])).params_["mu"], PEER.means_)


@pytest.mark.parametrize("shares", [[0.25, 0.5, 1.0], [Decimal("0.25"), Decimal("0.5"), Decimal(1)]])
@pytest.mark.parametrize("fit", [LDA.fit, LDA.partial_fit])
def test_shares_become_classes_only_with_a_warning(fit, shares):
    labels = np.array(shares)[Y]
    with pytest.warns(UserWarning, match="fractions.*shares"):
        assert fit(LDA(), X, labels).classes_.tolist() == shares
    assert_allclose(fit(LDA(), X, pd.Categorical(labels)).predict_proba(X), EXPECTED, atol=1e-9)


def test_a_class_prior_by_label_gets_the_list_that_a_recoded_y_needs():
    labels, by_label = np.array(["c", "a", "b"])[Y], {"c": 0.5, "a": 0.2, "b": 0.3}
    with pytest.raises(ValueError, match=r"recode y.*class_prior=\[0.2, 0.3, 0.5\]"):
        cross_val_predict(LDA(class_prior=by_label), X, labels, method="predict_proba")
    assert_allclose(LDA(class_prior=by_label).fit(X, labels).params_["pi"], [0.2, 0.3, 0.5])


def test_a_class_prior_may_name_dates():
    model = GaussianNB(class_prior={DAYS[1]: 0.9, DAYS[0]: 0.1})
    assert_allclose(model.fit(X, np.array(DAYS, "M8[ns]")[Y % 2]).params_["pi"], [0.1, 0.9])


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_a_search_over_lam_is_one_over_c():
    shared, lams = priors.Gaussian(1), np.array([0.05, 50])
    ours = make_pipeline(LogisticRegression(method="map", prior=shared))
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12)
    found, expected = (
        GridSearchCV(model, grid, scoring="neg_log_loss", cv=2).fit(X, Y).cv_results_["mean_test_score"]
        for model, grid in [(ours, {"logisticregression__prior__lam": lams}), (peer, {"C": 0.5 / lams})]
    )
    assert_allclose(found, expected, rtol=1e-6)
    assert LDA(prior=shared).set_params(prior__lam=3).prior == priors.Gaussian(3)
    assert shared.lam == 1


@pytest.mark.parametrize(
    ("model", "params", "name", "expected"),
    [
        (LogisticRegression, {"prior__lam": 2}, "prior", priors.Gaussian(2, standardize=True)),
        (LDA, {"prior__lam": 2}, "prior", priors.Gaussian(2, standardize=True)),
        (LDA, {"prior__kappa": 2}, "prior", priors.Conjugate(kappa=2)),
        (LDA, {"prior__lam": 2, "prior": priors.Gaussian(1)}, "prior", priors.Gaussian(2)),
        (LDA, {"solver__tol": 0.1, "solver": "lbfgs"}, "solver", solvers.LBFGS(tol=0.1)),
    ],
)
def test_a_field_is_set_on_the_prior_or_solver_in_force(model, params, name, expected):
    assert model().set_params(**params).get_params()[name] == expected


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"prior__lam": -1}, "lam must be"),
        ({"prior__alpha": 1}, "'prior__alpha'.*Conjugate"),
        ({"solver__tol": 1}, "solver is 'auto'"),
    ],
)
def test_a_bad_field_is_refused_and_changes_nothing(params, message):
    model = LDA()
    with pytest.raises(ValueError, match=message):
        model.set_params(method="map", **params)
    assert model.method == "mle"
