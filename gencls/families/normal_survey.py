"""The survey of normal columns. Complete, labelled rows take one pass."""

from collections.abc import Callable
from operator import itemgetter

import numpy as np

from gencls.analytic.moments import Moments, merged, moments_of, overall, standardised
from gencls.analytic.structure import DIAGONAL, TIED, Structure
from gencls.compute.matrix import missing_per_row, widest
from gencls.compute.memory import require_memory
from gencls.data.dataset import Dataset
from gencls.data.labels import places_among
from gencls.data.redundancy import distinct_rows, no_findings, without_redundant
from gencls.data.schema import Schema
from gencls.data.units import Units, doubtful_ends
from gencls.families.records import Record
from gencls.families.survey import Earlier, F, NotStreamableError, Survey, Surveyed, regrouped
from gencls.messages import ModelName, say

WORKING_COPIES = 12


def survey_normal(
    make: Callable[[np.ndarray, Units], F],
    structure: Structure,
    drop_redundant: bool,
    data: Dataset,
    columns: np.ndarray,
    earlier: Earlier | None,
    rescaled: Callable[[Units], Units],
) -> Survey[F]:
    """`make` sets the family on these features, in the standard units once they are `rescaled`.

    The totals are over columns of the full matrix, so that a late level only adds a column of zeros. Beside
    the moments they hold each column's `doubtful_ends` as `extent`; and, while redundant columns are to be
    dropped, the `findings` about those and the hashes of some `distinct` rows.
    """
    assert data.full is not None
    schema, n_classes = data.schema, len(data.classes)
    # Only models that are normal in every column have indicators.
    features = np.arange(schema.width) if schema.has_indicators else columns
    inside = schema.features if schema.has_indicators else np.arange(len(columns))
    rows = data.full if schema.has_indicators else data.full.columns(columns)
    _require_room(structure, n_classes, len(features))
    drop_redundant = drop_redundant and not structure.diagonal

    moments = moments_of(structure, rows, n_classes) if data.census.is_labelled else None
    if moments is None or not np.isfinite(moments.scatter).all():
        return _survey_incomplete(make, data, columns, features, structure, drop_redundant, rescaled)
    mean, spread = overall(moments)
    ends = doubtful_ends(rows, _variances(spread))
    findings, distinct = no_findings(len(mean)), np.empty(0, np.uint64)
    if earlier is not None:
        before, their_ends, findings = _regrouped(earlier, schema, columns, structure)
        moments, ends, distinct = (
            merged(before, moments),
            widest(their_ends, ends),
            earlier.totals["distinct"],
        )
        mean, spread = overall(moments)

    units = _units(schema, features, mean[inside], _variances(spread)[inside], ends[:, inside])
    if drop_redundant:
        distinct = distinct_rows(data, distinct)
    if drop_redundant and len(units.kept):
        correlations = _standardised(spread[np.ix_(inside, inside)], units)
        units, findings[:, inside] = without_redundant(
            units, correlations, data.batches, len(distinct), findings[:, inside]
        )
    units = rescaled(units)
    totals: Record = moments._asdict() | {"extent": ends, "findings": findings, "distinct": distinct}
    moments = standardised(moments, inside[units.kept], units.kept_centre, units.kept_scale)
    seen = np.broadcast_to(moments.seen, moments.mean.shape)
    found = Surveyed(make(features, units), moments, seen, _log_jacobian(seen.sum(0), units))
    return Survey(columns, [found] if len(units.kept) else [], totals, units.centre)


