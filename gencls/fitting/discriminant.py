"""What is particular to fitting a mixture in each class: often the classes are separate problems."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from gencls.analytic import simplex
from gencls.analytic.components import Counted
from gencls.analytic.em import Climber
from gencls.analytic.em_step import SmallRows, StreamedRows
from gencls.analytic.generative import ByBlock, Twin, starting_point
from gencls.analytic.moments import Moments, accumulate
from gencls.analytic.partitions import partitions
from gencls.compute.batches import Batches
from gencls.data.dataset import Dataset
from gencls.families.components import Components
from gencls.fitted.mixture_model import DiscriminantModel
from gencls.fitting.assignment import AllNormal
from gencls.fitting.generative import GenerativeRecipe
from gencls.fitting.mixture import MixtureRecipe
from gencls.fitting.piloted import PilotedPlan
from gencls.fitting.plan import Runner
from gencls.hyperparameters import GenerativePrior, Penalty
from gencls.result import Params, Report, Result
from gencls.shares import prior_of_shares
from gencls.solvers import EM


@dataclass(frozen=True, eq=False)
class DiscriminantRecipe(GenerativeRecipe):
    n_components: int
    n_starts: int

    remedy = MixtureRecipe.remedy

    def plan(self, data: Dataset, seed: int) -> "DiscriminantPlan":
        covariance = cast(AllNormal, self.assignment).covariance
        survey = Components.of(data, covariance, self.n_components, self.goal.is_flat)
        return DiscriminantPlan(self, data, seed, {Components.name: survey})


class DiscriminantPlan(PilotedPlan):
    recipe: DiscriminantRecipe
    _model_type, has_components = DiscriminantModel, True

    @property
    def components_each(self) -> int:
        return self.recipe.n_components

    @property
    def family(self) -> Components:
        return cast(Components, super().family)

    def solve(self, route: Runner) -> tuple[Self, Result]:
        plan, result = super().solve(route)
        return plan, cast(DiscriminantModel, self.outline).in_order(result)

    def relabelled(self, draws: Params, peak: Params) -> Params:
        return cast(DiscriminantModel, self.outline).relabelled(draws, peak)

    def _as_moments(self, expected: Counted) -> Moments:
        return cast(Moments, expected.normals)

    @cached_property
    def _by_class(self) -> dict[int, Batches]:
        """The labelled rows of each class that has any, with their labels taken off."""
        groups = self.data.batches.split(lambda batch: batch.y + 1)
        return {
            kind - 1: rows.map(lambda batch: batch._replace(y=np.full(len(batch.y), -1, np.int32)))
            for kind, rows in groups.items()
            if kind
        }

    @cached_property
    def starts(self) -> list[Params]:
        """The fit to each of several partitions of every class, under a weak prior, so none is singular."""
        model, each, starts = self.outline, self.recipe.n_components, []
        sizes = len(model.kept), each, self.recipe.n_starts if each > 1 else 1
        of_classes = (
            partitions(rows, model.standardiser, *sizes, self.seed, may_leave_empty=True)
            for rows in self._by_class.values()
        )
        for found in zip(*of_classes, strict=True):
            numbered = (
                (points, k * each + part, weight)
                for k, (points, part, weight) in zip(self._by_class, found, strict=True)
            )
            points, part, weight = map(np.concatenate, zip(*numbered, strict=True))
            if weight.sum() < len(weight):  # The prior would swamp them.
                weight = weight / weight.min()
            counts = np.bincount(part, weight, model.n_classes * each).reshape(-1, each)
            moments = accumulate(self.family.structure, points, part, weight, counts.size)
            statistics = ByBlock(counts.sum(1), (Counted(counts, moments),))
            starts.append(starting_point(model.twin, statistics, self.weak_prior))
        return starts

    def climb(self, prior: GenerativePrior, settings: EM) -> Result:
        """Unless something ties the classes together, each keeps its own best start."""
        if self.family.shared:
            return super().climb(prior, settings)
        climber = self.climber(prior)
        best = {
            k: self._climber_of(k, prior).best_of([self._of_class(k, one) for one in self.starts], settings)
            for k in self._by_class
        }
        start = self._joined({k: result.params for k, result in best.items()}, prior)
        if not self.data.census.is_labelled:
            return climber.best_of([*self.starts, *[start] * (not self.has_collapsed(start))], settings)
        if self.has_collapsed(start):
            return Result(start, Report("em", False))
        traces = [result.report.trace for result in best.values()]
        gains = np.sum([np.pad(one - one[-1], (0, max(map(len, traces)) - len(one))) for one in traces], 0)
        return climber.climb(start, settings, climber.objective(start) + gains)

    @cached_property
    def _rows_by_class(self) -> dict[int, SmallRows | StreamedRows]:
        twin = Twin(self.recipe.n_components, (self.family.twin.normal,))
        return {k: self.for_em(rows, twin) for k, rows in self._by_class.items()}

    def _climber_of(self, k: int, prior: GenerativePrior) -> Climber:
        """Class k as a plain mixture."""
        (block,) = prior.blocks
        if isinstance(block, Penalty) and block.ridge is not None:
            block = replace(block, ridge=block.ridge[k])

        def has_collapsed(params: Params) -> bool:
            return self.has_collapsed(self._joined({k: params}, self.weak_prior))

        own = GenerativePrior(prior_of_shares(block), (block,))
        return Climber(self._rows_by_class[k], own, self.data.census.counts[k], has_collapsed)

    def _of_class(self, k: int, params: Params) -> Params:
        return {"pi": params["w"][k]} | {name: params[name][k] for name in self.family.twin.own_sites}

    @np.errstate(all="ignore")
    def _joined(self, mixtures: dict[int, Params], prior: GenerativePrior) -> Params:
        """The first start, with these mixtures in place of its own."""
        params = {name: value.copy() for name, value in self.starts[0].items()}
        for k, mixture in mixtures.items():
            for name, value in mixture.items():
                params["w" if name == "pi" else name][k] = value
        return params | {"pi": simplex.mode(self.data.census.counts, prior.pi)}
