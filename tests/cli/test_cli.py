"""What all commands share: help, options, warnings and errors."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import gencls
from gencls import priors, solvers
from gencls.families.coefficients import COEFFICIENT_PRIORS
from gencls.families.covariance import COVARIANCES
from gencls.fitting.routes.route import ROUTES

FIT = "fit data.csv --target kind -o model --model"


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from gencls.cli import main\n"
        "for command in 'compare verify fit predict sample'.split(): main([command, '--help'])\n"
        "assert not {'jax', 'numpy', 'pandas', 'sklearn'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Examples:") == 5


def test_the_module_runs_and_reports_its_status():
    done = subprocess.run([sys.executable, "-m", "gencls", "fit"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "DATA" in done.stderr


def test_the_version_is_the_package_s(run):
    assert run("--version").out.split() == ["gencls", gencls.__version__]


def test_labels_stay_text(run, table):
    table.replace({"a": "=1+1", "b": "[red]\x1b[2J"}).to_csv("data.csv", index=False)
    fitted = run("fit data.csv --target kind --model lda -o model")
    assert r"[red]\x1b[2J" in fitted.out
    assert "\x1b" not in fitted.out
    assert run("predict model data.csv -o out.csv").out == ""
    assert set(pd.read_csv("out.csv")["predicted"]) == {"'=1+1", "[red]\x1b[2J"}


def test_warnings_are_plain_lines_on_stderr(run, table):
    table.assign(id=range(40)).to_csv("data.csv", index=False)
    fitted = run("fit data.csv --target kind --model lda -o model")
    assert fitted.status == 0
    assert fitted.err.startswith("Warning: Column 'id' looks like an ID")


def test_remedies_name_options_and_leave_the_users_words_alone(run, table):
    table.assign(kind=["n_components"] + ["b"] * 39).to_csv("data.csv", index=False)
    warned = run("fit data.csv --target kind --model gnb -o model").err
    assert "class 'n_components'" in warned
    assert "Use --method map or bayes" in warned
    Path("max_iter.csv").write_text("u\n1\n")
    assert "Error: max_iter.csv has no column 'v'" in run("predict model max_iter.csv").err


def test_options_take_whatever_the_library_lists(run, table, monkeypatch):
    monkeypatch.setitem(ROUTES, "chained", type(ROUTES["nuts"])(solvers.NUTS(target_accept=0.7)))
    monkeypatch.setitem(COVARIANCES, "round", replace(COVARIANCES["spherical"], name="round"))
    monkeypatch.setitem(COEFFICIENT_PRIORS, "shrunk", COEFFICIENT_PRIORS["gaussian"])
    asked = []

    def record(*arguments, **settings):
        asked.append(settings)
        raise ValueError("That is far enough.")

    for name in "compare", "LogisticRegression", "GaussianMixture":
        monkeypatch.setattr(gencls, name, record)
    chains, expected = "--warmup 7 --draws 8 --chains 2", solvers.NUTS(7, 8, 2, target_accept=0.7)
    run(f"{FIT} lr --method bayes --solver chained {chains} --prior shrunk --lam 3")
    run(f"{FIT} gmm --components 2 --covariance-type round")
    run(f"compare data.csv --target kind --sampler chained {chains} --prior shrunk --lam 1,2")
    logistic, mixture, study = asked
    assert (logistic["solver"], logistic["prior"]) == (expected, priors.Gaussian(3))
    assert mixture["covariance_type"] == "round"
    assert (study["sampler"], study["priors"]) == (expected, [priors.Gaussian(1), priors.Gaussian(2)])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare irises", "neither a file nor a bundled set (iris, wine"),
        ("compare data.csv", "--target; data.csv has 'u', 'v', 'kind'"),
        ("compare data.csv --target kin", "did you mean 'kind'?"),
        ("compare data.csv --target kind --drop u,v", "no column left"),
        ("compare iris --sheet one", "--sheet is for files"),
        ("compare iris --model svm", "--model cannot be 'svm'; choose from lr, lda"),
        ("compare iris --lam 0,5", "decimal point"),
        ("compare iris --lam big", "--lam takes numbers"),
        ("compare iris --prior conjugate --lam 1", "add gaussian to --prior"),
        ("compare iris --folds 1", "--folds"),
        ("compare iris --out data.csv", "is a file"),
        ("compare iris --flods 3", "No such option"),
        (f"{FIT} lda --lam 1", "no effect on the MLE"),
        (f"{FIT} lda --steps 5", "name the --solver"),
        (f"{FIT} lda --solver lbfgs --chains 2", "--chains is not a setting of the solver lbfgs"),
        (f"{FIT} lda --components 2", "--components is for --model gmm or mda"),
        ("fit penguins --model lr -o model", "row 4: column 'bill_length_mm' has no value"),
        (f"{FIT} gmm", "--components"),
        (f"{FIT} lda --n-init 2", "--n-init is for --model gmm"),
        (f"{FIT} nb --family poisson", "as in visits=poisson"),
        (f"{FIT} lda --weight v", "line 2: the weight in column 'v' is negative"),
        ("fit data.csv --target kind --model lda -o ./data.csv", "would replace the input"),
        ("fit iris --model lda -o nowhere/model", "the folder nowhere does not exist"),
        ("predict model data.csv -o data.csv", "would replace the input"),
        ("predict model data.csv -o out.xlsx", "end its name in .csv"),
        ("predict data.csv data.csv", "data.csv"),
        ("sample absent", "absent"),
        ("verify iris --solver adam --method bayes", "choose hmc, nuts, svi, laplace"),
        (f"{FIT} lda --method map --lam -1", "Error: --lam must be a finite"),
        (f"{FIT} lda --solver lbfgs --steps 0", "Error: --steps must be a whole number"),
        (f"{FIT} lr --solver em", "--solver em cannot fit"),
        (f"{FIT} lr --solver nuts --draws 50", "This --solver cannot fit"),
        (f"{FIT} lr --method map --prior conjugate", "Use --prior gaussian."),
        (f"{FIT} gmm --components 41", "--components 41 needs at least as many rows, and the data has 40."),
        (f"{FIT} nb --family v=poisson", "data.csv, line 2: Column 'v' holds -0.132105. "),
        ("compare iris --folds 51", "--folds 51 is more than"),
        ("compare iris --folds 3 --test iris", "Give --folds or --test, not both"),
        ("compare iris --method mle --sampler svi", "--sampler is for posteriors"),
        ("compare iris --sampler em", "--sampler cannot be 'em'; choose from "),
        ("compare iris --train-sizes 500", "--train-sizes asks for 500 rows"),
        ("verify iris --solver em", "--solver cannot be 'em'; choose from lbfgs"),
        (f"{FIT} nb --family v=lam", "--family for 'v' must be one of"),
        (f"{FIT} lda --method bayes --lam 0", "--lam 0 is a flat prior"),
        ("sample data.csv", "Such files come from `gencls fit`."),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, table, line, message):
    before = Path("data.csv").read_bytes()
    failed = run(line)
    assert (failed.status, failed.out, failed.err.count("\n")) == (2, "", 1)
    assert failed.err.startswith("Error: ")
    assert message in failed.err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"data.csv": before}


def test_an_unexpected_error_shows_no_traceback(run, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("it broke\nat great length")

    monkeypatch.setattr(gencls, "compare", fail)
    failed = run("compare iris")
    assert (failed.status, failed.err.count("\n")) == (3, 1)
    assert "RuntimeError: it broke" in failed.err
