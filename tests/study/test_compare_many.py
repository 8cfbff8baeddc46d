import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyClassifier

from gencls import compare, compare_many, plots
from gencls.study.results.ranks import RankTest, level_groups, rank_test, ranks_within_sets

SETTINGS = {"models": ["lda", "qda", "gnb"], "methods": "mle", "folds": 3}
QUICK = SETTINGS | {"models": ["lda"]}


def made(seed, n=90):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    return rng.normal(size=(n, 2)) @ rng.normal(size=(2, 2)) * (1 + seed * y[:, None] / 4) + y[:, None], y


SETS = {f"set {seed}": made(seed) for seed in range(4)}


def test_each_set_is_as_if_alone_and_the_ranks_are_of_its_scores():
    groups = np.arange(90) // 3
    sets = SETS | {"grouped": {"X": made(5)[0], "y": made(5)[1], "groups": groups}}
    study = compare_many(sets, **SETTINGS, rank_by="roc_auc")
    alone = {name: compare(*data, **SETTINGS, rank_by="roc_auc").table for name, data in SETS.items()}
    alone["grouped"] = compare(*made(5), **SETTINGS, rank_by="roc_auc", groups=groups).table
    expected = pd.concat(alone, names=["data"]).reset_index("data").reset_index(drop=True)
    assert_frame_equal(study.table.drop(columns="seconds"), expected.drop(columns="seconds"))
    areas = expected.pivot(index="data", columns="model", values="roc_auc").round(10)
    means = areas.rank(axis=1, ascending=False).mean()
    assert_allclose(study.ranks["mean_rank"], means[study.ranks["model"]])
    assert study.ranks["mean_rank"].is_monotonic_increasing
    assert study.test.n_sets == 5
    assert r"\textbf{" in study.to_latex()
    assert "Friedman" in repr(study)

    drawn = plots.critical_difference(study, ax=Figure().add_subplot())
    assert [line.get_xdata()[0] for line in drawn.lines[:3]] == study.ranks["mean_rank"].tolist()
    assert_allclose(plots.numbers(drawn)["critical_difference"], 2.343 * np.sqrt(12 / 30), rtol=1e-3)


def test_friedmans_statistic_and_the_critical_difference():
    ranks = pd.DataFrame(np.random.default_rng(0).permuted(np.tile([[1.0], [2], [3], [4]], 14), axis=0))
    found = rank_test(ranks)
    assert found.statistic == pytest.approx(12 * 14 / 20 * ((ranks.mean(axis=1) ** 2).sum() - 25))
    assert round(found.critical_difference, 2) == 1.25  # Demšar (2006), section 3.2.2.
    assert rank_test(0 * ranks + 2.5).p_value == 1


def test_two_rows_get_a_sign_test_that_leaves_out_ties():
    first = np.array([1.0] * 8 + [2, 1.5])
    found = rank_test(pd.DataFrame([first, 3 - first]))
    assert (found.name, found.statistic) == ("sign", 8)
    assert found.p_value == pytest.approx(2 * (1 + 9) / 2**9)


def test_bars_join_the_longest_runs_within_the_critical_difference():
    ranks = np.array([1.0, 1.5, 2.25, 2.4, 4.0])
    assert level_groups(ranks, RankTest("Friedman", 20, 0.001, 1.0, 20)) == [(0, 1), (1, 3)]
    assert level_groups(ranks, RankTest("Friedman", 2, 0.4, 1.0, 20)) == [(0, 4)]


def test_rounding_makes_no_rank_and_no_score_ranks_last():
    table = pd.DataFrame({"model": list("abcd"), "method": "mle", "prior": "none"})
    tables = [
        table.assign(accuracy=[0.1 + 0.2, 0.3, np.nan, 0.9]),
        table[:3].assign(accuracy=[0.5, 0.6, 0.7]),
    ]
    assert ranks_within_sets(tables, "accuracy").to_numpy().T.tolist() == [[1.5, 1.5, 3], [3, 2, 1]]


def test_a_failed_set_loses_no_other_and_names_stay_text(tmp_path):
    name = "=<b>../a_b</b>"
    sets = {name: SETS["set 0"], "one class": (made(0)[0], np.zeros(90)), "model": SETS["set 1"]}
    with pytest.warns(UserWarning, match="'one class' failed"):
        study = compare_many(sets, **QUICK | {"baselines": [DummyClassifier()]})
    assert (list(study.failures), list(study.comparisons)) == (["one class"], [name, "model"])
    assert study.table.groupby("data", sort=False)["status"].first().tolist() == ["ok", "failed", "ok"]
    assert study.test.n_sets == 2
    written = study.save(tmp_path)
    assert sorted(written) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    assert sorted(path.name for path in (tmp_path / "sets").iterdir()) == ["b-a-b-b", "model"]
    assert pd.read_csv(tmp_path / "results.csv")["data"][0] == f"'{name}"
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert r"a\_b" in (tmp_path / "results.tex").read_text()
    assert (tmp_path / "figures" / "critical-difference.pdf").read_bytes().startswith(b"%PDF")


class Interrupting(DummyClassifier):
    def fit(self, X, y):
        if len(y) > 100:
            raise KeyboardInterrupt
        return super().fit(X, y)


def test_an_interrupted_run_keeps_its_finished_sets(tmp_path):
    sets = {"first": made(0), "long": made(1, 300), "last": made(2)}
    with pytest.warns(UserWarning, match="Interrupted"):
        study = compare_many(sets, **QUICK, baselines=[Interrupting()], out=tmp_path)
    assert study.unfinished == ["long", "last"]
    assert set(pd.read_csv(tmp_path / "results.csv")["data"]) == {"first"}
    assert len(pd.read_csv(tmp_path / "sets" / "first" / "predictions.csv")) == 2 * 90
    assert json.loads((tmp_path / "record.json").read_text())["sets"]["last"]["unfinished"]
    with pytest.raises(KeyboardInterrupt):
        compare_many({"long": sets["long"]}, **QUICK, baselines=[Interrupting()])


def test_a_folder_that_cannot_be_written_loses_no_result(tmp_path):
    (tmp_path / "sets").write_text("in the way")
    with pytest.warns(UserWarning, match="not all saved"):
        study = compare_many(SETS, **QUICK, out=tmp_path)
    assert list(study.comparisons) == list(SETS)


def test_rows_that_only_some_sets_have_are_not_ranked():
    sets = {"a": made(0), "b": {"X": made(1)[0], "y": made(1)[1], "models": ["lda", "gnb"]}}
    study = compare_many(sets, **SETTINGS)
    assert sorted(study.ranks["model"]) == ["gnb", "lda"]
    assert study.ranks["mean_rank"].sum() == 3
    assert any("qda" in note for note in study.notes)


@pytest.mark.parametrize(
    ("sets", "settings", "message"),
    [
        ([made(0)], {}, "dict of data sets"),
        ({"a": made(0)[0]}, {}, r"must be \(X, y\)"),
        (SETS, {"groups": np.arange(90)}, "belongs to one set"),
        ({"a": {"X": made(0)[0], "rank_by": "brier"}}, {}, "same for every set"),
        (SETS, {"fold": 3}, "no argument 'fold'"),
        (SETS, {"models": ["ldaa"]}, "ldaa"),
        (
            {"a": (made(0)[0], np.zeros(90)), "b": (made(0)[0], [0, 1])},
            {},
            "Every data set failed. a: .* b: ",
        ),
    ],
)
def test_refusals(sets, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare_many(sets, **settings)
