"""Second derivatives of a problem: for better coordinates, standard errors and the distance to an optimum."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gencls.compute.precision import compiled
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, constrain, loss
from gencls.result import Params

MOST_DENSE_PARAMETERS = 3000
CURVATURE_ROWS = 16_000
FLATTEST = 1e-13  # Relative curvature below this is rounding error.
MOST_DIFFERENCED = 100  # Each parameter costs two gradients.
NUDGE = 1e-5
FLATTEST_DIFFERENCED = 1e-6  # Differences cannot be trusted to tell a flatter direction from a flat one.


def principal_curvatures(objective: Objective, u: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Eigenvalues and eigenvectors of the loss's Hessian, unless it is too large or not finite."""
    if len(u) > MOST_DENSE_PARAMETERS:
        return None
    hessian = objective.hessian(u)
    return np.linalg.eigh(hessian) if np.isfinite(hessian).all() else None


def covariance_root(objective: Objective, u: np.ndarray) -> np.ndarray | None:
    """R, where R Rᵀ is the covariance of the normal that matches the density at its peak u."""
    found = principal_curvatures(objective, u)
    if found is None or found[0][0] <= FLATTEST * found[0][-1]:
        return None
    return _root(*found, objective.total_weight)


def rough_covariance_root(objective: Objective, u: np.ndarray) -> np.ndarray | None:
    """As `covariance_root`, for coordinates. Differences of the gradient spare compiling the Hessian."""
    if len(u) <= MOST_DIFFERENCED and not objective.passes:
        ahead, behind = (
            np.array([objective.loss_and_gradient(u + nudge)[1] for nudge in step * np.eye(len(u))])
            for step in (NUDGE, -NUDGE)
        )
        if np.isfinite(hessian := (ahead - behind) / (2 * NUDGE)).all():
            curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
            if curvatures[0] > FLATTEST_DIFFERENCED * abs(curvatures[-1]):
                return _root(curvatures, directions, objective.total_weight)
    return covariance_root(objective, u)


def _root(curvatures: np.ndarray, directions: np.ndarray, total_weight: float) -> np.ndarray:
    """The symmetric root is unique, so draws from it do not depend on the eigensolver's choices."""
    return directions / np.sqrt(curvatures * total_weight) @ directions.T


@compiled
def push_forward(problem: Problem, u: Any, directions: Any) -> Params:
    """How the parameters change along each of the `directions`."""
    return jax.vmap(jax.linearize(partial(constrain, problem), u)[1])(directions)


def error_loadings(objective: Objective, u: np.ndarray) -> Params | None:
    """Independent errors in the parameters, along a leading axis: their squares sum to the variance."""
    root = covariance_root(objective, u)
    return None if root is None else push_forward(objective.problem, u, root.T)


def newton_distance(objective: Objective, u: np.ndarray) -> float:
    """How far a Newton step would move. Unlike the gradient, this is large along a flat direction."""
    if not objective.passes:
        return float(_newton_distance(objective.in_one_piece, u))
    # The curvature of a sample will do, but only all rows can say what the slope is.
    sample = objective.sampled(max(CURVATURE_ROWS, 20 * len(u)), np.random.RandomState(0))
    return float(_newton_distance(sample, u, objective.loss_and_gradient(u)[1]))


@compiled
def _newton_distance(problem: Problem, u: Any, slope: Any = None) -> Any:
    gradient, hessian_times = jax.linearize(jax.grad(partial(loss, problem)), u)
    gradient = gradient if slope is None else slope
    step, _ = jax.scipy.sparse.linalg.cg(hessian_times, gradient, tol=1e-4, maxiter=200)
    return jnp.maximum(jnp.abs(step).max(), jnp.abs(gradient).max() / 10)
