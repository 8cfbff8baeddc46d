"""One log score per row and class, from which every prediction derives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.sparse import BCOO
from jax.tree_util import register_dataclass
from scipy.special import softmax

from gencls.arrays import namespace
from gencls.compute.blas import one_blas_thread
from gencls.compute.matrix import Matrix, is_sparse, read
from gencls.compute.rows import map_rows
from gencls.data.dataset import Table
from gencls.messages import ModelName, Row, Wording, say
from gencls.result import Params
from gencls.sparse import Centred

Finish = Callable[[jax.Array], jax.Array]
Shift = np.ndarray | float
"""What is added to each class's log score."""
DRAWN_CELLS = 2**17
LOG_OF_ZERO = -750.0  # Its exponential is 0 in float64.


def as_is(scores: jax.Array) -> jax.Array:
    return scores


def by_draw(scores: jax.Array) -> jax.Array:
    """Tells a `Scorer` to keep its draws apart, in K × draws columns. A draw that has no score gives +inf."""
    xp = namespace(scores)
    return xp.where(xp.isnan(scores), np.inf, scores)


def probabilities(scores: jax.Array) -> jax.Array:
    if isinstance(scores, np.ndarray):
        return softmax(scores, 1)
    return jax.nn.softmax(scores.T, 0).T  # Reducing over a short last axis does not vectorise.


def log_probabilities(scores: Any) -> Any:
    """With log1p, so that the winner's −1e-30 is not rounded to zero."""
    xp, behind = namespace(scores), scores - scores.max(-1, keepdims=True)
    is_winner = xp.arange(scores.shape[-1]) == scores.argmax(-1)[..., None]
    return behind - xp.log1p(xp.where(is_winner, 0.0, xp.exp(behind)).sum(-1, keepdims=True))


def finite_log_probabilities(scores: jax.Array) -> jax.Array:
    scores = log_probabilities(scores)
    return namespace(scores).where(scores == -np.inf, LOG_OF_ZERO, scores)


def centred(scores: jax.Array) -> jax.Array:
    """Where the classes share a quadratic, this leaves the linear scores, even of a row with holes."""
    scores = finite_log_probabilities(scores)
    return scores - scores.mean(1, keepdims=True)


