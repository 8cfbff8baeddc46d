"""Rows that carry their own column labels, as a frame: a Series, a dict, or a list of them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gencls.exceptions import warn

_NOT_A_TABLE = (
    "X is a Series, and not a table. Reshape your data: X.to_frame() if it is one column, "
    "or X.to_frame().T if it is one row."
)


def refuse_series(X: Any) -> None:
    """Where one row cannot be meant."""
    if isinstance(X, pd.Series):
        raise ValueError(_NOT_A_TABLE)


def frame_of_records(X: Any) -> tuple[pd.DataFrame, str] | None:
    """The frame and the container that results go back in; or None if X has no such labels."""
    if isinstance(X, pd.Series):
        if X.index.inferred_type != "string":  # Then it is as likely to be a column.
            raise ValueError(_NOT_A_TABLE)
        return X.to_frame().T.infer_objects(), "pandas"
    if isinstance(X, Mapping):
        is_row = not any(map(pd.api.types.is_list_like, X.values()))
        return pd.DataFrame([dict(X)] if is_row else dict(X)), "pandas"
    if not isinstance(X, list | tuple) or not X or not all(map(_is_labelled, X)):
        return None
    if any(isinstance(row, Mapping) for row in X):
        return pd.DataFrame([_as_dict(row) for row in X]), "pandas"
    rows = [_as_dict(row) for row in X]
    if any(len(row) != len(given) or len(row) != len(rows[0]) for row, given in zip(rows, X, strict=True)):
        return None
    if any(row.keys() != rows[0].keys() for row in rows):
        warn("The rows of X do not all have the same labels, so their cells are matched by position.")
        return None
    if all(tuple(row) == tuple(range(len(row))) for row in rows):
        return None
    return pd.DataFrame(rows), "array"


def _is_labelled(row: object) -> bool:
    if isinstance(row, tuple):  # `itertuples` writes _1 for a name that a field cannot have.
        return not any(field.startswith("_") for field in getattr(row, "_fields", "_"))
    return isinstance(row, pd.Series | Mapping)


def _as_dict(row: Any) -> dict[Any, Any]:
    return row._asdict() if hasattr(row, "_asdict") else dict(row.items())
