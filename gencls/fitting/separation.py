"""Saying which classes are separated by which columns, so that logistic regression has no MLE."""

import numpy as np

from gencls.analytic import sparse_separation
from gencls.analytic.separation import Separation
from gencls.checks import columns
from gencls.compute.batches import Batch
from gencls.compute.matrix import extent, select, widest
from gencls.data.dataset import Dataset
from gencls.data.sparse_rows import has_sparse_rows
from gencls.fitted.logistic_model import LogisticModel
from gencls.result import Params


def why_separated(model: LogisticModel, data: Dataset, params: Params) -> str | None:
    """None if none are. `params` are nearly optimal."""
    theta = np.column_stack([params["coef"], params["intercept"]]) if model.fit_intercept else params["coef"]
    theta = np.r_[0 * theta, theta] if len(theta) == 1 else theta
    if has_sparse_rows(data):
        return _by_one_column(model, data) or _in_sparse_rows(model, data, theta)

    def design(X: np.ndarray) -> np.ndarray:
        Z = model.standardise(X)
        return np.column_stack([Z, np.ones(len(Z))]) if model.fit_intercept else Z

    separation = Separation(data.batches, design, theta)
    if (direction := separation.direction(int(data.census.rows.sum()))) is None:
        return None

    def highest(part: Batch) -> np.ndarray:
        return _highest(separation.margins(part, direction), part.y)

    margins = data.batches.scan(highest, np.maximum)
    return _by_one_column(model, data) or _by_several(model, data, direction, margins)


def _in_sparse_rows(model: LogisticModel, data: Dataset, theta: np.ndarray) -> str | None:
    Z, y, _ = model.rows(data)
    design = Z.cells
    if model.fit_intercept:  # It takes up the centring.
        design = Z.beside_ones()
        theta = np.column_stack([theta[:, :-1], theta[:, -1] - theta[:, :-1] @ Z.offset])
    if (direction := sparse_separation.direction(design, y, theta)) is None:
        return None
    scores = design @ direction.T
    return _by_several(model, data, direction, _highest(scores[np.arange(len(y)), y, None] - scores, y))


def _highest(margins: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of each class over each other, shape (K, K)."""
    return np.stack([margins[y == k].max(0, initial=-np.inf) for k in range(margins.shape[1])])


def _by_one_column(model: LogisticModel, data: Dataset) -> str | None:
    if not model.fit_intercept:
        return None
    kept, classes = model.units.kept, data.classes.tolist()

    def ends(batch: Batch) -> np.ndarray:
        members = (select(batch.X, np.flatnonzero(batch.y == k), kept) for k in range(len(classes)))
        return np.stack(list(map(extent, members)), 1)

    least, most = data.batches.fold(ends, widest)
    for k, label in enumerate(classes):
        others_least, others_most = np.delete(least, k, 0).min(0), np.delete(most, k, 0).max(0)
        is_above = (least[k] >= others_most) & (most[k] > others_most)
        if (alone := is_above | ((most[k] <= others_least) & (least[k] < others_least))).any():
            names = np.array(data.schema.feature_names)[kept[alone]]
            return f"class {label!r} is separated from the rest by {columns(names)}"
    return None


def _by_several(model: LogisticModel, data: Dataset, direction: np.ndarray, margins: np.ndarray) -> str:
    names, classes = np.array(data.schema.feature_names)[model.units.kept], data.classes.tolist()
    own, rival = np.unravel_index(margins.argmax(), margins.shape)
    importance = np.abs(direction[own] - direction[rival])[: len(names)]
    involved = names[np.argsort(-importance)[: (importance > 1e-6 * importance.max()).sum()]]
    return (
        f"some or all rows of class {classes[own]!r} are separated from class {classes[rival]!r} "
        f"by {columns(involved)}"
    )
