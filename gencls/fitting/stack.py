"""Many small fits as one stack of arrays: their rows, their units, and when an answer can be relied on."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from gencls.data.units import Units
from gencls.families.family import Rows
from gencls.fitted.scoring import log_probabilities
from gencls.inference.problem import Problem
from gencls.result import Params

T = TypeVar("T")
LARGEST_SCORE = 1e6


class Stack(NamedTuple):
    """Each array leads with an axis of fits, and is in that fit's own units. Padding rows have weight 0.

    Attributes:
        is_regular: Whether no single fit would refuse a column or leave one out.
    """

    rows: Rows
    held_out: np.ndarray
    units: Units
    is_regular: np.ndarray

    @classmethod
    def of(
        cls, X: np.ndarray, y: np.ndarray, weight: np.ndarray, held_out: np.ndarray, centred: bool
    ) -> "Stack":
        units, is_regular = Units.of_stack(X, weight, centred)
        Z, held_out = ((part - units.centre[:, None]) / units.scale[:, None] for part in (X, held_out))
        Z[~is_regular] = 0
        return cls(Rows(Z, y, weight), held_out, units, is_regular)


class Fitter(NamedTuple):
    """A route's way to fit a stack."""

    predict: Callable[[Stack], tuple[np.ndarray, np.ndarray]]
    """Log probabilities (fits, K, held-out rows), and whether each fit was regular (fits,)."""
    cells_per_row: int
    """Roughly how much working memory a fit needs."""
    cells_per_fit: int
    centred: bool = True


class ConvexStack(NamedTuple):
    """`pose` gives a stack's problems and which are well conditioned, and `score` is of (params, rows)."""

    pose: Callable[[Stack], tuple[Problem, np.ndarray]]
    score: Callable[[Params, jax.Array], jax.Array]
    centred: bool


def for_each_fit(tree: T, of_one: T, n_fits: int) -> T:
    """With a leading axis on each leaf that lacks one, as the tree `of_one` fit shows."""
    return jax.tree.map(
        lambda leaf, one: (
            leaf if np.ndim(leaf) > np.ndim(one) else np.repeat(np.asarray(leaf)[None], n_fits, 0)
        ),
        tree,
        of_one,
    )


def conclude(scores: jax.Array, error: float, is_regular: jax.Array) -> tuple[jax.Array, jax.Array]:
    """One fit's part of `Fitter.predict`, from its log scores (held-out rows, K).

    They may differ from a single fit's by up to `error`, which must not decide a row's class.
    """
    best = scores.max(1, keepdims=True)
    is_clear = ((scores > best - error).sum(1) == 1) & (jnp.abs(best[:, 0]) < LARGEST_SCORE)
    return log_probabilities(scores).T, is_regular & is_clear.all() & jnp.isfinite(scores).all()
