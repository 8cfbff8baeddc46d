"""What a pass over the rows finds out about one family's columns, and how it takes in earlier batches."""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from gencls.data.labels import places_among
from gencls.data.schema import Schema
from gencls.families.records import Record

F = TypeVar("F", covariant=True)


class NotStreamableError(ValueError):
    """No sum over batches gives this fit exactly."""

    @classmethod
    def for_holes(cls, column: str, where: str) -> "NotStreamableError":
        return cls(
            f"Column {column} has no value in {where}. Under a full covariance, what a row with a missing "
            "cell says depends on all the other rows, so partial_fit cannot be exact. Leave such rows out, "
            "use GaussianNB or NaiveBayes, or use fit."
        )


class Surveyed(NamedTuple, Generic[F]):
    """A family on its block of columns, and what was found for it."""

    family: F
    statistics: Any
    """Of the labelled rows, in working units, with any cell that the family cannot skip mean-filled."""
    seen: np.ndarray
    """The labelled weight of each class that has a value in each kept column."""
    log_jacobian: float = 0.0
    """What the log-likelihood of all rows gains on the way from working units to the data's."""
    is_sufficient: bool = True
    """Whether no cell had to be filled."""


class Survey(NamedTuple, Generic[F]):
    """Attributes:
    columns: The user's columns in this family.
    totals: Their statistics in the data's units, with no column left out, to which later rows can be added.
        None if it has none, or rows that are incomplete stand in the way.
    constants: For each of their features, the value that it has if it never varies.
    """

    columns: np.ndarray
    found: list[Surveyed[F]]
    totals: Record | None
    constants: np.ndarray


class Earlier(NamedTuple):
    """A family's totals of the batches so far, which may have had fewer classes and levels."""

    columns: np.ndarray
    totals: Record
    schema: Schema
    classes: np.ndarray
    """For each class now, its index then, or −1."""

    def places(self, columns: np.ndarray) -> np.ndarray:
        """For each of these user's columns, its index in the earlier survey, or −1."""
        return places_among(columns, self.columns)

    def by_class(self, total: np.ndarray, places: np.ndarray) -> np.ndarray:
        """A total with a last class for the unlabelled rows, of which a stream has none, as it lies now."""
        return regrouped(total, np.append(self.classes, -1), places)


def regrouped(array: np.ndarray, *places: np.ndarray, absent: float = 0) -> np.ndarray:
    """The entries at these places along the leading axes, and `absent` where a place is −1."""
    widths = [(0, int(axis < len(places))) for axis in range(array.ndim)]
    return np.pad(array, widths, constant_values=absent)[np.ix_(*places)]
