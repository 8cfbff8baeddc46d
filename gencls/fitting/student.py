"""What is particular to the fit of Student-t classes: no start or default may trust every row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from gencls.analytic import normal_rows
from gencls.analytic.generative import ByBlock, starting_point
from gencls.analytic.moments import Moments
from gencls.analytic.student import Expected
from gencls.data.dataset import Dataset
from gencls.families.student_classes import StudentClasses
from gencls.fitted.student_model import StudentModel
from gencls.fitting.assignment import AllNormal
from gencls.fitting.generative import ROUGH_EM, GenerativeRecipe
from gencls.fitting.piloted import PilotedPlan
from gencls.hyperparameters import GenerativePrior
from gencls.priors import Conjugate
from gencls.result import Params
from gencls.settings import Prior
from gencls.tails import Tails

FARTHEST_START = 3.0  # For a class's mean, in working units.
FARTHEST_MEAN = 4.0  # Its squared distance for each column, under the prior.
NO_PULL = 1e-30


@dataclass(frozen=True, eq=False)
class StudentRecipe(GenerativeRecipe):
    tails: Tails

    def plan(self, data: Dataset, seed: int) -> "StudentPlan":
        covariance = cast(AllNormal, self.assignment).covariance
        survey = StudentClasses.of(data, covariance, self.tails, self.goal.is_flat)
        return StudentPlan(self, data, seed, {StudentClasses.name: survey})


class StudentPlan(PilotedPlan):
    _model_type = StudentModel

    @cached_property
    def weak_prior(self) -> GenerativePrior:
        weak = super().weak_prior
        return weak._replace(blocks=(weak.blocks[0]._replace(kappa=NO_PULL),))

    def prior_from(self, settings: Prior | None) -> GenerativePrior:
        """A normal prior on the means would sooner write off a small, distant class than follow it."""
        prior = super().prior_from(settings)
        if not isinstance(settings, Conjugate) or settings.kappa is not None:
            return prior
        (tuned,), structure = prior.blocks, self.family.structure
        classes = normal_rows.factor(structure, self.pilot["mu"], self.pilot[structure.site])
        farthest = normal_rows.distances(structure, classes, tuned.mean[None], 0).squared.max()
        allowed = FARTHEST_MEAN * len(tuned.mean)
        if tuned.kappa * farthest <= allowed:
            return prior
        return super().prior_from(replace(settings, kappa=float(allowed / farthest)))

    @cached_property
    def starts(self) -> list[Params]:
        """One with the columns' own spreads; or, beside unlabelled rows, the fit to the labelled ones."""
        (moments,), structure = self.statistics.blocks, self.family.structure
        variances = np.ones(moments.mean.shape) * self.family.units.variances * moments.seen
        scatter = (
            variances if structure.diagonal else structure.pool(structure.diagonal_matrices(variances))[:, 0]
        )
        plain = Moments(moments.seen, moments.mean.clip(-FARTHEST_START, FARTHEST_START), scatter)
        start = starting_point(self.outline.twin, ByBlock(self.statistics.pi, (plain,)), self.weak_prior)
        if self.data.census.is_labelled:
            return [start]
        on_labelled = replace(
            self.climber(self.weak_prior), rows=self.labelled_rows, has_collapsed=lambda _: False
        )
        return [on_labelled.climb(start, ROUGH_EM).params]

    def _as_moments(self, expected: Expected) -> Moments:
        return Moments(expected.moments.size, expected.moments.mean, expected.moments.scatter)
