"""A fit's parameters as a table."""

from dataclasses import replace
from html import escape
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gencls.compute.memory import require_memory
from gencls.exceptions import warn
from gencls.families.family import Axes
from gencls.fitted.fit import Fitted
from gencls.inference.curvature import MOST_DENSE_PARAMETERS
from gencls.messages import Wording, say

TAILS = np.array([0.025, 0.975])
COLUMNS = ["estimate", "std_error", "lower", "upper"]
NUMBERS_PER_ROW = 60  # Most of that room goes to its labels.


def summary(fitted: Fitted) -> pd.DataFrame:
    params = fitted.model.publish(fitted.params, fitted.schema)
    n_rows = sum(value.size for value in params.values())
    remedy = Wording("Read them from params_.", "Omit --summary.")
    require_memory(NUMBERS_PER_ROW * n_rows, f"A summary of {n_rows:,} parameters", remedy)
    is_twin = np.isnan(fitted.result.report.log_likelihood)  # Converted, not fitted, so it has no errors.
    if not (fitted.method == "bayes" or fitted.standard_errors or fitted.result.report.degenerate or is_twin):
        template = (
            "This fit has no standard errors: its objective is flat in some direction, it has over {:,} "
            "parameters, or its rows were let go{}. {method} gives posterior intervals."
        )
        when = Wording(" before summary() was first called", "")
        warn(say(template, MOST_DENSE_PARAMETERS, when, method="bayes"))
    parts, draws = [], fitted.public_draws() if fitted.method == "bayes" else {}
    for name, axes in fitted.axes.items():
        values = np.stack(
            [np.ravel(column) for column in _columns(fitted, name, params[name], draws.get(name))], 1
        )
        table = pd.DataFrame(values, _index(name, axes), COLUMNS)
        if "feature_2" in axes:  # A symmetric matrix needs only one triangle.
            table = table[np.triu(np.ones(params[name].shape, bool)).ravel()]
        parts.append(table)
    table = pd.concat(parts)
    # Levels in order of appearance keep the index sorted, which pandas wants for lookups.
    codes, levels = zip(*(pd.factorize(table.index.get_level_values(n)) for n in range(3)), strict=True)
    return table.set_axis(pd.MultiIndex(levels, codes, names=table.index.names))


def summary_without_errors(fitted: Fitted) -> pd.DataFrame:
    """A point estimate's take seconds."""
    params = fitted.model.publish(fitted.params, fitted.schema)
    return summary(replace(fitted, known_errors={name: np.nan * value for name, value in params.items()}))


def _columns(
    fitted: Fitted, name: str, estimate: np.ndarray, draws: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    if draws is not None:
        return estimate, draws.std((0, 1), ddof=1), *np.quantile(draws, TAILS, (0, 1))
    error = fitted.standard_errors.get(name, np.full(estimate.shape, np.nan))
    if name == "pi" and fitted.class_prior is not None:
        error = np.zeros_like(error)
    return estimate, error, *(estimate + z * error for z in ndtri(TAILS))


def _index(name: str, axes: Axes) -> pd.MultiIndex:
    by_class = next(iter(axes), None) in ("class", "component")
    entries = [
        (name, labels[0] if by_class else "", ", ".join(labels[by_class:]))
        for labels in product(*axes.values())
    ]
    return pd.MultiIndex.from_tuples(entries, names=["parameter", "class", "feature"])


def summary_html(fitted: Fitted) -> str:
    """How the fit went, for a notebook. It computes nothing, so showing a model is always quick."""
    report = fitted.result.report
    facts = {
        "method": fitted.method,
        "prior": fitted.prior,
        "solver": report.solver,
        "converged": report.converged,
        "no estimate exists": report.degenerate,
        "log-likelihood": f"{report.log_likelihood:.6g}",
        "log evidence": fitted.result.log_evidence and f"{fitted.result.log_evidence:.6g}",
        "free parameters": fitted.model.n_parameters,
        "worst R-hat": report.r_hat and f"{report.r_hat:.3f}",
        "smallest ESS": report.ess and f"{report.ess:.0f}",
        "divergences": report.divergences,
    }
    cell = "<tr><th style='text-align:right'>{}</th><td style='text-align:left'>{}</td></tr>"
    rows = (cell.format(name, escape(str(value))) for name, value in facts.items() if value is not None)
    return f"<table>{''.join(rows)}</table>"
