"""Figures of how well a class is told from the rest, at every threshold on its probability."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from sklearn import metrics

from gencls.study.figures import style
from gencls.study.figures.numbers import keep
from gencls.study.figures.one_against_rest import Contest, Names, contests

if TYPE_CHECKING:
    from gencls.study.comparison import Comparison

MOST_POINTS = 2000
SPAN = (-0.02, 1.02)


def roc_curves(
    comparison: "Comparison",
    label: Any = None,
    *,
    model: Names = None,
    method: Names = None,
    prior: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """True against false positive rates, from the held-out predictions of all splits together.

    With a class `label`, or with two classes, there is a curve for each model's best row, or for each row
    if there is one model. Otherwise there is a curve for each class of the best row.
    `model`, `method` and `prior` choose the rows to start from.
    """
    drawn, title = contests(comparison, label, (model, method, prior), _area)
    ax, handles = style.axes(ax, (5.6, 5.0)), []
    ax.plot([0, 1], [0, 1], color=style.GUIDE, linestyle=":", linewidth=1, zorder=0)
    for contest in drawn:
        false, true, cuts = _of(metrics.roc_curve, contest)
        points = {"false_positive_rate": false, "true_positive_rate": true, "log_odds_threshold": cuts}
        handles.append(_draw(ax, contest, pd.DataFrame(points)))
    ax.set(xlim=SPAN, ylim=SPAN, title=title, xlabel="False positive rate", ylabel="True positive rate")
    style.legend(ax, handles, [f"{one.name} (AUC {_area(one):.3f})" for one in drawn], loc="lower right")
    return ax


def precision_recall_curves(
    comparison: "Comparison",
    label: Any = None,
    *,
    model: Names = None,
    method: Names = None,
    prior: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Precision against recall, with each curve's average precision. Curves are chosen as in `roc_curves`."""
    drawn, title = contests(comparison, label, (model, method, prior), _average_precision)
    ax, handles = style.axes(ax, (5.6, 5.0)), []
    if len({contest.keys["class"] for contest in drawn}) == 1:
        guessing = np.average(drawn[0].is_member, weights=drawn[0].weights)
        ax.axhline(guessing, color=style.GUIDE, linestyle=":", linewidth=1, zorder=0)
    for contest in drawn:
        precision, recall, cuts = _of(metrics.precision_recall_curve, contest, drop_intermediate=True)
        points = {"recall": recall, "precision": precision, "log_odds_threshold": np.append(cuts, np.inf)}
        handles.append(_draw(ax, contest, pd.DataFrame(points), drawstyle="steps-post"))
    ax.set(xlim=SPAN, ylim=SPAN, title=title, xlabel="Recall", ylabel="Precision")
    style.legend(ax, handles, [f"{one.name} (AP {_average_precision(one):.3f})" for one in drawn])
    return ax


def _of(measure: Any, contest: Contest, **options: Any) -> Any:
    return measure(contest.is_member, contest.log_odds, sample_weight=contest.weights, **options)


def _area(contest: Contest) -> float:
    return float(_of(metrics.roc_auc_score, contest))


def _average_precision(contest: Contest) -> float:
    return float(_of(metrics.average_precision_score, contest))


def _draw(ax: Axes, contest: Contest, points: pd.DataFrame, **options: Any) -> Line2D:
    """The first two columns of `points`. A long curve is thinned evenly along its length."""
    if len(points) > MOST_POINTS:
        walked = points.iloc[:, :2].diff().abs().sum(axis=1).cumsum().to_numpy()
        reached = np.searchsorted(walked, np.linspace(0, walked[-1], MOST_POINTS // 2))
        points = points.iloc[np.unique([reached, (reached - 1).clip(0)])]  # Both ends of a long jump.
    keep(ax, pd.DataFrame({**contest.keys, **points}))
    look: dict[str, Any] = contest.look | {"marker": "", "linewidth": 1.4, "alpha": 0.9}
    return ax.plot(points.iloc[:, 0], points.iloc[:, 1], **look, **options)[0]
