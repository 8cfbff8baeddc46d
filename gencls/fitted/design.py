"""Rows as the named, numeric columns that a fit's program takes."""

from typing import Any

import numpy as np
import pandas as pd

from gencls.compute.matrix import is_sparse, pieces, read
from gencls.compute.memory import require_memory
from gencls.fitted.fit import Fitted


def design_matrix(fitted: Fitted, X: Any) -> Any:
    table = fitted.read(X)
    table.refuse_infinite()
    if is_sparse(table.X):
        return read(table.X).copy()
    n, width = table.X.shape
    require_memory(n * width, f"A design matrix of {n:,} rows and {width:,} columns", "Pass fewer rows.")
    numbers = np.empty((n, width))
    for span, values in pieces(table.X):
        numbers[span] = values
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame(numbers, index, fitted.feature_names, copy=False)
