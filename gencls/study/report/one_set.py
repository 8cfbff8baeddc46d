"""The report of a comparison on one data set."""

import html
import json
from functools import partial
from typing import TYPE_CHECKING, Any

from gencls.study.figures.learning import SCORE_NAMES
from gencls.study.figures.style import series_name
from gencls.study.report import panels
from gencls.study.report.gallery import Gallery
from gencls.study.report.page import page, paragraph
from gencls.study.results.display import ResultsView, html_table, number, with_error
from gencls.study.scoring.scorers import LOSSES
from gencls.text import for_html

if TYPE_CHECKING:
    from gencls.study.comparison import Comparison

MOST_RECORD_CHARACTERS = 200_000


def report_html(comparison: "Comparison", gallery: Gallery) -> str:
    sections = {
        "Results": _results(comparison),
        "Learning curves": panels.learning(comparison, gallery),
        "Calibration": panels.calibration(comparison, gallery),
        "By class": panels.by_class(comparison, gallery),
        "Estimates": panels.estimates(comparison, gallery),
        "Sampler diagnostics": _diagnostics(comparison),
        "Record": _record(comparison.record),
    }
    name = comparison.record["name"]
    heading = f"Comparison of fits{f' on {name}' if name else ''}"
    return page(heading, comparison.title.removeprefix(f"{name}: "), sections)


def _results(comparison: "Comparison") -> str:
    view = ResultsView(comparison.table, comparison.title, comparison.notes, comparison.rank_by)
    return paragraph(_finding(comparison)) + view.html()


def _finding(comparison: "Comparison") -> str:
    best, score = comparison.best, comparison.rank_by
    if best is None:
        return "No row has a finite score."
    words = SCORE_NAMES.get(score, f"Held-out {score}").removesuffix(" per row")
    value = with_error(best[score], best.get(f"{score}_se", float("nan")))
    finding = (
        f"The {'lowest' if score in LOSSES else 'highest'} {words[0].lower()}{words[1:]}, {value}, "
        f"belongs to {series_name(best['model'], best['method'], best['prior'])}."
    )
    if best["status"] != "ok":
        finding += f" That row's status is “{best['status']}”, so read its note before you rely on it."
    others = comparison.table[~comparison.table["best"]]
    if others["difference_se"].notna().any():
        close = (others["difference"].abs() <= 2 * others["difference_se"]).sum()
        finding += f" Other rows within two standard errors of it: {close} of {len(others)}."
    return finding


def _diagnostics(comparison: "Comparison") -> str:
    checks = comparison.diagnostics
    if checks is None:
        return paragraph("No row ran chains.")
    cells = checks[["model", "method", "prior"]].assign(
        **{
            "badly mixed fits": [f"{row.badly_mixed} of {row.fits}" for row in checks.itertuples()],
            "largest R-hat": checks["r_hat"].map(number),
            "smallest ESS": checks["ess"].map(partial(number, decimals=0)),
            "divergences": checks["divergences"].astype(str),
        }
    )
    return paragraph(
        "The worst value over all parameters, over the splits and the fit to all rows. "
        "Well-mixed chains have an R-hat near 1, hundreds of effective draws and no divergence."
    ) + html_table(cells)


def _record(record: dict[str, Any]) -> str:
    facts = {
        "Seed": record["random_state"],
        "Data fingerprint": record["data"]["fingerprint"],
        "Versions": ", ".join(f"{name} {version}" for name, version in record["versions"].items()),
    }
    listing = "".join(f"<dt>{name}</dt><dd>{for_html(value)}</dd>" for name, value in facts.items())
    settings = html.escape(json.dumps(record["rows"], indent=2))
    if len(settings) > MOST_RECORD_CHARACTERS:  # A prior may hold numbers for each of very many columns.
        settings = "They are too long for this page, and are in record.json."
    details = f"<details><summary>Each row's settings and prior</summary><pre>{settings}</pre></details>"
    return f"<dl>{listing}</dl>\n{details}"
