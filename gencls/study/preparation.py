"""What makes a table fit for a model that needs every cell, learnt from training rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gencls.compute.memory import require_memory
from gencls.data.cells import LEVELS, as_floats
from gencls.study.dataset import StudyData


@dataclass(frozen=True)
class Preparation:
    """`fill`: missing numbers become the mean. `encode`: every column becomes numbers.

    With either, a missing or unseen level becomes the commonest one.
    """

    fill: bool = False
    encode: bool = False

    def apply(self, train: StudyData, others: list[StudyData]) -> list[Any]:
        """The X of `train` and of each of `others`, prepared with the means and levels of `train`."""
        parts = [train, *others]
        is_tidy = not train.cells.is_frame and not any(part.missing_cells for part in parts)
        if sparse.issparse(train.X) or is_tidy or not (self.fill or self.encode):
            return [part.X for part in parts]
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
        seen = ~np.isnan(numbers[0])
        known = numbers[0][seen]
        # Averaged about a pivot, so that a constant column stays exactly constant.
        mean = known[0] + np.average(known - known[0], weights=weights[seen]) if seen.any() else 0.0
        return [np.where(np.isnan(values), mean, values) for values in numbers]


def _known_levels(columns: list[pd.Series], weights: np.ndarray) -> list[Any]:
    codes, levels = pd.factorize(columns[0], sort=True)
    if not len(levels):
        return [np.zeros(len(column)) for column in columns]
    commonest = np.bincount(codes[codes >= 0], weights[codes >= 0]).argmax()
    index = pd.Index(levels.tolist(), dtype=object)
    found = [index.get_indexer(column.astype(object)) for column in columns]
    return [pd.Categorical.from_codes(np.where(own < 0, commonest, own), levels.tolist()) for own in found]


def _dummy_coded(frame: pd.DataFrame) -> pd.DataFrame:
    width = sum(len(column.cat.categories) for _, column in frame.select_dtypes("category").items())
    remedy = "Leave out or group the columns with many levels."
    require_memory(2 * len(frame) * width, f"Coding text as {width:,} numeric columns", remedy)
    return pd.get_dummies(frame, prefix_sep="=", drop_first=True, dtype=float).rename(columns=str)
