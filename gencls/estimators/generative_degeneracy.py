"""Why a generative model has no estimate, and the ridge under which it has one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gencls.analytic.moments import Moments
from gencls.analytic.structure import Structure
from gencls.compute.batches import Batch
from gencls.data.dataset import Dataset
from gencls.estimators.degeneracy import RIDGE, columns, why_singular
from gencls.estimators.generative_model import GenerativeModel
from gencls.estimators.goal import Goal
from gencls.estimators.normal_block import NormalBlock
from gencls.estimators.survey import Surveyed
from gencls.priors import Conjugate
from gencls.result import Params

EMPTY_COMPONENT = 1e-12


@dataclass(frozen=True, eq=False)
class Diagnosis:
    data: Dataset
    found: list[Surveyed]
    goal: Goal
    is_mixture: bool

    def from_statistics(self) -> list[str]:
        """The reasons that can be seen before any solver has run."""
        if isinstance(self.goal.prior, Conjugate):
            return []
        census, reasons = self.data.census, []
        for one in self.found:
            if not self.is_mixture and (self.goal.is_flat or isinstance(one.block, NormalBlock)):
                for k in np.flatnonzero((one.seen == 0).any(1)):
                    unseen = columns(self._features(one)[one.seen[k] == 0])
                    reasons.append(
                        f"{self._owners[k]} has no {f'value in {unseen}' if census.rows[k] else 'rows'}"
                    )
            if self.goal.is_flat and not one.is_sufficient and not reasons:
                reasons += self._never_together(one)
            if isinstance(one.block, NormalBlock) and one.is_sufficient and census.is_labelled:
                reasons += self._why_singular(
                    one, _spread(one.block.structure, one.statistics), census.rows[:-1]
                )
        return list(dict.fromkeys(reasons))

    def from_params(self, model: GenerativeModel, params: Params) -> list[str]:
        """The reasons why these parameters, where a solver has arrived, count as collapsed."""
        if isinstance(self.goal.prior, Conjugate) or model.ridge:
            return []
        reasons = [
            f"{self._owners[k]} is empty"
            for k in np.flatnonzero(~(params["pi"] > EMPTY_COMPONENT))
            if self.goal.is_flat and self.is_mixture
        ]
        for one in self.found:
            if isinstance(one.block, NormalBlock):
                sizes = np.nan_to_num(params["pi"]) * self.data.census.rows.sum()
                reasons += self._why_singular(one, params[one.block.structure.site], sizes)
        return [f"the fit collapsed, as {reason}" for reason in reasons[:1]] + reasons[1:]

    def with_ridge(self, model: GenerativeModel) -> GenerativeModel:
        """RIDGE for each row behind a variance adds RIDGE to it. Unlabelled rows are shared evenly."""
        unlabelled = self.data.census.weight[-1] / model.n_classes
        priors = list(model.prior.blocks)
        for index, one in enumerate(self.found):
            if isinstance(one.block, NormalBlock):
                ridge = RIDGE * (one.seen + unlabelled)
                priors[index] = replace(
                    priors[index], ridge=ridge.sum(0) if one.block.structure.shared else ridge
                )
        return replace(model, prior=model.prior._replace(blocks=tuple(priors)))

    @cached_property
    def _owners(self) -> list[str]:
        return [
            f"{'component' if self.is_mixture else 'class'} {label!r}" for label in self.data.classes.tolist()
        ]

    @cached_property
    def _names(self) -> np.ndarray:
        return np.array(self.data.schema.feature_names)

    def _features(self, one: Surveyed) -> np.ndarray:
        return self._names[one.block.kept]

    def _why_singular(self, one: Any, spread: np.ndarray, sizes: np.ndarray) -> list[str]:
        return why_singular(one.block.structure, spread, sizes, self._owners, self._features(one))

    def _never_together(self, one: Any) -> list[str]:
        """Nothing determines the covariance of two columns that no row has both of."""
        is_pooled = one.block.structure.shared or self.is_mixture
        owners = ["the data"] if is_pooled else self._owners

        def together(part: Batch) -> np.ndarray:
            seen = (~np.isnan(part.X)).astype(np.float32)
            groups = (seen if is_pooled else seen[(part.y == k) | (part.y < 0)] for k in range(len(owners)))
            return np.stack([group.T @ group > 0 for group in groups])

        found = self.data.batches.columns(one.block.kept).scan(together, np.logical_or)
        return [
            f"no row of {owner} has values in both {columns(self._features(one)[np.argwhere(~pairs)[0]])}"
            for owner, pairs in zip(owners, found, strict=True)
            if not pairs.all()
        ]


def _spread(structure: Structure, moments: Moments) -> np.ndarray:
    """The MLE, with unit variance where a class never saw a column. NumPy, so that no fit compiles for it."""
    count = structure.pool(moments.seen)[..., None, None]
    scatter = structure.pool(structure.matrices(moments.scatter))
    identity = np.broadcast_to(np.eye(scatter.shape[-1]), scatter.shape).copy()
    return structure.spread(np.divide(scatter, count, out=identity, where=count > 0))
