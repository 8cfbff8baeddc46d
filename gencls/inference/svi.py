"""Stochastic variational inference on any program, with NumPyro's autoguides and optax."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import biject_to
from numpyro.infer import Trace_ELBO, autoguide, init_to_feasible

from gencls.compute.precision import compiled
from gencls.inference.descent import descend
from gencls.inference.laplace import whitened
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, log_density
from gencls.inference.reading import exclusive_tracing
from gencls.result import Params, Report, Result, mean_of
from gencls.solvers import SVI

GUIDES = {
    "multivariate": autoguide.AutoMultivariateNormal,
    "low_rank": autoguide.AutoLowRankMultivariateNormal,
    "diagonal": autoguide.AutoDiagonalNormal,
}
MOST_PARAMETERS_FOR_MULTIVARIATE = 200
PARTICLES = 4


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Guide:
    """An autoguide over the problem's flat vector, as a function of its own unconstrained parameters."""

    name: str
    size: int
    starts_white: bool

    def _build(self) -> tuple[Any, dict[str, Any]]:
        scale = 1.0 if self.starts_white else 0.03
        guide = GUIDES[self.name](self._flat, init_loc_fn=init_to_feasible, init_scale=scale)
        sites = handlers.trace(handlers.seed(guide, 0)).get_trace()
        return guide, {name: site for name, site in sites.items() if site["type"] == "param"}

    def _flat(self) -> Any:
        return numpyro.sample("u", dist.ImproperUniform(dist.constraints.real_vector, (), (self.size,)))

    def _at(self, free: Params) -> tuple[Any, Params]:
        guide, sites = self._build()
        return guide, {name: _transform(site)(free[name]) for name, site in sites.items()}

    def start(self, centre: Any) -> Params:
        with exclusive_tracing():
            _, sites = self._build()
        free = {name: _transform(site).inv(site["value"]) for name, site in sites.items()}
        return free | {"auto_loc": centre}

    def __call__(self, problem: Problem, free: Params, key: Any) -> Any:
        """The negative ELBO per unit of weight."""

        def model() -> None:
            numpyro.factor("density", log_density(problem, self._flat()))

        with exclusive_tracing():
            guide, params = self._at(free)
            return Trace_ELBO(PARTICLES).loss(key, params, model, guide) / problem.total_weight

    def draw(self, free: Params, noise_shape: tuple[int, ...], key: Any) -> Any:
        with exclusive_tracing():
            guide, params = self._at(free)
            return guide.get_posterior(params).sample(key, noise_shape)


def _transform(site: dict[str, Any]) -> Any:
    return biject_to(site["kwargs"].get("constraint", dist.constraints.real))


def fit(objective: Objective, settings: SVI, start: np.ndarray, seed: int) -> Result:
    name = settings.guide
    if name == "auto":
        name = "multivariate" if len(start) <= MOST_PARAMETERS_FOR_MULTIVARIATE else "diagonal"
    objective, centre = whitened(objective, start)
    guide = _Guide(name, len(start), objective.problem.basis is not None)
    free, losses = descend(guide, objective, settings, _start(guide, centre), seed)
    draws, log_likelihood = objective.draws(_draw(guide, free, np.empty((1, settings.draws)), seed))
    elbo = -losses * objective.total_weight
    report = Report("svi", _has_levelled_off(elbo), settings.steps, log_likelihood, trace=elbo)
    return Result(mean_of(draws), report, draws)


def _has_levelled_off(elbo: np.ndarray) -> bool:
    """Whether the last fifth of the run is no better than the fifth before, within noise or one nat."""
    if len(elbo) < 100:
        return False
    before, last = np.array_split(elbo, 5)[-2:]
    if not np.isfinite(np.r_[before, last]).all():
        return False
    noise = np.sqrt(np.var(np.diff(last)) / len(last))
    return bool(abs(last.mean() - before.mean()) <= 1 + 4 * noise)


_start = compiled(_Guide.start)


@compiled
def _draw(guide: _Guide, free: Params, like: Any, seed: Any) -> Any:
    return guide.draw(free, jnp.shape(like), jax.random.key(seed))
