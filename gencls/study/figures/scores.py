"""Figures of held-out scores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from gencls.study.figures import style
from gencls.study.options import one_of, whole_number

if TYPE_CHECKING:
    from gencls.study.comparison import Comparison

SCORE_NAMES = {
    "log_loss": "Held-out log-loss",
    "log_density": "Held-out log density per row",
    "accuracy": "Held-out accuracy",
    "brier": "Held-out Brier score",
    "ece": "Calibration error",
}


def reliability(
    comparison: "Comparison",
    *,
    model: str | Sequence[str] | None = None,
    method: str | Sequence[str] | None = None,
    fewest_rows: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """How often the predicted class is right, against the probability it was given.

    `model` and `method` choose rows of the comparison. A marker's area follows its bin's share of rows.
    A bin with under `fewest_rows` rows is merged with its neighbour, as its accuracy would be mere noise.
    """
    fewest_rows = whole_number("fewest_rows", fewest_rows, 1)
    if getattr(comparison, "calibration", None) is None:
        raise ValueError("reliability needs the result of compare(X, y), with a row that gave probabilities.")
    named, title = style.series(comparison.calibration, model, method)
    ax = style.axes(ax, (5.6, 5.0))
    ax.plot([0, 1], [0, 1], color=style.GUIDE, linestyle="--", linewidth=1, zorder=0)
    handles, lowest = [], 1.0
    for fine, look in zip(named.values(), style.series_looks(named), strict=True):
        bins = _merged(fine, fewest_rows)
        lowest = min(lowest, bins["confidence"].min(), bins["accuracy"].min())
        handles += ax.plot(
            bins["confidence"], bins["accuracy"], linewidth=0.9, markersize=3, alpha=0.8, **look
        )
        ax.scatter(bins["confidence"], bins["accuracy"], 9 + 200 * bins["share"], alpha=0.6, zorder=3, **look)
    span = (min(0.5, np.floor(10 * lowest) / 10) - 0.02, 1.04)
    ax.set(xlim=span, ylim=span, title=title)
    ax.set(xlabel="Probability of the predicted class", ylabel="Share of predictions that were right")
    style.legend(ax, handles, named, markerscale=2)
    return ax


def _merged(bins: pd.DataFrame, fewest_rows: int) -> pd.DataFrame:
    groups, group, gathered = [], 0, 0
    for rows in bins["rows"]:
        groups.append(group)
        group, gathered = (group + 1, 0) if gathered + rows >= fewest_rows else (group, gathered + rows)
    full = np.minimum(groups, max(group - 1, 0))  # A short last group joins the one before.
    share = bins["share"].groupby(full).sum()
    means = bins[["confidence", "accuracy"]].mul(bins["share"], axis=0).groupby(full).sum().div(share, axis=0)
    return means.assign(share=share)


def learning_curves(
    comparison: "Comparison",
    score: str | None = None,
    *,
    model: str | Sequence[str] | None = None,
    method: str | Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A held-out score against the number of training rows, with bars of one standard error.

    `score` is `log_loss` (the default), `accuracy`, `brier` or `ece`; for mixtures, `log_density`.
    `model` and `method` choose rows of the comparison.
    """
    curves = getattr(comparison, "curves", None)
    if curves is None:
        raise ValueError("learning_curves needs the result of compare(..., train_sizes=[...]).")
    known = [name for name in SCORE_NAMES if name in curves]
    score = known[0] if score is None else one_of("score", score, known)
    named, title = style.series(curves, model, method)
    ax = style.axes(ax)
    handles: list[Line2D] = []
    labels, drawn = [], []
    for (name, rows), look in zip(named.items(), style.series_looks(named), strict=True):
        finite = np.isfinite(rows[score])
        values = rows[score].where(finite)
        # Hollow markers and differing dashes let a curve show through one that lies on it.
        dashes = ("-", "--", "-.", ":")[len(handles) % 4]
        handles += ax.plot(rows["n_train"], values, linestyle=dashes, markerfacecolor="none", **look)
        if f"{score}_se" in rows:
            error = rows[f"{score}_se"]
            ax.vlines(rows["n_train"], values - error, values + error, color=look["color"], alpha=0.45)
        labels.append(name if finite.all() else f"{name} ({(~finite).sum()} failed or infinite)")
        drawn += values.dropna().tolist()
    _scale_scores(ax, score, np.array(drawn))
    sizes = sorted(curves["n_train"].unique())
    ax.set_xscale("log" if sizes[-1] >= 5 * sizes[0] else "linear")
    ticks = sizes[:: -(-len(sizes) // 8)]
    ax.set_xticks(ticks, [f"{size:,}" for size in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set(xlabel="Training rows", ylabel=SCORE_NAMES[score], title=title)
    style.legend(ax, handles, labels)
    return ax


def _scale_scores(ax: Axes, score: str, values: np.ndarray) -> None:
    """Keep the good fits legible beside a degenerate one, whose loss can be a million times theirs."""
    if not len(values):
        return
    if score == "log_loss" and 0 < 10 * values.min() < values.max():
        ax.set_yscale("log")
        ax.set_ylim(values.min() / 2, values.max() * 2.5)
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 3) if values.max() < 300 * values.min() else (1,)))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    elif score == "log_density" and values.min() < -20 * (usual := 2 * abs(values.max()) + 1):
        ax.set_yscale("symlog", linthresh=usual, linscale=3)
        ax.set_ylim(2 * values.min(), values.max() + 0.1 * usual)
