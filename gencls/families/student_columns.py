"""Student-t columns. Their units and their prior are as little moved by an outlier as their fit is."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from gencls.analytic.cellwise import Prior
from gencls.analytic.moments import Moments, moments_of, overall
from gencls.analytic.structure import DIAGONAL, NO_VARIANCE
from gencls.analytic.student_columns import DF, Start, StudentColumns, precision
from gencls.checks import columns as named_columns
from gencls.compute.batches import Batch, Batches
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.data.units import Units, doubtful_ends
from gencls.families.cellwise import within_classes
from gencls.families.family import Family
from gencls.families.majority import majority_share
from gencls.families.records import Record, Shapes, require, require_shapes
from gencls.families.survey import Earlier, Survey, Surveyed
from gencls.hyperparameters import Named, Penalty
from gencls.models import families
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params

LOC, SCALE = StudentColumns.sites
MOST_TIED = DF / (DF + 1) - 1e-12  # From this share of equal cells up, a class has no best scale.
MOST_PASSES, SETTLED = 100, 0.05
PRIOR_WIDTH = 2.0


@dataclass(frozen=True, eq=False)
class StudentT(Family[dict[str, Named], Start]):
    """`centres` and `scales` are roughly those of one t for all rows."""

    centres: np.ndarray
    scales: np.ndarray

    name, rank = "student_t", 90
    is_discrete, needs_every_class, has_totals = False, True, False
    stores: ClassVar = {"centres": "centres", "scales": "scales"}
    prior_type = dict

    @classmethod
    def survey(cls, data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey[Self]:
        data.check(lambda table: table.refuse_infinite(columns))
        rows, n_classes = data.batches.columns(columns), len(data.classes)
        pooled = moments_of(DIAGONAL, rows.unlabelled(), 1)
        mean, variance = overall(pooled)
        units = Units.of(
            mean, variance, doubtful_ends(rows, variance), lambda j: data.schema.title(columns[j])
        )
        if len(kept := units.kept) == 0:
            return Survey(columns, [], None, units.centre)
        everyone, pooled = rows.columns(kept).unlabelled(), Moments(*(part[:, kept] for part in pooled))
        is_free = majority_share(everyone, 1)[0] < MOST_TIED
        (centre,), variance = _rough_fit(everyone, pooled, None, is_free)
        labelled = rows.columns(kept).where(lambda batch: batch.y >= 0)
        moments = moments_of(DIAGONAL, labelled, n_classes)
        locs, within = _rough_fit(labelled, moments, variance, np.ones(len(kept), bool))
        is_seen, scale = moments.seen > 0, np.sqrt(variance)
        start = Start(
            np.where(is_seen, (locs - centre) / scale, 0.0),
            np.where(is_seen, np.sqrt(within) / scale, 1.0),
            majority_share(labelled, n_classes) >= MOST_TIED,
        )
        found = Surveyed(
            cls(columns[kept], centre, scale), start, moments.seen, -pooled.seen[0] @ np.log(scale)
        )
        return Survey(columns, [found], None, units.centre)

    @property
    def density(self) -> families.StudentT:
        return families.StudentT(len(self.columns), DF)

    @property
    def twin(self) -> StudentColumns:
        return StudentColumns(len(self.columns))

    def check(self, table: Table) -> None:
        """An infinity shows in the scores, so no pass is spent on looking for one."""

    def shapes(self, n_classes: int) -> Shapes:
        return dict.fromkeys((LOC, SCALE), (n_classes, len(self.columns)))

    @property
    def centre_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        return self.centres, self.scales

    def restore(self, Z: np.ndarray) -> np.ndarray:
        return self.centres + self.scales * Z

    def publish(self, params: Params, schema: Schema) -> Params:
        return {LOC: self.restore(params[LOC]), SCALE: self.scales * params[SCALE]}

    def inside(self, params: Params) -> Params:
        return {LOC: params[LOC], SCALE: params[SCALE]}

    def readable(self, params: Params, schema: Schema) -> Params:
        return self.inside(params)

    def default_prior(self, settings: Conjugate, statistics: Start, is_labelled: bool) -> dict[str, Named]:
        return _prior(np.zeros(len(self.columns)), np.ones(len(self.columns)), 2 * statistics.scale.min(0))

    def gaussian_prior(self, settings: Gaussian | None) -> Penalty:
        units = Units(self.centres, self.scales, np.arange(len(self.columns)))
        return (
            units.penalty(float(settings.lam), bool(settings.standardize))
            if settings
            else units.penalty(0, True)
        )

    def prior_in_data_units(self, prior: Prior) -> Prior:
        if not isinstance(prior, Penalty):
            return _prior(self.centres, self.scales, self.scales * prior[SCALE].arguments["rate"])
        ridge = None if prior.ridge is None else prior.ridge * self.scales**2
        return replace(prior, origin=self.restore(prior.origin), unit=self.scales * prior.unit, ridge=ridge)

    def with_ridge(self, prior: Penalty, ridge: np.ndarray) -> Penalty:
        return replace(prior, ridge=ridge)

    def why_singular(
        self, found: Start | Params, sizes: np.ndarray, owners: list[str], names: np.ndarray
    ) -> list[str]:
        is_tied = found.is_tied if isinstance(found, Start) else ~(found[SCALE] ** 2 > NO_VARIANCE)
        return [
            f"{owner} has {round(size)} row(s), with one value in four fifths or more of "
            f"{named_columns(names[tied])}"
            for owner, size, tied in zip(owners, sizes, is_tied, strict=True)
            if tied.any()
        ]

    @classmethod
    def from_record(cls, columns: np.ndarray, record: Record, schema: Schema) -> Self:
        require_shapes(record, dict.fromkeys(cls.stores, columns.shape), "family")
        require((record["scales"] > 0).all(), "a column has no valid unit")
        return super().from_record(columns, record, schema)

    def check_estimate(self, params: Params) -> None:
        require((params[SCALE] > 0).all(), "a Student-t column's scale is not positive")


def _prior(centre: np.ndarray, unit: np.ndarray, rate: np.ndarray) -> dict[str, Named]:
    return {
        LOC: Named("StudentT", df=DF, loc=centre, scale=PRIOR_WIDTH * unit),
        SCALE: Named("InverseGamma", concentration=2.0, rate=rate),
    }


def _rough_fit(
    rows: Batches, moments: Moments, overall: np.ndarray | None, is_moving: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's location, and one squared scale for all, by a few steps of EM from their moments.

    With `overall`, the scale is smoothed towards it. Each column stops by itself, whatever the others do.
    """
    seen, locs, scatter = moments

    def pooled(scatter: np.ndarray) -> np.ndarray:
        return scatter.sum(0) / seen.sum(0) if overall is None else within_classes(seen, scatter, overall)

    def sums(piece: Batch) -> np.ndarray:
        member, residual = (piece.y == np.arange(len(seen))[:, None]) * piece.weight, piece.X - locs[piece.y]
        u, residual = np.nan_to_num(precision(residual**2 / variance)), np.nan_to_num(residual)
        return np.stack([member @ part for part in (u, u * residual, u * residual**2)])

    variance = pooled(scatter)
    for _ in range(MOST_PASSES):
        if not is_moving.any():
            break
        weight, first, second = rows.scan(sums)
        move = first / np.where(weight > 0, weight, 1)
        before, variance = (
            variance,
            np.where(is_moving, pooled(np.maximum(second - move * first, 0)), variance),
        )
        locs, is_moving = locs + is_moving * move, is_moving & (np.abs(variance / before - 1) > SETTLED)
    return locs, variance
