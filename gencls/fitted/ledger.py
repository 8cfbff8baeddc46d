"""What further rows are added to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gencls.data.dataset import Census
from gencls.data.schema import Schema
from gencls.families.records import Record


class Totals(NamedTuple):
    """One family's columns, and their statistics in the data's units."""

    columns: np.ndarray
    sums: Record


class Ledger(NamedTuple):
    census: Census
    families: dict[str, Totals]


@dataclass(frozen=True, eq=False)
class Seen:
    """What is known of the rows so far, even before there is a model.

    Attributes:
        ledger: What `partial_fit` goes on from, if it can.
    """

    schema: Schema
    classes: np.ndarray
    target_name: str | None
    seed: int
    ledger: Ledger | None


@dataclass(frozen=True, eq=False)
class Unfinished(Seen):
    """A stream's rows so far. `varies` if any column has."""

    ledger: Ledger
    varies: bool
