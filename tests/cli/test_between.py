"""The blend, leave-one-out and the pool on the command line."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gencls

FIT = "fit data.csv --target kind -o m.gencls --model"


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("pool", gencls.Pool()),
        ("pool --members gnb,LDA", gencls.Pool(["gnb", "lda"])),
        ("lda --generative-weight 0", gencls.LogisticRegression()),
    ],
)
def test_fit_and_predict(run, table, options, model):
    fitted = run(f"{FIT} {options}")
    want = model.fit(table[["u", "v"]], table["kind"]).predict_proba(table[["u", "v"]])
    assert_allclose(run("predict m.gencls data.csv").rows[["p_a", "p_b"]], want, atol=1e-6)
    for name, weight in getattr(model, "weights_", {}).items():
        assert f"{name} {weight:.3f}" in fitted.out


def test_a_pool_takes_a_file_that_is_read_in_batches(run, table, monkeypatch):
    table.assign(text=["p", "q", None, "r"] * 10).to_csv("data.csv", index=False)
    run(f"{FIT} pool")
    want = run("predict m.gencls data.csv").rows
    monkeypatch.setattr("gencls.cli.fit.MOST_CELLS_AT_ONCE", 1)
    assert run(f"{FIT} pool").status == 0
    pd.testing.assert_frame_equal(run("predict m.gencls data.csv").rows, want)


def test_compare(run, table):
    options = "--model lda,pool --members gnb --method mle --generative-weight 1,0.5 --folds loo --out out"
    assert run(f"compare data.csv --target kind {options}").status == 0
    loss = pd.read_csv("out/results.csv", index_col="model")["log_loss"]
    assert loss.index.tolist() == ["lda", "lda(generative_weight=0.5)", "pool(gnb)"]
    want = gencls.leave_one_out(gencls.LDA(), table[["u", "v"]], table["kind"])
    assert loss["lda"] == pytest.approx(-want[np.arange(40), np.arange(40) // 20].mean())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{FIT} pool --method map", "members have their own"),
        (f"{FIT} pool --lam 1", "members have their own"),
        (f"{FIT} lda --members lr", "--members is for --model pool"),
        (f"{FIT} lr --generative-weight 0", "--generative-weight is for"),
        (f"{FIT} lda --generative-weight 2", "--generative-weight must be a number from 0 to 1"),
        ("compare data.csv --target kind --folds some", "neither loo nor a whole number"),
        ("verify data.csv --target kind --model pool", "through its members"),
    ],
)
def test_refusals(run, table, line, message):
    found = run(line)
    assert found.status != 0
    assert message in " ".join(found.err.split())
