"""Choosing the λ of logistic regression's Gaussian prior by the Laplace approximation of the evidence."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import Chebyshev, chebpts2

from gencls.analytic.newton import log_prior
from gencls.analytic.occam import MOST_EXACT_PARAMETERS, Matrix, Occam
from gencls.families.family import Rows
from gencls.families.ridge import USUAL_LAM, Ridge
from gencls.fitted.logistic_model import LogisticModel
from gencls.fitted.rows import ManyRows, in_memory, objective
from gencls.inference import lbfgs
from gencls.inference.problem import cold_start, unconstrain
from gencls.result import Params
from gencls.solvers import LBFGS

PRIOR_SD = 2.0  # Of log λ. On separated classes the evidence alone may have no maximum.
STRIDE, NODES = 1.5, 7
MOST_WIDE_CELLS = 2**25


def tuned(model: LogisticModel, rows: Rows | ManyRows) -> LogisticModel:
    """The model at the most probable λ."""
    ridge = model.prior
    assert isinstance(ridge, Ridge)
    if isinstance(rows, ManyRows) and _are_worth_a_copy(rows):
        rows = in_memory(model, rows)

    def over_rows(of_piece: Callable[[Matrix, np.ndarray], np.ndarray]) -> np.ndarray:
        if isinstance(rows, Rows):
            return of_piece(rows.Z, rows.weight)
        return rows.data.batches.scan(lambda part: of_piece(model.standardise(part.X), part.weight))

    whole = rows.Z if isinstance(rows, Rows) else None
    occam = Occam(
        over_rows, whole, ridge.numbers, model.n_classes, model.fit_intercept, ridge.penalize_intercept
    )
    modes: dict[float, Params] = {}

    @cache
    def loss(log_ratio: float) -> float:
        prior = ridge.at(USUAL_LAM * float(np.exp(log_ratio)))
        target = objective(replace(model, prior=prior), rows, "map", makes_passes=True)
        nearest = min(modes, key=lambda other: abs(other - log_ratio), default=None)
        start = cold_start(target.problem) if nearest is None else unconstrain(target.problem, modes[nearest])
        found = lbfgs.fit(target, LBFGS(), start)
        modes[log_ratio] = found.params
        height = found.report.log_likelihood + log_prior(
            found.params, prior.numbers, prior.penalize_intercept
        )
        return (log_ratio / PRIOR_SD) ** 2 / 2 - float(height) - occam(found.params, prior.numbers.lam)

    return replace(model, prior=ridge.at(USUAL_LAM * float(np.exp(_lowest_point(loss)))))


def _lowest_point(loss: Callable[[float], float]) -> float:
    """Of a polynomial through points around the minimum.

    Each loss carries a solver's rounding. A search that closes in on the minimum magnifies that, until λ
    depends on the order of the rows, so these points stay far apart.
    """
    middle, stride = 0.0, STRIDE if loss(0.0) > loss(STRIDE) else -STRIDE
    while loss(middle + stride) < loss(middle):
        middle += stride
    nodes = middle + STRIDE * chebpts2(NODES).round(12)  # Rounded, to meet the three that are known.
    curve = Chebyshev.fit(nodes, [loss(float(node)) for node in nodes], NODES - 1)
    return float(min(curve.deriv().roots().real.clip(nodes[0], nodes[-1]), key=curve))


def _are_worth_a_copy(rows: ManyRows) -> bool:
    """Few rows of very many columns, whose inner products give the determinant exactly."""
    n, width = int(rows.data.census.rows.sum()), rows.data.schema.width
    return not rows.place.is_sharded and n < min(width, MOST_EXACT_PARAMETERS, MOST_WIDE_CELLS / width)
