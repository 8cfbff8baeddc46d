"""A table whose header is known: its names, and passes over its rows."""

from collections import Counter
from collections.abc import Callable, Collection, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gencls.data.files.batch import Batch, Cells, Header, InMemory, Numeric, Numerics, Source
from gencls.data.files.column import quote
from gencls.data.files.missing import Markers
from gencls.data.files.names import find_name, loose_name, tidy_name
from gencls.progress import progress


@dataclass(frozen=True)
class Reader:
    """How the cells of one column become values. Only a column of numbers has a decimal mark."""

    column: str
    read: Callable[[Cells], pd.Series]
    mark: str | None = None


@dataclass(frozen=True)
class Table:
    source: Source
    markers: Markers = field(default_factory=Markers)
    decimal: str | None = None

    def __post_init__(self) -> None:
        for name, count in Counter(self.names).items():
            if count > 1:
                fix = "give each its own name" + ", or pass --no-header" * bool(self.source.header.origin)
                raise ValueError(f"{self.title} has {count} columns named {quote(name)}; {fix}.")

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, title: str) -> "Table":
        rows = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        return cls(InMemory(title, Header(list(map(tidy_name, frame.columns))), rows))

    @property
    def title(self) -> str:
        return self.source.title

    @property
    def place(self) -> str:
        """Completed by a line number: "data.csv, line"."""
        return f"{self.title}, {self.source.unit}"

    @property
    def names(self) -> list[str]:
        return [name for name in self.source.header.names if name]

    def has(self, name: object) -> bool:
        return loose_name(name) in map(loose_name, self.names)

    def find(self, name: object) -> str:
        """The file's spelling of a column name."""
        return find_name(name, self.names, self.title)

    def batches(self, doing: str | None, wanted: Collection[int], numeric: Numerics) -> Generator[Batch]:
        """One pass, with a progress bar that says what it is `doing`. Close it if it may be left early."""
        done = 0
        with (
            progress(f"{doing} {self.title}", self.source.size) as advance,
            closing(self.source.batches(wanted, numeric)) as batches,
        ):
            for batch in batches:
                yield batch
                if doing is not None:
                    advance(batch.done - done)
                done = batch.done

    def frames(self, readers: Mapping[Any, Reader], doing: str | None = "Reading") -> Generator[pd.DataFrame]:
        """Batches of values, indexed by line, with a column for each reader."""
        position = {name: j for j, name in enumerate(self.source.header.names)}
        as_text = {reader.column for reader in readers.values() if reader.mark is None}
        marked = (reader for reader in readers.values() if reader.column not in as_text)
        numeric = {position[reader.column]: Numeric(str(reader.mark)) for reader in marked}
        wanted = {position[reader.column] for reader in readers.values()}
        with closing(self.batches(doing, wanted, numeric)) as batches:
            for batch in batches:
                columns = [reader.read(batch.columns[position[reader.column]]) for reader in readers.values()]
                frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(batch.lines)))
                yield frame.set_axis(list(readers), axis=1).set_axis(batch.lines)
