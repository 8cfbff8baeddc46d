"""The surveys of discrete columns. Their totals have a last class for the rows without a label."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from gencls.analytic.discrete import Tally
from gencls.analytic.generative import tally
from gencls.compute.matrix import extent, widest
from gencls.data.dataset import Dataset
from gencls.data.labels import places_among
from gencls.estimators.block import Block
from gencls.estimators.discrete_blocks import BernoulliBlock, CategoricalBlock, MultinomialBlock, PoissonBlock
from gencls.estimators.survey import Earlier, Survey, Surveyed, regrouped


def survey_categorical(data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey:
    sizes = np.array([len(data.schema.levels[j]) for j in columns])
    counts = [np.zeros((len(data.classes) + 1, 0))] * len(columns)
    groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes[sizes > 0])]
    blocks = [CategoricalBlock(columns[group], int(sizes[group[0]])) for group in groups]
    for group, block in zip(groups, blocks, strict=True):
        for place, of_column in zip(group, _tally(block, data).counts.swapaxes(0, 1), strict=True):
            counts[place] = of_column
    counts = _with_earlier_levels(counts, data, columns, earlier)
    found = [
        _of_levels(block, [counts[place] for place in group])
        for group, block in zip(groups, blocks, strict=True)
        if block.n_levels > 1
    ]
    return Survey(columns, found, counts, np.where(sizes > 0, 0.0, np.nan))


def survey_bernoulli(data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey:
    for j in columns:
        if len(data.schema.levels.get(j, ())) > 2:
            raise ValueError(
                f"Column {data.schema.title(j)} has {len(data.schema.levels[j])} levels, too many for "
                "'bernoulli'. Give it the 'categorical' family."
            )
    counts = list(_tally(BernoulliBlock(columns, 2), data).counts.swapaxes(0, 1))
    counts = _with_earlier_levels(counts, data, columns, earlier)
    occurs = np.sum(counts, 1) > 0
    varying = np.flatnonzero(occurs.all(1))
    found = (
        [_of_levels(BernoulliBlock(columns[varying], 2), [counts[j] for j in varying])]
        if len(varying)
        else []
    )
    return Survey(columns, found, counts, np.where(occurs.any(1), occurs[:, 1], np.nan))


def survey_poisson(data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey:
    counts, constant, seen = _tally(PoissonBlock(columns, np.empty(0)), data)
    ends = data.batches.columns(columns).fold(lambda batch: extent(batch.X), widest)
    if earlier is not None:
        (before, their_ends), places = earlier.survey.totals, earlier.places(columns)
        counts = counts + regrouped(before.counts, _classes(earlier), places)
        seen, constant = seen + regrouped(before.seen, _classes(earlier), places), constant + before.constant
        ends = widest(ends, regrouped(their_ends.T, places, absent=np.nan).T)
    varies = ends[0] < ends[1]
    # A column that never varies is left out, and so is its share of the log factorials.
    left_out = seen.sum(0)[~varies] @ gammaln(np.nan_to_num(ends[1, ~varies]) + 1)
    block = PoissonBlock(columns[varies], counts.sum(0)[varies] / seen.sum(0)[varies])
    statistics = Tally(counts[:-1, varies], constant + left_out, seen[:-1, varies])
    found = [Surveyed(block, statistics, statistics.seen)] if varies.any() else []
    return Survey(columns, found, (Tally(counts, constant, seen), ends), ends[1])


def survey_multinomial(data: Dataset, columns: np.ndarray, earlier: Earlier | None) -> Survey:
    if len(columns) < 2:
        raise ValueError(
            "A multinomial block needs two or more columns, but has 1 feature(s). Use 'poisson' for one."
        )
    counts, constant, _ = _tally(MultinomialBlock(columns, 1), data)
    if earlier is not None:
        before = earlier.survey.totals
        counts = counts + regrouped(before.counts, _classes(earlier), earlier.places(columns))
        constant = constant + before.constant
    of_labelled, rows = counts[:-1], data.census.counts.sum()
    block = MultinomialBlock(columns, max(1, round(of_labelled.sum() / rows)) if rows else 1)
    seen = np.broadcast_to(of_labelled.sum(1, keepdims=True), of_labelled.shape)
    found = [Surveyed(block, Tally(of_labelled, constant), seen)]
    return Survey(columns, found, Tally(counts, constant), np.zeros(len(columns)))


def _tally(block: Block, data: Dataset) -> Any:
    data.check(block.check)
    return tally(block.twin, data.batches.columns(block.columns), len(data.classes))


def _of_levels(block: Block, counts: list[np.ndarray]) -> Surveyed:
    of_labelled = np.stack(counts, 1)[:-1]
    return Surveyed(block, Tally(of_labelled, np.float64(0)), of_labelled.sum(-1))


def _classes(earlier: Earlier) -> np.ndarray:
    return np.append(earlier.classes, -1)  # A stream has no unlabelled rows.


def _with_earlier_levels(
    counts: list[np.ndarray], data: Dataset, columns: np.ndarray, earlier: Earlier | None
) -> list[np.ndarray]:
    """Each column's counts by class and level, plus the earlier ones."""
    if earlier is None:
        return counts
    summed = list(counts)
    for index, (j, place) in enumerate(zip(columns, earlier.places(columns), strict=True)):
        if place >= 0:
            now, then = (schema.levels.get(j, (0, 1)) for schema in (data.schema, earlier.schema))
            levels = np.r_[places_among(now, then), -1, -1][: counts[index].shape[1]]
            summed[index] = counts[index] + regrouped(earlier.survey.totals[place], _classes(earlier), levels)
    return summed
