"""Figures of fitted models and of comparisons. Each takes an optional matplotlib Axes and returns it."""

from gencls.study.figures.calibration import calibration_by_class, reliability
from gencls.study.figures.confusion import confusion_matrix
from gencls.study.figures.criteria import mixture_criteria
from gencls.study.figures.estimates import estimates
from gencls.study.figures.learning import learning_curves
from gencls.study.figures.numbers import numbers
from gencls.study.figures.ranks import critical_difference
from gencls.study.figures.regions import boundary_uncertainty, decision_regions
from gencls.study.figures.thresholds import precision_recall_curves, roc_curves

__all__ = [
    "boundary_uncertainty",
    "calibration_by_class",
    "confusion_matrix",
    "critical_difference",
    "decision_regions",
    "estimates",
    "learning_curves",
    "mixture_criteria",
    "numbers",
    "precision_recall_curves",
    "reliability",
    "roc_curves",
]