def _survey_incomplete(
    make: Callable[[np.ndarray, Units], F],
    data: Dataset,
    columns: np.ndarray,
    features: np.ndarray,
    structure: Structure,
    drop_redundant: bool,
    rescaled: Callable[[Units], Units],
) -> Survey[F]:
    rows, n_classes = data.batches.columns(features), len(data.classes)
    pooled = moments_of(DIAGONAL, rows.unlabelled(), 1)
    if not np.isfinite(pooled.scatter).all():
        data.check(lambda table: table.refuse_infinite(features))
    mean, variance = overall(pooled)
    units = _units(data.schema, features, mean, variance, doubtful_ends(rows, variance))
    if len(units.kept) == 0:
        return Survey(columns, [], None, units.centre)
    is_complete = structure.diagonal or not rows.columns(units.kept).fold(
        lambda batch: missing_per_row(batch.X).sum()
    )
    if drop_redundant and is_complete:
        _, covariance = overall(moments_of(TIED, rows.columns(units.kept).unlabelled(), 1))
        correlations = covariance / np.outer(units.kept_scale, units.kept_scale)
        units, _ = without_redundant(units, correlations, rows, len(distinct_rows(data)))
    units = rescaled(units)

    labelled = rows.columns(units.kept).where(lambda batch: batch.y >= 0)
    moments = by_column = moments_of(DIAGONAL, labelled, n_classes)
    if not structure.diagonal:
        class_means = np.where(by_column.seen > 0, by_column.mean, units.kept_centre)
        moments = moments_of(structure, labelled, n_classes, fill=class_means)
    moments = standardised(moments, np.arange(len(units.kept)), units.kept_centre, units.kept_scale)
    log_jacobian = _log_jacobian(pooled.seen[0, units.kept], units)
    found = Surveyed(make(features, units), moments, by_column.seen, log_jacobian, is_complete)
    return Survey(columns, [found], None, units.centre)


def _regrouped(
    earlier: Earlier, schema: Schema, columns: np.ndarray, structure: Structure
) -> tuple[Moments, np.ndarray, np.ndarray]:
    """The earlier moments, extent and findings as they lie now. A new level was 0 wherever it was seen."""

    def keys(schema: Schema, columns: np.ndarray) -> list[tuple[int, object]]:
        return schema.full_columns if schema.has_indicators else [(j, None) for j in columns.tolist()]

    now, then = keys(schema, columns), keys(earlier.schema, earlier.columns)
    same, sibling = places_among(now, then), places_among([j for j, _ in now], [j for j, _ in then])
    seen, mean, scatter, ends, findings = itemgetter(*Moments._fields, "extent", "findings")(earlier.totals)
    if structure.diagonal:
        seen, scatter = regrouped(seen, earlier.classes, sibling), regrouped(scatter, earlier.classes, same)
    elif seen.any() and (sibling < 0).any():  # A column without levels had no indicator to show its holes.
        raise NotStreamableError.for_holes(
            schema.column_title(now[sibling.argmin()][0]), "the earlier batches"
        )
    else:
        owners = np.zeros(1, int) if structure.shared else earlier.classes
        seen, scatter = regrouped(seen, earlier.classes), regrouped(scatter, owners, same, same)
    ends = np.where(sibling < 0, np.nan, regrouped(ends.T, same).T)
    moments = Moments(seen, regrouped(mean, earlier.classes, same), scatter)
    return moments, ends, regrouped(findings.T, same).T


def _require_room(structure: Structure, n_classes: int, d: int) -> None:
    if not structure.diagonal:
        n_matrices = 1 if structure.shared else n_classes
        require_memory(
            WORKING_COPIES * n_matrices * d * d,
            f"{n_matrices} full covariance(s) of {d:,} columns",
            say("Use diagonal variances, as {} does, or fewer columns.", ModelName("GaussianNB")),
        )


def _units(
    schema: Schema, features: np.ndarray, mean: np.ndarray, variance: np.ndarray, ends: np.ndarray
) -> Units:
    return Units.of(mean, variance, ends, lambda j: schema.title(features[j]))


def _variances(spread: np.ndarray) -> np.ndarray:
    return spread if spread.ndim == 1 else spread.diagonal()


def _standardised(covariance: np.ndarray, units: Units) -> np.ndarray:
    return covariance[np.ix_(units.kept, units.kept)] / np.outer(units.kept_scale, units.kept_scale)


def _log_jacobian(seen: np.ndarray, units: Units) -> float:
    return -float(seen @ np.log(units.kept_scale))
