"""Witnesses that a point is a mode, for logistic regression and the blend, where there may be several."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import scipy.optimize
from jax.flatten_util import ravel_pytree
from scipy.special import softmax

from gencls.analytic.newton import class_scores
from gencls.compute.precision import compiled, in_float64
from gencls.result import Params, Report, Result
from gencls.sparse import Centred

Density = Callable[[Params], jax.Array]
"""The log posterior, as a pytree."""
BESIDE_ZERO = 1e-100


@in_float64
def newton_from(start: Params, density: Density) -> Result:
    """The mode that Newton's method climbs to, within a trust region since the density may not be concave."""
    flat, unravel = ravel_pytree(start)
    found = scipy.optimize.minimize(
        lambda theta: _loss(density, start, theta),
        np.asarray(flat),
        method="trust-ncg",
        jac=True,
        hessp=lambda theta, vector: _curvature_along(density, start, theta, vector),
        options={"gtol": 1e-11, "maxiter": 200},
    )
    return Result(jax.tree.map(np.asarray, unravel(found.x)), Report("newton", n_iter=found.nit))


@compiled
def _loss(density: Density, like: Params, theta: Any) -> Any:
    return jax.value_and_grad(lambda theta: -density(ravel_pytree(like)[1](theta)))(theta)


@compiled
def _curvature_along(density: Density, like: Params, theta: Any, vector: Any) -> Any:
    return jax.jvp(jax.grad(lambda theta: -density(ravel_pytree(like)[1](theta))), (theta,), (vector,))[1]


def optimality_step(
    params: Params,
    density: Density,
    Z: np.ndarray | Centred,
    weight: np.ndarray,
    *,
    curvature: Any,
    corners: Any,
    bounds: Any,
) -> Result:
    """Where a Newton step in each parameter alone would put it, stopping at a corner or a bound.

    Nothing moves if and only if the Karush-Kuhn-Tucker conditions hold. A move is a distance, unlike a slope.
    """
    coef = np.where(params["coef"] == 0, BESIDE_ZERO, params["coef"])
    slope = compiled(lambda density, params: jax.grad(density)(params))(density, params | {"coef": coef})
    p = softmax(class_scores(params, Z), 1)[:, -len(coef) :]
    variances = (weight[:, None] * p * (1 - p)).T
    squares = np.stack([Z.gram(v, diagonal=True) if isinstance(Z, Centred) else v @ Z**2 for v in variances])
    bend = np.maximum(squares + curvature, np.finfo(float).tiny ** 0.5)
    pull = coef * bend + slope["coef"] + np.sign(coef) * corners
    moved = {"coef": ((pull - pull.clip(-corners, corners)) / bend).clip(*bounds)}
    if "intercept" in params:
        moved["intercept"] = params["intercept"] + slope["intercept"] / variances.sum(1)
    return Result(moved, Report("kkt", n_iter=1))
