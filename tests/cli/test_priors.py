"""Logistic regression's priors on the command line."""

import numpyro.distributions as dist
import pytest

import gencls
from gencls import priors

FIT = "fit iris --model lr --method map -o m.gencls"
WIDTH = "petal width (cm)"


@pytest.mark.parametrize(
    ("options", "prior", "shown"),
    [
        ("evidence --standardize numeric", priors.Gaussian("evidence", "numeric"), "chosen by the evidence"),
        ("lasso --lam 3 --ridge 1 --standardize none", priors.Lasso(3, 1, False), "of 12 are not zero"),
    ],
)
def test_options_become_the_prior(run, options, prior, shown):
    done = run(f"{FIT} --prior {options}")
    assert (done.status, gencls.load("m.gencls").prior) == (0, prior)
    assert shown in done.out


def test_distributions_are_read_by_name_and_number(run):
    line = f"{FIT} --prior independent --intercept Normal(0,10) --distribution StudentT(3,scale=2)"
    assert run(line, "--distribution", f"{WIDTH}=Normal(loc=1, scale=0.5)").status == 0
    expected = priors.Independent(dist.StudentT(3, 0, 2), {WIDTH: dist.Normal(1, 0.5)}, dist.Normal(0, 10))
    assert gencls.load("m.gencls").prior == expected


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--prior horseshoe", "serves only --method bayes"),
        ("--prior jeffreys --lam 1", "omit it or --prior jeffreys"),
        ("--prior gaussian --ridge 1", "--ridge is not a setting of the prior gaussian"),
        ("--prior independent --distribution print(1)", "one of NumPyro's distributions"),
        ("--prior independent --distribution Normal(0,a)", "cannot be 'Normal(0,a)'"),
        ("--prior independent --distribution Normal(0,-1)", "cannot be 'Normal(0,-1)'"),
        ("--prior independent --distribution age=Normal(0,1)", "names the column 'age'"),
    ],
)
def test_refusals(run, options, reason):
    done = run(f"{FIT} {options}")
    assert done.status == 2
    assert reason in " ".join(done.err.split())


def test_compare_sweeps_the_lasso_and_verify_has_its_witness(run):
    done = run("compare iris --model lr --method map --prior lasso --lam 3,1 --ridge 0.5 --folds 2")
    assert done.status == 0
    assert "Lasso(3, ridge=0.5)" in done.out
    assert "Lasso(1, ridge=0.5)" in done.out
    done = run("verify iris --prior lasso")
    assert done.status == 0
    assert "kkt" in done.out
