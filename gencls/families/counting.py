"""What the families share whose statistics are counts. Their totals have a last class for unlabelled rows."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gencls.analytic import family
from gencls.analytic.discrete import Tally
from gencls.analytic.generative import tally
from gencls.data.dataset import Dataset
from gencls.families.family import Family
from gencls.families.records import require
from gencls.hyperparameters import Dirichlet
from gencls.priors import Conjugate
from gencls.result import Params

P = TypeVar("P")
ADD_ONE = 2.0  # The Dirichlet or gamma shape whose mode adds one to each count.


@dataclass(frozen=True, eq=False)
class Counting(Family[P, Tally]):
    statistics_type = Tally

    @property
    @abstractmethod
    def twin(self) -> family.Conjugate: ...

    def tally(self, data: Dataset) -> Tally:
        data.check(self.check)
        return tally(self.twin, data.batches.columns(self.columns), len(data.classes))


@dataclass(frozen=True, eq=False)
class OnSimplex(Counting[Dirichlet]):
    conjugate_settings = ("level_concentration",)
    prior_type = posterior_type = Dirichlet

    def default_prior(self, settings: Conjugate, statistics: Tally, is_labelled: bool) -> Dirichlet:
        return Dirichlet(float(settings.level_concentration or ADD_ONE))

    def check_estimate(self, params: Params) -> None:
        (probs,) = (params[name] for name in self.shapes(1))
        require(
            (probs >= 0).all() and np.allclose(probs.sum(-1), 1), "a column's probabilities do not sum to 1"
        )
