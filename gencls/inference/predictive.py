"""Reading a program at given parameters: the likelihood of rows, and new rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.special import logsumexp
from jax.tree_util import register_static
from numpyro import handlers

from gencls.compute.precision import compiled
from gencls.inference import reading
from gencls.result import Params

MOST_ROWS_AT_A_TIME, MOST_NUMBERS_AT_A_TIME = 256, 2**22
MANY_CHUNKS = 100


def log_likelihood_by_class(program: Any, params: Params, X: Any, n_classes: int) -> Any:
    """Each row's log-likelihood if its label were k, shape (n, K). For use inside compiled code."""

    def given(label: Any) -> Any:
        return reading.row_log_likelihood(reading.run_at(program, X, jnp.full(X.shape[0], label), params))

    return jax.vmap(given, out_axes=1)(jnp.arange(n_classes))


@register_static
@dataclass(frozen=True)
class LabelsSummedOut:
    """A generative program for rows whose label may be −1. Factors of its prior are left out."""

    program: Any
    n_classes: int

    def __call__(self, X: Any, y: Any) -> None:
        with handlers.trace() as seen, handlers.block(hide_fn=lambda site: not _is_parameter(site)):
            self.program(X, jnp.zeros_like(y))
        params = {name: site["value"] for name, site in seen.items()}
        by_class = log_likelihood_by_class(self.program, params, X, self.n_classes)
        possible = (y[:, None] < 0) | (y[:, None] == jnp.arange(self.n_classes))
        with numpyro.plate("rows", len(y)):
            numpyro.factor("x", logsumexp(jnp.where(possible, by_class, -jnp.inf), 1))


def _is_parameter(site: reading.Site) -> bool:
    return site["type"] == "sample" and reading.is_parameter(site)


@compiled
def pointwise_log_likelihood(program: Any, draws: Params, X: Any, y: Any) -> Any:
    """Shape (draw, row), for draws with one leading axis."""
    return jax.lax.map(
        lambda params: reading.row_log_likelihood(reading.run_at(program, X, y, params)), draws
    )


def simulate(
    program: Any, draws: Params, which: np.ndarray, y: np.ndarray, seed: int, sites: tuple[str, ...] = ("x",)
) -> np.ndarray:
    """These sites side by side, for each label in y, with the parameters `draws[which]`."""
    of_draw = sum(value[0].size for value in draws.values() if len(value) > 1)
    step = int(np.clip(MOST_NUMBERS_AT_A_TIME // max(of_draw, 1), 1, MOST_ROWS_AT_A_TIME))
    n_chunks, reader = -(-len(y) // step), _Simulator(sites)
    chunks = enumerate(zip(*(np.resize(column, (n_chunks, step)) for column in (which, y)), strict=True))
    run = _simulate if n_chunks < MANY_CHUNKS else _simulate_many
    rows = [run(reader, program, _pick(draws, own), labels, seed, at) for at, (own, labels) in chunks]
    return np.concatenate(rows)[: len(y)]


@register_static
@dataclass(frozen=True)
class _Simulator:
    sites: tuple[str, ...]

    def __call__(self, program: Any, params: Params, y: Any, key: Any) -> Any:
        drawn = reading.run_at(program, None, y, params, key)
        return jnp.concatenate([drawn[name]["value"].reshape(len(y), -1) for name in self.sites], 1)


def _pick(draws: Params, which: np.ndarray) -> Params:
    return {name: value if len(value) == 1 else value[which] for name, value in draws.items()}


def _simulate_chunk(reader: _Simulator, program: Any, draws: Params, y: Any, seed: Any, chunk: Any) -> Any:
    n_draws = len(next(iter(draws.values())))
    keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), chunk), n_draws)
    return jax.vmap(partial(reader, program))(draws, y.reshape(n_draws, -1), keys).reshape(len(y), -1)


_simulate, _simulate_many = compiled(_simulate_chunk), compiled(_simulate_chunk, quick_code=True)
