"""Export to ArviZ. Its 0.x and 1.x generations differ, and only this file knows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from gencls.checks import check_flag, listing
from gencls.compute.matrix import select
from gencls.compute.memory import require_memory
from gencls.data.labels import class_codes, read_labels, read_weights
from gencls.data.order import warn_of_row_order
from gencls.exceptions import warn
from gencls.families.family import Rows
from gencls.fitted.fit import Fitted
from gencls.inference.blend import Blended
from gencls.inference.predictive import pointwise_log_likelihood
from gencls.result import pool_chains

Replicates = tuple[str, np.ndarray, np.ndarray, dict[str, Any]]
"""A name, its observed values, their replicates by chain and draw, and each axis's labels."""


def to_arviz(fitted: Fitted, X: Any, y: Any, sample_weight: Any, posterior_predictive: Any) -> Any:
    check_flag("posterior_predictive", posterior_predictive)
    draws, arviz = fitted.public_draws(), _arviz()
    groups: dict[str, Any] = {"posterior": {_safe(name): value for name, value in draws.items()}}
    if len(groups["posterior"]) < len(draws):
        raise ValueError(
            "Two columns' names differ only in '/' and '|', which ArviZ cannot tell apart. Rename one."
        )
    dims: dict[str, list[str]] = {}
    by_row: dict[str, list[str]] = {}
    replicated: dict[str, list[str]] = {}
    coords: dict[str, Any] = {}
    for name, axes in fitted.axes.items():
        dims[_safe(name)] = list(map(_safe, axes))
        coords |= {_safe(axis): labels for axis, labels in axes.items()}
    if fitted.result.diverging is not None:
        groups["sample_stats"] = {"diverging": fitted.result.diverging.copy()}
    if X is None and (y is not None or sample_weight is not None):
        raise ValueError("to_arviz needs X beside y and sample_weight.")
    rows = fitted.rows if X is None else _read_rows(fitted, X, y, sample_weight)
    if not isinstance(rows, Rows):
        if posterior_predictive:
            raise ValueError(
                "This model has not kept its rows, so it has none to replicate. Use to_arviz(X, y, "
                "posterior_predictive=True)."
            )
        warn(
            "This model has not kept its rows, so the export has no log-likelihood. Use to_arviz(X, "
            "y) for LOO."
        )
    else:
        # The name says what is scored: p(x, y) and p(y | x) must never be ranked together.
        scored = {1.0: fitted.model.likelihood_of, 0.0: "y"}.get(fitted.model.generative_weight, "blend")
        groups["log_likelihood"], by_row[scored] = {scored: _pointwise(fitted, rows)}, ["row"]
        if posterior_predictive:
            name, observed, drawn, axes = (_of_rows if scored == "x" else _of_labels)(fitted, rows)
            groups["observed_data"], groups["posterior_predictive"] = {name: observed}, {name: drawn}
            replicated[name], coords = list(axes), coords | axes

    # A name can have other axes in another group, so each group is made alone.
    axes_of = {"log_likelihood": by_row, "observed_data": replicated, "posterior_predictive": replicated}
    is_old = arviz.__version__.startswith("0.")
    made = {}
    for group, values in groups.items():
        options: dict[str, Any] = {"coords": coords, "dims": axes_of.get(group, dims)}
        whole = (
            arviz.from_dict(**{group: values}, **options)
            if is_old
            else arviz.from_dict({group: values}, **options)
        )
        made[group] = whole[group]
    return arviz.InferenceData(**made) if is_old else type(whole).from_dict(made)


def _arviz() -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # 0.x announces 1.x on import.
            import arviz
    except ImportError as error:
        raise ImportError(f"to_arviz needs ArviZ: pip install arviz ({error}).") from error
    return arviz


def _safe(name: str) -> str:
    """In xarray's trees and in netCDF, a slash separates groups."""
    return name.replace("/", "|")


