"""Categorical and Bernoulli columns."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import scipy.sparse

from gencls.analytic import discrete
from gencls.analytic.discrete import Tally
from gencls.data.cells import FLAG, LEVELS
from gencls.data.dataset import Dataset, Table
from gencls.data.labels import places_among
from gencls.data.schema import Schema
from gencls.families.counting import OnSimplex, sparse_sample
from gencls.families.family import Axes
from gencls.families.records import Record, Shapes, require
from gencls.families.survey import Earlier, Survey, Surveyed
from gencls.models import families
from gencls.result import Params


@dataclass(frozen=True, eq=False)
class Categorical(OnSimplex):
    """Columns with the same number of levels share a site, which keeps a wide table quick to compile."""

    n_levels: int

    name, rank, usual_for = "categorical", 20, (LEVELS,)
    reads: ClassVar[str | None] = LEVELS
    stores: ClassVar = {"levels": "n_levels"}

    @classmethod
    def survey(cls, data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey[Self]:
        sizes = cls._sizes(columns, data.schema)
        counts = [np.zeros((len(data.classes) + 1, 0))] * len(columns)
        groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes[sizes > 0])]
        blocks = [cls(columns[group], int(sizes[group[0]])) for group in groups]
        for group, block in zip(groups, blocks, strict=True):
            for place, of_column in zip(group, block.tally(data).counts.swapaxes(0, 1), strict=True):
                counts[place] = of_column
        counts = _with_earlier_levels(counts, data, columns, earlier)
        found = [
            block._surveyed([counts[place] for place in group])
            for group, block in zip(groups, blocks, strict=True)
            if block.n_levels > 1
        ]
        return Survey(columns, found, {"counts": counts}, np.where(sizes > 0, 0.0, np.nan))

    @classmethod
    def _sizes(cls, columns: np.ndarray, schema: Schema) -> np.ndarray:
        return np.array([len(schema.levels[j]) for j in columns])

    def _surveyed(self, counts: list[np.ndarray]) -> Surveyed[Self]:
        of_labelled = np.stack(counts, 1)[:-1]
        return Surveyed(self, Tally(of_labelled, np.float64(0)), of_labelled.sum(-1))

    @property
    def site(self) -> str:
        return f"probs_of_{self.n_levels}_levels"

    @property
    def density(self) -> families.Density:
        return families.Categorical(self.site, len(self.columns), self.n_levels)

    @property
    def twin(self) -> discrete.Categorical:
        return discrete.Categorical(len(self.columns), self.site, self.n_levels)

    def check(self, table: Table) -> None:
        """Any label will do, since one that training lacked is skipped."""

    def shapes(self, n_classes: int) -> Shapes:
        return {self.site: (n_classes, len(self.columns), self.n_levels)}

    def publish(self, params: Params, schema: Schema) -> Params:
        return {
            f"probs_{name}": params[self.site][..., j, :] for j, name in enumerate(self.feature_names(schema))
        }

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        return {
            f"probs_{name}": by_class | {f"level_of_{name}": list(map(str, schema.levels[j]))}
            for j, name in zip(self.columns, self.feature_names(schema), strict=True)
        }

    @classmethod
    def from_record(cls, columns: np.ndarray, record: Record, schema: Schema) -> Self:
        sizes = cls._sizes(columns, schema)
        require((sizes == record["levels"]).all(), "a column has other levels than its probabilities")
        return super().from_record(columns, record, schema)

    @classmethod
    def check_totals(cls, totals: Record, columns: np.ndarray, schema: Schema, n_classes: int) -> None:
        shapes = [(n_classes + 1, size) for size in cls._sizes(columns, schema)]
        require(
            list(map(np.shape, totals["counts"])) == shapes, "its counts are not of its classes and levels"
        )


@dataclass(frozen=True, eq=False)
class Bernoulli(Categorical):
    is_sparse: bool = False

    name, rank, usual_for, reads = "bernoulli", 30, (FLAG,), None
    takes_sparse = True

    @classmethod
    def survey(cls, data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey[Self]:
        if data.schema.container == "sparse":
            return cls(columns, 2, is_sparse=True)._survey_sparse(data, earlier)
        for j in columns:
            if len(data.schema.levels.get(j, ())) > 2:
                raise ValueError(
                    f"Column {data.schema.title(j)} has {len(data.schema.levels[j])} levels, too many for "
                    "'bernoulli'. Give it the 'categorical' family."
                )
        counts = list(cls(columns, 2).tally(data).counts.swapaxes(0, 1))
        counts = _with_earlier_levels(counts, data, columns, earlier)
        occurs = np.sum(counts, 1) > 0
        varying = np.flatnonzero(occurs.all(1))
        found = [cls(columns[varying], 2)._surveyed([counts[j] for j in varying])] if len(varying) else []
        return Survey(columns, found, {"counts": counts}, np.where(occurs.any(1), occurs[:, 1], np.nan))

    def _survey_sparse(self, data: Dataset, earlier: Earlier | None) -> Survey[Self]:
        """Every word of a vocabulary is kept, and the totals are one array of (column, class, level)."""
        counts = self.tally(data).counts
        if earlier is not None:
            counts = counts + earlier.by_class(earlier.totals["counts"].swapaxes(0, 1), self.columns)
        found = Surveyed(self, Tally(counts[:-1], np.float64(0)), counts[:-1].sum(-1))
        return Survey(self.columns, [found], {"counts": counts.swapaxes(0, 1)}, np.zeros(len(self.columns)))

    @classmethod
    def _sizes(cls, columns: np.ndarray, schema: Schema) -> np.ndarray:
        return np.full(len(columns), 2)

    @property
    def site(self) -> str:
        return "probs_of_false_and_true"

    @property
    def density(self) -> families.Density:
        return families.SparseBernoulli(self.site, len(self.columns)) if self.is_sparse else super().density

    @property
    def twin(self) -> discrete.Categorical:
        return discrete.SparseBernoulli(len(self.columns), self.site, 2) if self.is_sparse else super().twin

    def check(self, table: Table) -> None:
        remedy = "Use X > 0, or the 'multinomial'" if self.is_sparse else "Give it the 'categorical'"
        why = f"A Bernoulli column holds only 0 and 1, or False and True. {remedy} family."
        table.refuse(lambda x: (x != 0) & (x != 1) & ~np.isnan(x), why, self.columns)

    def publish(self, params: Params, schema: Schema) -> Params:
        return {"p": params[self.site][..., 1]}

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        names = zip(self.columns, self.feature_names(schema), strict=True)
        events = [f"{name}={schema.levels[j][1]}" if j in schema.levels else name for j, name in names]
        return {"p": by_class | {"bernoulli_feature": events}}

    def simulate(
        self, draws: Params, which: np.ndarray, y: np.ndarray, rng: np.random.RandomState
    ) -> scipy.sparse.csr_array | None:
        if not self.is_sparse:
            return None
        p = draws[self.site][..., 1]
        return sparse_sample(lambda generator, own: generator.random(own.shape) < own, p, which, y, rng)

    @classmethod
    def from_record(cls, columns: np.ndarray, record: Record, schema: Schema) -> Self:
        return replace(super().from_record(columns, record, schema), is_sparse=schema.container == "sparse")


def _with_earlier_levels(
    counts: list[np.ndarray], data: Dataset, columns: np.ndarray, earlier: Earlier | None
) -> list[np.ndarray]:
    """Each column's counts by class and level, plus the earlier ones."""
    if earlier is None:
        return counts
    summed = list(counts)
    for index, (j, place) in enumerate(zip(columns, earlier.places(columns), strict=True)):
        if place >= 0:
            now, then = (schema.levels.get(j, (0, 1)) for schema in (data.schema, earlier.schema))
            levels = np.r_[places_among(now, then), -1, -1][: counts[index].shape[1]]
            summed[index] = counts[index] + earlier.by_class(earlier.totals["counts"][place], levels)
    return summed
