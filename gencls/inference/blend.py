"""A generative program, reread so that each row counts as log p(y | x) + α log p(x)."""

from dataclasses import dataclass, replace
from typing import Any, Self

import jax.numpy as jnp
import numpyro
from jax.scipy.special import logsumexp
from jax.tree_util import register_pytree_node_class
from numpyro import handlers

from gencls.inference import reading
from gencls.inference.objective import Objective
from gencls.inference.predictive import log_likelihood_by_class


@register_pytree_node_class
@dataclass(frozen=True, eq=False)
class Blended:
    """The prior is the program's own. A row whose label is −1 has only the second term.

    α is a leaf, so a sweep over it compiles once.
    """

    program: Any
    alpha: Any
    n_classes: int

    def __call__(self, X: Any, y: Any) -> None:
        with handlers.trace() as prior, handlers.block(hide_fn=lambda site: not _is_prior(site)):
            self.program(X, y)
        params = {name: site["value"] for name, site in prior.items()}
        joint = log_likelihood_by_class(self.program, params, X, self.n_classes)
        marginal = logsumexp(joint, 1)
        is_own = y[:, None] == jnp.arange(self.n_classes)
        conditional = jnp.where(is_own, joint - marginal[:, None], 0.0).sum(1)
        with numpyro.plate("rows", len(y)):
            numpyro.factor("y", conditional + self.alpha * marginal)

    def tree_flatten(self) -> tuple[tuple[Any, Any], int]:
        return (self.program, self.alpha), self.n_classes

    @classmethod
    def tree_unflatten(cls, n_classes: int, leaves: tuple[Any, Any]) -> Self:
        return cls(*leaves, n_classes)


def _is_prior(site: reading.Site) -> bool:
    return site["type"] == "sample" and reading.row_axis(site) is None


def blended(target: Objective, alpha: float, n_classes: int) -> Objective:
    """The same rows and prior under the blend."""
    if alpha == 1:
        return target
    terms = tuple(
        one._replace(program=Blended(one.program, alpha, n_classes)) for one in target.problem.terms
    )
    passes = tuple(one._replace(program=Blended(one.program, alpha, n_classes)) for one in target.passes)
    return replace(target, problem=replace(target.problem, terms=terms), passes=passes)
