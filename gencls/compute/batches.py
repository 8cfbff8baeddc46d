"""Training rows in batches: in memory, on disk, on devices or in other processes.

A fit touches its rows only by reducing over these, so it is written once for all of those places.
"""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse

from gencls.compute import devices, processes
from gencls.compute.chunks import is_on_device, is_plain
from gencls.compute.matrix import Matrix, Selection, is_sparse, pieces, positions, read, select
from gencls.compute.placement import device_for, is_accelerator
from gencls.compute.precision import in_float64
from gencls.compute.rows import Kernel, Resident, add, part_of_job, sum_rows

T = TypeVar("T")
BATCH_ROWS = 2**20  # What is worked out for each row of a batch then takes a few tens of megabytes.


class Batch(NamedTuple):
    """y holds class codes, and −1 for no label. y and `weight` are always NumPy arrays."""

    X: Matrix
    y: np.ndarray
    weight: np.ndarray

    def take(self, rows: slice | np.ndarray) -> "Batch":
        return Batch(select(self.X, rows), self.y[rows], self.weight[rows])

    def where(self, chosen: np.ndarray) -> "Batch":
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def cut(self) -> list["Batch"]:
        starts = range(0, max(len(self.y), 1), BATCH_ROWS)
        return [self.take(slice(start, start + BATCH_ROWS)) for start in starts]


class Place(Enum):
    MEMORY = "memory"
    MAPPED = "a memory-mapped file"
    SPOOL = "a temporary file"
    DEVICES = "this process's devices"
    PROCESSES = "the devices of several processes"

    @property
    def is_sharded(self) -> bool:
        return self in (Place.DEVICES, Place.PROCESSES)


