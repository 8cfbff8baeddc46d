"""Writing filled-in values into a copy of the user's own table."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse

from gencls.data.cells import DURATION, FLAG, LEVELS, TIME, read_cells
from gencls.data.schema import Schema
from gencls.fitted.fit import Fitted
from gencls.fitted.generative_model import GenerativeModel


def impute(fitted: Fitted[GenerativeModel], X: Any) -> Any:
    """X with its missing cells filled in. No other cell changes."""
    table = fitted.read(X)
    if scipy.sparse.issparse(table.X):
        raise TypeError(
            "impute does not take sparse X, in which an absent count is zero and not missing. Use X as it is."
        )
    completed = fitted.model.restore(fitted.model.completed(table, fitted.result, fitted.shift))
    schema, given = fitted.schema, read_cells(X)
    if not given.is_frame and not schema.levels and not schema.has_times:
        return np.where(np.isnan(given.values), completed, given.values)
    aligned = schema.align(given, fitted.owner)
    changed: dict[Any, pd.Series] = {
        (aligned.names or range(len(schema.kinds)))[j]: _filled(
            aligned.column(j), schema, j, completed[:, span]
        )
        for j, span in enumerate(schema.spans)
        if aligned.column(j).isna().any()
    }
    if given.container == "polars":
        frame = nw.from_native(X, eager_only=True)
        series = (
            nw.new_series(
                name,
                column.tolist(),
                None
                if column.dtype.kind in "fmM" or frame.schema[name] == nw.Unknown
                else frame.schema[name],
                backend="polars",
            )
            for name, column in changed.items()
        )
        return frame.with_columns(*series).to_native()
    frame = pd.DataFrame(given.values).copy()
    for name, column in changed.items():
        frame[name] = column.array
    return frame if given.container == "pandas" else frame.to_numpy()


def _filled(column: pd.Series, schema: Schema, j: int, features: np.ndarray) -> pd.Series:
    missing, kind, dtype = column.isna().to_numpy(), schema.kinds[j], column.dtype
    values = pd.Series(schema.decode_column(j, features[missing]))
    cells = column.to_numpy(object, copy=True)
    cells[missing] = (values >= 0.5 if kind == FLAG else values).to_numpy(object)
    filled = pd.Series(cells, dtype=object)
    if kind == LEVELS and isinstance(dtype, pd.CategoricalDtype):
        new = [level for level in values.dropna().unique() if level not in dtype.categories]
        return filled.astype(column.cat.add_categories(new).dtype)
    if kind == TIME:
        return pd.to_datetime(filled, utc=True).dt.tz_convert(getattr(dtype, "tz", schema.zones.get(j)))
    if kind == DURATION:
        return pd.to_timedelta(filled)
    return filled.infer_objects() if kind == LEVELS else filled.astype(bool if kind == FLAG else float)
