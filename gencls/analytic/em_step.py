"""One step of EM, whose M-step is the closed form: in NumPy on a small table, and else compiled."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from gencls.analytic.generative import ByBlock, Twin, missing_capacity
from gencls.arrays import Array, namespace
from gencls.compute.batches import Batch, Batches, Place
from gencls.compute.compiling import SMALL_CELLS
from gencls.compute.matrix import MOST_CELLS_COPIED, Matrix, missing_per_row, select
from gencls.compute.precision import compiled
from gencls.compute.rows import add
from gencls.hyperparameters import GenerativePrior
from gencls.result import Params

Standardise = Callable[[Matrix], Matrix]
"""A callable pytree that brings rows into the twin's units."""
CELLS_IN_CACHE = 2**16  # Starts step together for as long as their largest array is no larger.
SMALLEST_CLEAR_SHARE = 1e-6


class Step(NamedTuple):
    """Each part has a leading axis, for the stack of parameters that the step was taken from."""

    log_likelihood: np.ndarray
    log_prior: np.ndarray
    following: Params
    is_clear: np.ndarray
    """Which of those parameters are so far from a collapse that they need no test."""


@dataclass(frozen=True)
class StreamedRows:
    """Rows wherever they lie, as `row_groups` splits them. Each step is a compiled pass."""

    twin: Twin
    standardise: Standardise
    groups: list[tuple[Twin, Batches]]
    starts_at_once: int = 1

    def expect(self, params: Params) -> tuple[ByBlock, Array, ByBlock]:
        """The scorer of these parameters, and the log-likelihood and the sums under it."""
        scorer = _scorer(self.twin, params)
        parts = (rows.sum(_expect_raw, (twin, scorer, self.standardise)) for twin, rows in self.groups)
        return scorer, *reduce(add, parts)

    def step(self, prior: GenerativePrior, stack: Params) -> Step:
        params = {name: value for name, (value,) in stack.items()}
        scorer, log_likelihood, sums = self.expect(params)
        maximise = _compiled_maximise if self.twin.is_traceable else _maximise
        following, log_prior = maximise(self.twin, prior, params, scorer, sums)
        following = {name: value[None] for name, value in following.items()}
        return Step(np.array([log_likelihood]), np.array([log_prior]), following, np.array([False]))