@register_dataclass
@dataclass(frozen=True, eq=False)
class Standardiser:
    kept: np.ndarray | None = None
    centre: np.ndarray | None = None
    inverse_scale: np.ndarray | None = None

    @classmethod
    def of(cls, width: int, kept: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> "Standardiser":
        is_identity = not centre.any() and (scale == 1).all()
        return cls(
            None if np.array_equal(kept, np.arange(width)) else kept,
            *(() if is_identity else (centre, 1 / scale)),
        )

    def width(self, of_input: int) -> int:
        return of_input if self.kept is None else len(self.kept)

    def __call__(self, X: Matrix) -> Matrix:
        X = X if self.kept is None else X[:, self.kept]
        return X if self.centre is None else (X - self.centre) * self.inverse_scale


class SparseStandardiser(Standardiser):
    """For a CSR array, which it scales, and centres only implicitly."""

    def __call__(self, X: Matrix) -> Centred:
        assert self.centre is not None
        assert self.inverse_scale is not None
        return Centred.of(X if self.kept is None else X[:, self.kept], self.centre, self.inverse_scale)


@register_dataclass
@dataclass(frozen=True, eq=False)
class Scorer:
    """Attributes:
    read: A callable pytree from (params, standardised rows) to log scores.
    over_draws: `params` has a leading axis of draws, and the scores are averaged as probabilities.
    marginal_weight: Unless None, each draw's scores become log p(y | x) + this × log p(x) before that.
    complete_rows_only: A row with a NaN or an infinity scores NaN, for the caller to look into.
    numpy_cells: If the rows are few and `read` takes NumPy arrays, so that nothing need be compiled: the
        size of its largest array for one draw. Else 0.
    """

    standardise: Standardiser
    read: Any
    params: Any
    shift: Shift = 0.0
    finish: Finish = field(default=as_is, metadata={"static": True})
    over_draws: bool = field(default=False, metadata={"static": True})
    marginal_weight: float | None = field(default=None, metadata={"static": True})
    complete_rows_only: bool = field(default=True, metadata={"static": True})
    numpy_cells: int = field(default=0, metadata={"static": True})

    @property
    def in_numpy(self) -> bool:
        return self.numpy_cells > 0

    def over(self, X: Matrix) -> np.ndarray:
        if not self.in_numpy:
            return map_rows(Scorer.of_block, self, X)
        with np.errstate(all="ignore"), one_blas_thread:
            return np.array(self.of_block(read(X) if is_sparse(X) else np.asfortranarray(read(X))), order="C")

    def of_block(self, X: Matrix) -> jax.Array:
        Z = self.standardise(X)
        if self.finish is by_draw:
            scores = by_draw(self._apart(Z) + self.shift).transpose(1, 2, 0).reshape(X.shape[0], -1)
        else:
            scores = self._averaged(Z) if self.over_draws else self.read(self.params, Z)
            scores = self.finish(scores + self.shift)
        if isinstance(Z, BCOO) or not self.complete_rows_only:
            return scores
        xp = namespace(scores)
        squares = (Z.cells * Z.cells if isinstance(Z, Centred) else Z * Z).sum(1)
        return xp.where(xp.isfinite(squares)[:, None], scores, jnp.nan)

    def _apart(self, Z: Matrix) -> Any:
        """Shape (draw, n, K)."""
        if self.in_numpy:
            return np.concatenate(list(self._in_steps(Z)))
        return jax.lax.map(lambda params: self.read(params, Z), self.params)

    def _averaged(self, Z: jax.Array) -> jax.Array:
        """One draw at a time, so that no array has both a draw axis and a row axis."""
        if self.in_numpy:
            return self._averaged_in_numpy(Z)

        def add(total: jax.Array, params: Params) -> tuple[jax.Array, None]:
            return jnp.logaddexp(total, self._to_average(self.read(params, Z))), None

        first = jax.tree.map(lambda value: value[0], self.params)
        nothing = jnp.full(jax.eval_shape(lambda: self.read(first, Z)).shape, -jnp.inf)
        return jax.lax.scan(add, nothing, self.params)[0] - jnp.log(len(jax.tree.leaves(self.params)[0]))

    def _to_average(self, scores: Any) -> Any:
        if self.marginal_weight is None:
            return scores
        conditional = log_probabilities(scores)
        if not self.marginal_weight:
            return conditional
        marginal = scores.max(-1, keepdims=True) - conditional.max(-1, keepdims=True)
        return conditional + self.marginal_weight * marginal

    def _averaged_in_numpy(self, Z: Matrix) -> jax.Array:
        n_draws, total = len(jax.tree.leaves(self.params)[0]), -np.inf
        for scores in map(self._to_average, self._in_steps(Z)):
            peak = np.maximum(scores.max(0), np.finfo(float).min)
            total = np.logaddexp(total, peak + np.log(np.exp(scores - peak).sum(0)))
        return total - np.log(n_draws)

    def _in_steps(self, Z: Matrix) -> Iterator[Any]:
        """The scores under as many draws at a time as stay in cache."""
        step = max(1, DRAWN_CELLS // self.numpy_cells)
        for start in range(0, len(jax.tree.leaves(self.params)[0]), step):
            yield self.read({name: value[start : start + step] for name, value in self.params.items()}, Z)


def unscored_rows(scores: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isnan(scores[:, 0]))


def refuse_unscored(scores: np.ndarray) -> None:
    """Whatever is still NaN once bad cells are ruled out has overflowed."""
    if len(rows := unscored_rows(scores)):
        row = Row(int(rows[0]), is_subject=True)
        raise ValueError(say("{} lies too far from the training data to score in float64.", row))


def refuse_holes(table: Table, owner: str, columns: np.ndarray | None = None) -> None:
    """For a model that cannot skip a cell."""
    table.refuse_infinite(columns)
    able = Wording("LDA, QDA, GaussianNB or NaiveBayes", "lda, qda, gnb or nb")
    remedy = say("{} cannot skip a cell. Fill it in, or use {}, which can.", ModelName(owner), able)
    place = table.find(np.isnan, columns)
    if place and table.schema.source(place[1]) in table.schema.levels:
        remedy = say("That is a missing level, or one not seen in training. {}", remedy)
    table.refuse(np.isnan, remedy, columns)
