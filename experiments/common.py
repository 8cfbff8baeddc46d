"""What the experiments share: arguments, error bars and output."""

import argparse
import math
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from gencls import DegenerateFitWarning

# Okabe and Ito's colours, as in gencls.plots, each with a marker so that colour is never the only cue.
LOOKS = [
    {"color": colour, "marker": marker}
    for colour, marker in zip(("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"), "os^Dv", strict=True)
]
GUIDE = {"color": "#777777", "linestyle": "--", "linewidth": 1}


def arguments(question: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=question)
    parser.add_argument("--seed", type=_seed, default=0, help="seeds data, splits and fits (default: 0)")
    parser.add_argument(
        "--out",
        type=_folder,
        default="results",
        metavar="DIR",
        help="for tables and figures (default: results)",
    )
    parser.add_argument("--quick", action="store_true", help="fewer sizes and repeats, for a first look")
    return parser


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2**32 - 1")
    return int(text)


def _folder(text: str) -> Path:
    """Checked at the start, so that a long run is not lost at its end."""
    if Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is a file, not a folder")
    return Path(text)


@contextmanager
def expecting_troubled_fits() -> Iterator[None]:
    """For fits that are cut short or starved of rows on purpose. Each `report_` still says how it went."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", DegenerateFitWarning)
        yield


def estimate(repeats: pd.Series, digits: int = 3) -> str:
    """The mean and its standard error, with more digits if the error would print as zero."""
    if repeats.sem() > 0:
        digits = max(digits, -math.floor(math.log10(repeats.sem())))
    return f"{repeats.mean():.{digits}f} ± {repeats.sem():.{digits}f}"


def verdict(scores: pd.DataFrame, digits: int = 3) -> str:
    """Which column is lowest, and whether its paired lead on the next passes a t-test at the 5% level.

    `scores` has a row for each repeat and a column for each rival.
    """
    first, second = scores.mean().sort_values().index[:2]
    lead = scores[second] - scores[first]
    if lead.mean() > stats.t.ppf(0.975, len(lead) - 1) * lead.sem():
        return f"{first} beats {second} by {estimate(lead, digits)}"
    return f"{first} and {second} are level (difference {estimate(lead, digits)})"


def standings(rows: pd.DataFrame, rival: str, score: str, digits: int = 3) -> str:
    """Each rival's mean score over repeats, and the verdict."""
    scores = rows.pivot(index="repeat", columns=rival, values=score)[rows[rival].unique()]
    means = ", ".join(f"{name} {estimate(column, digits)}" for name, column in scores.items())
    return f"{means}; {verdict(scores, digits)}" if scores.shape[1] > 1 else means


def panels(rows: int, columns: int) -> tuple[Figure, Any]:
    figure = Figure(figsize=(3.9 * columns, 3.5 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def curves(ax: Axes, rows: pd.DataFrame, x: str, y: str, by: str) -> None:
    """A line for each value of `by`: the mean of `y` over repeats, with bars of one standard error."""
    for (name, group), look in zip(rows.groupby(by, sort=False), LOOKS, strict=False):
        at = group.groupby(x)[y].agg(["mean", "sem"])
        ax.errorbar(at.index, at["mean"], at["sem"], label=name, markersize=4, capsize=2, **look)
    ax.legend(fontsize="small", frameon=False)


def count_axis(ax: Axes, counts: pd.Series, label: str) -> None:
    """A logarithmic x axis with a tick at each count."""
    ticks = sorted(counts.unique())
    ax.set(xscale="log", xlabel=label)
    ax.set_xticks(ticks, [str(tick) for tick in ticks], fontsize="small")
    ax.set_xticks([], minor=True)


def publish(folder: Path, table: pd.DataFrame, figure: Figure, findings: Iterable[str]) -> None:
    """Print the findings, and write the table and the figure under the running script's name."""
    print(*findings, sep="\n")
    folder.mkdir(parents=True, exist_ok=True)
    stem = folder / Path(sys.argv[0]).stem
    table.to_csv(f"{stem}.csv", index=False)
    figure.savefig(f"{stem}.png", dpi=100)
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # Journals refuse the default, Type 3.
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
    print(f"Wrote {stem}.csv, and the figure drawn from it as {stem}.png and {stem}.pdf.")
