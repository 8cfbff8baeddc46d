"""What is particular to a mixture: its components must be guessed at first, and have no names."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from gencls.analytic.generative import ByBlock, point_estimate
from gencls.analytic.moments import accumulate
from gencls.analytic.partitions import partitions
from gencls.compute.batches import Batches
from gencls.estimators.generative_model import GenerativeModel
from gencls.hyperparameters import Dirichlet, Gamma, GenerativePrior
from gencls.priors import Conjugate
from gencls.result import Params, Result


def starts(model: GenerativeModel, rows: Batches, n_starts: int, seed: int) -> list[Params]:
    """The fit to each of several partitions, under a weak prior so that none is singular."""
    block: Any = model.normal
    k, found = model.n_classes, []
    for points, part, weight in partitions(
        rows, model.standardiser, len(model.kept), k, n_starts if k > 1 else 1, seed
    ):
        if weight.sum() < len(weight):  # The prior would swamp them.
            weight = weight / weight.min()
        moments = accumulate(block.structure, points, part, weight, k)
        weak = block.conjugate_prior(Conjugate(), moments._replace(seen=0 * moments.seen), is_labelled=False)
        statistics = ByBlock(np.bincount(part, weight, k), (moments,))
        found.append(point_estimate(model.twin, statistics, GenerativePrior(Dirichlet(2.0), (weak,))).params)
    return found


def with_interior_mode(prior: GenerativePrior) -> GenerativePrior:
    """The prior times the Jacobian of its probabilities and rates, whose mode is never at zero."""

    def raised(part: Any) -> Any:
        return (
            part._replace(**{part._fields[0]: part[0] + 1}) if isinstance(part, Dirichlet | Gamma) else part
        )

    return GenerativePrior(raised(prior.pi), tuple(map(raised, prior.blocks)))


def inside(params: Params) -> Params:
    """With zero probabilities and rates nudged up, since no unconstrained point maps to them."""
    return {
        name: value if name in ("mu", "var", "Sigma") else np.maximum(value, 1e-6)
        for name, value in params.items()
    }


def in_order(model: GenerativeModel, result: Result) -> Result:
    """Components sorted by their means, first column first, so that equal optima give equal models."""
    order = np.lexsort(result.params["mu"].round(5).T[::-1])
    draws = result.draws and _permuted(model, result.draws, np.broadcast_to(order, result.draws["pi"].shape))
    return replace(result, params=_permuted(model, result.params, order), draws=draws)


def relabeller(model: GenerativeModel, reference: Params) -> Callable[[Params], Params]:
    """Match each draw's components to the reference's, by the symmetric KL divergence of their marginals."""
    block: Any = model.normal

    def marginals(params: Params) -> tuple[np.ndarray, np.ndarray]:
        var = params["var"] if block.structure.diagonal else params["Sigma"].diagonal(0, -2, -1)
        return params["mu"], np.broadcast_to(
            var[..., None, :] if block.structure.shared else var, params["mu"].shape
        )

    def relabel(draws: Params) -> Params:
        (mu, var), (mus, variances) = marginals(reference), marginals(draws)
        order = np.empty(draws["pi"].shape, int)
        for draw in np.ndindex(order.shape[:2]):
            gap = (mu[:, None] - mus[draw]) ** 2
            cost = (var[:, None] + gap) / variances[draw] + (variances[draw] + gap) / var[:, None]
            order[draw] = linear_sum_assignment(cost.sum(-1))[1]
        return _permuted(model, draws, order)

    return relabel


def _permuted(model: GenerativeModel, params: Params, order: np.ndarray) -> Params:
    block: Any = model.normal

    def take(value: np.ndarray) -> np.ndarray:
        return np.take_along_axis(
            value, order.reshape(order.shape + (1,) * (value.ndim - order.ndim)), order.ndim - 1
        )

    shared = block.structure.site if block.structure.shared else None
    return {name: value if name == shared else take(value) for name, value in params.items()}
