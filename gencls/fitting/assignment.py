"""Which family each column belongs to."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gencls.checks import check_choice, listing
from gencls.data.cells import NUMBER, TIME_CONTENT, Cells
from gencls.data.dataset import Dataset
from gencls.data.schema import Schema
from gencls.families.covariance import Covariance
from gencls.families.family import FAMILIES, family_names
from gencls.families.normal import Normal
from gencls.families.survey import Earlier, Survey
from gencls.messages import Wording

Surveys = dict[str, Survey]
"""By family, in the order of their blocks."""


class Assignment(ABC):
    dummies: ClassVar[bool]
    """Whether a column of levels becomes indicators."""

    @abstractmethod
    def column_kinds(self, cells: Cells) -> dict[int, str] | None:
        """Overrides of how columns are read, or None to read them as any estimator does."""

    @abstractmethod
    def names(self, schema: Schema) -> np.ndarray:
        """Each column's family."""

    @abstractmethod
    def survey(self, data: Dataset, earlier: Mapping[str, Earlier], is_flat: bool) -> Surveys: ...


@dataclass(frozen=True)
class AllNormal(Assignment):
    covariance: Covariance

    dummies = True

    def column_kinds(self, cells: Cells) -> None:
        return None

    def names(self, schema: Schema) -> np.ndarray:
        return np.full(len(schema.kinds), Normal.name)

    def survey(self, data: Dataset, earlier: Mapping[str, Earlier], is_flat: bool) -> Surveys:
        columns = np.arange(len(data.schema.kinds))
        return {Normal.name: Normal.survey(data, columns, earlier.get(Normal.name), self.covariance, is_flat)}


@dataclass(frozen=True)
class ByColumn(Assignment):
    """`chosen` maps columns to families, or names one for all. The others get their kind's usual one."""

    chosen: dict[Any, str] | str

    dummies = False

    @classmethod
    def of(cls, families: Any) -> "ByColumn":
        if not isinstance(families, Mapping | str | None):
            raise ValueError(
                f"families must map columns to family names, or be one name, but is {families!r}."
            )
        return cls(families if isinstance(families, str) else dict(families or {}))

    def _by_position(self, names: tuple[Any, ...] | None, width: int) -> dict[int, str]:
        if isinstance(self.chosen, str):
            check_choice("families", self.chosen, family_names())
            return dict.fromkeys(range(width), self.chosen)
        positions = {name: j for j, name in enumerate(names or ())}
        chosen: dict[int, str] = {}
        for column, family in self.chosen.items():
            what = Wording(f"families[{column!r}]", f"--family for {column!r}")
            check_choice(what, family, family_names())
            if column not in positions and not (isinstance(column, Integral) and 0 <= int(column) < width):
                raise ValueError(
                    f"families names column {column!r}, but X has {listing(names or range(width), most=10)}."
                )
            if chosen.setdefault(positions.get(column, column), family) != family:
                raise ValueError(f"families gives column {column!r} two families, by name and by position.")
        return chosen

    def _of_sparse(self, width: int) -> str:
        chosen = self._by_position(None, width)
        name, *others = set(chosen.values()) | ({_usual("sparse")} if len(chosen) < width else set())
        if others or not FAMILIES[name].takes_sparse:
            able = " or ".join(name for name in family_names() if FAMILIES[name].takes_sparse)
            raise TypeError(f"A sparse X is one {able} block. For other families, use X.toarray().")
        return name

    def column_kinds(self, cells: Cells) -> dict[int, str]:
        if cells.container == "sparse":
            self._of_sparse(cells.values.shape[1])
            return {}
        kinds = {}
        for j, family in self._by_position(cells.names, cells.values.shape[1]).items():
            if (kind := FAMILIES[family].reads) not in (NUMBER, None):
                kinds[j] = str(kind)
            elif kind == NUMBER and cells.is_frame and cells.column(j).dtype.kind == "O":
                kinds[j] = TIME_CONTENT.get(pd.api.types.infer_dtype(cells.column(j)), NUMBER)
        return kinds

    def names(self, schema: Schema) -> np.ndarray:
        if schema.container == "sparse":
            return np.full(schema.width, self._of_sparse(schema.width))
        chosen, usual = (
            self._by_position(schema.names, schema.width),
            {kind: _usual(kind) for kind in set(schema.kinds)},
        )
        return np.array([chosen.get(j, usual[kind]) for j, kind in enumerate(schema.kinds)])

    def survey(self, data: Dataset, earlier: Mapping[str, Earlier], is_flat: bool) -> Surveys:
        names = self.names(data.schema)
        return {
            name: FAMILIES[name].survey(data, np.flatnonzero(names == name), earlier.get(name))
            for name in family_names()
            if name in names
        }


def _usual(kind: str) -> str:
    return next(name for name in family_names() if kind in FAMILIES[name].usual_for)
