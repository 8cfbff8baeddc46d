"""The result of `compare_many`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import RenderableType

from gencls.study.comparison import Comparison
from gencls.study.results.across_sets import AcrossSetsView, score_grid
from gencls.study.results.display import heading, in_notebook, plain_text
from gencls.study.results.files import results_folder, write_results
from gencls.study.results.ranks import RankTest, mean_ranks, rank_test, ranks_within_sets, verdict
from gencls.study.results.tables import KEYS
from gencls.study.scoring.scorers import LOSSES
from gencls.text import file_stem, write_text


class MultiComparison:
    """What `compare_many` returns. Print it, show it in a notebook, or `save` it.

    Attributes:
        table: Every set's table, with the set's name in the column `data`.
        ranks: The `mean_rank` of each model, method and prior over the sets, best first.
        test: Whether the mean ranks differ. None with under two sets or two rows.
        comparisons: Each set's `Comparison`, by name.
        failures: Why a set has no scores, by name. Such a set is not ranked.
        unfinished: The sets that an interruption left undone.
        rank_by: The score that was ranked.
        title: What was compared.
        notes: Sentences on how to read the ranks, and on what they leave out.
        record: The test, and each set's seed and fingerprint, as JSON-ready values.
    """

    table: pd.DataFrame
    ranks: pd.DataFrame
    test: RankTest | None
    comparisons: dict[str, Comparison]
    failures: dict[str, str]
    unfinished: list[str]
    rank_by: str
    title: str
    notes: list[str]
    record: dict[str, Any]

    def __init__(
        self, names: Sequence[str], comparisons: dict[str, Comparison], failures: dict[str, str]
    ) -> None:
        ranked = [one for name, one in comparisons.items() if name not in failures]
        score = ranked[0].rank_by
        within = ranks_within_sets([one.table for one in ranked], score)
        self.table = _table(names, comparisons, failures)
        self.ranks = mean_ranks(within)
        self.test = rank_test(within)
        self.comparisons, self.failures = dict(comparisons), dict(failures)
        self.unfinished = [name for name in names if name not in comparisons and name not in failures]
        self.rank_by = score
        counts = f"{len(ranked)} of {len(names)}" if len(ranked) < len(names) else len(names)
        self.title = f"Held-out {heading(score)} on {counts} data set{'s' * (len(names) > 1)}"
        self.notes = self._notes()
        self.record = self._record(names)

    def to_latex(self) -> str:
        """The scores and mean ranks as booktabs tables, followed by the notes."""
        return self._view().latex()

    def save(self, directory: str | os.PathLike[str]) -> list[Path]:
        """Write the tables, report.html and its figure there, and each set's results under `sets`."""
        folder = results_folder(directory)
        of_sets = [path for name in self.comparisons for path in save_set(self, name, folder)]
        return of_sets + save_summary(self, folder)

    def _notes(self) -> list[str]:
        table = self.table[~self.table["data"].isin(self.failures)]
        is_ranked = table.set_index(KEYS).index.isin(self.ranks.set_index(KEYS).index)
        statuses = set(self.table["status"])
        left_out = ", ".join(table["model"][~is_ranked].unique())
        notes = {
            verdict(self.test): True,
            f"{'Lower' if self.rank_by in LOSSES else 'Higher'} is better, and rank 1 is the best. "
            "± is one standard error within a set.": True,
            "*: not every fit was ok; the set's own table says why.": bool(statuses - {"ok", "failed"}),
            "A row with no score ranks last on that set.": table[self.rank_by][is_ranked].isna().any(),
            f"Rows that did not run on every set are not ranked: some or all of {left_out}.": bool(left_out),
            f"Not finished, so not ranked: {', '.join(self.unfinished)}.": bool(self.unfinished),
        }
        failed = [f"{name} failed, and is not ranked: {why}" for name, why in self.failures.items()]
        return [note for note, applies in notes.items() if applies] + failed

    def _record(self, names: Sequence[str]) -> dict[str, Any]:
        sets: dict[str, Any] = {}
        stems: list[str] = []
        for name in names:
            stems.append(file_stem(name, stems))
            sets[name] = {"failure": self.failures.get(name), "unfinished": name in self.unfinished}
            if name in self.comparisons:
                own = self.comparisons[name].record
                sets[name] |= {"folder": f"sets/{stems[-1]}", **{k: own[k] for k in ("random_state", "data")}}
        test = self.test and {
            key: None if pd.isna(value) else value for key, value in vars(self.test).items()
        }
        versions = next(iter(self.comparisons.values())).record["versions"]
        return {
            "rank_by": self.rank_by,
            "test": test,
            "sets": sets,
            "notes": self.notes,
            "versions": versions,
        }

    def _view(self) -> AcrossSetsView:
        scored = self.table[~self.table["data"].isin(self.failures)]  # The notes tell of the rest.
        return AcrossSetsView(score_grid(scored, self.ranks, self.rank_by), self.title, self.notes)

    def __rich__(self) -> RenderableType:
        return self._view()

    def __repr__(self) -> str:
        return plain_text(self._view())

    def _repr_html_(self) -> str:
        return in_notebook(self.title, self._view().html())


def _table(
    names: Sequence[str], comparisons: dict[str, Comparison], failures: dict[str, str]
) -> pd.DataFrame:
    keys = pd.concat([one.table[KEYS] for one in comparisons.values()]).drop_duplicates()
    tables = {name: keys.assign(best=False, status="failed", note=why) for name, why in failures.items()}
    tables |= {name: one.table for name, one in comparisons.items()}
    table = pd.concat([tables[name].assign(data=name) for name in names if name in tables], ignore_index=True)
    return table[["data", *dict.fromkeys(name for one in comparisons.values() for name in one.table)]]


def save_set(study: MultiComparison, name: str, folder: Path) -> list[Path]:
    return study.comparisons[name].save(folder / study.record["sets"][name]["folder"])


def save_summary(study: MultiComparison, folder: Path) -> list[Path]:
    # Only a report needs matplotlib, which is slow to load.
    from gencls.study.report.gallery import Gallery
    from gencls.study.report.many_sets import report_html

    frames: dict[str, pd.DataFrame | None] = {"results.csv": study.table, "ranks.csv": study.ranks}
    written, gallery = (
        write_results(folder, frames, {"results.tex": study.to_latex()}, study.record),
        Gallery(),
    )
    write_text(report_html(study, study._view(), gallery), folder / "report.html")
    return [*written, *gallery.save(folder / "figures"), folder / "report.html"]
