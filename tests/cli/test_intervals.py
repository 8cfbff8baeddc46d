"""`gencls predict --interval`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit


@pytest.fixture(autouse=True)
def _tables(run):
    cells = ["no,ill"] * 10 + ["no,well"] * 30 + ["yes,ill"] * 18 + ["yes,well"] * 12
    Path("data.csv").write_text("\n".join(["exposed,state", *cells]))
    Path("apart.csv").write_text("\n".join(["exposed,state", *cells[:58]]))


@pytest.mark.parametrize("model", ["lr", "nb"])
def test_the_bounds_of_a_two_by_two_table(run, model):
    assert run(f"fit data.csv --target state --model {model} --method mle -o m.gencls").status == 0
    assert run("predict m.gencls data.csv --interval 0.9 -o out.csv").status == 0
    found = pd.read_csv("out.csv").iloc[[0, -1]]
    assert ",".join(found) == "predicted,p_ill,p_well,lower_ill,upper_ill,lower_well,upper_well"
    errors = np.sqrt([1 / 10 + 1 / 30, 1 / 18 + 1 / 12])
    expected = expit(stats.norm.interval(0.9, np.log([10 / 30, 18 / 12]), errors))
    assert_allclose(found[["lower_ill", "upper_ill"]].T, expected, atol=1e-6)
    assert_allclose(found[["upper_well", "lower_well"]].T, 1 - expected, atol=1e-6)


def test_refusals_are_in_the_command_s_terms_and_write_nothing(run):
    run("fit apart.csv --target state --model lr --method mle -o m.gencls")
    for level, reason in ("95", "--interval must be between 0 and 1"), ("0.95", "Use --method map or bayes"):
        failed = run(f"predict m.gencls data.csv --interval {level} -o out.csv")
        assert failed.status == 2
        assert reason in failed.err
    assert not Path("out.csv").exists()
