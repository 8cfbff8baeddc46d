"""Figures of fitted models and of comparisons. Each takes an optional matplotlib Axes and returns it."""

from gencls.study.figures.criteria import mixture_criteria
from gencls.study.figures.estimates import estimates
from gencls.study.figures.regions import boundary_uncertainty, decision_regions
from gencls.study.figures.scores import learning_curves, reliability

__all__ = [
    "boundary_uncertainty",
    "decision_regions",
    "estimates",
    "learning_curves",
    "mixture_criteria",
    "reliability",
]