@dataclass(frozen=True, eq=False)
class Batches:
    """`source()` yields this process's batches, of which there is at least one. Any may be empty.

    Rows that are `summed_often` stay on their device from their first sum for as long as this lives.
    """

    source: Callable[[], Iterable[Batch]]
    place: Place = Place.MEMORY
    summed_often: bool = False

    @classmethod
    def of(cls, batches: Iterable[Batch], place: Place = Place.MEMORY) -> "Batches":
        if place is Place.SPOOL:
            return cls(_Spool(batches), place)
        held = tuple(batches)
        return cls(lambda: held, place)

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.source())

    def map(self, change: Callable[[Batch], Batch]) -> "Batches":
        if self.place is Place.SPOOL:  # Nothing about each row may stay in memory.
            return replace(self, source=lambda: map(change, self))
        return replace(Batches.of(map(change, self), self.place), summed_often=self.summed_often)

    def where(self, chosen: Callable[[Batch], np.ndarray]) -> "Batches":
        return self.map(lambda batch: batch.where(chosen(batch)))

    def split(self, kind_of: Callable[[Batch], np.ndarray]) -> dict[int, "Batches"]:
        """The rows of each kind that occurs anywhere. Kinds are small whole numbers."""
        kinds = self.fold(lambda batch: np.flatnonzero(np.bincount(kind_of(batch))), np.union1d).tolist()

        def of_kind(kind: int) -> "Batches":
            return self if len(kinds) == 1 else self.where(lambda batch: kind_of(batch) == kind)

        return {kind: of_kind(kind) for kind in kinds}

    def columns(self, columns: np.ndarray) -> "Batches":
        return self.map(lambda batch: batch._replace(X=select(batch.X, columns=columns)))

    def thinned(self, step: int) -> "Batches":
        return self.map(lambda batch: batch.take(np.arange(0, len(batch.y), step)))

    def sample(self, step: int) -> "Batches":
        """A copy of one row in every `step`, weighted to stand for the others."""
        copies = (
            Batch(np.require(read(X), requirements=["C", "W"]), y, step * weight)
            for X, y, weight in self.thinned(step)
        )
        return Batches.of(
            [stack(*copies)], Place.PROCESSES if self.place is Place.PROCESSES else Place.MEMORY
        )

    def unlabelled(self) -> "Batches":
        """All rows as one class."""
        return self.map(lambda batch: batch._replace(y=np.broadcast_to(np.int32(0), len(batch.y))))

    def fold(self, of_batch: Callable[[Batch], T], merge: Callable[..., Any] = add) -> T:
        """Merge a small summary of every batch, on every process. An error on one is raised on all."""
        if self.place is Place.PROCESSES:
            return reduce(merge, processes.from_each(lambda: self._fold_here(of_batch, merge)))
        return self._fold_here(of_batch, merge)

    def scan(self, of_piece: Callable[[Batch], T], merge: Callable[..., Any] = add) -> T:
        """As `fold`, over pieces small enough that X is a float64 NumPy array."""

        def of_batch(batch: Batch) -> T:
            parts = (of_piece(Batch(X, batch.y[span], batch.weight[span])) for span, X in pieces(batch.X))
            return reduce(merge, parts)

        return self.fold(of_batch, merge)

    def sum(self, kernel: Kernel, constants: Any) -> Any:
        """`sum_rows` over all batches."""
        kept = self._resident if self.summed_often else {}

        def of_batch(batch: Batch) -> Any:
            resident = kept.get(id(batch))
            return (
                sum_rows(kernel, constants, *batch) if resident is None else resident.sum(kernel, constants)
            )

        here = self._fold_here(of_batch, add)
        return processes.total(here) if self.place is Place.PROCESSES else here

    @cached_property
    def _resident(self) -> dict[int, Resident | None]:
        """By the identity of each batch, which `source` keeps alive."""
        n_rows = sum(len(batch.y) for batch in self)
        return {id(batch): Resident.of(*batch, n_rows) for batch in self}

    def _fold_here(self, of_batch: Callable[[Batch], T], merge: Callable[[T, T], T]) -> T:
        n_rows = math.inf if self.place is Place.SPOOL else sum(len(batch.y) for batch in self)

        def of_part(batch: Batch) -> T:
            with part_of_job(n_rows):
                return of_batch(batch)

        if self.place.is_sharded:  # Each device works on its own batch at once.
            shards = list(self)
            return reduce(merge, devices.in_parallel(of_part, shards, len(shards)))
        return reduce(merge, map(of_part, self))

    def local_rows(self) -> Batch:
        """This process's rows as NumPy arrays, which may be the user's own."""
        return stack(*(batch._replace(X=read(batch.X)) for batch in self))

    @in_float64
    def for_many_passes(self) -> "Batches":
        """The same rows, kept where and how they are read fastest, if there is room."""
        if self.place is Place.SPOOL or any(is_sparse(batch.X) for batch in self):
            return self
        cells = sum(math.prod(batch.X.shape) for batch in self)
        is_copied = (
            self.place is Place.MEMORY
            and not is_accelerator(device_for(cells))
            and not any(is_on_device(select(batch.X)) for batch in self)
            and 8 * cells <= devices.spare_bytes()
        )
        rows = self.map(lambda batch: batch._replace(X=_at_hand(select(batch.X)))) if is_copied else self
        return replace(rows, summed_often=True)


def stack(*batches: Batch) -> Batch:
    """Batches of NumPy or CSR arrays as one."""
    if len(batches) == 1:
        return batches[0]
    if is_sparse(batches[0].X):
        X = scipy.sparse.vstack([batch.X for batch in batches], "csr")
    else:
        X = np.concatenate([batch.X for batch in batches])
    return Batch(X, *(np.concatenate(part) for part in list(zip(*batches, strict=True))[1:]))


def _at_hand(X: Selection) -> Matrix:
    if not (is_plain(X) and isinstance(X.rows, range)):
        copy = np.empty(X.shape)
        for span, values in pieces(X):
            copy[span] = values
        X = select(copy)
    return X


class _Spool:
    """Batches in a nameless temporary file, which goes with this object or, at the latest, the process."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        for X, y, weight in batches:
            self._starts.append(self._file.tell())
            self._write(np.ascontiguousarray(read(X)), positions(X), y, weight)

    def _write(self, *arrays: np.ndarray) -> None:
        try:
            for array in arrays:
                np.save(self._file, array)
        except OSError as error:
            raise OSError(
                f"The rows could not be written to {tempfile.gettempdir()}, where they take 8 bytes a cell "
                f"during the fit ({error}). Set TMPDIR to a folder with room."
            ) from error

    def __call__(self) -> Iterator[Batch]:
        for start in self._starts:
            with self._lock:
                self._file.seek(start)
                X, places, y, weight = (np.load(self._file) for _ in range(4))
            yield Batch(Selection(X, range(len(X)), places=places), y, weight)
