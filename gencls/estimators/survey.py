"""What a pass over the rows finds out about one family's columns, and how it takes in earlier batches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gencls.data.dataset import Census, Dataset
from gencls.data.labels import places_among
from gencls.data.schema import Schema
from gencls.estimators.block import Block


class NotStreamableError(ValueError):
    """No sum over batches gives this fit exactly."""

    @classmethod
    def for_holes(cls, column: str, where: str) -> "NotStreamableError":
        return cls(
            f"Column {column} has no value in {where}. Under a full covariance, what a row with a missing "
            "cell says depends on all the other rows, so partial_fit cannot be exact. Leave such rows out, "
            "use GaussianNB or NaiveBayes, or use fit."
        )


class Surveyed(NamedTuple):
    """A block, and what was found for it."""

    block: Block
    statistics: Any
    """Of the labelled rows, in working units, with any cell that the family cannot skip mean-filled."""
    seen: np.ndarray
    """The labelled weight of each class that has a value in each kept column."""
    log_jacobian: float = 0.0
    """What the log-likelihood of all rows gains on the way from working units to the data's."""
    is_sufficient: bool = True
    """Whether no cell had to be filled."""


class Survey(NamedTuple):
    """Attributes:
    columns: The user's columns in this family.
    totals: Their statistics in the data's units, with no column left out, to which later rows can be added.
        None if rows that are incomplete stand in the way.
    constants: For each of their features, the value that it has if it never varies.
    """

    columns: np.ndarray
    found: list[Surveyed]
    totals: Any
    constants: np.ndarray


class Ledger(NamedTuple):
    """All that further rows need in order to be added to a fit. `surveys` are by family."""

    census: Census
    surveys: dict[str, Survey]

    def totals_only(self) -> "Ledger":
        return self._replace(surveys={name: one._replace(found=[]) for name, one in self.surveys.items()})


class Earlier(NamedTuple):
    """A family's survey of the batches so far, which may have had fewer classes and levels."""

    survey: Survey
    schema: Schema
    classes: np.ndarray
    """For each class now, its index then, or −1."""

    def places(self, columns: np.ndarray) -> np.ndarray:
        """For each of these user's columns, its index in the earlier survey, or −1."""
        return places_among(columns, self.survey.columns)


Surveyor = Callable[[Dataset, np.ndarray, Earlier | None], Survey]


def regrouped(array: np.ndarray, *places: np.ndarray, absent: Any = 0) -> np.ndarray:
    """The entries at these places along the leading axes, and `absent` where a place is −1."""
    widths = [(0, int(axis < len(places))) for axis in range(array.ndim)]
    return np.pad(array, widths, constant_values=absent)[np.ix_(*places)]
