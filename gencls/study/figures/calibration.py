"""Figures of whether held-out probabilities can be taken at their word."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.special import expit

from gencls.study.figures import style
from gencls.study.figures.numbers import keep
from gencls.study.figures.one_against_rest import Contest, Names, contests
from gencls.study.options import whole_number
from gencls.study.results.tables import KEYS
from gencls.study.scoring.metrics import calibration_bins

if TYPE_CHECKING:
    from gencls.study.comparison import Comparison


def reliability(
    comparison: "Comparison",
    *,
    model: Names = None,
    method: Names = None,
    prior: Names = None,
    fewest_rows: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """How often the predicted class is right, against the probability it was given.

    `model`, `method` and `prior` choose rows of the comparison. A marker's area follows its bin's share of
    rows. A bin with under `fewest_rows` rows is merged with its neighbour, as its accuracy would be noise.
    """
    fewest_rows = whole_number("fewest_rows", fewest_rows, 1)
    if getattr(comparison, "calibration", None) is None:
        raise ValueError("reliability needs the result of compare(X, y), with a row that gave probabilities.")
    named, title = style.series(style.chosen(comparison.calibration, model, method, prior))
    ax = _with_diagonal(ax)
    handles, lowest = [], 1.0
    for fine, look in zip(named.values(), style.series_looks(named), strict=True):
        bins = _merged(fine, fewest_rows)
        lowest = min(lowest, bins["confidence"].min(), bins["accuracy"].min())
        handles.append(_draw(ax, bins, look))
        keep(ax, pd.DataFrame({**fine[KEYS].iloc[0], **bins}))
    span = (min(0.5, np.floor(10 * lowest) / 10) - 0.02, 1.04)
    ax.set(xlim=span, ylim=span, title=title)
    ax.set(xlabel="Probability of the predicted class", ylabel="Share of predictions that were right")
    style.legend(ax, handles, named, markerscale=2)
    return ax


def calibration_by_class(
    comparison: "Comparison",
    label: Any = None,
    *,
    model: Names = None,
    method: Names = None,
    prior: Names = None,
    fewest_rows: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """How often a held-out row is of a class, against the probability that the class was given.

    Curves are chosen as in `roc_curves`, and bins are merged as in `reliability`.
    """
    fewest_rows = whole_number("fewest_rows", fewest_rows, 1)

    def bins_of(contest: Contest) -> pd.DataFrame:
        fine = calibration_bins(expit(contest.log_odds), contest.is_member, contest.weights)
        return _merged(pd.DataFrame(fine), fewest_rows * contest.repeats)

    def closeness(contest: Contest) -> float:
        bins = bins_of(contest)
        return -float(bins["share"] @ (bins["accuracy"] - bins["confidence"]).abs())

    drawn, title = contests(comparison, label, (model, method, prior), closeness)
    ax, handles = _with_diagonal(ax), []
    for contest in drawn:
        bins = bins_of(contest)
        handles.append(_draw(ax, bins, contest.look))
        bins = bins.rename(columns={"confidence": "probability", "accuracy": "frequency"})
        keep(ax, pd.DataFrame({**contest.keys, **bins}))
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), title=title)
    ax.set(xlabel="Probability given to the class", ylabel="Share of rows that were of the class")
    style.legend(ax, handles, [contest.name for contest in drawn], markerscale=2)
    return ax


def _with_diagonal(ax: Axes | None) -> Axes:
    ax = style.axes(ax, (5.6, 5.0))
    ax.plot([0, 1], [0, 1], color=style.GUIDE, linestyle="--", linewidth=1, zorder=0)
    return ax


def _draw(ax: Axes, bins: pd.DataFrame, look: dict[str, Any]) -> Line2D:
    x, y = bins["confidence"], bins["accuracy"]
    (line,) = ax.plot(x, y, linewidth=0.9, markersize=3, alpha=0.8, **look)
    ax.scatter(x, y, 9 + 200 * bins["share"], look["color"], marker=look["marker"], alpha=0.6, zorder=3)
    return line


def _merged(bins: pd.DataFrame, fewest_rows: int) -> pd.DataFrame:
    groups, group, gathered = [], 0, 0
    for rows in bins["rows"]:
        groups.append(group)
        group, gathered = (group + 1, 0) if gathered + rows >= fewest_rows else (group, gathered + rows)
    full = np.minimum(groups, max(group - 1, 0))  # A short last group joins the one before.
    share = bins["share"].groupby(full).sum()
    means = bins[["confidence", "accuracy"]].mul(bins["share"], axis=0).groupby(full).sum().div(share, axis=0)
    return means.assign(share=share)
