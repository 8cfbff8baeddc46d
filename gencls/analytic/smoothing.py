"""Choosing one Dirichlet concentration for all discrete columns by maximum evidence."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma

from gencls.analytic import simplex
from gencls.hyperparameters import Dirichlet

GRID = np.geomspace(0.01, 1000, 21)


def best_concentration(counts: list[np.ndarray]) -> float:
    """Each array has the levels along its last axis. It is 1 if the counts favour no value over another."""

    def log_evidence(concentration: float) -> float:
        return sum(simplex.log_evidence(one, Dirichlet(concentration)) for one in counts)

    def slope(concentration: float) -> float:
        total = 0.0
        for one in counts:
            behind = one.shape[-1] * concentration
            total += (digamma(one + concentration) - digamma(concentration)).sum()
            total -= one.shape[-1] * (digamma(one.sum(-1) + behind) - digamma(behind)).sum()
        return total

    heights = np.array([log_evidence(one) for one in GRID])
    if np.ptp(heights) <= 1e-9 * (1 + np.abs(heights).max()):
        return 1.0
    best = int(heights.argmax())
    low, high = GRID[max(best - 1, 0)], GRID[min(best + 1, len(GRID) - 1)]
    return float(brentq(slope, low, high) if slope(low) > 0 > slope(high) else GRID[best])
