"""Small remainders of the logarithm and the gamma function, for NumPy and JAX arrays.

Subtracting would leave no digits of them near a limit, such as a negative binomial's Poisson one. Each takes
its series there, and hides that range from the direct form, whose NaN would otherwise reach a gradient.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gencls.arrays import namespace, special

_BERNOULLI_NUMBERS = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6
_OF_LOG = [(-1) ** n / (n + 2) for n in range(9)]
_OF_LOG_GAMMA = [b / (2 * n * (2 * n - 1)) for n, b in enumerate(_BERNOULLI_NUMBERS, 1)]
_OF_DIGAMMA = [b / (2 * n) for n, b in enumerate(_BERNOULLI_NUMBERS, 1)]


def _polynomial(coefficients: Sequence[float], x: Any) -> Any:
    total: Any = 0.0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _piecewise(x: Any, is_near: Any, series: Callable[[Any], Any], direct: Callable[[Any], Any]) -> Any:
    where = namespace(x).where
    return where(is_near, series(where(is_near, x, 0.0)), direct(where(is_near, 2.0, x)))


def log_curvature(ratio: Any) -> Any:
    """(u − log(1 + u)) / u², where the ratio is 1 + u. It is ½ at u = 0."""
    return _piecewise(
        ratio,
        abs(ratio - 1) < 0.02,
        lambda t: _polynomial(_OF_LOG, t - 1),
        lambda t: (1 - namespace(t).log(t) / (t - 1)) / (t - 1),
    )


def log_gap(ratio: Any) -> Any:
    """t − 1 − log t, which is zero at t = 1 and else positive."""
    return log_curvature(ratio) * (ratio - 1) * (ratio - 1)


def log_gamma_remainder(v: Any) -> Any:
    """log Γ(z) less Stirling's (z − ½) log z − z + ½ log 2π, where z = 1/v. It is 0 at v = 0."""
    xp = namespace(v)
    return _piecewise(
        v,
        v < 0.1,
        lambda v: v * _polynomial(_OF_LOG_GAMMA, v * v),
        lambda v: special(xp).gammaln(1 / v) + (1 / v - 0.5) * xp.log(v) + 1 / v - np.log(2 * np.pi) / 2,
    )


def digamma_remainder(v: Any) -> Any:
    """R, where log z − ψ(z) = v/2 + v² R and z = 1/v. It is 1/12 at v = 0."""
    xp = namespace(v)
    return _piecewise(
        v,
        v < 0.1,
        lambda v: _polynomial(_OF_DIGAMMA, v * v),
        lambda v: -(xp.log(v) + special(xp).digamma(1 / v) + v / 2) / v**2,
    )
