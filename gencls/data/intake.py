"""What the user passes to `fit`, at once or in parts, becomes one `Dataset`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from gencls.checks import listing
from gencls.compute.batches import Batch, Batches, Place
from gencls.compute.matrix import Selection, is_mapped, select
from gencls.compute.processes import from_each
from gencls.data.cells import Cells, read_cells
from gencls.data.dataset import Census, Dataset
from gencls.data.labels import (
    check_classes,
    encode_labels,
    is_categorical,
    join_classes,
    places_among,
    read_labels,
    read_weights,
    refuse_no_weight,
    warn_of_fractions,
)
from gencls.data.order import warn_of_row_order
from gencls.data.records import refuse_series
from gencls.data.schema import Schema
from gencls.data.sharded import local_parts
from gencls.exceptions import warn
from gencls.messages import AboutTheData, ModelName, Setting, Wording, say


class _Part(NamedTuple):
    """Some rows, checked but not yet coded. `classes`, `codes` and `weight` are those of the rows `used`."""

    cells: Cells
    first_row: int
    used: np.ndarray | None
    classes: np.ndarray
    codes: np.ndarray
    weight: np.ndarray
    n_left_out: int
    is_categorical: bool


class _Layout(NamedTuple):
    schema: Schema
    classes: np.ndarray
    n_left_out: int = 0
    is_categorical: bool = False


@dataclass(frozen=True)
class Intake:
    """How one estimator reads its rows.

    Attributes:
        column_kinds: Overrides of how columns are read. It may refuse the cells.
        takes_unlabelled: If not, rows without a label are left out with a warning.
        n_components: For a mixture, which reads no labels.
    """

    owner: str
    column_kinds: Callable[[Cells], dict[int, str]]
    dummies: bool = True
    takes_unlabelled: bool = True
    n_components: int | None = None

    def whole(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        if isinstance(X, jax.Array) and len(X.devices()) > 1:
            return self._sharded(X, y, sample_weight)
        refuse_series(X)
        part = self._part(X, y, sample_weight, 0)
        layout = self._grown(None, part)
        batch = self._coded(layout, part)
        return self._checked(
            layout, Batches.of(batch.cut(), Place.MAPPED if is_mapped(batch.X) else Place.MEMORY)
        )

    def in_batches(self, batches: Callable[[], Iterable[tuple[Any, Any, Any]]]) -> Dataset:
        """Reads them twice: for their classes and levels, and then to a temporary file."""

        def parts() -> Iterator[_Part]:
            first_row = 0
            for X, y, sample_weight in batches():
                yield self._part(X, y, sample_weight, first_row)
                first_row += len(X)

        layout = reduce(self._grown, parts(), None)
        if layout is None:
            raise ValueError("There are no rows to fit.")
        return self._checked(layout, Batches.of((self._coded(layout, part) for part in parts()), Place.SPOOL))

    def following(
        self, earlier: Dataset | None, X: Any, y: Any, sample_weight: Any, classes: Any, first_row: int
    ) -> Dataset:
        """A further batch, among the classes and levels of all so far. It need not be enough for a fit."""
        part = self._part(X, y, sample_weight, first_row)
        layout = self._grown(None if earlier is None else _Layout(earlier.schema, earlier.classes), part)
        if classes is not None:
            declared, _ = encode_labels(read_labels(classes, np.size(classes)))
            if len(unknown := layout.classes[places_among(layout.classes, declared) < 0]):
                raise ValueError(f"classes lacks {listing(unknown)}, which y holds or has held.")
            layout = layout._replace(classes=declared)
        # Until the last batch, nobody can tell that a column has too many levels for its rows.
        check_classes(layout.classes, len(part.codes) + (earlier.census.size if earlier else 0), final=False)
        has_new_class = earlier is None or len(layout.classes) > len(earlier.classes)
        if has_new_class and classes is None and not part.is_categorical:
            warn_of_fractions(layout.classes)
        return _dataset(layout, Batches.of(self._coded(layout, part).cut()))

    def _sharded(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        parts: list[_Part] = []

        def read_here() -> Any:
            parts.extend(self._part(*local) for local in local_parts(X, y, sample_weight))
            return reduce(self._grown, parts, None)

        if X.is_fully_addressable:
            layout, place = read_here(), Place.DEVICES
        else:
            layout, place = _across_processes(read_here), Place.PROCESSES
        if any(np.inf in levels for levels in layout.schema.levels.values()):
            raise ValueError(
                "X holds inf as a level. Pass the weights from shard_rows, which mark its padding."
            )
        return self._checked(layout, Batches.of((self._coded(layout, part) for part in parts), place))

    def _part(self, X: Any, y: Any, sample_weight: Any, first_row: int) -> _Part:
        cells = read_cells(X, stay_on_device=True)
        n = cells.values.shape[0]
        weight = read_weights(sample_weight, n, may_all_be_zero=True)
        used, n_left_out = weight > 0, 0
        if self.n_components is not None:
            classes, codes = np.arange(self.n_components), np.broadcast_to(np.int32(-1), used.sum())
        elif y is None:
            raise ValueError(f"{self.owner} requires y to be passed, but the target y is None.")
        else:
            labels = read_labels(y, n)
            if not self.takes_unlabelled:
                unlabelled = used & pd.isna(labels)
                used, n_left_out = used & ~unlabelled, int(unlabelled.sum())
            classes, codes = encode_labels(labels if used.all() else labels[used])
        rows = None if used.all() else np.flatnonzero(used)
        warn_of_row_order(X, y, sample_weight)
        weight = weight if rows is None else weight[rows]
        return _Part(cells, first_row, rows, classes, codes, weight, n_left_out, is_categorical(y))

    def _grown(self, layout: _Layout | None, part: _Part) -> _Layout:
        if layout is None:
            schema = Schema.learn(part.cells, part.used, self.dummies, self.column_kinds(part.cells))
            return _Layout(schema, part.classes, part.n_left_out, part.is_categorical)
        cells = layout.schema.align(part.cells, self.owner)
        cells = replace(cells, names=layout.schema.names or cells.names)
        return _Layout(
            layout.schema.grown(cells, part.used, self.column_kinds(cells)),
            join_classes(layout.classes, part.classes),
            layout.n_left_out + part.n_left_out,
            part.is_categorical,
        )

    def _coded(self, layout: _Layout, part: _Part) -> Batch:
        matrix = layout.schema.encode(layout.schema.align(part.cells, self.owner), every_level=True)
        X = select(Selection(matrix, range(matrix.shape[0]), places=part.first_row), part.used)
        if np.array_equal(part.classes, layout.classes):
            return Batch(X, part.codes, part.weight)
        places = np.r_[places_among(part.classes, layout.classes), -1].astype(np.int32)
        return Batch(X, places[part.codes], part.weight)

    def _checked(self, layout: _Layout, batches: Batches) -> Dataset:
        data = _dataset(layout, batches)
        n = int(data.census.rows.sum())
        refuse_no_weight(n + layout.n_left_out)
        if self.n_components is None:
            check_classes(data.classes, data.census.size)
        elif self.n_components > n:
            asked = Setting("n_components", (int(self.n_components),))
            raise ValueError(say("{} needs at least as many rows, and {X} has {}.", asked, n))
        data.schema.refuse_identifiers(data.census.size)
        if not layout.is_categorical:
            warn_of_fractions(data.classes)
        if layout.n_left_out:
            warn_unlabelled(self.owner, layout.n_left_out)
        return data


def _dataset(layout: _Layout, batches: Batches) -> Dataset:
    census = batches.fold(lambda batch: Census.of(batch, len(layout.classes)))
    return Dataset(layout.schema, layout.classes, census, batches)


def _across_processes(read_here: Callable[[], _Layout]) -> _Layout:
    """The classes and levels that any process has. On devices they are all numbers."""
    schemas: list[Schema] = []

    def found_here() -> tuple[Any, ...]:
        schema, classes, n_left_out, _ = read_here()
        schemas.append(schema)
        return classes, {j: np.array(levels) for j, levels in schema.levels.items()}, n_left_out

    classes, levels, left_out = zip(*from_each(found_here), strict=True)
    joined = {j: tuple(reduce(join_classes, (one[j] for one in levels)).tolist()) for j in levels[0]}
    return _Layout(replace(schemas[0], levels=joined), reduce(join_classes, classes), int(sum(left_out)))


def warn_unlabelled(owner: str, count: int) -> None:
    """To a model of p(y | x), an unlabelled row says nothing."""
    able = Wording("LDA, QDA, GaussianNB and NaiveBayes", "lda, qda, gnb and nb")
    message = say("{} left out {} unlabelled row(s). {} can learn from them.", ModelName(owner), count, able)
    warn(AboutTheData(message))