def _read_rows(fitted: Fitted, X: Any, y: Any, sample_weight: Any) -> Rows:
    table = fitted.read(X)
    table.refuse_infinite()
    n = table.X.shape[0]
    warn_of_row_order(X, y, sample_weight)
    codes, weight = np.full(n, -1, np.int32), read_weights(sample_weight, n)
    if fitted.model.likelihood_of != "x":
        labels = read_labels(y, n)
        codes[:] = class_codes(labels, fitted.classes)
        if len(unknown := pd.unique(labels[(codes < 0) & ~pd.isna(labels) & (weight > 0)])):
            raise ValueError(f"y holds {listing(unknown)}, which the model has no class for.")
    used = np.flatnonzero((weight > 0) & ((codes >= 0) | (fitted.model.likelihood_of != "y")))
    return Rows(fitted.model.standardise(select(table.X, used)), codes[used], weight[used])


def _pointwise(fitted: Fitted, rows: Rows) -> np.ndarray:
    log_jacobian = fitted.model.generative_weight * fitted.model.log_jacobian(rows.Z)
    return rows.weight * (_in_working_units(fitted, rows) + log_jacobian)


def _of_labels(fitted: Fitted, rows: Rows) -> Replicates:
    """A row without a label has nothing to be checked against."""
    at = np.flatnonzero(rows.y >= 0)
    if not len(at):
        raise ValueError("None of these rows has a label for posterior_predictive to be checked against.")
    axis = "row" if len(at) == len(rows.y) else "labelled_row"
    return "y", rows.y[at], _drawn_labels(fitted, Rows(*(part[at] for part in rows))), {axis: at}


def _of_rows(fitted: Fitted, rows: Rows) -> Replicates:
    """A mixture's: as many new rows under each draw, with the same cells missing."""
    model, draws = fitted.model, fitted.with_draws.draws or {}
    leading, observed = next(iter(draws.values())).shape[:2], model.restore(rows.Z)
    n, n_draws = len(observed), leading[0] * leading[1]
    what, remedy = f"{n_draws:,} replicates of {n:,} rows", "Pass a subset of the rows, as to_arviz(X)."
    require_memory(n_draws * n * (4 * observed.shape[1] + 4), what, remedy)
    rng, draws = np.random.RandomState((fitted.seed + 1) % 2**32), pool_chains(draws)
    codes = np.concatenate(
        [rng.choice(len(pi), n, p=pi / pi.sum()) for pi in model.class_probabilities(draws)]
    )
    drawn = model.simulate(draws, np.repeat(np.arange(n_draws), n), codes, fitted.schema, rng)
    drawn = np.where(np.isnan(observed), np.nan, drawn.reshape(*leading, *observed.shape))
    return "x", observed, drawn, {"row": np.arange(n), "feature": fitted.feature_names}


def _drawn_labels(fitted: Fitted, rows: Rows) -> np.ndarray:
    """By the Gumbel-max trick, which needs one class's likelihoods at a time."""
    rng = np.random.default_rng(fitted.seed)  # Another stream than that of the draws themselves.
    labels, highest = np.zeros((), np.int32), np.array(-np.inf)
    for k in range(fitted.model.n_classes):
        score = _in_working_units(fitted, rows._replace(y=np.full_like(rows.y, k)), copies=6)
        score = score + rng.gumbel(size=score.shape)
        labels, highest = np.where(score > highest, k, labels), np.maximum(score, highest)
    return labels


def _in_working_units(fitted: Fitted, rows: Rows, copies: int = 3) -> np.ndarray:
    """Each row's log-likelihood, shape (chain, draw, n), if memory holds so many `copies` of it."""
    draws, n = fitted.with_draws.draws or {}, len(rows.y)
    shape = next(iter(draws.values())).shape[:2]
    what = f"The log-likelihood of {n:,} rows under {shape[0] * shape[1]:,} draws"
    require_memory(copies * n * shape[0] * shape[1], what, "Pass a subset of the rows, as to_arviz(X, y).")
    program, Z, y, _ = fitted.model.term(rows).padded()
    if (alpha := fitted.model.generative_weight) < 1:
        program = Blended(program, alpha, fitted.model.n_classes)
    return pointwise_log_likelihood(program, pool_chains(draws), Z, y)[:, :n].reshape(*shape, n)
