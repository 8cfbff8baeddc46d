"""One block of counts, dense or sparse."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import scipy.sparse

from gencls.analytic import discrete
from gencls.analytic.discrete import Tally
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.families.counting import OnSimplex, sparse_sample
from gencls.families.records import Record, Shapes, require_shapes
from gencls.families.survey import Earlier, Survey, Surveyed
from gencls.models import families
from gencls.result import Params


@dataclass(frozen=True, eq=False)
class Multinomial(OnSimplex):
    typical_total: int

    name, rank, usual_for = "multinomial", 50, ("sparse",)
    takes_sparse = refuses_negatives = True
    stores: ClassVar = {"typical_total": "typical_total"}

    @classmethod
    def survey(cls, data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey[Self]:
        if len(columns) < 2:
            raise ValueError(
                "A multinomial block needs two or more columns, but has 1 feature(s). Use 'poisson' for one."
            )
        counts, constant, _ = cls(columns, 1).tally(data)
        if earlier is not None:
            counts = counts + earlier.by_class(earlier.totals["counts"], earlier.places(columns))
            constant = constant + earlier.totals["constant"]
        of_labelled, rows = counts[:-1], data.census.counts.sum()
        family = cls(columns, max(1, round(of_labelled.sum() / rows)) if rows else 1)
        seen = np.broadcast_to(of_labelled.sum(1, keepdims=True), of_labelled.shape)
        found = [Surveyed(family, Tally(of_labelled, constant), seen)]
        return Survey(columns, found, {"counts": counts, "constant": constant}, np.zeros(len(columns)))

    @property
    def density(self) -> families.Multinomial:
        return families.Multinomial(len(self.columns), self.typical_total)

    @property
    def twin(self) -> discrete.Multinomial:
        return discrete.Multinomial(len(self.columns), "theta")

    def check(self, table: Table) -> None:
        table.refuse_infinite(self.columns)
        table.refuse(lambda x: x < 0, "Negative values in data cannot be multinomial counts.", self.columns)

    def shapes(self, n_classes: int) -> Shapes:
        return {"theta": (n_classes, len(self.columns))}

    def simulate(
        self, draws: Params, which: np.ndarray, y: np.ndarray, rng: np.random.RandomState
    ) -> scipy.sparse.csr_array:
        """JAX's multinomial takes memory in the square of the vocabulary."""
        total, theta = self.typical_total, draws["theta"]
        return sparse_sample(lambda generator, own: generator.multinomial(total, own), theta, which, y, rng)

    @classmethod
    def check_totals(cls, totals: Record, columns: np.ndarray, schema: Schema, n_classes: int) -> None:
        require_shapes(totals, {"counts": (n_classes + 1, len(columns))}, "totals")
