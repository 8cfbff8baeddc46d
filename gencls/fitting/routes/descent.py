"""Any optax optimiser on the program, for a fixed number of steps."""

from dataclasses import dataclass

import numpy as np

from gencls.fitting.routes.generic import Optimiser
from gencls.fitting.routes.route import register
from gencls.inference import descent
from gencls.inference.objective import Objective
from gencls.result import Result
from gencls.solvers import Optax


@dataclass(frozen=True)
class DescentRoute(Optimiser[Optax]):
    rank, is_exact = 40, False

    def solve(self, target: Objective, start: np.ndarray, seed: int) -> Result:
        return descent.fit(target, self.settings, start, seed)


register("adam", DescentRoute(Optax("adam")))
register("sgd", DescentRoute(Optax("sgd", steps=50_000, batch_size=32)))
