"""Tuning the default prior of a model whose statistics depend on its parameters."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, cast

import numpy as np

from gencls.analytic.em_step import SmallRows, StreamedRows
from gencls.analytic.moments import Moments
from gencls.compute.precision import in_float64, to_host
from gencls.families.normal import Normal
from gencls.fitting import generative_prior
from gencls.fitting.generative import ROUGH_EM, GenerativePlan
from gencls.hyperparameters import Dirichlet, GenerativePrior
from gencls.priors import Conjugate
from gencls.result import Params
from gencls.settings import Prior


class PilotedPlan(GenerativePlan):
    """The evidence is that of normal classes with the moments that EM expects at a fit under a weak prior."""

    @property
    def family(self) -> Normal:
        return cast(Normal, self.found[0].family)

    @cached_property
    def weak_prior(self) -> GenerativePrior:
        return GenerativePrior(Dirichlet(2.0), (self.family.weak_prior(int(np.prod(self.family.owners))),))

    @cached_property
    def labelled_rows(self) -> SmallRows | StreamedRows:
        if self.data.census.is_labelled:
            return self._em_rows
        return self.for_em(self.data.batches.where(lambda batch: batch.y >= 0))

    @abstractmethod
    def _as_moments(self, expected: Any) -> Moments: ...

    def prior_from(self, settings: Prior | None) -> GenerativePrior:
        if not isinstance(settings, Conjugate):
            return super().prior_from(settings)
        found = self.found[0]._replace(statistics=self._pilot_moments)
        return generative_prior.filled_in(settings, [found], self.data.census.is_labelled, self.goal.method)

    @cached_property
    def pilot(self) -> Params:
        return self.climb(self.weak_prior, ROUGH_EM).params

    @cached_property
    @in_float64
    def _pilot_moments(self) -> Moments:
        scorer, _, sums = self.labelled_rows.expect(self.pilot)
        return to_host(self._as_moments(self.outline.twin.statistics(scorer, sums).blocks[0]))
