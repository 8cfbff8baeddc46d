"""What a fit is after: which reading of the program, under which prior, and by which solver."""

from dataclasses import dataclass

import numpy as np

from gencls.priors import Gaussian
from gencls.settings import Prior, Solver

METHODS = ("mle", "map", "bayes")
RIDGE = 1e-6
"""In standardised units: λ for logistic regression, and what is added to a normal's variances."""


@dataclass(frozen=True)
class Goal:
    """`prior` is None only under MLE, and `solver` is None for "auto"."""

    method: str
    prior: Prior | None
    solver: Solver | None
    random_state: int | np.random.RandomState | np.random.Generator | None

    @property
    def is_flat(self) -> bool:
        return self.prior is None or (isinstance(self.prior, Gaussian) and self.prior.lam == 0)
