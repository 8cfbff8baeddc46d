"""The figure of held-out scores against the number of training rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from gencls.study.figures import style
from gencls.study.figures.numbers import keep
from gencls.study.figures.one_against_rest import Names
from gencls.study.options import one_of
from gencls.study.results.display import scorers_in
from gencls.study.results.tables import KEYS
from gencls.text import for_matplotlib

if TYPE_CHECKING:
    from gencls.study.comparison import Comparison

SCORE_NAMES = {
    "log_loss": "Held-out log-loss",
    "log_density": "Held-out log density per row",
    "accuracy": "Held-out accuracy",
    "brier": "Held-out Brier score",
    "ece": "Calibration error",
}
WORST_LOSS_SHOWN = 10  # In units of log K, the loss of guessing.


def learning_curves(
    comparison: "Comparison",
    score: str | None = None,
    *,
    model: Names = None,
    method: Names = None,
    prior: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """A held-out score against the number of training rows, with bars of one standard error.

    `score` is a score of the comparison, by default the one that ranks it.
    `model`, `method` and `prior` choose rows of the comparison.
    """
    curves = getattr(comparison, "curves", None)
    if curves is None:
        raise ValueError("learning_curves needs the result of compare(..., train_sizes=[...]).")
    known = [name for name in SCORE_NAMES if name in curves] + scorers_in(comparison.table)
    score = comparison.rank_by if score is None else one_of("score", score, known)
    curves = style.chosen(curves, model, method, prior)
    return draw_curves(comparison, score, curves, scaled_to=curves, ax=ax)


def draw_curves(
    comparison: "Comparison", score: str, curves: pd.DataFrame, scaled_to: pd.DataFrame, ax: Axes | None
) -> Axes:
    """Draw `curves` on a scale that holds `scaled_to`, so that several panels can share it."""
    named, title = style.series(curves)
    ax, handles, labels = style.axes(ax, (8.4, 4.4)), [], []
    ceiling = _ceiling(comparison, score, scaled_to[score])
    for (name, rows), look in zip(named.items(), style.line_looks(named, comparison.table), strict=True):
        values, error = _finite(rows, score)
        handles += ax.plot(rows["n_train"], values, markerfacecolor="none", **look)
        if f"{score}_se" in rows:
            error = error.where(values <= ceiling)
            ax.vlines(rows["n_train"], values - error, values + error, color=look["color"], alpha=0.45)
        hidden = {"failed or infinite": values.isna().sum(), "above the figure": (values > ceiling).sum()}
        missing = ", ".join(f"{count} {why}" for why, count in hidden.items() if count)
        labels.append(f"{name} ({missing})" if missing else name)
        keep(ax, rows.filter([*KEYS, "n_train", score, f"{score}_se", "status"]))
    values, error = _finite(scaled_to, score)
    shown = values <= ceiling
    _scale_scores(ax, score, values[shown].to_numpy(), error[shown].fillna(0).to_numpy(), ceiling)
    sizes = sorted(curves["n_train"].unique())
    ax.set_xscale("log" if sizes[-1] >= 5 * sizes[0] else "linear")
    ticks = sizes[:: -(-len(sizes) // 8)]
    ax.set_xticks(ticks, [f"{size:,}" for size in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ylabel = SCORE_NAMES.get(score, f"Held-out {for_matplotlib(score)}")
    ax.set(xlabel="Training rows", ylabel=ylabel, title=title)
    style.legend(ax, handles, labels, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _finite(rows: pd.DataFrame, score: str) -> tuple[Any, Any]:
    """The scores, NaN where there is none to draw, and their standard errors."""
    values = rows[score].where(np.isfinite(rows[score]))
    return values, rows.get(f"{score}_se", np.nan * values)


def _ceiling(comparison: "Comparison", score: str, values: pd.Series) -> float:
    """A degenerate fit's loss can be a million times the others', and would flatten their curves."""
    if score != "log_loss" or comparison.classes is None:
        return np.inf
    worst = WORST_LOSS_SHOWN * np.log(len(comparison.classes))
    return worst if (values <= worst).any() else np.inf


def _scale_scores(ax: Axes, score: str, values: np.ndarray, errors: np.ndarray, ceiling: float) -> None:
    if not len(values):
        return
    low, high = (values - errors).min(), min((values + errors).max(), ceiling)
    if score == "log_loss" and 0 < 10 * values.min() < values.max():
        ax.set_yscale("log")
        ax.set_ylim(values.min() / 2, min(values.max() * 2, ceiling))
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 3) if values.max() < 300 * values.min() else (1,)))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    elif score == "log_density" and values.min() < -20 * (usual := 2 * abs(values.max()) + 1):
        ax.set_yscale("symlog", linthresh=usual, linscale=3)
        ax.set_ylim(2 * values.min(), values.max() + 0.1 * usual)
    elif high > low:
        ax.set_ylim(low - 0.05 * (high - low), min(high + 0.05 * (high - low), ceiling))
