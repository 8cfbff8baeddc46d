"""Why a generative model has no estimate, and the ridge under which it has one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gencls.checks import columns
from gencls.compute.batches import Batch
from gencls.data.dataset import Dataset
from gencls.families.family import Family
from gencls.families.survey import Surveyed
from gencls.fitted.generative_model import GenerativeModel
from gencls.fitting.goal import RIDGE, Goal
from gencls.priors import Conjugate
from gencls.result import Params

EMPTY_COMPONENT = 1e-12
MOST_REASONS = 3


@dataclass(frozen=True, eq=False)
class Diagnosis:
    data: Dataset
    found: list[Surveyed[Family]]
    goal: Goal
    is_mixture: bool

    def from_statistics(self) -> str | None:
        """The reasons that can be seen before any solver has run."""
        if isinstance(self.goal.prior, Conjugate):
            return None
        census, reasons = self.data.census, []
        for one in self.found:
            names = self._names[one.family.kept]
            if not self.is_mixture and (self.goal.is_flat or one.family.needs_every_class):
                for k in np.flatnonzero((one.seen == 0).any(1)):
                    lacking = f"value in {columns(names[one.seen[k] == 0])}" if census.rows[k] else "rows"
                    reasons.append(f"{self._owners[k]} has no {lacking}")
            if self.goal.is_flat and not one.is_sufficient and not reasons:
                reasons += self._never_together(one.family)
            if one.is_sufficient and census.is_labelled:
                reasons += one.family.why_singular(one.statistics, census.rows[:-1], self._owners, names)
        return _summarised(list(dict.fromkeys(reasons)))

    def from_params(self, model: GenerativeModel, params: Params) -> str | None:
        """The reasons why these parameters, where a solver has arrived, count as collapsed."""
        if isinstance(self.goal.prior, Conjugate) or model.has_ridge:
            return None
        is_empty = ~(params["pi"] > EMPTY_COMPONENT) & (self.goal.is_flat and self.is_mixture)
        reasons = [f"{self._owners[k]} is empty" for k in np.flatnonzero(is_empty)]
        reasons += self.why_singular(params, np.nan_to_num(params["pi"]) * self.data.census.rows.sum())
        return f"the fit collapsed, as {_summarised(reasons)}" if reasons else None

    def why_singular(self, params: Params, sizes: np.ndarray) -> list[str]:
        return [
            reason
            for one in self.found
            for reason in one.family.why_singular(params, sizes, self._owners, self._names[one.family.kept])
        ]

    def with_ridge(self, model: GenerativeModel) -> GenerativeModel:
        """RIDGE for each row behind a variance adds RIDGE to it. Unlabelled rows are shared evenly."""
        unlabelled = self.data.census.weight[-1] / model.n_classes
        pairs = zip(self.found, model.prior.blocks, strict=True)
        blocks = tuple(one.family.with_ridge(prior, RIDGE * (one.seen + unlabelled)) for one, prior in pairs)
        return replace(model, prior=model.prior._replace(blocks=blocks))

    @cached_property
    def _owners(self) -> list[str]:
        return [
            f"{'component' if self.is_mixture else 'class'} {label!r}" for label in self.data.classes.tolist()
        ]

    @cached_property
    def _names(self) -> np.ndarray:
        return np.array(self.data.schema.feature_names)

    def _never_together(self, family: Family) -> list[str]:
        """Nothing determines the covariance of two columns that no row has both of."""
        is_pooled = family.shared or self.is_mixture
        owners = ["the data"] if is_pooled else self._owners

        def together(part: Batch) -> np.ndarray:
            seen = (~np.isnan(part.X)).astype(np.float32)
            groups = (seen if is_pooled else seen[(part.y == k) | (part.y < 0)] for k in range(len(owners)))
            return np.stack([group.T @ group > 0 for group in groups])

        names = self._names[family.kept]
        found = self.data.batches.columns(family.kept).scan(together, np.logical_or)
        return [
            f"no row of {owner} has values in both {columns(names[np.argwhere(~pairs)[0]])}"
            for owner, pairs in zip(owners, found, strict=True)
            if not pairs.all()
        ]


def _summarised(reasons: list[str]) -> str | None:
    more = f"; and {len(reasons) - MOST_REASONS} more like these" if len(reasons) > MOST_REASONS else ""
    return "; ".join(reasons[:MOST_REASONS]) + more or None
