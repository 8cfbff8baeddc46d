"""`gencls fit`, and `predict` and `sample` on the model that it saves."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

import gencls

DIABETES = (
    "age,exercise,diabetes\n25,Low,No\n40,Medium,Yes\n35,High,No\n50,Low,Yes\n45,Medium,Yes\n60,High,No\n"
)


def save(name, text):
    Path(name).write_text(text, encoding="utf-8")


def test_the_worked_example_from_file_to_probability(run):
    save("train.csv", DIABETES.replace(",", ";"))
    save("new.csv", "ID,Exercise,visit,AGE\n007,low,2024-01-01,30\n")
    fitted = run("fit train.csv --target DIABETES --model nb -o model")
    assert fitted.status == 0
    assert "No (3), Yes (3)" in fitted.out
    assert fitted.err == "Saved the model to model.\n"

    yes, no = stats.norm(45, np.sqrt(50 / 3)).pdf(30), stats.norm(40, np.sqrt(650 / 3)).pdf(30)
    predicted = run("predict model new.csv --keep id")
    assert predicted.out.startswith("ID,predicted,p_No,p_Yes\n007,No,")
    assert predicted.rows["p_Yes"][0] == pytest.approx(yes / (yes + no), rel=1e-9)


def test_weights_count_as_copies(run, table):
    table.assign(count=np.arange(40) % 3, note="x").to_csv("weighted.csv", index=False)
    assert run("fit weighted.csv --target kind --weight count --drop note --model lda -o model").status == 0
    copies = table.loc[table.index.repeat(np.arange(40) % 3)]
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(copies[["u", "v"]], copies["kind"])
    predicted = run("predict model weighted.csv").rows
    np.testing.assert_allclose(predicted[["p_a", "p_b"]], oracle.predict_proba(table[["u", "v"]]), rtol=1e-9)


def test_lam_reaches_the_prior(run, table):
    line = "fit data.csv --target kind --model lr --method map --prior gaussian-raw --lam 0.5 -o model"
    assert run(line, "--summary", "estimates.csv").status == 0
    oracle = LogisticRegression(tol=1e-12).fit(table[["u", "v"]], table["kind"])  # C = 1 is λ = 0.5.
    np.testing.assert_allclose(gencls.load("model").coef_, oracle.coef_, rtol=1e-5)
    estimates = pd.read_csv("estimates.csv").set_index("feature")["estimate"]
    np.testing.assert_allclose(estimates[["u", "v"]], oracle.coef_[0], rtol=1e-5)
    assert "no model of the features" in run("sample model").err
    save("new.csv", "u,v\n1,2\n\n3,?\n")
    assert "line 4: column 'v' has no value" in run("predict model new.csv").err


def test_coded_levels_still_match_at_prediction(run):
    save("train.csv", "zone,kind\n01,10\n01,10\n02,10\n01,9\n02,9\n02,9\n")
    save("new.csv", "zone\n1\n2.0\n")
    assert run("fit train.csv --target kind --categorical zone --model nb -o model").status == 0
    predicted = run("predict model new.csv").rows
    assert list(predicted.columns) == ["predicted", "p_9", "p_10"]
    np.testing.assert_allclose(predicted["p_10"], [2 / 3, 1 / 3])


def test_a_model_fitted_to_an_array_takes_columns_in_order(run, table):
    X, y = table[["u", "v"]].to_numpy(), table["kind"].to_numpy()
    gencls.LDA().fit(X, y).save("model")
    assert "2 features without names" in run("predict model data.csv").err
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(run("predict model data.csv --keep kind").rows[["p_a", "p_b"]], expected)
    assert list(run("sample model").rows.columns) == ["x0", "x1", "class"]


def test_samples_have_the_columns_levels_and_law_of_the_model(run):
    save("train.csv", DIABETES)
    run("fit train.csv --target diabetes --model nb -o model")
    first = run("sample model -n 2000 --class yes")
    assert list(first.rows.columns) == ["age", "exercise", "diabetes"]
    assert set(first.rows["diabetes"]) == {"Yes"}
    assert set(first.rows["exercise"]) == {"Low", "Medium"}
    assert first.rows["age"].mean() == pytest.approx(45, abs=4 * np.sqrt(50 / 3 / 2000))
    assert run("sample model -n 2000 --class yes").out == first.out
    assert run("sample model -n 2000 --class yes --seed 1").out != first.out
    assert "it has 'No', 'Yes'" in run("sample model --class maybe").err


def test_a_mixture_needs_no_target(run, table):
    assert run("fit data.csv --drop kind --model gmm --components 1 --n-init 2 -o model").status == 0
    assert gencls.load("model").n_init == 2
    X = table[["u", "v"]]
    expected = stats.multivariate_normal(X.mean(), X.cov(ddof=0)).logpdf(X)
    np.testing.assert_allclose(run("predict model data.csv").rows["log_density"], expected)
    compared = run("compare data.csv --target kind --components 1 --method mle --test data.csv")
    assert f"{expected.mean():.3f}" in compared.out


def test_many_numeric_codes_can_be_levels(run):
    save("train.csv", "zip,kind\n" + "".join(f"{100 + i % 12},{'aab'[i // 12]}\n" for i in range(36)))
    assert run("fit train.csv --target kind --categorical zip --model nb -o model").status == 0
    assert gencls.load("model").levels_ == {"zip": [str(code) for code in range(100, 112)]}


def test_predict_names_the_files_column_for_one_known_by_position(run):
    model = gencls.NaiveBayes(families="poisson").fit(
        np.array([[1, 2], [3, 1], [2, 5], [0, 4]]), list("aabb")
    )
    model.save("model")
    save("new.csv", "calls,visits\n1,2\n1,-2\n")
    assert "new.csv, line 3: Column 'visits' holds -2. " in run("predict model new.csv").err


def test_fit_and_predict_without_a_header(run, table):
    table.to_csv("bare.data.gz", sep=" ", header=False, index=False)
    assert run("fit bare.data.gz --no-header --target V3 --model lda -o model").status == 0
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(table[["u", "v"]], table["kind"])
    found = run("predict model bare.data.gz --no-header").rows
    np.testing.assert_allclose(found[["p_a", "p_b"]], expected.predict_proba(table[["u", "v"]]), rtol=1e-8)
    assert "--no-header" in run("predict model bare.data.gz").err
    assert "--no-header is for files" in run("predict model iris --no-header").err


def test_predict_finds_names_and_levels_that_kept_their_apostrophes(run):
    X = pd.DataFrame({"'site'": ["'north'", "'north'", "'south'", "'south'", "'south'"]})
    gencls.NaiveBayes().fit(X, list("abaab")).save("model")
    save("new.csv", "'site','id'\n'south',1\n")
    np.testing.assert_allclose(run("predict model new.csv").rows["p_a"], [2 / 3])


HOURS = pd.to_timedelta([0, 30, 125, 100, 170, 221, None], unit="h")


START = pd.Timestamp("2022-03-24")


@pytest.mark.parametrize(
    "times",
    [HOURS, START + HOURS, (START + HOURS).date, START.tz_localize("Europe/Paris") + HOURS],
    ids=["durations", "timestamps", "dates", "across a change of the clocks"],
)
def test_predict_takes_times_from_a_file(run, times):
    X = pd.DataFrame({"when": times, "u": [1.0, 3, 2, 5, 1, 4, 2]})
    model = gencls.GaussianNB().fit(X, list("aaabbbb"))
    model.save("model")
    X[["u", "when"]].to_csv("new.csv", index=False)
    X.to_parquet("new.parquet")
    for name in "new.csv", "new.parquet":
        found = run(f"predict model {name}").rows
        np.testing.assert_allclose(found[["p_a", "p_b"]], model.predict_proba(X), rtol=1e-9)


def test_predict_guesses_neither_a_date_nor_a_time_zone(run):
    X = pd.DataFrame({"when": START.tz_localize("Asia/Tokyo") + HOURS[:6]})
    model = gencls.GaussianNB().fit(X, list("aaabbb"))
    model.save("model")
    save("new.csv", "when\n2022/03/24\n25 March 2022 06:00\n")
    done = run("predict model new.csv")
    assert "line 2: '2022/03/24' in column 'when' has no time zone" in done.err
    np.testing.assert_allclose(done.rows[["p_a", "p_b"]], model.predict_proba(X[:2]), rtol=1e-9)
    for cell in "01/04/2022", "44650", "2022-02-30":
        save("new.csv", f"when\n2022-03-24\n{cell}\n")
        done = run("predict model new.csv")
        assert (done.status, done.out) == (2, "")
        assert f"line 3: '{cell}' in column 'when' is not clearly a date" in done.err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("qda --covariance-type vev --df 4", gencls.QDA(covariance_type="VEV", df=4)),
        ("lda --df auto", gencls.LDA(df="auto")),
        (
            "mda --components 3 --covariance-type tied --n-init 2",
            gencls.MixtureDiscriminant(3, covariance_type="tied", n_init=2),
        ),
    ],
    ids=["qda", "lda", "mda"],
)
def test_options_reach_the_models_that_are_not_normal(run, monkeypatch, options, expected):
    saved = []
    monkeypatch.setattr(type(expected), "save", lambda model, path: saved.append(model))
    assert run(f"fit iris -o model --model {options}").status == 0
    assert saved[0].get_params() == expected.get_params() | {"random_state": 0}
