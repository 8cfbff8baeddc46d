"""Any model's fit to rows whose holes have been filled with the column means, which the fit then keeps."""

from dataclasses import dataclass, replace

import numpy as np

from gencls.compute.batches import Batch, Batches, stack
from gencls.compute.matrix import Selection, positions, read
from gencls.data.dataset import Dataset
from gencls.data.holes import column_means, filled, has_holes
from gencls.data.intake import Intake
from gencls.fitting.plan import Plan, Recipe


@dataclass(frozen=True, eq=False)
class Filling(Recipe):
    """A missing or unseen level becomes the shares of the levels.

    Unless `every_column`, a column that is whole in training is left for the model to sum out.
    """

    recipe: Recipe
    every_column: bool

    @property
    def intake(self) -> Intake:
        return self.recipe.intake

    def plan(self, data: Dataset, seed: int) -> Plan:
        assert data.full is not None
        X, _, weight = stack(*(batch._replace(X=read(batch.X)) for batch in data.full))
        means, is_holed = column_means(X, weight), has_holes(X)
        if is_holed.any():
            data = replace(data, full=Batches.of(_filled(batch, means) for batch in data.full))
        fills = np.where(is_holed | self.every_column, means, np.nan)
        plan = self.recipe.plan(data, seed)
        plan.fills = fills[data.schema.features] if data.schema.has_indicators else fills
        return plan


def _filled(batch: Batch, means: np.ndarray) -> Batch:
    """Its rows keep their places in the user's X, for messages."""
    X = read(filled(batch.X, means))
    return batch._replace(X=Selection(X, range(X.shape[0]), places=positions(batch.X)))
