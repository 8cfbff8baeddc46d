"""Poisson columns."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpyro.distributions.transforms import AffineTransform, ComposeTransform, ExpTransform, Transform
from scipy.special import gammaln

from gencls.analytic import discrete
from gencls.analytic.discrete import Tally
from gencls.compute.matrix import extent, widest
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.families.counting import ADD_ONE, Counting, refuse_all_but_counts
from gencls.families.family import Rows
from gencls.families.records import Record, Shapes, require_shapes
from gencls.families.survey import Earlier, Survey, Surveyed, regrouped
from gencls.hyperparameters import Gamma, Penalty
from gencls.models import families
from gencls.priors import Conjugate


@dataclass(frozen=True, eq=False)
class Poisson(Counting[Gamma]):
    means: np.ndarray

    name, rank = "poisson", 40
    refuses_negatives = True
    conjugate_settings = ("poisson_shape", "poisson_rate")
    stores: ClassVar = {"means": "means"}
    prior_type = posterior_type = Gamma

    @classmethod
    def survey(cls, data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey[Self]:
        counts, constant, seen = cls(columns, np.empty(0)).tally(data)
        ends = data.batches.columns(columns).fold(lambda batch: extent(batch.X), widest)
        if earlier is not None:
            before, places = earlier.totals, earlier.places(columns)
            counts = counts + earlier.by_class(before["counts"], places)
            seen, constant = seen + earlier.by_class(before["seen"], places), constant + before["constant"]
            ends = widest(ends, regrouped(before["extent"].T, places, absent=np.nan).T)
        varies = ends[0] < ends[1]
        # A column that never varies is left out, and so is its share of the log factorials.
        left_out = seen.sum(0)[~varies] @ gammaln(np.nan_to_num(ends[1, ~varies]) + 1)
        family = cls(columns[varies], counts.sum(0)[varies] / seen.sum(0)[varies])
        statistics = Tally(counts[:-1, varies], constant + left_out, seen[:-1, varies])
        found = [Surveyed(family, statistics, statistics.seen)] if varies.any() else []
        totals = {"counts": counts, "constant": constant, "seen": seen, "extent": ends}
        return Survey(columns, found, totals, ends[1])

    @property
    def density(self) -> families.Poisson:
        return families.Poisson(len(self.columns))

    @property
    def twin(self) -> discrete.Poisson:
        return discrete.Poisson(len(self.columns))

    def check(self, table: Table) -> None:
        refuse_all_but_counts(table, self.columns, "Poisson")

    def default_prior(self, settings: Conjugate, statistics: Tally, is_labelled: bool) -> Gamma:
        rate = np.ones_like(self.means) * (settings.poisson_rate or 1 / self.means)
        return Gamma(float(settings.poisson_shape or ADD_ONE), rate)

    def shapes(self, n_classes: int) -> Shapes:
        return {"rate": (n_classes, len(self.columns))}

    def coordinates(self, rows: Rows, prior: Gamma | Penalty) -> dict[str, Transform]:
        around_mean = AffineTransform(np.log(self.means), self.means**-0.5)
        return {"rate": ComposeTransform([around_mean, ExpTransform()])}

    @classmethod
    def check_totals(cls, totals: Record, columns: np.ndarray, schema: Schema, n_classes: int) -> None:
        by_class = n_classes + 1, len(columns)
        require_shapes(totals, {"counts": by_class, "seen": by_class, "extent": (2, len(columns))}, "totals")
