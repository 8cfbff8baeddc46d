"""A fit's parameters as a table."""

from dataclasses import replace
from html import escape
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gencls.checks import check_flag
from gencls.compute.memory import require_memory
from gencls.exceptions import warn
from gencls.families.family import Axes
from gencls.fitted.fit import Fitted
from gencls.fitted.logistic_model import LogisticModel
from gencls.fitted.uncertainty import tails_of, warn_of_thin_tails, why_no_errors
from gencls.messages import Wording, say
from gencls.result import Params

COLUMNS = ["estimate", "std_error", "lower", "upper"]
USUAL_LEVEL = 0.95
NUMBERS_PER_ROW = 60  # Most of that room goes to its labels.


def summary(fitted: Fitted, level: Any = USUAL_LEVEL, exponentiate: Any = False) -> pd.DataFrame:
    tails = tails_of(level)
    check_flag("exponentiate", exponentiate)
    if exponentiate and not isinstance(fitted.model, LogisticModel):
        raise ValueError(
            f"exponentiate=True gives logistic regression's odds ratios, and {fitted.owner}'s parameters are "
            "not known to be log odds. For one that is a logarithm, take np.exp of its estimate and bounds."
        )
    params = fitted.public_params()
    n_rows = sum(value.size for value in params.values())
    remedy = Wording("Read them from params_.", "Omit --summary.")
    require_memory(NUMBERS_PER_ROW * n_rows, f"A summary of {n_rows:,} parameters", remedy)
    expects_errors = not (fitted.method == "bayes" or fitted.result.report.degenerate or fitted.is_converted)
    if expects_errors and not fitted.standard_errors:
        warn(say("This fit has no standard errors. {}", why_no_errors(fitted, "summary")))
    parts, draws = [], fitted.public_draws() if fitted.method == "bayes" else {}
    if draws and level != USUAL_LEVEL:  # The fit has already said whether its draws are too few for that.
        warn_of_thin_tails(tails, int(np.prod(next(iter(draws.values())).shape[:2])))
    errors = fitted.standard_errors | fitted.derived_errors()
    for name, axes in fitted.axes.items():
        columns = _columns(fitted, name, params[name], errors, draws.get(name), tails)
        columns = _exponentiated(columns, draws.get(name)) if exponentiate else columns
        if "class" in axes:  # It comes first in the index, wherever a user's program has it.
            columns = tuple(np.moveaxis(column, list(axes).index("class"), 0) for column in columns)
            axes = {"class": axes["class"]} | axes
        table = pd.DataFrame(np.stack(list(map(np.ravel, columns)), 1), _index(name, axes), COLUMNS)
        if "feature_2" in axes:  # A symmetric matrix needs only one triangle.
            table = table[np.triu(np.ones(params[name].shape, bool)).ravel()]
        parts.append(table)
    table = pd.concat(parts)
    # Levels in order of appearance keep the index sorted, which pandas wants for lookups.
    codes, levels = zip(*(pd.factorize(table.index.get_level_values(n)) for n in range(3)), strict=True)
    return table.set_axis(pd.MultiIndex(levels, codes, names=table.index.names))


def summary_without_errors(fitted: Fitted) -> pd.DataFrame:
    """A point estimate's take seconds."""
    params = fitted.public_params()
    unknown = {name: np.nan * value for name, value in params.items()}
    return summary(replace(fitted, known_errors=unknown, known_loadings={}))


def _columns(
    fitted: Fitted,
    name: str,
    estimate: np.ndarray,
    errors: Params,
    draws: np.ndarray | None,
    tails: np.ndarray,
) -> tuple[np.ndarray, ...]:
    if draws is not None:
        return estimate, draws.std((0, 1), ddof=1), *np.quantile(draws, tails, (0, 1))
    error = errors.get(name, np.full(estimate.shape, np.nan))
    if name == "pi" and fitted.class_prior is not None:
        error = np.zeros_like(error)
    return estimate, error, *(estimate + z * error for z in ndtri(tails))


@np.errstate(over="ignore", invalid="ignore")
def _exponentiated(columns: tuple[np.ndarray, ...], draws: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """A point estimate's error is by the delta method."""
    estimate, error, lower, upper = columns
    error = np.exp(estimate) * error if draws is None else np.exp(draws).std((0, 1), ddof=1)
    return np.exp(estimate), error, np.exp(lower), np.exp(upper)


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
