"""Writing filled-in values into a copy of the user's own table."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from gencls.data.cells import FLAG, LEVELS, TIME, read_cells
from gencls.data.schema import Schema
from gencls.estimators.fitted import Fitted


def fill_in(X: Any, fitted: Fitted, completed: np.ndarray) -> Any:
    """X with its missing cells taken from the numeric matrix `completed`. No other cell changes."""
    schema, given = fitted.schema, read_cells(X)
    if not given.is_frame and not schema.levels:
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
                frame.schema[name] if column.dtype != float else nw.Float64,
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
    values, missing = np.asarray(schema.decode_column(j, features)), column.isna().to_numpy()
    if schema.kinds[j] == LEVELS:
        if isinstance(column.dtype, pd.CategoricalDtype):
            new = [
                level
                for level in pd.Series(values[missing]).dropna().unique()
                if level not in column.cat.categories
            ]
            return column.cat.add_categories(new).mask(missing, values)
        return column.astype(object).mask(missing, values).infer_objects()
    if schema.kinds[j] == FLAG:
        return column.astype(object).mask(missing, values >= 0.5).astype(bool)
    if schema.kinds[j] == TIME:
        return _filled_times(column, missing, values)
    return column.astype(object).mask(missing, values).astype(float)


def _filled_times(column: pd.Series, missing: np.ndarray, seconds: np.ndarray) -> pd.Series:
    if pd.api.types.infer_dtype(column).startswith("timedelta"):
        column, times = pd.to_timedelta(column), pd.to_timedelta(seconds, unit="s")
    else:
        column = pd.to_datetime(column)
        times = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(column.dt.tz)
    return column.mask(missing, times.as_unit(column.dt.unit))
