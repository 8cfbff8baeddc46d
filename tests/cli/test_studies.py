"""`gencls compare` with groups, scorers and several data sets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gencls

QUICK = "--model lda --method mle --folds 2"


def test_a_column_of_groups_is_no_feature(run, table):
    groups = [f"{row // 4:03}" for row in range(40)]
    table.assign(site=groups).to_csv("sites.csv", index=False)
    done = run(f"compare sites.csv --target kind --group site --rank-by roc_auc {QUICK} --out out")
    assert done.status == 0, done.err
    expected = gencls.compare(
        table[["u", "v"]],
        table["kind"],
        groups=groups,
        models="lda",
        methods="mle",
        folds=2,
        rank_by="roc_auc",
    )
    assert_allclose(pd.read_csv("out/results.csv")["roc_auc"], expected.table["roc_auc"])
    kept = pd.read_csv("out/predictions.csv")
    assert_allclose(kept["p_b"], expected.predictions["p_b"])
    assert (kept.groupby("group")["fold"].nunique() == 1).all()


def test_several_sets_with_one_that_fails(run, table):
    table.rename(columns={"kind": "sort"}).assign(id=np.arange(40)).to_csv("other.csv", index=False)
    table.assign(kind="a").to_csv("flat.csv", index=False)
    line = "compare iris data.csv flat.csv other.csv --target kind --target kind --target sort --drop id"
    done = run(f"{line} --model lda,gnb --method mle --folds 2 --scoring f1_macro --out out")
    assert done.status == 1
    assert "flat.csv failed" in done.out
    results = pd.read_csv("out/results.csv").set_index("data")
    assert results["status"].groupby("data", sort=False).first().tolist() == ["ok", "ok", "failed", "ok"]
    assert_allclose(results.loc["other.csv", "f1_macro"], results.loc["data.csv", "f1_macro"])
    assert pd.read_csv("out/ranks.csv")["mean_rank"].sum() == pytest.approx(3)


def test_an_interruption_shows_the_finished_sets(run, table, monkeypatch):
    compare = gencls.compare

    def until_wine(**arguments):
        if arguments["name"] == "wine":
            raise KeyboardInterrupt
        return compare(**arguments)

    monkeypatch.setattr(gencls, "compare", until_wine)
    done = run(f"compare iris wine {QUICK}")
    assert done.status == 130
    assert "Not finished, so not ranked: wine" in done.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("data.csv --target kind --group kind", "cannot also hold the groups"),
        ("data.csv --target kind --group holes", "holes"),
        ("holes.csv --target kind --group site", "holes.csv, line 5: --group has no value"),
        ("data.csv --target kind --scoring auc", "--scoring auc is neither"),
        ("iris data.csv ./data.csv --target kind", "given twice"),
        ("iris data.csv --target kind --target sort", "2 times for 1 file"),
        ("iris data.csv --target kind --drop idd", "no data set has"),
        ("iris data.csv --target kind --test data.csv", "--test goes with one"),
        ("predictions.csv --target kind --out .", "would replace the input"),
    ],
)
def test_refusals(run, table, line, message):
    table.assign(site=[None if row == 3 else row % 5 for row in range(40)]).to_csv("holes.csv", index=False)
    Path("predictions.csv").write_text(Path("data.csv").read_text())
    done = run(f"compare {line} {QUICK}")
    assert done.status != 0
    assert message in done.err


def test_a_file_that_cannot_be_read_loses_no_other_set(run):
    Path("empty.csv").touch()
    done = run(f"compare empty.csv iris --target kind --drop id {QUICK}")
    assert done.status == 1
    assert "Leaving out empty.csv" in done.err
    assert "on 1 of 2 data sets" in done.out
