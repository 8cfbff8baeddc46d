"""The curvature of a generative model's objective from its sufficient statistics, with no rows at hand."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gencls.analytic.generative import ByBlock, Twin
from gencls.compute.batches import Batches
from gencls.compute.precision import compiled
from gencls.families.family import Rows
from gencls.fitted.generative_model import GenerativeModel
from gencls.fitted.model import Model
from gencls.inference.curvature import error_loadings
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, constrain, log_density, unconstrain
from gencls.result import Params


@dataclass(frozen=True, eq=False, kw_only=True)
class _OfStatistics(Objective):
    """The problem has the prior and the coordinates, and the twin the likelihood."""

    twin: Twin
    statistics: ByBlock

    def hessian(self, u: np.ndarray) -> np.ndarray:
        return -_hessian(self.problem, self.twin, self.statistics, u) / self.total_weight


@compiled
def _hessian(problem: Problem, twin: Twin, statistics: ByBlock, u: Any) -> Any:
    def height(u: Any) -> Any:
        return log_density(problem, u) + twin.log_likelihood(constrain(problem, u), statistics)

    return jax.lax.map(jax.linearize(jax.grad(height), u)[1], jnp.eye(len(u)))


def statistics_errors(model: Model, params: Params, statistics: ByBlock, method: str) -> Params | None:
    """As `curvature_errors`, at a cost that does not depend on the number of rows."""
    assert isinstance(model, GenerativeModel)
    stand_in = model.stand_in(Batches.of([]), model.compressed(statistics))
    weightless = model.term(Rows(stand_in.Z[:1], stand_in.y[:1], np.zeros(1)))
    problem = replace(model.problem(stand_in, method), terms=(weightless,))
    target = _OfStatistics(problem, (), statistics.pi.sum(), twin=model.twin, statistics=statistics)
    return error_loadings(target, unconstrain(problem, params))
