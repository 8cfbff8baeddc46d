"""What the families of positive columns share. They work on x over a typical value, and can be streamed."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Self, TypeVar

import numpy as np

from gencls.analytic.moments import TINY, Moments
from gencls.compute.batches import Batch
from gencls.compute.matrix import extent, widest
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.data.units import ROUNDING
from gencls.families.family import Family
from gencls.families.records import Record, require, require_shapes
from gencls.families.survey import Earlier, Survey, Surveyed, regrouped

P = TypeVar("P")


@dataclass(frozen=True, eq=False)
class Positive(Family[P, Moments]):
    """Attributes:
    scales: Each column's working unit.
    spreads: About its variance over all rows, in that unit.
    """

    scales: np.ndarray
    spreads: np.ndarray

    is_discrete, needs_every_class, refuses_negatives = False, True, True
    stores: ClassVar = {"scales": "scales", "spreads": "spreads"}
    statistics_type = Moments

    @property
    def possible_row(self) -> np.ndarray:
        return np.ones(len(self.kept))

    @staticmethod
    @abstractmethod
    def summarise(X: np.ndarray, y: np.ndarray, weight: np.ndarray, n_classes: int) -> Moments: ...

    @staticmethod
    @abstractmethod
    def merged(one: Moments, other: Moments) -> Moments: ...

    @classmethod
    @abstractmethod
    def of(cls, columns: np.ndarray, pooled: Moments) -> Self:
        """From the statistics of all rows as one class."""

    @abstractmethod
    def in_working_units(self, means: np.ndarray) -> np.ndarray: ...

    @classmethod
    def survey(cls, data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey[Self]:
        """Its totals have a last class for the unlabelled rows."""
        data.check(cls(columns, np.empty(0), np.empty(0)).check)
        rows, n_groups = data.batches.columns(columns), len(data.classes) + 1

        def of_piece(piece: Batch) -> Moments:
            return cls.summarise(piece.X, piece.y % n_groups, piece.weight, n_groups)

        moments, ends = rows.scan(of_piece, cls.merged), rows.fold(lambda batch: extent(batch.X), widest)
        if earlier is not None:
            before, places = earlier.totals, earlier.places(columns)
            so_far = Moments(*(earlier.by_class(before[name], places) for name in Moments._fields))
            moments = cls.merged(so_far, moments)
            ends = widest(ends, regrouped(before["extent"].T, places, absent=np.nan).T)
        totals = moments._asdict() | {"extent": ends}
        kept = np.flatnonzero(ends[1] - ends[0] > ROUNDING * ends[1] * (1 + np.abs(np.log(ends[1]))))
        if len(kept) == 0:
            return Survey(columns, [], totals, ends[1])
        seen, mean, scatter = (part[:, kept] for part in moments)
        pooled = reduce(cls.merged, map(Moments, seen[:, None], mean[:, None], scatter[:, None]))
        family = cls.of(columns[kept], Moments(*(part[0] for part in pooled)))
        if not (is_usable := np.isfinite(family.spreads + family.scales) & (family.scales >= TINY)).all():
            title = data.schema.title(family.columns[is_usable.argmin()])
            raise ValueError(f"Column {title} is too large or too small to work with in float64. Rescale it.")
        mean = family.in_working_units(np.where(seen > 0, mean, np.nan))
        statistics, log_jacobian = (
            Moments(seen[:-1], mean[:-1], scatter[:-1]),
            -seen.sum(0) @ np.log(family.scales),
        )
        return Survey(columns, [Surveyed(family, statistics, statistics.seen, log_jacobian)], totals, ends[1])

    def check(self, table: Table) -> None:
        if not table.find(lambda x: (x <= 0) | (x == np.inf), self.columns):
            return
        table.refuse_infinite(self.columns)
        why = f"A {self.name} column holds numbers above 0. Give it the 'gaussian' or 'student_t' family."
        table.refuse(lambda x: x < 0, f"Negative values in data have no logarithm. {why}", self.columns)
        table.refuse(lambda x: x == 0, why, self.columns)

    @property
    def centre_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(len(self.columns)), self.scales

    def restore(self, Z: np.ndarray) -> np.ndarray:
        return np.maximum(Z * self.scales, TINY)  # A very skewed draw can underflow.

    @classmethod
    def from_record(cls, columns: np.ndarray, record: Record, schema: Schema) -> Self:
        require_shapes(record, dict.fromkeys(cls.stores, columns.shape), "family")
        require((record["scales"] > 0).all(), "a column has no valid unit")
        return super().from_record(columns, record, schema)

    @classmethod
    def check_totals(cls, totals: Record, columns: np.ndarray, schema: Schema, n_classes: int) -> None:
        by_class = dict.fromkeys(Moments._fields, (n_classes + 1, len(columns)))
        require_shapes(totals, by_class | {"extent": (2, len(columns))}, "totals")
