"""Colours and axes shared by every figure."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from gencls.study.results.tables import KEYS
from gencls.text import for_matplotlib

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
# Eleven markers against eight colours: no pair repeats for 88 series.
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "h", "*")
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 3)))
GUIDE = "#777777"
METHOD_NAMES = {"mle": "MLE", "map": "MAP", "bayes": "Bayes"}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def look(index: int) -> dict[str, Any]:
    """The colour and marker of a class or series."""
    return {"color": colour(index), "marker": MARKERS[index % len(MARKERS)]}


def series_looks(names: Iterable[str]) -> list[dict[str, Any]]:
    """A look for each series. The first MLE, MAP and Bayes have the same ones in every figure."""
    reserved, spare = {"MLE": 0, "MAP": 1, "Bayes": 2}, count(3)
    methods = [name.split(",")[0] for name in names]
    if not reserved.keys() & methods:
        spare = count()
    return [look(reserved.pop(method) if method in reserved else next(spare)) for method in methods]


def line_looks(named: dict[str, pd.DataFrame], table: pd.DataFrame) -> list[dict[str, Any]]:
    """A look for each series of a comparison. Among several models, a model's colour follows `table`."""
    keys = [tuple(rows[KEYS].iloc[0]) for rows in named.values()]
    models = [key[0] for key in keys]
    if len(set(models)) == 1:
        # Differing dashes let a curve show through one that lies on it.
        return [own | dashes(index) for index, own in enumerate(series_looks(named))]
    order = table["model"].unique().tolist()
    return [look(order.index(model)) | dashes(models[:at].count(model)) for at, model in enumerate(models)]


def dashes(index: int) -> dict[str, Any]:
    return {"linestyle": DASHES[index % len(DASHES)]}


def short(name: object, most: int = 28) -> str:
    """A name cut in the middle, so that it leaves room for the figure."""
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.6)) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # Only here, so that a report never starts a window system.

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, handles: list[Any], labels: Iterable[object], **options: Any) -> None:
    """A legend whose labels are shown literally."""
    # matplotlib drops a label that starts with an underscore.
    shown = [(" " if str(label).startswith("_") else "") + for_matplotlib(label) for label in labels]
    ax.legend(handles, shown, fontsize="small", framealpha=0.85, edgecolor="none", **options)


def series_name(model: str, method: str, prior: str, *, with_model: bool = True) -> str:
    if method == "baseline":
        return model
    name = METHOD_NAMES[method] + ("" if prior == "none" else f", {prior}")
    return f"{model} {name}" if with_model else name


def chosen(frame: pd.DataFrame, model: Any, method: Any, prior: Any = None) -> pd.DataFrame:
    """The lines of a comparison's frame with these keys. Each is a name, a list, or None for all."""
    for key, wanted in zip(KEYS, (model, method, prior), strict=True):
        if wanted is not None:
            wanted = [wanted] if isinstance(wanted, str) else list(wanted)
            known = frame[key].unique().tolist()
            if not wanted or set(wanted) - set(known):
                raise ValueError(f"Cannot draw the {key} {wanted}. Choose from {known}.")
            frame = frame[frame[key].isin(wanted)]
    return frame


def series(frame: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], str]:
    """The lines of a comparison's frame by series name, and a title if they share a model."""
    several = frame["model"].nunique() > 1
    named = {series_name(*key, with_model=several): rows for key, rows in frame.groupby(KEYS, sort=False)}
    return named, "" if several else for_matplotlib(frame["model"].iloc[0])
