"""What is particular to a mixture's fit: its components must be guessed at first, and have no names."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import jax
import numpy as np

from gencls.analytic.generative import ByBlock, starting_point
from gencls.analytic.moments import accumulate
from gencls.analytic.partitions import partitions
from gencls.data.dataset import Dataset
from gencls.data.intake import Intake
from gencls.fitted.mixture_model import MixtureModel
from gencls.fitting.assignment import Surveys
from gencls.fitting.generative import GenerativePlan, GenerativeRecipe
from gencls.fitting.plan import Runner
from gencls.hyperparameters import Dirichlet, GenerativePrior
from gencls.messages import say
from gencls.result import Params, Result


@dataclass(frozen=True, eq=False)
class MixtureRecipe(GenerativeRecipe):
    n_components: int
    n_starts: int

    remedy = say("Use fewer components, or {method} with the default prior.", method=("map", "bayes"))

    @property
    def intake(self) -> Intake:
        return replace(super().intake, n_components=self.n_components)

    def plan(self, data: Dataset, seed: int) -> "MixturePlan":
        return MixturePlan(self, data, seed, self.assignment.survey(data, {}, self.goal.is_flat))


class MixturePlan(GenerativePlan):
    recipe: MixtureRecipe
    _model_type = MixtureModel

    def __init__(self, recipe: MixtureRecipe, data: Dataset, seed: int, surveys: Surveys) -> None:
        super().__init__(recipe, data, seed, surveys)
        self.situation, self.diagnosis = "a mixture", replace(self.diagnosis, is_mixture=True)

    @property
    def _mixture(self) -> MixtureModel:
        return cast(MixtureModel, self.model)

    def solve(self, route: Runner) -> tuple[Self, Result]:
        plan, result = super().solve(route)
        return plan, self._mixture.in_order(result)

    @cached_property
    def starts(self) -> list[Params]:
        """The fit to each of several partitions, under a weak prior so that none is singular."""
        model, k, found = self._mixture, self.model.n_classes, []
        n_starts = self.recipe.n_starts if k > 1 else 1
        for points, part, weight in partitions(
            self.data.batches, model.standardiser, len(model.kept), k, n_starts, self.seed
        ):
            if weight.sum() < len(weight):  # The prior would swamp them.
                weight = weight / weight.min()
            moments = accumulate(model.family.structure, points, part, weight, k)
            found.append(ByBlock(np.bincount(part, weight, k), (moments,)))
        weak = GenerativePrior(Dirichlet(2.0), (model.family.weak_prior(k),))
        starts = starting_point(model.twin, jax.tree.map(lambda *parts: np.stack(parts), *found), weak)
        return [{name: value[at] for name, value in starts.items()} for at in range(n_starts)]

    def relabelled(self, draws: Params, peak: Params) -> Params:
        return self._mixture.relabelled(draws, peak)
