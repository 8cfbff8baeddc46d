"""Which column is which, and whether y and the weights are in the order of X's rows."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import pandas as pd

from gencls.checks import listing
from gencls.data.cells import Cells
from gencls.exceptions import warn
from gencls.messages import Wording, say

Names = tuple[Hashable, ...]


def warn_of_row_order(X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> None:
    """Rows are paired by position, which may be meant: a y made from a shuffled X has a fresh index."""
    given = ("X", X), ("y", y), ("sample_weight", sample_weight), ("groups", groups)
    indexed = [(name, one.index) for name, one in given if isinstance(one, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        first, wanted = indexed[0]
        is_alike = len(index) == len(wanted) and index.nlevels == wanted.nlevels
        if is_alike and not index.equals(wanted) and index.isin(wanted).all() and wanted.isin(index).all():
            warn(
                f"The index of {name} is that of {first} in another order, but rows are paired by position. "
                f"Pass {name}.loc[{first}.index] to pair them by index, or {name}.to_numpy() if the "
                "order is right."
            )


def in_training_order(cells: Cells, names: Names | None, from_frame: bool) -> Cells:
    """The columns `names`, under the labels that they have now; or `cells`, if they go by position.

    `from_frame` is false if the names were only the labels of a list of rows.
    """
    given = cells.names
    if given is None or given == names:
        return cells
    if names is None:
        numbered = tuple(range(len(given)))
        if set(map(str, given)) == set(map(str, numbered)):
            _warn_if_moved(numbered, given)
        return cells
    by_text = {str(label): label for label in given}
    labels = [name if name in cells.values.columns else by_text.get(str(name), name) for name in names]
    absent = [label for label in labels if label not in cells.values.columns]
    # The 0, 1, 2… of a frame that was made from an array are no names.
    is_bare = _is_numbered(given) and len(given) == len(names) and set(given) != set(names)
    if not absent and not is_bare and len(set(labels)) == len(labels):
        return replace(cells, values=cells.values[labels], names=tuple(labels))
    if _is_numbered(names) or _is_numbered(given):
        _warn_if_moved(names, given)
    elif len(given) == len(names) and (cells.container == "array" or not from_frame):
        _warn_of_position(names, given)
    else:
        new = [label for label in given if label not in labels]
        instead = f" It has {listing(new)}, which training did not." if new else ""
        raise ValueError(
            f"X lacks the training column(s) {listing(absent or set(names) - set(given))}.{instead} "
            "Rename or add them; a generative model takes a column of NaN."
        )
    return cells


def _is_numbered(names: Names) -> bool:
    return names == tuple(range(len(names)))


def _warn_if_moved(names: Names, given: Names) -> None:
    places = {str(name): place for place, name in enumerate(names)}
    if len(given) == len(names) and any(places.get(str(label), at) != at for at, label in enumerate(given)):
        _warn_of_position(names, given)


def _warn_of_position(names: Names, given: Names) -> None:
    template = (
        "The columns of {X} are named {}, and in training they were {}. They are matched by position, not by "
        "name. Give them the training names and order{}."
    )
    warn(say(template, listing(given), listing(names), Wording(", or pass an array", "")))
