"""The normal that matches a posterior at its peak: a posterior itself, and coordinates for better ones."""

import numpy as np

from gencls.inference import lbfgs
from gencls.inference.curvature import MOST_DENSE_PARAMETERS, covariance_root
from gencls.inference.problem import Problem, constrain_draws
from gencls.result import Report, Result, mean_of
from gencls.solvers import LBFGS, Laplace

MOST_PARAMETERS_TO_WHITEN = 1200  # Beyond this, the matrix costs more per gradient than it saves.


def fit(problem: Problem, settings: Laplace, start: np.ndarray, seed: int) -> Result:
    if len(start) > MOST_DENSE_PARAMETERS:
        raise ValueError(
            f"solver='laplace' takes at most {MOST_DENSE_PARAMETERS:,} parameters, and this model has "
            f"{len(start):,}. Use solver='svi' or 'nuts'."
        )
    peak = lbfgs.minimise(problem, LBFGS(), start)
    root = covariance_root(problem, peak.u)
    if root is None:
        raise ValueError(
            "The posterior has no peak that curves down in every direction, so solver='laplace' cannot "
            "approximate it. Use a stronger prior, or solver='nuts'."
        )
    noise = np.random.RandomState(seed).standard_normal((1, settings.draws, len(start)))
    draws, log_likelihood = constrain_draws(problem, peak.u + noise @ root.T)
    trace = -peak.losses * problem.total_weight
    report = Report("laplace", peak.converged, len(trace), float(log_likelihood), trace=trace)
    return Result(mean_of(draws), report, draws)


def whitened(problem: Problem, start: np.ndarray) -> tuple[Problem, np.ndarray]:
    """The problem in coordinates where its posterior is roughly standard normal, and a start in them.

    Where the posterior has no proper peak, as in a funnel, both come back as they are.
    """
    if len(start) > MOST_PARAMETERS_TO_WHITEN:
        return problem, start
    peak = lbfgs.minimise(problem, LBFGS(max_iter=1000, tol=1e-6), start)
    root = covariance_root(problem, peak.u) if peak.converged else None
    return (problem, start) if root is None else (problem.rebased(peak.u, root), np.zeros(len(start)))
