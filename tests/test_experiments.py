"""Each experiment runs with --quick, and its table must agree with the mathematics."""

import runpy
import sys
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from gencls import load_bundled

pytestmark = pytest.mark.slow
FOLDER = Path(__file__).parents[1] / "experiments"


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Runs a script in this process, so that the scripts share compiled code, and returns its table."""
    monkeypatch.syspath_prepend(FOLDER)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, "--quick", "--out", str(tmp_path), *map(str, arguments)])
        runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
        *findings, _ = capsys.readouterr().out.splitlines()
        assert findings
        assert "nan" not in " ".join(findings).split()
        assert matplotlib.image.imread(tmp_path / f"{name}.png").std() > 0.05
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        return pd.read_csv(tmp_path / f"{name}.csv")

    return run


def test_optimisers_close_in_on_the_closed_form(run):
    gaps = run("1_optax_convergence").groupby(["optimiser", "steps"])["gap"].max().unstack()
    assert (gaps[1] > 0.1).all()
    assert gaps.loc["L-BFGS", 4096] < 1e-7
    assert gaps.loc["Adam", 4096] < 1e-6
    assert 1e-4 < gaps.loc["SGD, batches of 32", 4096] < 0.1


def test_a_prior_matters_most_when_rows_are_few(run):
    table = run("2_mle_map_bayes")
    lda = table[table["model"] == "LDA"]
    loss = lda.groupby(["n_train", "method"])["log_loss"].mean().unstack()
    assert loss.loc[9, "MLE"] > 10 * loss.loc[9, "Bayes"]
    assert (loss.loc[128] < 0.15).all()
    # 13 columns and 3 means need 16 rows for a covariance of full rank.
    assert (lda["status"].eq("degenerate") == (lda["method"].eq("MLE") & (lda["n_train"] < 16))).all()
    by_lam = table.query("model == 'LR' and method == 'MAP'").groupby("lam")["log_loss"].mean()
    assert by_lam[0.1] < by_lam[10] < np.log(3)


def test_heavy_tails_need_the_student_t_and_separation_needs_a_prior(run):
    table = run("3_cauchy_and_separation")
    error = table.groupby(["classes", "model"])["error"].mean()
    for robust in "t by column", 'LDA(df="auto")':
        assert error["Cauchy", robust] < min(error["Cauchy", "LR"], error["Cauchy", "LDA"])
    assert 0.8 * norm.cdf(-np.sqrt(8)) < error["Gaussian", "LDA"] < 0.02
    norms = table.groupby(["separated", "lam"])["norm"].median()
    assert norms[True].is_monotonic_decreasing
    assert norms[True].iloc[0] > 1.2 * norms[True].iloc[1]
    assert norms[False].iloc[0] == pytest.approx(norms[False].iloc[1], rel=1e-3)


def test_naive_bayes_wins_only_while_its_assumption_holds(run):
    error = run("4_two_regimes").query("n_train == 256").groupby(["data", "model"])["error"].mean()
    true, false = error["independent columns"], error["correlated columns"]
    assert true["naive Bayes"] == pytest.approx(norm.cdf(-0.3 * np.sqrt(15)), abs=0.02)
    assert true["naive Bayes"] < true["LR"]
    assert false["LR"] < false["naive Bayes"] - 0.05


def test_the_race_runs_on_an_untidy_file(run, tmp_path):
    X, y = load_bundled("penguins")
    X.assign(kind=y.mask(y.index == 0)).head(200).to_csv(tmp_path / "birds.csv", index=False)
    table = run("4_two_regimes", "--data", tmp_path / "birds.csv", "--target", "kind", "--drop", "island")
    birds = table[table["data"] == "birds.csv"]
    assert set(birds["n_train"]) == {16, 32}
    assert (birds["error"] < 0.1).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "kind"], "go together"),
        (["--data", FOLDER / "absent.csv", "--target", "kind"], "absent.csv"),
        (["--seed", "-1"], "whole number"),
        (["--out", __file__], "not a folder"),
    ],
)
def test_bad_arguments_are_refused_before_any_fit(run, capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        run("4_two_regimes", *arguments)
    assert message in capsys.readouterr().err


def test_the_simplest_true_model_wins_and_every_conic_appears(run):
    table = run("5_boundaries")
    errors = table.dropna().groupby(["case", "model"], sort=False)["error"].mean().unstack(sort=False)
    assert errors.idxmin(axis=1).tolist() == ["LDA", "GNB", "QDA"]
    assert table.loc[table["error"].isna(), "kind"].tolist() == ["line", "ellipse", "parabola", "hyperbola"]


def test_naive_bayes_has_the_logistic_form_but_not_its_solution(run):
    table = run("6_same_form")
    assert table["gap_to_sigmoid"].max() < 1e-12
    theta = table.query("correlation == 0.8").groupby("model")["theta_2"].mean()
    assert theta["LR"] == pytest.approx(-0.8 / (1 - 0.8**2), abs=0.4)
    assert theta["shared GNB"] == pytest.approx(0, abs=0.15)
    counts = table.groupby("model")["parameters"].first().to_dict()
    assert counts == {"LR": 3, "shared GNB": 7, "LDA": 8, "GNB": 9, "QDA": 11}


def test_the_worked_example_agrees_with_the_library(run):
    table = run("7_mixed_naive_bayes")
    yes = table.set_index("step")["Yes"]
    assert yes["posterior"] == pytest.approx(0.00528935, rel=1e-6)
    assert yes["NaiveBayes"] == pytest.approx(yes["posterior"], rel=1e-9)
    loss = table.query("method == 'MAP'").set_index("columns")["log_loss"]
    assert loss["both"] < loss["numbers"] < loss["text"]


def test_unlabelled_rows_help_a_true_model_and_hurt_a_false_one(run):
    error = run("8_unlabelled_rows").groupby(["data", "labelled", "rows"])["error"].mean().unstack()
    true, false = error.loc["normal classes"], error.loc["misleading clusters"]
    gain = error["labelled only"] - error["with unlabelled"]
    assert gain["normal classes", 24] > 0 > gain["misleading clusters", 6]
    assert true.loc[128].tolist() == pytest.approx([norm.cdf(-1 / 0.6)] * 2, abs=0.01)
    assert false.loc[0, "with unlabelled"] == pytest.approx(0.5, abs=0.02)


def test_sampled_digits_are_legible_but_not_real(run):
    table = run("9_sampling_digits").set_index("source")
    assert (table["read_as_meant"] > 0.9).all()
    assert table.loc["real digits", "told_apart"] == pytest.approx(0.5, abs=0.06)
    assert (table.loc[["GNB", "QDA"], "told_apart"] > 0.7).all()


def test_the_labels_should_count_for_more_where_the_model_is_wrong(run):
    loss = run("10_along_the_blend").groupby(["data", "n_train", "generative_weight"])["log_loss"].median()
    assert loss["model right", 40].is_monotonic_decreasing
    assert loss["model wrong", 1000, 0] < 0.7 * loss["model wrong", 1000, 1]
    # Under the true model the log odds are normal, with mean D²/2 and variance D².
    squared = (np.linspace(0, 1, 8) ** 2).sum()
    least = norm(squared / 2, np.sqrt(squared)).expect(lambda odds: np.logaddexp(0, -odds))
    assert loss["model right", 1000].tolist() == pytest.approx([least] * 4, abs=0.015)


def test_the_pool_comes_to_trust_the_true_model(run):
    many = run("11_pool_and_members").query("n_train == 2048").groupby(["data", "model"]).mean()
    for data, true in ("unequal spreads", "qda"), ("skewed columns", "lr"):
        assert many.loc[data, "weight"].idxmax() == true
        assert many.loc[(data, "pool"), "log_loss"] < many.loc[(data, true), "log_loss"] + 0.005
