"""`gencls compare` and `gencls verify`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

import gencls


def test_compare_on_a_test_file(run, table):
    held_out = table.iloc[::3].assign(u=lambda rows: rows["u"] + 0.5)
    held_out.iloc[:, ::-1].rename(columns=str.upper).to_csv("test.csv", index=False, sep=";", decimal=",")
    compared = run(
        "compare data.csv --target kind --model lda --method mle,map --lam 0.1,2 --test test.csv -o out"
    )
    assert compared.status == 0
    assert max(map(len, compared.out.splitlines())) <= 100

    results = pd.read_csv("out/results.csv").set_index("prior")
    assert set(results.index) == {"none", "Gaussian(0.1)", "Gaussian(2)", "Conjugate"}
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(table[["u", "v"]], table["kind"])
    expected = log_loss(held_out["kind"], oracle.predict_proba(held_out[["u", "v"]]))
    assert results["log_loss"]["none"] == pytest.approx(expected)


def test_compare_names_the_line_of_a_row_in_a_fold(run, table):
    table.loc[31, "v"] = 1e200
    table.assign(count=np.arange(40) % 3).to_csv("far.csv", index=False)  # Weight 0 moves the later rows.
    compared = run("compare far.csv --target kind --weight count --model gnb --method mle -o out")
    said = "far.csv, line 33: This row lies too far from the training data"
    assert pd.read_csv("out/splits.csv")["note"].str.startswith(said).sum() == 1
    assert "row 0" not in compared.out


def test_compare_names_the_line_of_a_test_row_in_all_it_writes(run, table):
    Path("test.csv").write_text("u,v,kind\n0,0,a\n1,1,\n\n1,1e200,b\n")
    compared = run("compare data.csv --target kind --model gnb --method mle --test test.csv -o out")
    assert compared.status == 1
    written = [Path("out", name) for name in ("results.csv", "splits.csv", "results.tex", "report.html")]
    for text in compared.out, *(path.read_text(encoding="utf-8") for path in written):
        assert "test.csv, line 5: In the test set: This row lies too far" in text


def test_compare_advises_options_in_all_it_writes(run, table):
    line = "compare data.csv --target kind --model lr --method bayes --folds 2 -o out"
    run(line, *["--warmup", "0", "--draws", "4", "--chains", "1"])
    for name in "results.csv", "splits.csv", "report.html":
        assert "Raise --warmup and --draws" in Path("out", name).read_text(encoding="utf-8")


def test_verify_passes_and_can_fail(run, table):
    passed = run("verify data.csv --target kind --model gnb --method mle")
    assert (passed.status, "MISS" in passed.out) == (0, False)
    assert "1 of 1 fit on data.csv passed" in passed.out
    assert max(map(len, passed.out.splitlines())) <= 100

    failed = run("verify data.csv --target kind --model gnb --method mle --steps 1")
    assert (failed.status, "MISS" in failed.out) == (1, True)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "iris",
            [f"{model} {how}" for model in ("LDA", "QDA", "GaussianNB") for how in ("-", "Conj", "Gaus")]
            + ["LogisticRegression -", "LogisticRegression Gaus"],
        ),
        ("penguins --method mle", ["LDA -", "QDA -", "GaussianNB -", "NaiveBayes -"]),
        ("iris --model lda,lr --lam 2", ["LDA Gaus", "LogisticRegression Gaus"]),
        ("iris --method bayes", ["LDA Conj", "QDA Conj", "GaussianNB Conj", "LogisticRegression Gaus"]),
    ],
)
def test_what_verify_checks(run, monkeypatch, line, expected):
    checked = []

    def record(estimator, X, y, sample_weight):
        checked.append(f"{type(estimator).__name__} {str(estimator.prior or '-')[:4]}")
        return type("Outcome", (), {"passed": True, "table": pd.DataFrame()})

    monkeypatch.setattr(gencls, "verify", record)
    assert run(f"verify {line}").status == 0
    assert checked == expected


def test_compare_does_not_write_over_its_input(run, table):
    Path("data.csv").rename("results.csv")
    assert "would replace the input" in run("compare results.csv --target kind --out .").err


def test_compare_has_a_row_for_each_variant(run):
    assert (
        run(
            "compare iris --model lda,qda --df none,4 --covariance-type EII --method mle --folds 2 -o out"
        ).status
        == 0
    )
    assert pd.read_csv("out/results.csv")["model"].tolist() == [
        "lda",
        "lda(df=4)",
        "qda(covariance_type=EII)",
        "qda(covariance_type=EII, df=4)",
    ]
    assert "--df is for --model lda or qda" in run("compare iris --df 4").err
    assert "--df takes a positive number" in run("compare iris --model lda --df 0").err
