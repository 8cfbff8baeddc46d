"""The figure of which classes are mistaken for which."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gencls.study.figures import style
from gencls.study.figures.numbers import keep
from gencls.study.figures.one_against_rest import Names, caveat, held_out, keys_of
from gencls.study.results.predictions import probability_column
from gencls.study.results.tables import KEYS
from gencls.text import for_matplotlib

if TYPE_CHECKING:
    from gencls.study.comparison import Comparison

MOST_CLASSES_COUNTED, MOST_CLASSES_NAMED = 16, 30


def confusion_matrix(
    comparison: "Comparison",
    *,
    model: Names = None,
    method: Names = None,
    prior: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Held-out rows by true and predicted class, summed over the splits, for the best row of the table.

    `model`, `method` and `prior` choose the rows to take the best of. A cell shows its count, or its total
    weight, and is coloured by its share of the true class.
    """
    table, said = held_out(comparison, (model, method, prior), with_probabilities=False)
    key, classes = keys_of(table)[0], pd.Index(comparison.classes, dtype=object)
    lines, n_classes = said[key], len(classes)
    if "predicted" in lines:
        predicted = classes.get_indexer(pd.Index(lines["predicted"], dtype=object))
    else:
        predicted = lines[[probability_column(label) for label in classes]].to_numpy().argmax(axis=1)
    counts = np.zeros((n_classes, n_classes))
    np.add.at(counts, (classes.get_indexer(pd.Index(lines["y"], dtype=object)), predicted), lines["weight"])
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, np.nan)

    ax, edges = style.axes(ax, (6.0, 5.0)), np.arange(n_classes + 1) - 0.5
    is_large = n_classes > MOST_CLASSES_NAMED
    cells = ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, rasterized=is_large)
    ax.figure.colorbar(cells, ax=ax, label="Share of the true class")
    if n_classes <= MOST_CLASSES_COUNTED:
        _write_counts(ax, counts, shares)
    _name_classes(ax, classes)
    repeats = lines["repeat"].nunique()
    title = for_matplotlib(style.series_name(*key)) + caveat(table.iloc[0])
    ax.set(xlabel="Predicted class", ylabel="True class", ylim=edges[[-1, 0]])
    ax.set_title(title + (f", {repeats} repeats summed" if repeats > 1 else ""))
    pairs = {"true": np.repeat(classes, n_classes), "predicted": np.tile(classes, n_classes)}
    drawn = pairs | {"count": counts.ravel(), "share": shares.ravel()}
    keep(ax, pd.DataFrame(dict(zip(KEYS, key, strict=True)) | drawn))
    return ax


def _write_counts(ax: Axes, counts: np.ndarray, shares: np.ndarray) -> None:
    is_whole = (counts == counts.round()).all()
    size = "medium" if len(counts) <= 4 else "x-small" if len(counts) <= 10 else "xx-small"
    for true, predicted in np.argwhere((counts > 0) | (len(counts) <= 4)):
        count, ink = counts[true, predicted], "white" if shares[true, predicted] > 0.55 else "#222222"
        text = f"{count:,.0f}" if is_whole or count >= 100 else f"{count:.3g}"
        ax.text(predicted, true, text, color=ink, fontsize=size, ha="center", va="center", in_layout=False)


def _name_classes(ax: Axes, classes: pd.Index) -> None:
    at = np.arange(0, len(classes), -(-len(classes) // MOST_CLASSES_NAMED))
    names = [for_matplotlib(style.short(label, 18)) for label in classes[at]]
    size = "small" if len(at) <= 16 else "xx-small"
    is_crowded = len(names) * max(map(len, names)) > 32
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(at, names, fontsize=size, **slant)
    ax.set_yticks(at, names, fontsize=size)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
