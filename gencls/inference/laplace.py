"""The normal that matches a posterior at its peak: a posterior itself, and coordinates for better ones."""

import numpy as np

from gencls.inference import lbfgs
from gencls.inference.curvature import MOST_DENSE_PARAMETERS, covariance_root, rough_covariance_root
from gencls.inference.objective import Objective
from gencls.messages import Setting, say
from gencls.result import Report, Result, mean_of
from gencls.solvers import LBFGS, Laplace

MOST_PARAMETERS_TO_WHITEN = 1200  # Beyond this, the matrix costs more per gradient than it saves.


def fit(objective: Objective, settings: Laplace, start: np.ndarray, seed: int) -> Result:
    laplace = Setting("solver", ("laplace",))
    if len(start) > MOST_DENSE_PARAMETERS:
        template = "{} takes at most {:,} parameters, and this model has {:,}. Use {solver}."
        raise ValueError(say(template, laplace, MOST_DENSE_PARAMETERS, len(start), solver=("svi", "nuts")))
    peak = lbfgs.minimise(objective, LBFGS(), start)
    root = covariance_root(objective, peak.u)
    if root is None:
        template = (
            "The posterior has no peak that curves down in every direction, so {} cannot approximate it. "
            "Use a stronger prior, or {solver}."
        )
        raise ValueError(say(template, laplace, solver="nuts"))
    noise = np.random.RandomState(seed).standard_normal((1, settings.draws, len(start)))
    draws, log_likelihood = objective.draws(peak.u + noise @ root.T)
    trace = -peak.losses * objective.total_weight
    report = Report("laplace", peak.converged, len(trace), log_likelihood, trace=trace)
    return Result(mean_of(draws), report, draws)


def whitened(objective: Objective, start: np.ndarray) -> tuple[Objective, np.ndarray]:
    """The problem in coordinates where its posterior is roughly standard normal, and a start in them.

    Where the posterior has no proper peak, as in a funnel, both come back as they are.
    """
    if len(start) > MOST_PARAMETERS_TO_WHITEN or not objective.problem.has_peak:
        return objective, start
    peak = lbfgs.minimise(objective, LBFGS(max_iter=1000, tol=1e-6), start)
    root = rough_covariance_root(objective, peak.u) if peak.converged else None
    return (objective, start) if root is None else (objective.rebased(peak.u, root), np.zeros(len(start)))
