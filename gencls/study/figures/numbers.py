"""The numbers behind a figure."""

from weakref import WeakKeyDictionary

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Text

# By the Axes' title, which `clear` replaces.
_DRAWN: "WeakKeyDictionary[Text, list[pd.DataFrame]]" = WeakKeyDictionary()


def keep(ax: Axes, drawn: pd.DataFrame) -> None:
    _DRAWN.setdefault(ax.title, []).append(drawn)


def numbers(ax: Axes) -> pd.DataFrame:
    """What the functions of `gencls.plots` have drawn on `ax`, with a row for each point."""
    if not isinstance(ax, Axes) or ax.title not in _DRAWN:
        raise ValueError("numbers needs the Axes that a function of gencls.plots returned.")
    return pd.concat(_DRAWN[ax.title], ignore_index=True)