@dataclass(frozen=True)
class SmallRows:
    """A standardised copy of a few rows. Steps run in NumPy, from several starts at once."""

    twin: Twin
    groups: list[tuple[Twin, Batch]]
    starts_at_once: int

    @classmethod
    def of(cls, rows: StreamedRows) -> Self | None:
        """None if the arithmetic would outweigh the compiling."""
        if rows.groups[0][1].place is not Place.MEMORY:
            return None
        counts = [(len(batch.y), twin.most_missing) for twin, group in rows.groups for batch in group]
        shape = sum(n for n, _ in counts), sum(family.width for family in rows.twin.families)
        hole_pairs = sum(n * holes**2 for n, holes in counts)
        if not is_for_numpy(rows.twin, shape, hole_pairs):
            return None
        groups = []
        for twin, group in rows.groups:
            X, y, weight = group.local_rows()
            Z = np.asfortranarray(rows.standardise(X))  # NumPy is fast only along a long axis.
            twin = replace(twin, most_missing=int(missing_per_row(Z).max()))
            groups.append((twin, Batch(Z, y, np.ascontiguousarray(weight))))
        return cls(rows.twin, groups, max(1, CELLS_IN_CACHE // _working_cells(rows.twin, shape, hole_pairs)))

    def expect(self, stack: Params) -> tuple[ByBlock, Array, ByBlock]:
        scorer = self.twin.scorer(stack)
        return scorer, *reduce(add, (_expect(twin, scorer, *rows) for twin, rows in self.groups))

    def step(self, prior: GenerativePrior, stack: Params) -> Step:
        scorer, log_likelihood, sums = self.expect(stack)
        following, log_prior = _maximise(self.twin, prior, stack, scorer, sums)
        is_clear = stack["pi"].min(-1) > SMALLEST_CLEAR_SHARE
        for family, part in self.twin.each(scorer):
            is_clear &= family.is_clearly_regular(part)
        return Step(np.asarray(log_likelihood), log_prior, following, is_clear)


def is_for_numpy(twin: Twin, shape: tuple[int, int], hole_pairs: int = 0) -> bool:
    """Whether rows of this shape are best taken whole. `hole_pairs` sums each row's capacity squared."""
    is_small = 0 < math.prod(shape) <= SMALL_CELLS
    return twin.runs_in_numpy and is_small and _working_cells(twin, shape, hole_pairs) <= MOST_CELLS_COPIED


def _working_cells(twin: Twin, shape: tuple[int, int], hole_pairs: int) -> int:
    return twin.n_classes * (shape[0] * sum(one.working_width for one in twin.families) + hole_pairs)


def rows_for_em(
    twin: Twin, standardise: Standardise, rows: Batches, kept: np.ndarray
) -> SmallRows | StreamedRows:
    streamed = StreamedRows(twin, standardise, row_groups(twin, rows.for_many_passes(), kept))
    return SmallRows.of(streamed) or streamed


def row_groups(twin: Twin, rows: Batches, kept: np.ndarray) -> list[tuple[Twin, Batches]]:
    """Rows by how many `kept` columns they miss, so that a few badly holed rows do not slow the rest."""
    groups = rows.split(lambda batch: capacities(select(batch.X, columns=kept)))
    return [(replace(twin, most_missing=size), group) for size, group in groups.items()]


def capacities(X: Matrix) -> np.ndarray:
    """For each row, the `most_missing` that its twin needs."""
    n_missing = missing_per_row(X)
    counts = range(n_missing.max(initial=0) + 1)
    return np.array([missing_capacity(count, X.shape[1]) if count else 0 for count in counts], np.int32)[
        n_missing
    ]


def memberships(log_joint: Any, y: Array) -> tuple[Any, Any]:
    """Each row's log-likelihood, and its class probabilities given its label if it has one."""
    xp = namespace(log_joint, y)
    if xp is not np or y.max() >= 0:
        is_possible = (y < 0) | (y == xp.arange(log_joint.shape[-1])[:, None])
        log_joint = xp.where(is_possible.T, log_joint, -np.inf)
    peak = log_joint.max(-1, keepdims=True)
    peak = xp.where(xp.isfinite(peak), peak, 0.0)
    odds = xp.exp(log_joint - peak)
    total = odds.sum(-1, keepdims=True)
    return (peak + xp.log(total))[..., 0], odds / total


def _expect(twin: Twin, scorer: ByBlock, Z: Matrix, y: Array, weight: Array) -> tuple[Array, ByBlock]:
    xp, columns = namespace(Z), twin.split(Z)
    ready = (family.for_rows(part, z, twin.most_missing) for family, part, z in twin.each(scorer, columns))
    scorer = ByBlock(scorer.pi, tuple(ready))
    log_likelihood, membership = memberships(twin.log_joint(scorer, Z), y)
    if xp is not np or not weight.all():  # A row of no weight, such as padding, may be impossible.
        log_likelihood = xp.where(weight > 0, log_likelihood, 0.0)
        membership = xp.where(weight[:, None] > 0, membership, 0.0)
    membership = weight[:, None] * membership
    blocks = tuple(
        family.sums(part, z, membership, twin.most_missing) for family, part, z in twin.each(scorer, columns)
    )
    return (weight * log_likelihood).sum(-1), ByBlock(membership.sum(-2), blocks)


def _expect_raw(
    constants: tuple[Twin, ByBlock, Standardise], X: Matrix, y: Array, weight: Array
) -> tuple[Array, ByBlock]:
    twin, scorer, standardise = constants
    return _expect(twin, scorer, standardise(X), y, weight)


def _maximise(
    twin: Twin, prior: GenerativePrior, params: Params, scorer: ByBlock, sums: ByBlock
) -> tuple[Params, np.ndarray]:
    return twin.step(twin.statistics(scorer, sums), prior, params), twin.log_prior(params, prior)


_scorer, _compiled_maximise = compiled(Twin.scorer), compiled(_maximise)
