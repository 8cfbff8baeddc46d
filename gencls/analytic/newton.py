"""Logistic regression by Newton's method, with derivatives worked by hand: the witness for optax."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gencls.analytic import sparse_newton
from gencls.analytic.moments import weighted_outer
from gencls.arrays import namespace
from gencls.compute.precision import compiled
from gencls.hyperparameters import Penalty
from gencls.result import Params, Report, Result
from gencls.sparse import Centred

MOST_STEPS = 200


def class_scores(params: Params, X: Any) -> Any:
    """Shape (n, K), after any leading axes of the parameters. With two classes, the first scores zero."""
    scores = X @ params["coef"].mT + (params["intercept"][..., None, :] if "intercept" in params else 0.0)
    if scores.shape[-1] > 1:
        return scores
    return namespace(scores).pad(scores, [(0, 0)] * (scores.ndim - 1) + [(1, 0)])


def log_prior(params: Params, prior: Penalty, penalize_intercept: bool) -> Any:
    norm = ((params["coef"] * prior.unit) ** 2).sum()
    if penalize_intercept:
        norm += ((params["intercept"] + params["coef"] @ prior.origin) ** 2).sum()
    return -prior.lam * norm


def information(constants: tuple[Any, Params], X: Any, y: Any, weight: Any) -> Any:
    """A kernel: minus the log-likelihood's Hessian in the coefficients and intercept of each score."""
    standardise, params = constants
    Z = standardise(X)
    design = jnp.column_stack([Z, jnp.ones(len(Z))]) * jnp.sqrt(weight)[:, None]
    p = jax.nn.softmax(class_scores(params, Z))
    if len(params["coef"]) == 1:
        return weighted_outer(design, p[:, 0] * p[:, 1])
    by_class = (p[:, :, None] * design[:, None, :]).reshape(len(Z), -1)
    own = (by_class.T @ design).reshape(p.shape[1], -1, design.shape[1])
    return jax.scipy.linalg.block_diag(*own) - weighted_outer(by_class, 1.0)


def fit(
    X: np.ndarray | Centred,
    y: np.ndarray,
    weight: np.ndarray,
    prior: Penalty,
    *,
    n_classes: int,
    fit_intercept: bool,
    penalize_intercept: bool,
) -> Result:
    """The MLE or MAP, which must exist. Whatever no prior holds in place sums to zero over classes."""
    if isinstance(X, Centred):
        return sparse_newton.fit(
            X,
            y,
            weight,
            prior,
            n_classes=n_classes,
            fit_intercept=fit_intercept,
            penalize_intercept=penalize_intercept,
        )
    d = X.shape[1]
    design = np.column_stack([X, np.ones(len(X))]) if fit_intercept else X
    # The prior is exp(−λ‖θ Pᵀ‖²) for the rows θ of coefficients and intercept.
    root = np.eye(design.shape[1]) * np.r_[prior.unit, [0.0] * fit_intercept]
    if penalize_intercept:
        root[d] = np.r_[prior.origin, 1.0]
    # Orthonormal contrasts leave out the one direction that the softmax cannot see.
    contrasts = (
        np.array([[0.0], [1.0]]) if n_classes == 2 else np.linalg.svd(np.ones((n_classes, 1)))[0][:, 1:]
    )
    data = design, np.eye(n_classes)[y], weight, contrasts, 2 * prior.lam * root.T @ root
    theta, converged = np.zeros((n_classes - 1, design.shape[1])), False
    trace: list[float] = []
    while len(trace) < MOST_STEPS and not converged:
        theta, objective, log_likelihood, distance = _step(theta, *data)
        trace.append(float(objective))
        converged = bool(distance < 1e-9 * max(1, np.abs(theta).max()))
    theta = theta if n_classes == 2 else contrasts @ theta
    params = {"coef": theta[:, :d]} | ({"intercept": theta[:, d]} if fit_intercept else {})
    return Result(
        params, Report("newton", converged, len(trace), float(log_likelihood), trace=np.array(trace))
    )


@compiled
def _step(theta: Any, design: Any, one_hot: Any, weight: Any, contrasts: Any, precision: Any) -> Any:
    def heights(theta: Any) -> tuple[Any, Any]:
        log_likelihood = weight @ (one_hot * jax.nn.log_softmax(design @ (contrasts @ theta).T)).sum(1)
        return log_likelihood - (theta @ precision * theta).sum() / 2, log_likelihood

    p = jax.nn.softmax(design @ (contrasts @ theta).T)
    gradient = ((one_hot - p) @ contrasts * weight[:, None]).T @ design - theta @ precision
    spread = contrasts - (p @ contrasts)[:, None, :]
    variance = jnp.einsum("n,nk,nka,nkb->nab", weight, p, spread, spread)
    hessian = jnp.einsum("nab,ni,nj->aibj", variance, design, design).reshape(theta.size, theta.size)
    hessian += jnp.kron(jnp.eye(len(theta)), precision)
    step = jnp.linalg.solve(hessian, gradient.ravel()).reshape(theta.shape)

    floor = heights(theta)[0]
    floor -= 1e-12 * jnp.abs(floor)
    length = jax.lax.while_loop(
        lambda length: (length > 1e-10) & ~(heights(theta + length * step)[0] >= floor),
        lambda length: length / 2,
        1.0,
    )
    return theta + length * step, *heights(theta + length * step), jnp.abs(step).max()
