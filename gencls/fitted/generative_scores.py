"""Scoring rows under a generative model, and filling their holes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jax.tree_util import register_static

from gencls.analytic.em_step import capacities, is_for_numpy
from gencls.analytic.generative import ByBlock, Twin
from gencls.compute.chunks import FEW_ROWS
from gencls.compute.matrix import Matrix, select
from gencls.compute.precision import compiled
from gencls.compute.rows import map_rows
from gencls.data.dataset import Table
from gencls.families.family import Family
from gencls.fitted.scoring import Scorer, Standardiser, refuse_unscored, unscored_rows
from gencls.result import Params, Result, pool_chains

Score = Callable[[Twin, ByBlock, jax.Array], jax.Array]
_COMPILED = {prepare: compiled(prepare) for prepare in (Twin.scorer, Twin.predictive_scorer)}


@register_static
@dataclass(frozen=True)
class _Reader:
    twin: Twin
    score: Score
    prepare: Callable[..., ByBlock] | None

    def ready(self, params: Any) -> ByBlock:
        return params if self.prepare is None else self.prepare(self.twin, params)

    def __call__(self, params: Params | ByBlock, Z: jax.Array) -> jax.Array:
        return self.score(self.twin, self.ready(params), Z)


def scorer(
    twin: Twin, standardise: Standardiser, result: Result, score: Score, X: Matrix | None = None
) -> Scorer:
    """By draws if the result has them, else by the exact predictive, else at the estimate.

    If the rows X are given and few, the parameters are factorised in the same call that scores them.
    """
    is_point = result.posterior is None
    prepare, given = (Twin.scorer, result.params) if is_point else (Twin.predictive_scorer, result.posterior)
    if result.draws is not None:
        draws = pool_chains(result.draws)
        found = Scorer(standardise, _Reader(twin, score, Twin.scorer), draws, over_draws=True)
    else:
        found = Scorer(standardise, _Reader(twin, score, prepare), given)
    if X is not None and ((found := _suited_to(found, X)).in_numpy or X.shape[0] <= FEW_ROWS):
        return found
    if found.over_draws:
        return found
    return Scorer(standardise, _Reader(twin, score, None), _COMPILED[prepare](twin, given))


def _suited_to(scorer: Scorer, X: Matrix) -> Scorer:
    """In NumPy, if the arithmetic on these rows is less than the compiling would be."""
    twin, (n, d) = scorer.read.twin, X.shape
    hole_pairs, is_on_host = n * twin.most_missing**2, isinstance(select(X).base, np.ndarray)
    is_small = is_for_numpy(twin, (n, d), hole_pairs) and not (scorer.over_draws and n > FEW_ROWS)
    cells = twin.n_classes * ((n + d) * d + hole_pairs)
    return replace(scorer, numpy_cells=cells if is_on_host and is_small and scorer.read.prepare else 0)


def skipping_holes(families: tuple[Family, ...], table: Table, general: Scorer, fast: Scorer) -> np.ndarray:
    """Score all rows by the fast path, then again by the general one those that turn out to have holes."""
    for family in families:
        family.check(table)
    scores = fast.over(table.X)
    if len(rows := unscored_rows(scores)):
        for group_scorer, group in _by_holes(families, table, general, rows):
            X = select(table.X, group)
            scores[group] = _suited_to(group_scorer, X).over(X)
        refuse_unscored(scores)
    return scores


def _by_holes(
    families: tuple[Family, ...], table: Table, general: Scorer, rows: np.ndarray
) -> Iterator[tuple[Scorer, np.ndarray]]:
    kept, part = np.concatenate([family.kept for family in families]), table.take(rows)
    part.refuse_infinite(kept)
    needed = capacities(select(part.X, columns=kept))
    for size in np.unique(needed).tolist():
        read = replace(general.read, twin=replace(general.read.twin, most_missing=size))
        yield replace(general, read=read, complete_rows_only=False), rows[needed == size]


def completed(families: tuple[Family, ...], table: Table, general: Scorer) -> np.ndarray:
    for family in families:
        family.check(table)
    Z = np.empty((table.X.shape[0], sum(len(family.kept) for family in families)))
    for group_scorer, group in _by_holes(families, table, general, np.arange(len(Z))):
        Z[group] = map_rows(_complete, group_scorer, select(table.X, group))
    return Z


def _complete(scorer: Scorer, X: jax.Array) -> jax.Array:
    Z, twin = scorer.standardise(X), scorer.read.twin
    draws = scorer.params if scorer.over_draws else jax.tree.map(lambda value: value[None], scorer.params)
    # Each draw and class counts by how well it explains the cells that were seen.
    scores = scorer.of_block(X)
    log_total = logsumexp(scores, 1, keepdims=True) + jnp.log(len(jax.tree.leaves(draws)[0]))

    def expectations(params: Params | ByBlock) -> list[jax.Array]:
        membership = jnp.exp(scorer.read(params, Z) + scorer.shift - log_total)
        parts = twin.each(scorer.read.ready(params), twin.split(Z))
        return [family.expectation(part, z, membership, twin.most_missing) for family, part, z in parts]

    zeros = jax.tree.map(
        jnp.zeros_like, jax.eval_shape(expectations, jax.tree.map(lambda value: value[0], draws))
    )
    means, _ = jax.lax.scan(
        lambda total, params: (jax.tree.map(jnp.add, total, expectations(params)), None), zeros, draws
    )
    filled = jnp.concatenate([mean.argmax(-1) if mean.ndim == 3 else mean for mean in means], 1)
    return jnp.where(jnp.isnan(Z), filled, Z)
