"""One HTML page that holds a whole comparison and needs no other file."""

import base64
import html
import io
import json
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from gencls.messages import for_reader
from gencls.study.figures.estimates import estimates
from gencls.study.figures.scores import learning_curves, reliability
from gencls.study.figures.style import series_name
from gencls.study.results.display import ResultsView, html_table, number, with_error
from gencls.study.rivals.candidates import BASELINE
from gencls.text import for_html

if TYPE_CHECKING:
    from gencls.study.comparison import Comparison

ENTRIES_SHOWN = 14
MOST_RECORD_CHARACTERS = 200_000
PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{heading}</title>
<style>{css}</style>
</head>
<body><main>
<h1>{heading}</h1>
<p class="lead">{title}.</p>
<nav>{links}</nav>
{sections}
</main></body>
</html>
"""


def report_html(comparison: "Comparison") -> str:
    sections = {
        "Results": _results(comparison),
        "Calibration": _calibration(comparison),
        "Learning curves": _curves(comparison),
        "Estimates": _estimates(comparison),
        "Sampler diagnostics": _diagnostics(comparison),
        "Record": _record(comparison.record),
    }
    shown = [(name.lower().replace(" ", "-"), name, body) for name, body in sections.items() if body]
    name = comparison.record["name"]
    return PAGE.format(
        heading=for_html(f"Comparison of fits{f' on {name}' if name else ''}"),
        title=for_html(comparison.title.removeprefix(f"{name}: ")),
        css=files("gencls.study.report").joinpath("report.css").read_text(encoding="utf-8"),
        links="".join(f'<a href="#{anchor}">{name}</a>' for anchor, name, _ in shown),
        sections="\n".join(f'<section id="{a}"><h2>{name}</h2>\n{body}</section>' for a, name, body in shown),
    )


def _paragraph(text: str) -> str:
    return f"<p>{for_html(text)}</p>\n"


def _image(draw: Callable[..., Any], description: str, size: tuple[float, float] = (4.9, 3.8)) -> str:
    # Text stays text in the SVG, so the reader's fonts supply any glyph that matplotlib's lack.
    look = {"svg.fonttype": "none", "svg.hashsalt": "gencls"}
    with matplotlib.style.context(["default", look]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure, buffer = Figure(figsize=size), io.BytesIO()
        draw(ax=figure.add_subplot())
        # One pass, where a layout engine would measure everything twice and draw it twice.
        TightLayoutEngine(pad=0.5).execute(figure)
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    data = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{for_html(description)}" src="data:image/svg+xml;base64,{data}">\n'


def _panels(plot: Callable[..., Any], comparison: "Comparison", frame: pd.DataFrame, what: str) -> str:
    """A panel for each model, and one that the baselines share."""
    is_baseline = frame["method"] == BASELINE
    groups = [[model] for model in frame["model"][~is_baseline].unique()]
    groups += [frame["model"][is_baseline].unique().tolist()] if is_baseline.any() else []
    images = [
        _image(partial(plot, comparison, model=group), f"{what} of {', '.join(group)}") for group in groups
    ]
    return f'<div class="panels">{"".join(images)}</div>'


def _results(comparison: "Comparison") -> str:
    best, table = comparison.best, comparison.table
    if best is None:
        finding = "No row has a finite score."
    else:
        score = "log_density" if "log_density" in table else "log_loss"
        words = "highest held-out log density" if score == "log_density" else "lowest held-out log-loss"
        name = series_name(best["model"], best["method"], best["prior"])
        finding = f"The {words}, {with_error(best[score], best[f'{score}_se'])}, belongs to {name}."
        others = table[~table["best"]]
        if len(others):
            close = (others["difference"].abs() <= 2 * others["difference_se"]).sum()
            finding += f" Other rows within two standard errors of it: {close} of {len(others)}."
    return (
        _paragraph(finding)
        + ResultsView(table, comparison.title, comparison.notes, comparison.rank_by).html()
    )


def _calibration(comparison: "Comparison") -> str:
    if comparison.calibration is None:
        return ""
    return _paragraph(
        "Held-out predictions, in ten bins of confidence, with bins of under ten rows merged. "
        "Below the dashed line a model is overconfident. "
        "A marker's area follows its bin's share of the rows, so the small ones are noisy."
    ) + _panels(reliability, comparison, comparison.calibration, "Reliability diagram")


def _curves(comparison: "Comparison") -> str:
    if comparison.curves is None:
        return _paragraph("None were asked for. Give train_sizes, or --train-sizes, to add them.")
    return _paragraph(
        "Fits to nested subsets of each training set, scored on the same held-out rows. "
        "Bars are one standard error. Each panel has its own scale."
    ) + _panels(learning_curves, comparison, comparison.curves, "Learning curves")


def _estimates(comparison: "Comparison") -> str:
    bars = (
        " Bars are 95% posterior intervals; a point outside its bar is an estimate that the posterior "
        "does not support."
    )
    body = _paragraph("Fits to all rows." + bars * any(key[1] == "bayes" for key in comparison.fits))
    for model in dict.fromkeys(key[0] for key in comparison.fits):
        methods = [method for name, method, _ in comparison.fits if name == model]
        relative = "bayes" in methods and len(methods) > 1
        draw = partial(estimates, comparison, model=model, relative=relative, most=ENTRIES_SHOWN)
        body += f"<h3>{for_html(model)}</h3>\n"
        try:
            body += _image(draw, f"Estimates of {model} by method", (9.0, 4.4))
        except (ValueError, MemoryError) as error:  # A model too large to summarise still has its scores.
            body += _paragraph(f"Not drawn: {for_reader(error)}")
    return body if comparison.fits else ""


def _diagnostics(comparison: "Comparison") -> str:
    checks = comparison.diagnostics
    if checks is None:
        return _paragraph("No row ran chains.")
    cells = checks[["model", "method", "prior"]].assign(
        **{
            "badly mixed fits": [f"{row.badly_mixed} of {row.fits}" for row in checks.itertuples()],
            "largest R-hat": checks["r_hat"].map(number),
            "smallest ESS": checks["ess"].map(partial(number, decimals=0)),
            "divergences": checks["divergences"].astype(str),
        }
    )
    return _paragraph(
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
