"""The numbers behind a figure."""

from weakref import WeakKeyDictionary

import pandas as pd
from matplotlib.axes import Axes

_DRAWN: "WeakKeyDictionary[Axes, list[pd.DataFrame]]" = WeakKeyDictionary()


def keep(ax: Axes, drawn: pd.DataFrame) -> None:
    _DRAWN.setdefault(ax, []).append(drawn)


def numbers(ax: Axes) -> pd.DataFrame:
    """What the functions of `gencls.plots` have drawn on `ax`, with a row for each point."""
    if not isinstance(ax, Axes) or ax not in _DRAWN:
        raise ValueError("numbers needs the Axes that a function of gencls.plots returned.")
    return pd.concat(_DRAWN[ax], ignore_index=True)
