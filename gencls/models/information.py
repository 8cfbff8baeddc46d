"""The determinant of logistic regression's Fisher information, whose root is Jeffreys's prior."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.sparse import BCOO

from gencls import linalg

MOST_CELLS_AT_A_TIME = 2**21


def log_det_information(X: Any, scores: jax.Array, weight: Any, fit_intercept: bool) -> jax.Array:
    """Of the parameters of each class but the first. A `weight` of None is 1 for each row."""
    X = X.todense() if isinstance(X, BCOO) else X
    design = jnp.column_stack([X, jnp.ones(len(X))]) if fit_intercept else X
    p = jax.nn.softmax(jnp.pad(scores, ((0, 0), (int(scores.shape[1] == 1), 0))))
    rows = design, p, jnp.ones(len(X)) if weight is None else weight
    n_blocks = -(-design.size * (p.shape[1] - 1) // MOST_CELLS_AT_A_TIME)
    if n_blocks == 1:
        return linalg.log_det(_information(*rows))

    def in_blocks(part: jax.Array) -> jax.Array:
        padding = jnp.zeros((-len(X) % n_blocks, *part.shape[1:]))
        return jnp.concatenate([part, padding]).reshape(n_blocks, -1, *part.shape[1:])

    def add(total: jax.Array, block: list[jax.Array]) -> tuple[jax.Array, None]:
        return total + jax.checkpoint(_information)(*block), None

    nothing = jnp.zeros(2 * [design.shape[1] * (p.shape[1] - 1)])
    return linalg.log_det(jax.lax.scan(add, nothing, list(map(in_blocks, rows)))[0])


def _information(design: jax.Array, p: jax.Array, weight: jax.Array) -> jax.Array:
    n_others, width = p.shape[1] - 1, design.shape[1]
    rest = p @ (1 - jnp.eye(p.shape[1]))  # 1 − p would lose its digits where the classes are separated.
    own = jnp.einsum("na,ni,nj->aij", (weight[:, None] * p * rest)[:, 1:], design, design)
    if n_others == 1:
        return own[0]
    by_class = (p[:, 1:, None] * design[:, None]).reshape(len(p), -1)
    is_between = 1 - jnp.kron(jnp.eye(n_others), jnp.ones((width, width)))
    return jax.scipy.linalg.block_diag(*own) - is_between * (by_class.T * weight @ by_class)
