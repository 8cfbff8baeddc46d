"""The result of `compare`."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import RenderableType

from gencls.study.results import narrative, tables
from gencls.study.results.display import ResultsView, in_notebook, plain_text
from gencls.study.results.files import results_folder, write_results
from gencls.study.results.predictions import labels_of, predictions_table
from gencls.study.results.record import study_record
from gencls.study.running.study import Study
from gencls.text import write_text


class Comparison:
    """What `compare` returns. Print it, show it in a notebook, or `save` it.

    Attributes:
        table: A data frame with a row for each model, method and prior.
        splits: A row for each of those and each split.
        curves: A row for each of those and each training size. None without `train_sizes`.
        predictions: A row for each of those and each held-out row, with its class probabilities.
        calibration: A row for each of those and each bin of confidence. None for mixtures.
        diagnostics: The worst R-hat and ESS of each row that ran chains. None if none did.
        fits: Each gencls estimator fitted to all rows, by `(model, method, prior)`.
        classes: The labels, in the order of the columns of probabilities. None for mixtures.
        rank_by: The score that chose the best row.
        title: What was compared.
        notes: Sentences on how to read the table, and on all that was done to the data.
        record: The seed, settings, priors and versions, as JSON-ready values.
    """

    table: pd.DataFrame
    splits: pd.DataFrame
    curves: pd.DataFrame | None
    predictions: pd.DataFrame
    calibration: pd.DataFrame | None
    diagnostics: pd.DataFrame | None
    fits: dict[tuple[str, str, str], Any]
    classes: list[Any] | None
    rank_by: str
    title: str
    notes: list[str]
    record: dict[str, Any]

    def __init__(self, study: Study, notes: list[str], name: str | None = None) -> None:
        estimates, classes = tables.estimates_of(study), study.plan.data.classes
        self.table = tables.results_table(study, estimates)
        self.splits = tables.splits_table(study, estimates)
        self.curves = tables.curves_table(study)
        self.predictions, self._log_proba = predictions_table(study)
        self.calibration = tables.calibration_table(study)
        self.diagnostics = tables.diagnostics_table(study)
        self.fits = {
            record.candidate.key: record.fitted for record in study.records if record.fitted is not None
        }
        self.classes = None if classes is None else labels_of(classes)
        self.rank_by = study.scoring.rank_by
        self.title = narrative.title(study, name)
        self.notes = narrative.notes(study, self.table, notes)
        self.record = study_record(study, name, self.notes)

    @property
    def best(self) -> pd.Series | None:
        """The row with the best value of the score `rank_by`, if any is finite."""
        rows = self.table[self.table["best"]]
        return rows.iloc[0] if len(rows) else None

    def to_latex(self) -> str:
        """The table as a booktabs `tabular`, followed by its footnotes."""
        return self._view().latex()

    def save(self, directory: str | os.PathLike[str]) -> list[Path]:
        """Write the tables, record.json, report.html and its figures there. Returns the files' paths."""
        # Only a report needs matplotlib, which is slow to load.
        from gencls.study.report.gallery import Gallery
        from gencls.study.report.one_set import report_html

        folder, gallery = results_folder(directory), Gallery()
        frames = {
            "results.csv": self.table,
            "splits.csv": self.splits,
            "curves.csv": self.curves,
            "predictions.csv": self.predictions,
        }
        written = write_results(folder, frames, {"results.tex": self.to_latex()}, self.record)
        write_text(report_html(self, gallery), folder / "report.html")
        return [*written, *gallery.save(folder / "figures"), folder / "report.html"]

    def _view(self) -> ResultsView:
        return ResultsView(self.table, self.title, self.notes, self.rank_by, self.curves)

    def __rich__(self) -> RenderableType:
        return self._view()

    def __repr__(self) -> str:
        return plain_text(self._view())

    def _repr_html_(self) -> str:
        return in_notebook(self.title, self._view().html())
