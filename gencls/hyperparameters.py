"""Priors with every number filled in: the one thing that a program and its analytic twin share.

They are pytrees, so that a new value compiles nothing.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from jax.tree_util import register_pytree_node_class
from jax.typing import ArrayLike


@register_pytree_node_class
@dataclass(frozen=True)
class Penalty:
    """exp(−λ‖θ‖²), on the parameters that the columns would have as (x − origin) / unit.

    `ridge` keeps a covariance away from singular, by the factor exp(−½ Σ_j ridge_j (Σ⁻¹)_jj).
    """

    lam: Any
    origin: Any = 0.0
    unit: Any = 1.0
    ridge: Any = None

    # Not `register_dataclass`: JAX takes any two of those with as many fields for the same structure, so a
    # collision in its cache would run the code of a flat prior for a penalty.
    def tree_flatten(self) -> tuple[tuple[Any, ...], None]:
        return (self.lam, self.origin, self.unit, self.ridge), None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: tuple[Any, ...]) -> Self:
        return cls(*leaves)


@register_pytree_node_class
@dataclass(frozen=True)
class Flat(Penalty):
    """λ = 0, as a type of its own because its closed forms are simpler."""


class Dirichlet(NamedTuple):
    concentration: Any


class Gamma(NamedTuple):
    shape: Any
    rate: Any


class NormalInverseWishart(NamedTuple):
    """`psi` is (d, d) for a covariance, (d,) for variances and (1,) for one spherical variance."""

    mean: Any
    kappa: Any
    nu: Any
    psi: Any


@register_pytree_node_class
class Named:
    """One of NumPyro's distributions, as its name and numbers: `Named("Gamma", concentration=2, rate=1)`."""

    def __init__(self, name: str, **arguments: ArrayLike) -> None:
        self.name, self.arguments = name, arguments

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in self.arguments.items())})"

    def tree_flatten(self) -> tuple[tuple[dict[str, ArrayLike]], str]:
        return (self.arguments,), self.name

    @classmethod
    def tree_unflatten(cls, name: str, leaves: tuple[dict[str, ArrayLike]]) -> Self:
        return cls(name, **leaves[0])


class ElasticNet(NamedTuple):
    """exp(−λ Σ|b| − ridge Σb²). Here and below, b is the coefficients times `unit`."""

    lam: Any
    ridge: Any
    unit: Any


class HorseshoeScales(NamedTuple):
    """`global_scale` is that of τ's half-Cauchy."""

    global_scale: Any
    slab_scale: Any
    slab_df: Any
    unit: Any


class ByColumn(NamedTuple):
    """Column j's b follows `distributions[which[j]]`, between its `bounds` (2, d).

    `intercept` is that of the score at `origin`, or None for a flat one.
    """

    distributions: tuple[Any, ...]
    which: Any
    bounds: Any
    intercept: Any
    origin: Any
    unit: Any


class GenerativePrior(NamedTuple):
    """The prior on the class probabilities, and one for each block of columns."""

    pi: Dirichlet | Penalty
    blocks: tuple[Any, ...]
