"""The figure of a ranking of mixtures."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gencls.study.figures import style
from gencls.study.figures.numbers import keep
from gencls.study.options import one_of

CRITERIA = ("bic", "icl", "aic")


def mixture_criteria(ranking: pd.DataFrame, criterion: str = "bic", *, ax: Axes | None = None) -> Axes:
    """`"bic"`, `"icl"` or `"aic"` against the number of components, with a line for each covariance type.

    `ranking` is what `rank_mixtures` returns. The best fit is ringed, and a degenerate one leaves a gap.
    """
    criterion = one_of("criterion", criterion, CRITERIA)
    needed = {"n_components", "covariance_type", "degenerate", criterion}
    if not isinstance(ranking, pd.DataFrame) or not needed <= set(ranking.columns):
        raise ValueError("mixture_criteria needs the table that rank_mixtures returns.")
    if ranking["degenerate"].all():
        raise ValueError("Every mixture in this ranking is degenerate, so there is nothing to draw.")
    ranking = ranking.assign(value=ranking[criterion].mask(ranking["degenerate"]))
    ranking = ranking.sort_values("value", kind="stable")
    ax, handles, types = style.axes(ax, (7.0, 4.6)), [], ranking["covariance_type"].unique()
    for index, kind in enumerate(types):
        own = ranking[ranking["covariance_type"] == kind].sort_values("n_components")
        handles += ax.plot(own["n_components"], own["value"], linewidth=1, markersize=4, **style.look(index))
    keep(ax, ranking[["covariance_type", "n_components", criterion, "degenerate"]])
    best = ranking.iloc[0]
    ax.scatter(best["n_components"], best["value"], 170, facecolors="none", edgecolors="black", zorder=3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Components", ylabel=f"{criterion.upper()} (lower is better)")
    ax.set_title(f"Best: {best['covariance_type']} with K = {best['n_components']}")
    style.legend(ax, handles, types, loc="upper left", bbox_to_anchor=(1, 1), title="Best first")
    return ax
