"""The command, run in this process on tiny tables."""

import io
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import gencls
from gencls import priors, solvers
from gencls.cli import main
from gencls.families.coefficients import COEFFICIENT_PRIORS
from gencls.families.covariance import COVARIANCES
from gencls.fitting.routes.route import ROUTES

DIABETES = (
    "age,exercise,diabetes\n25,Low,No\n40,Medium,Yes\n35,High,No\n50,Low,Yes\n45,Medium,Yes\n60,High,No\n"
)


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The cache is a setting of the whole process, which other tests share.
    monkeypatch.setattr("gencls.compute.cache.enable_compile_cache", lambda: None)

    def run(line, *more):
        return Run(main([*line.split(), *more]), *capsys.readouterr())

    return run


@pytest.fixture
def table(run):
    """Two overlapping classes, saved as data.csv."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 2)) + np.repeat([[0], [1]], 20, axis=0), columns=["u", "v"])
    frame["kind"] = np.repeat(["a", "b"], 20)
    frame.to_csv("data.csv", index=False)
    return frame


def save(name, text):
    Path(name).write_text(text, encoding="utf-8")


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
    save("max_iter.csv", "u\n1\n")
    assert "Error: max_iter.csv has no column 'v'" in run("predict model max_iter.csv").err


def test_many_numeric_codes_can_be_levels(run):
    save("train.csv", "zip,kind\n" + "".join(f"{100 + i % 12},{'aab'[i // 12]}\n" for i in range(36)))
    assert run("fit train.csv --target kind --categorical zip --model nb -o model").status == 0
    assert gencls.load("model").levels_ == {"zip": [str(code) for code in range(100, 112)]}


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
    save("test.csv", "u,v,kind\n0,0,a\n1,1,\n\n1,1e200,b\n")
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


def test_predict_names_the_files_column_for_one_known_by_position(run):
    model = gencls.NaiveBayes(families="poisson").fit(
        np.array([[1, 2], [3, 1], [2, 5], [0, 4]]), list("aabb")
    )
    model.save("model")
    save("new.csv", "calls,visits\n1,2\n1,-2\n")
    assert "new.csv, line 3: Column 'visits' holds -2. " in run("predict model new.csv").err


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


FIT = "fit data.csv --target kind -o model --model"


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


def test_compare_does_not_write_over_its_input(run, table):
    Path("data.csv").rename("results.csv")
    assert "would replace the input" in run("compare results.csv --target kind --out .").err


def test_an_unexpected_error_shows_no_traceback(run, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("it broke\nat great length")

    monkeypatch.setattr(gencls, "compare", fail)
    failed = run("compare iris")
    assert (failed.status, failed.err.count("\n")) == (3, 1)
    assert "RuntimeError: it broke" in failed.err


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
