"""Saying which classes are separated by which columns, so that logistic regression has no MLE."""

import numpy as np

from gencls.analytic.separation import Separation
from gencls.checks import columns
from gencls.compute.batches import Batch
from gencls.data.dataset import Dataset
from gencls.fitted.logistic_model import LogisticModel
from gencls.result import Params


def why_separated(model: LogisticModel, data: Dataset, params: Params) -> str | None:
    """None if none are. `params` are nearly optimal."""

    def design(X: np.ndarray) -> np.ndarray:
        Z = model.standardise(X)
        return np.column_stack([Z, np.ones(len(Z))]) if model.fit_intercept else Z

    theta = np.column_stack([params["coef"], params["intercept"]]) if model.fit_intercept else params["coef"]
    separation = Separation(data.batches, design, np.r_[0 * theta, theta] if len(theta) == 1 else theta)
    direction = separation.direction(int(data.census.rows.sum()))
    if direction is None:
        return None
    names, classes = np.array(data.schema.feature_names)[model.units.kept], data.classes.tolist()

    def highest(part: Batch) -> np.ndarray:
        """By class: of each column, of its negative, and of the margin over each class."""
        values = part.X[:, model.units.kept]
        values = np.column_stack([values, -values, separation.margins(part, direction)])
        return np.stack([values[part.y == k].max(0, initial=-np.inf) for k in range(len(classes))])

    most, negated, margins = np.split(data.batches.scan(highest, np.maximum), [len(names), 2 * len(names)], 1)
    for k, label in enumerate(classes):
        others_most, others_least = np.delete(most, k, 0).max(0), -np.delete(negated, k, 0).max(0)
        is_above = (-negated[k] >= others_most) & (most[k] > others_most)
        alone = is_above | ((most[k] <= others_least) & (-negated[k] < others_least))
        if model.fit_intercept and alone.any():
            return f"class {label!r} is separated from the rest by {columns(names[alone])}"
    own, rival = np.unravel_index(margins.argmax(), margins.shape)
    importance = np.abs(direction[own] - direction[rival])[: len(names)]
    involved = names[np.argsort(-importance)[: (importance > 1e-6 * importance.max()).sum()]]
    return (
        f"some or all rows of class {classes[own]!r} are separated from class {classes[rival]!r} "
        f"by {columns(involved)}"
    )
