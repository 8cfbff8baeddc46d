"""Columns as real tables have them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import overlapping
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import naive_bayes

from gencls import GaussianNB, NaiveBayes, compare

X, Y = overlapping()
TABLE = pd.DataFrame(X, columns=list("abcd"))
TIMES = TABLE.assign(
    a=pd.Timestamp("2024-03-01", tz="Europe/Oslo") + pd.to_timedelta(X[:, 0], unit="D"),
    b=pd.to_timedelta(10 + X[:, 1], unit="h"),
)


def test_numbered_columns_are_matched_by_their_numbers():
    model = GaussianNB().fit(TABLE.set_axis([2019, 2020, 2021, 2022], axis=1), Y)
    assert_array_equal(model.predict(pd.DataFrame(X)), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks the training column.* 2019"):
        model.predict(TABLE.set_axis([2020, 2021, 2022, 2023], axis=1))


def test_many_question_marks_do_not_turn_numbers_into_levels():
    with pytest.raises(ValueError, match=r"'a' .* '\?' in row 0"):
        NaiveBayes().fit(TABLE.assign(a=TABLE["a"].round(1).astype(str).mask(TABLE.index % 3 == 0, "?")), Y)


def test_an_empty_column_is_ignored_and_never_invented():
    model = GaussianNB().fit(TABLE.assign(e=np.nan, note=pd.Series([None] * 150, dtype="string")), Y)
    later = TABLE.assign(e=np.nan, note="new")
    assert_allclose(model.predict_proba(later), GaussianNB().fit(X, Y).predict_proba(X))
    assert np.isnan(model.params_["mu"][:, 4]).all()
    assert model.impute(later)["e"].isna().all()
    assert model.sample(2)[0][["e", "note"]].isna().all(axis=None)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas])
def test_dates_and_durations_come_back_as_such(form):
    model = GaussianNB().fit(form(TIMES), Y)
    rows, _ = model.sample(200, random_state=0)
    assert model.predict(rows).shape == (200,)
    assert abs(rows["a"].mean() - TIMES["a"].mean()) < pd.Timedelta(hours=12)
    holed = TIMES[:2].assign(a=TIMES["a"][:1], b=TIMES["b"][1:2])
    expected = GaussianNB().fit(X, Y).impute(np.where(holed.isna(), np.nan, X[:2]))
    filled = model.impute(form(holed))
    assert filled["b"][0].total_seconds() / 3600 == pytest.approx(10 + expected[0, 1])
    assert (filled["a"][1] - TIMES["a"][0]).total_seconds() / 86400 == pytest.approx(expected[1, 0] - X[0, 0])


def test_a_date_column_may_be_named_gaussian():
    dates = TABLE.assign(a=TIMES["a"].dt.date)
    assert_array_equal(
        *(
            NaiveBayes(families=named).fit(dates, Y).predict_proba(dates)
            for named in ({"a": "gaussian"}, None)
        )
    )


def test_impute_adds_a_level_to_a_categorical_only_where_it_fills():
    model = NaiveBayes().fit(TABLE.assign(a=X[:, 0] + 20 * Y, d=np.array(list("uvw"))[Y]), Y)
    rows = TABLE[:2].assign(a=[20.0, 40.0], d=pd.Categorical([None, "new"]))
    assert list(model.impute(rows)["d"]) == ["v", "new"]


def test_fractional_levels_match_across_precisions():
    levels = np.array([[0.1], [0.2], [0.3]])[Y]
    assert NaiveBayes(families="categorical").fit(levels.astype(np.float32), Y).score(levels, Y) == 1


def test_a_polars_enum_keeps_its_order():
    frame = pl.DataFrame(
        {
            "size": pl.Series(
                np.array(["small", "medium", "large"])[Y], dtype=pl.Enum(["small", "medium", "large"])
            )
        }
    )
    assert NaiveBayes().fit(frame, Y).levels_ == {"size": ["small", "medium", "large"]}


def test_a_nan_that_numpy_turned_into_text_is_still_a_missing_label():
    labels = np.array([np.nan, *np.array(["a", "b", "c"])[Y[1:]]])
    assert list(GaussianNB().fit(X, labels).classes_) == ["a", "b", "c"]


def test_compare_gives_a_baseline_dates_and_durations_as_numbers():
    baseline = naive_bayes.GaussianNB(var_smoothing=0)
    table = compare(TIMES, Y, models=["gnb"], methods=["mle"], baselines=[baseline]).table
    assert table["log_loss"][0] == pytest.approx(table["log_loss"][1])
