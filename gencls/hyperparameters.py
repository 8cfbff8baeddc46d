"""Priors with every number filled in: the one thing that a program and its analytic twin share.

They are pytrees, so that a new value compiles nothing.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from jax.tree_util import register_dataclass


@register_dataclass
@dataclass(frozen=True)
class Penalty:
    """exp(−λ‖θ‖²), on the parameters that the columns would have as (x − origin) / unit.

    `ridge` keeps a covariance away from singular, by the factor exp(−½ Σ_j ridge_j (Σ⁻¹)_jj).
    """

    lam: Any
    origin: Any = 0.0
    unit: Any = 1.0
    ridge: Any = None


@register_dataclass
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


class GenerativePrior(NamedTuple):
    """The prior on the class probabilities, and one for each block of columns."""

    pi: Dirichlet | Penalty
    blocks: tuple[Any, ...]
