"""A program and its rows, as a function of one flat, unconstrained vector: what every solver works on."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jax.tree_util import register_dataclass
from numpyro.distributions.transforms import Transform, biject_to

from gencls.compute.chunks import sparse_block
from gencls.compute.precision import compiled, in_float64
from gencls.compute.rows import padded_count, shared_count
from gencls.inference import reading
from gencls.inference.reading import Site
from gencls.result import Params
from gencls.sparse import Centred


class Term(NamedTuple):
    """Weighted rows, and the program (a callable pytree) that reads them."""

    program: Any
    X: Any
    y: Any
    weight: Any

    def padded(self, least: int = 32) -> "Term":
        """With weightless copies of the first row added, up to a size that other fits share."""
        n = len(self.y)
        size = shared_count(n, least)
        index = np.where(np.arange(size) < n, np.arange(size), 0)
        if isinstance(self.X, Centred):
            X: Any = replace(self.X, cells=sparse_block(self.X.cells, size, padded_count(self.X.size)))
        else:
            X = sparse_block(self.X, size) if scipy.sparse.issparse(self.X) else self.X[index]
        return Term(self.program, X, self.y[index], np.pad(self.weight, (0, size - n)))


class Basis(NamedTuple):
    """A further change of coordinates, v ↦ origin + axes @ v."""

    origin: Any
    axes: Any


@register_dataclass
@dataclass(frozen=True, eq=False)
class Problem:
    """What to maximise or to sample.

    Attributes:
        terms: The log-likelihood is their sum. Their programs state the same prior, which counts once.
        with_prior: MLE reads the likelihood alone; MAP and Bayes add the prior.
        with_jacobian: Only Bayes adds it, since with it the mode would not be the MAP estimate.
        coordinates: Whitening transforms by site name. Other sites get NumPyro's default.
        may_end_on_boundary: Whether an optimum at infinity is a valid one, such as a probability of zero.
        has_peak: Whether the density is about normal around its mode. A corner or a funnel is not.
    """

    terms: tuple[Term, ...]
    with_prior: bool = field(metadata={"static": True})
    with_jacobian: Any
    coordinates: dict[str, Transform]
    basis: Basis | None = None
    may_end_on_boundary: bool = field(default=False, metadata={"static": True})
    has_peak: bool = field(default=True, metadata={"static": True})

    @classmethod
    def of(
        cls, terms: tuple[Term, ...], method: str, coordinates: dict[str, Transform], **options: Any
    ) -> Self:
        return cls(terms, method != "mle", np.bool_(method == "bayes"), coordinates, **options)

    @property
    def total_weight(self) -> Any:
        return sum(term.weight.sum() for term in self.terms)

    @property
    def is_sharded(self) -> bool:
        return isinstance(self.terms[0].weight, jax.Array) and len(self.terms[0].weight.devices()) > 1

    def transform(self, site: Site) -> Transform:
        own = self.coordinates.get(site["name"]) or biject_to(site["fn"].support)
        # Coordinates may follow the site's distribution, and so the sites before it.
        return own.given(site["fn"]) if hasattr(own, "given") else own

    def rebased(self, origin: np.ndarray, axes: np.ndarray) -> Self:
        """The same problem in coordinates v, where the present ones are origin + axes @ v."""
        if self.basis is not None:
            origin, axes = self.basis.origin + self.basis.axes @ origin, self.basis.axes @ axes
        return replace(self, basis=Basis(origin, axes))


class Point(NamedTuple):
    params: Params
    sites: dict[str, Site]
    log_jacobian: Any
    size: int


def visit(problem: Problem, u: Any) -> Point:
    """Run the program, feeding its parameters in order from the vector u, or from zeros if u is None."""
    if u is not None and problem.basis is not None:
        u = problem.basis.origin + problem.basis.axes @ u
    params: Params = {}
    used = 0
    log_jacobian: Any = 0.0

    def value_of(site: Site) -> Any:
        nonlocal used, log_jacobian
        transform = problem.transform(site)
        shape = transform.inverse_shape(site["fn"].shape(site["kwargs"]["sample_shape"]))
        size = math.prod(shape)
        free = jnp.zeros(shape) if u is None else u[used : used + size].reshape(shape)
        used += size
        value = params[site["name"]] = transform(free)
        log_jacobian += jnp.sum(transform.log_abs_det_jacobian(free, value))
        return value

    sites = reading.run(*problem.terms[0][:3], value_of)
    return Point(params, sites, log_jacobian, used)


def log_likelihood(terms: tuple[Term, ...], params: Params) -> Any:
    total: Any = 0.0
    for program, X, y, weight in terms:
        by_row = reading.row_log_likelihood(reading.run_at(program, X, y, params))
        total += jnp.where(weight > 0, weight * by_row, 0.0).sum()
    return total


def log_density(problem: Problem, u: Any) -> Any:
    point = visit(problem, u)
    total = log_likelihood(problem.terms, point.params)
    if problem.with_prior:
        total += reading.log_prior(point.sites)
    return total + jnp.where(problem.with_jacobian, point.log_jacobian, 0.0)


def loss(problem: Problem, u: Any) -> Any:
    """Per unit of weight, so that step sizes and tolerances do not depend on the amount of data."""
    return -log_density(problem, u) / problem.total_weight


def constrain(problem: Problem, u: Any) -> Params:
    return visit(problem, u).params


@in_float64
def cold_start(problem: Problem) -> np.ndarray:
    """The origin of the coordinates. It knows nothing of the labels."""
    return np.zeros(_origin.eval_shape(problem).shape)


@jax.jit
def _origin(problem: Problem) -> Any:
    return jnp.zeros(visit(problem, None).size)


def flatten(problem: Problem, params: Params) -> Any:
    """The inverse of `constrain`, for a problem that has no basis."""
    sites = reading.run_at(*problem.terms[0][:3], params).values()
    parts = [problem.transform(site).inv(site["value"]) for site in sites if reading.is_parameter(site)]
    return jnp.concatenate([jnp.ravel(part) for part in parts])


unconstrain = compiled(flatten)
