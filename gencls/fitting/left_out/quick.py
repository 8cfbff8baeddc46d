"""Leave-one-out in time linear in the rows, for any model: exact where it can be, and else close."""

from dataclasses import replace
from typing import Any

import numpy as np

from gencls.analytic.occam import Occam
from gencls.compute.batches import Batch
from gencls.data.dataset import Census
from gencls.families.ridge import Ridge
from gencls.fitted.logistic_model import LogisticModel
from gencls.fitted.scoring import log_probabilities
from gencls.fitting.filling import Filling
from gencls.fitting.left_out.refits import LeftOut
from gencls.fitting.plan import Recipe

FOLDS = 10


def left_out_quickly(
    recipe: Recipe, X: Any, y: Any, sample_weight: Any, rows: np.ndarray, most_taken: float = np.inf
) -> LeftOut:
    """For these labelled rows, each less at most so much of its weight."""
    found = LeftOut.of(recipe, X, y, sample_weight, most_taken)
    if (log_proba := _by_newton_step(found)) is not None:
        found.log_proba[rows] = log_proba[rows]
    rows = np.intersect1d(rows, found.unanswered)
    rows = rows[np.argsort(found.codes[rows], kind="stable")]
    folds = [rows[first::FOLDS] for first in range(min(FOLDS, len(rows)))]
    replace(found, recipe=_under(recipe, found.fitted.prior)).refit(folds)
    for fold in folds:
        _as_if_alone(found, fold)
    return found


def _by_newton_step(found: LeftOut) -> np.ndarray | None:
    """For logistic regression's mode under a Gaussian prior, which holds it close to where it was."""
    fitted, model = found.fitted, found.fitted.model
    if not (isinstance(model, LogisticModel) and isinstance(model.prior, Ridge)):
        return None
    if fitted.method != "map" or model.prior.is_flat or fitted.result.report.degenerate:
        return None
    used = np.flatnonzero((found.weight > 0) & (found.codes >= 0))
    Z = model.standardise(found.table.take(used).X)
    settings = model.prior.numbers, model.n_classes, model.fit_intercept, model.prior.penalize_intercept
    occam = Occam(lambda of_rows: of_rows(Z, found.weight[used]), Z, *settings)
    if not occam.is_exact:
        return None
    scores = occam.scores_without(fitted.result.params, found.codes[used], found.taken[used])
    log_proba = np.full(found.log_proba.shape, np.nan)
    log_proba[used] = log_probabilities(scores)
    return log_proba


def _under(recipe: Recipe, prior: Any) -> Recipe:
    """With the prior in force, so that no fold searches for its λ again."""
    if isinstance(recipe, Filling):
        return replace(recipe, recipe=_under(recipe.recipe, prior))
    return replace(recipe, goal=replace(recipe.goal, prior=prior))


def _as_if_alone(found: LeftOut, fold: np.ndarray) -> None:
    """Give a fold's rows the class shares that each would leave by itself. Others would hint at its class."""
    if found.fitted.class_prior is not None:
        return
    n_classes, codes, taken = len(found.fitted.classes), found.codes[fold], found.taken[fold]
    counts = Census.of(Batch(found.table.X, found.codes, found.weight), n_classes).counts
    alone = counts - taken[:, None] * (codes[:, None] == np.arange(n_classes))
    together = counts - np.bincount(codes, taken, n_classes)
    ratio = np.divide(alone, together, out=np.ones_like(alone), where=together > 0)
    found.log_proba[fold] = log_probabilities(found.log_proba[fold] + np.log(ratio))
