"""The README and the manual: their code runs, their commands parse and their links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import typer.main
from packaging.requirements import Requirement
from packaging.version import Version

from gencls.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[] if page.parent == ROOT else pytest.mark.slow)
        for page in PAGES
        if blocks(page, "python")
    ],
)
@pytest.mark.filterwarnings("ignore:Passing a dict or None as alias_mapping")  # ArviZ 0.23 does, to plot.
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    plt.close("all")


def test_the_commands_use_flags_that_exist():
    scripts = [block.replace("\\\n", "") for page in PAGES for block in blocks(page, "sh")]
    lines = [line for script in scripts for line in script.splitlines()]
    commands = [found[1] for line in lines if (found := re.search(r"(?:^|bin/)gencls (.*)", line))]
    assert len(commands) >= 5
    for command in commands:
        name, *arguments = shlex.split(command, comments=True)
        typer.main.get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text("utf-8")] == []


def test_every_lower_bound_is_the_oldest_version_that_ci_tests():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pins = re.findall(r"^([\w.-]+)==(\S+)", (ROOT / ".ci/oldest.txt").read_text("utf-8"), re.MULTILINE)
    extras = project["optional-dependencies"]
    for requirement in map(Requirement, project["dependencies"] + extras["excel"] + extras["parquet"]):
        (bound,) = requirement.specifier
        assert Version(bound.version) == min(Version(pin) for name, pin in pins if name == requirement.name)
