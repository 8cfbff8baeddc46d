"""What the families share whose statistics are counts. Their totals have a last class for unlabelled rows."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import scipy.sparse

from gencls.analytic import family
from gencls.analytic.discrete import Tally
from gencls.analytic.generative import tally
from gencls.compute.matrix import PIECE_CELLS
from gencls.data.dataset import Dataset, Table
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


def refuse_all_but_counts(table: Table, columns: np.ndarray, kind: str) -> None:
    table.refuse_infinite(columns)
    why = f"A {kind} column holds whole numbers from 0 up. Give it the 'gaussian' family."
    if table.find(lambda x: (x < 0) | (x % 1 > 0), columns):
        table.refuse(lambda x: x < 0, f"Negative values in data are not counts. {why}", columns)
        table.refuse(lambda x: x % 1 > 0, why, columns)


def sparse_sample(
    draw: Callable[[np.random.Generator, np.ndarray], np.ndarray],
    probs: np.ndarray,
    which: np.ndarray,
    y: np.ndarray,
    rng: np.random.RandomState,
) -> scipy.sparse.csr_array:
    """A row for each label, from `probs` of shape (draw, K, d). Only a few are ever dense at once."""
    generator, step = np.random.default_rng(rng.randint(2**31)), max(1, PIECE_CELLS // probs.shape[-1])
    spans = (slice(start, start + step) for start in range(0, len(y), step))
    rows = (draw(generator, probs[which[at], y[at]]) for at in spans)
    return scipy.sparse.vstack([scipy.sparse.csr_array(part, dtype=float) for part in rows], "csr")
