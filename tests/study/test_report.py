import base64
import io
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier

from gencls import compare
from gencls.study.results.display import number, with_error

AWKWARD = "=<i>[/b] $\\x$ 5%_&"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def figure_texts(self):
        images = [base64.b64decode(found["src"].split(",")[1]) for tag, found in self.tags if tag == "img"]
        return [" ".join(ElementTree.fromstring(image).itertext()) for image in images]


@pytest.fixture(scope="module")
def result():
    X, y = load_iris(return_X_y=True)
    return compare(
        pd.DataFrame(X[:, :2], columns=[AWKWARD, "幅"]),
        np.array(["a", AWKWARD, "c"])[y],
        models={AWKWARD: "gnb"},
        baselines={"nearest": KNeighborsClassifier(1), "broken": KNeighborsClassifier(500)},
        train_sizes=[3, 30],
        name=AWKWARD,
    )


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out") / "new"
    assert sorted(result.save(folder)) == sorted(path for path in folder.rglob("*") if path.is_file())
    return folder


@pytest.mark.parametrize("width", [80, 100, 200])
def test_terminal_table_fits_and_keeps_every_number_whole(result, width):
    console = Console(file=io.StringIO(), width=width)
    console.print(result)
    shown = console.file.getvalue()
    assert max(map(len, shown.splitlines())) <= min(width, 100)
    assert any(line.startswith(AWKWARD) for line in shown.splitlines()[1:])
    assert "…" not in shown
    for row in result.table[:4].itertuples():
        assert re.search(rf"{row.accuracy:.3f} +{row.log_loss:.3f} ?± ?{row.log_loss_se:.3f}", shown)
    assert re.search(r"failed .*\[2\]", shown)
    assert "[2] Failed in 5 of 5 fits" in shown


def test_terminal_shows_the_learning_curves(result):
    shown = repr(result).partition("Log-loss by training rows (*: not every fit was ok)")[2]
    few, more = result.curves["log_loss"][:2]
    assert re.search(r"prior +3 +30\n", shown)
    assert re.search(rf"mle +none +\*{re.escape(with_error(few))} +{more:.3f}\n", shown)
    assert re.search(r"broken +baseline +none +failed +failed\n", shown)


def test_numbers_stay_short():
    assert [number(value) for value in (0.12345, 2.5e7, np.inf, np.nan)] == ["0.123", "2.5e7", "inf", "-"]
    assert with_error(1234.56, 78.9, "+") == "+1235 ± 79"


def test_csv_files_hold_the_frames(result, folder):
    for name, frame in {"results": result.table, "splits": result.splits, "curves": result.curves}.items():
        saved = pd.read_csv(folder / f"{name}.csv")
        np.testing.assert_allclose(saved["log_loss"], frame["log_loss"], rtol=1e-14)
        assert saved["model"][0] == "'" + AWKWARD
    assert json.loads((folder / "record.json").read_text()) == result.record


def test_report_is_self_contained_and_text_stays_text(folder):
    page = Page((folder / "report.html").read_text(encoding="utf-8"))
    links = [found[key] for _, found in page.tags for key in ("src", "href") if key in found]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert not {"script", "i"} & {tag for tag, _ in page.tags}
    assert AWKWARD in page.texts
    assert {"Results", "Calibration", "Learning curves", "Estimates", "Sampler diagnostics"} <= set(
        page.texts
    )
    figures = page.figure_texts()
    assert len(figures) == len(pd.read_csv(folder / "figures" / "index.csv")) == 11
    assert "Posterior sds" not in figures[-2]  # The estimates themselves come first.
    assert f"mu[{AWKWARD}, 幅]" in figures[-1]


def test_each_figure_is_saved_with_its_numbers(result, folder):
    figures = folder / "figures"
    for name in pd.read_csv(figures / "index.csv")["figure"]:
        assert (figures / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert ElementTree.parse(figures / f"{name}.svg").getroot().tag.endswith("svg")
        assert len(pd.read_csv(figures / f"{name}.csv"))
    together = pd.read_csv(figures / "learning-curves-of-accuracy.csv")
    np.testing.assert_allclose(together["accuracy"], result.curves["accuracy"])


def test_notebook_view(result):
    page = Page(result._repr_html_())
    assert sum(tag == "tr" for tag, _ in page.tags) == 2 * (len(result.table) + 1)  # Results, then curves.
    assert AWKWARD in page.texts
    assert result.title in repr(result)


def test_latex_has_a_cell_for_every_column(result):
    rows = [line for line in result.to_latex().splitlines() if line.endswith(r"\\")]
    assert len(rows) == len(result.table) + 1
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {8}
    assert sum(r"\textbf" in row for row in rows) == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(folder, tmp_path):
    shutil.copy(folder / "results.tex", tmp_path)
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{results}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout


def test_a_later_study_leaves_no_stale_curves(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (own := tmp_path / "figures" / "mine.pdf").touch()
    written = compare(load_iris().data[:, :2], n_components=1, methods="mle").save(tmp_path)
    assert sorted([*written, own]) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    assert "highest held-out log density" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_file_is_not_a_folder(result, folder):
    with pytest.raises(NotADirectoryError, match="Give a folder"):
        result.save(folder / "results.csv")
