"""The figure of mean ranks over data sets."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gencls.study.figures import style
from gencls.study.figures.numbers import keep
from gencls.study.results.display import heading
from gencls.study.results.ranks import level_groups
from gencls.study.results.tables import KEYS
from gencls.text import for_matplotlib

if TYPE_CHECKING:
    from gencls.study.multi_comparison import MultiComparison

INK = "#222222"
BAR_GAP = 0.4  # In lines of names.


def size_for(n_rows: int) -> tuple[float, float]:
    return 9.0, 1.9 + 0.17 * n_rows


def critical_difference(comparison: "MultiComparison", *, ax: Axes | None = None) -> Axes:
    """Mean ranks on a line, best on the left. A bar joins rows that the test cannot tell apart.

    `comparison` is what `compare_many` returns.
    """
    test = getattr(comparison, "test", None)
    if test is None:
        raise ValueError(
            "critical_difference needs the result of compare_many, with two data sets and two rows or more."
        )
    ranks, n_rows = comparison.ranks["mean_rank"].to_numpy(), len(comparison.ranks)
    ax, groups = style.axes(ax, size_for(n_rows)), level_groups(ranks, test)
    first_line, n_left = BAR_GAP * len(groups) + 0.9, (n_rows + 1) // 2
    edges = 1 - 0.03 * (n_rows - 1), n_rows + 0.03 * (n_rows - 1)
    for at, key in enumerate(comparison.ranks[KEYS].to_numpy()):
        is_left = at < n_left
        depth, edge = first_line + (at if is_left else n_rows - 1 - at), edges[not is_left]
        ax.plot([ranks[at], ranks[at], edge], [0, depth, depth], color=style.GUIDE, linewidth=0.9)
        name = f"{for_matplotlib(style.short(style.series_name(*key), 44))} ({ranks[at]:.2f})"
        side, gap = ("right", -4) if is_left else ("left", 4)
        ax.annotate(name, (edge, depth), (gap, 0), textcoords="offset points", ha=side, va="center", size=9)
    for at, (first, last) in enumerate(groups, 1):
        ax.plot(ranks[[first, last]], [BAR_GAP * at] * 2, color=INK, linewidth=3, solid_capstyle="round")
    ax.set(xlim=edges, ylim=(first_line + n_left - 0.5, 0), yticks=[])
    ax.spines[:].set_visible(False)
    ax.spines["top"].set(visible=True, bounds=(1, n_rows))
    ticks = np.array(MaxNLocator(integer=True, nbins=15).tick_values(1, n_rows))
    ax.set_xticks(ticks[(ticks >= 1) & (ticks <= n_rows)])
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    found = f"{test.name} test p = {test.p_value:.2g}"
    found += "" if test.name == "sign" else f", critical difference {test.critical_difference:.2f}"
    score = for_matplotlib(heading(comparison.rank_by))
    ax.set_xlabel(f"Mean rank by {score} over {test.n_sets} data sets\n{found}", labelpad=10)
    keep(ax, comparison.ranks.assign(critical_difference=test.critical_difference, p_value=test.p_value))
    return ax
