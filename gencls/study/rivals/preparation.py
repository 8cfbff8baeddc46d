"""What makes a table fit for a model that needs every cell, learnt from training rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gencls.compute.memory import require_memory
from gencls.data.cells import LEVELS, as_floats, factorised
from gencls.data.holes import column_means, filled
from gencls.data.labels import sorted_order
from gencls.data.matching import match
from gencls.study.design.dataset import StudyData


@dataclass(frozen=True)
class Preparation:
    """`fill`: missing numbers become the mean. `encode`: every column becomes numbers.

    With either, a missing or unseen level becomes the commonest one.
    """

    fill: bool = False
    encode: bool = False

    def apply(self, train: StudyData, others: list[StudyData]) -> list[Any]:
        """The X of `train` and of each of `others`, prepared with the means and levels of `train`."""
        if train.refusal and (self.fill or self.encode):
            raise ValueError(train.refusal)
        parts = [train, *others]
        is_tidy = not train.cells.is_frame and not any(part.missing_cells for part in parts)
        if is_tidy or not (self.fill or self.encode):
            return [part.X for part in parts]
        if sparse.issparse(train.X):
            means = column_means(train.X.astype(float), train.weights) if self.fill else None
            return [part.X if means is None else filled(part.X, means) for part in parts]
        prepared = []
        for position, kind in enumerate(train.schema.kinds):
            columns = [part.cells.column(position) for part in parts]
            if kind == LEVELS:
                prepared.append(_known_levels(columns, train.weights))
            else:
                prepared.append(self._numbers(columns, train.weights, kind))
        names = train.cells.names or range(len(prepared))
        frames = [
            pd.DataFrame(dict(zip(names, columns, strict=True))) for columns in zip(*prepared, strict=True)
        ]
        if self.encode and train.schema.levels:
            return [_dummy_coded(frame) for frame in frames]
        return frames if train.cells.is_frame else [frame.to_numpy() for frame in frames]

    def _numbers(self, columns: list[pd.Series], weights: np.ndarray, kind: str) -> list[Any]:
        has_gaps = any(column.hasnans for column in columns)
        if not (self.encode or has_gaps):
            return [column.array for column in columns]
        numbers = [as_floats(column, repr(column.name), kind) for column in columns]
        if not (self.fill and has_gaps):
            return numbers
        mean = column_means(numbers[0][:, None], weights)
        return [np.where(np.isnan(values), mean, values) for values in numbers]


def _known_levels(columns: list[pd.Series], weights: np.ndarray) -> list[Any]:
    levels = _in_order(columns[0])
    if not levels:
        return [np.zeros(len(column)) for column in columns]
    found = [np.append(match(own, levels), -1)[codes] for codes, own in map(factorised, columns)]
    seen = found[0] >= 0
    commonest = np.bincount(found[0][seen], weights[seen]).argmax()
    dtype = pd.CategoricalDtype(levels)
    return [
        pd.Categorical.from_codes(np.where(own < 0, commonest, own), dtype=dtype, validate=False)
        for own in found
    ]


def _in_order(column: pd.Series) -> list[Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return factorised(column)[1]
    try:
        return pd.factorize(column, sort=True)[1].tolist()
    except TypeError:  # The members of an Enum have no order.
        found = column.dropna().unique()
        return found[sorted_order(found)].tolist()


def _dummy_coded(frame: pd.DataFrame) -> pd.DataFrame:
    width = sum(len(column.cat.categories) for _, column in frame.select_dtypes("category").items())
    remedy = "Leave out or group the columns with many levels."
    require_memory(2 * len(frame) * width, f"Coding text as {width:,} numeric columns", remedy)
    return pd.get_dummies(frame, prefix_sep="=", drop_first=True, dtype=float).rename(columns=str)
