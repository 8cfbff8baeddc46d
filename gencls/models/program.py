"""A model's story with its prior bound: the `program(X, y)` that solvers and users run."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import scipy.sparse
from jax.experimental.sparse import BCOO
from jax.tree_util import register_dataclass

from gencls.models.marginalise import UNLABELLED, marginalise
from gencls.models.priors import PREDICTING
from gencls.sparse import Centred


@register_dataclass
@dataclass(frozen=True, eq=False)
class Program:
    """A plain NumPyro model, `program(X, y)`. As a pytree it is compiled once for all values of its prior.

    X is numeric, shape (n, d), and y holds class codes, shape (n,). Whichever is None gets drawn.
    """

    story: Callable[..., None] = field(metadata={"static": True})
    prior: Any
    settings: tuple[tuple[str, Any], ...] = field(default=(), metadata={"static": True})
    columns: tuple[int, ...] | None = field(default=None, metadata={"static": True})
    """Which columns of X the story is about, if not all of them in order."""
    missing_labels: bool = field(default=False, metadata={"static": True})
    """Sum out a label that is coded −1; and every label, if X comes without y."""
    missing_cells: bool = field(default=False, metadata={"static": True})

    def __call__(self, X: Any = None, y: Any = None) -> None:
        if scipy.sparse.issparse(X):
            X = scipy.sparse.csr_array(X, dtype=float)
        elif X is not None and not isinstance(X, BCOO | Centred | jax.Array):
            X = jnp.asarray(np.asarray(X, float))
        if X is not None and self.columns is not None:
            X = X[:, np.array(self.columns)]
        X = BCOO.from_scipy_sparse(X) if scipy.sparse.issparse(X) else X
        if y is not None:
            y = jnp.asarray(y)
        elif self.missing_labels and X is not None:
            y = jnp.full(X.shape[0], UNLABELLED)
        incomplete = X is not None and (self.missing_labels or self.missing_cells)
        token = PREDICTING.set(X is None or y is None)
        try:
            with marginalise(self.missing_labels, self.missing_cells) if incomplete else nullcontext():
                self.story(X, y, self.prior, **dict(self.settings))
        finally:
            PREDICTING.reset(token)


def rows(X: Any, y: Any) -> numpyro.plate:
    """The plate whose observed sites are the likelihood. With neither X nor y, it has one row."""
    return numpyro.plate("rows", X.shape[0] if X is not None else 1 if y is None else len(y))
