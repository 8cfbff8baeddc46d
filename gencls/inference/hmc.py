"""Hamiltonian Monte Carlo on any program, with chains in lockstep and next to nothing to compile.

Compiled code is one loop around the program's gradient. The host draws the random numbers and does all the
adapting, by changing the coordinates until the posterior is close to a standard normal. There a trajectory's
best length is known, a quarter of a turn, and so NUTS's search for it can be left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gencls.compute.compiling import Jitted
from gencls.compute.precision import in_float64, to_host
from gencls.inference.diagnostics import diagnose
from gencls.inference.laplace import whitened
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, log_density
from gencls.progress import progress
from gencls.result import Report, Result, mean_of
from gencls.solvers import HMC

Array = Any
"""NumPy on the host, and JAX inside compiled code."""
CHUNK_STEPS, STEPS_PER_ADAPTATION = 50, 4
WINDOW_ENDS = 0.1, 0.35, 0.75  # As shares of the warm-up. The coordinates change after each but the first.
DIVERGENCE = 1000.0  # An error in the energy, as in NUTS.
MOST_DOUBLINGS = 5


class _State(NamedTuple):
    """Each array leads with the chains."""

    u: Array
    log_density: Array
    gradient: Array


class _Noise(NamedTuple):
    """For each transition of a chunk. All chains take as many leaps, each of its own size."""

    momentum: np.ndarray
    threshold: np.ndarray
    step_size: np.ndarray
    n_leaps: np.ndarray


class _Steps(NamedTuple):
    """Each array leads with (transition, chain)."""

    u: Array
    gradient: Array
    energy_gain: Array


@dataclass
class _Chains:
    objective: Objective
    settings: HMC
    rng: np.random.RandomState
    step_size: float
    duration: float = np.pi / 2
    n_iter: int = 0

    def place(self, u: np.ndarray) -> None:
        """A leap of no length, from a density of zero, works out the density and gradient there."""
        self.state = _State(u, np.full(len(u), -np.inf), np.zeros_like(u))
        self.advance(1, standing=True)

    def advance(self, count: int, standing: bool = False) -> _Steps:
        rng, (n_chains, size) = self.rng, self.state.u.shape
        momentum = np.zeros((CHUNK_STEPS, n_chains, size))
        momentum[:count] = rng.standard_normal((count, n_chains, size))
        # Both vary, so that no direction resonates and no chain stays stuck where the density is steep.
        step_size = self.step_size * rng.uniform(0.6, 1.4, (CHUNK_STEPS, n_chains)) * (not standing)
        n_leaps = np.ceil(self.duration * rng.uniform(0.4, 1.4, CHUNK_STEPS) / self.step_size)
        n_leaps = n_leaps.clip(1, 1 if standing else self.settings.max_leaps).astype(int)
        noise = _Noise(momentum, -rng.standard_exponential(step_size.shape), step_size, n_leaps)
        self.state, steps = to_host(_transitions(self.objective.in_one_piece, self.state, noise, count))
        self.n_iter += count * (not standing)
        return _Steps(*(part[:count] for part in steps))

    def adapt(self, count: int) -> _Steps | None:
        """Advance, while the step size closes in on the acceptance rate that is wanted."""
        parts, log_sizes = [], []
        for done in range(0, count, STEPS_PER_ADAPTATION):
            parts.append(self.advance(min(STEPS_PER_ADAPTATION, count - done)))
            accepted = np.exp(np.minimum(parts[-1].energy_gain, 0)).mean()
            self.step_size *= np.exp(2 * (accepted - self.settings.target_accept) / len(parts) ** 0.3)
            log_sizes.append(np.log(self.step_size))
        if not parts:
            return None
        self.step_size = float(np.exp(np.mean(log_sizes[len(parts) // 2 :])))
        return _Steps(*map(np.concatenate, zip(*parts, strict=True)))

    def rewhiten(self, steps: _Steps) -> None:
        u, gradient = (part.reshape(-1, part.shape[-1]) for part in steps[:2])
        if not np.isfinite(gradient).all():
            return
        axes, inverse = _balancing_axes(u, gradient)
        self.objective = self.objective.rebased(np.zeros(len(axes)), axes)
        self.duration = np.pi / 2 * max(1.0, (u @ inverse.T).std(0).max())
        self.place(self.state.u @ inverse.T)

    def draw(self, thinning: int, tick: Callable[[int], None]) -> tuple[np.ndarray, np.ndarray]:
        """One draw in every `thinning`, and whether any on the way to it diverged; (chain, draw) lead."""
        total, kept, diverging = thinning * self.settings.draws, [], []
        for done in range(0, total, CHUNK_STEPS):
            u, _, gain = self.advance(min(CHUNK_STEPS, total - done))
            kept.append(u[(done + np.arange(1, len(u) + 1)) % thinning == 0])
            diverging.append(gain < -DIVERGENCE)
            tick(len(u))
        by_draw = np.concatenate(diverging).reshape(self.settings.draws, thinning, -1)
        return np.concatenate(kept).swapaxes(0, 1), np.asarray(by_draw.any(1)).T

    def result(self, u: np.ndarray, diverging: np.ndarray) -> Result:
        draws, log_likelihood = self.objective.draws(u)
        report = Report("hmc", True, self.n_iter, log_likelihood, divergences=int(diverging.sum()))
        return Result(mean_of(draws), report, draws, diverging)


@in_float64
def fit(objective: Objective, settings: HMC, start: np.ndarray, seed: int) -> Result:
    rng, size = np.random.RandomState(seed), len(start)
    objective, centre = whitened(objective, start)
    is_white = objective.problem.basis is not None
    if not is_white:
        objective, centre = objective.rebased(start, np.eye(size)), np.zeros(size)
    chains = _Chains(objective, settings, rng, size**-0.25 * (1.0 if is_white else 0.1))
    chains.place(centre + rng.standard_normal((settings.chains, size)) * (1.0 if is_white else size**-0.5))
    ends = [0, *(round(share * settings.warmup) for share in WINDOW_ENDS), settings.warmup]
    with progress("HMC", settings.warmup + settings.draws) as tick:
        for window, count in enumerate(np.diff(ends).tolist()):
            if (steps := chains.adapt(count)) and 0 < window < len(WINDOW_ENDS):
                chains.rewhiten(steps)
            tick(count)
        u, diverging = chains.draw(1, tick)
        result = chains.result(u, diverging)
        for doubling in range(MOST_DOUBLINGS if settings.min_ess else 0):
            report = diagnose(result, result.draws or {}).report
            if report.divergences or (report.converged and (report.ess or 0) >= (settings.min_ess or 0)):
                break
            further, their_diverging = chains.draw(2**doubling, tick)
            u = np.concatenate([u, further], 1)[:, 1::2]
            both = np.concatenate([diverging, their_diverging], 1)
            diverging = both[:, ::2] | both[:, 1::2]
            result = chains.result(u, diverging)
    return result


def _balancing_axes(u: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes, and their inverse, in which the draws and their gradients have the same covariance.

    For a normal posterior that whitens it exactly, from far fewer draws than their covariance would need.
    """
    n, size = u.shape
    of_draws, of_gradients = (
        np.atleast_2d(np.cov(part.T, ddof=0)) + np.eye(size) * (size / n * part.var(0).mean() + 1e-12)
        for part in (u, gradient)
    )
    root = np.linalg.cholesky(of_draws)
    sizes, directions = np.linalg.eigh(root.T @ of_gradients @ root)
    axes = root @ directions * np.maximum(sizes, 1e-24) ** -0.25
    return axes, np.linalg.inv(axes)


@partial(Jitted, quick_code=True)
def _transitions(problem: Problem, state: _State, noise: _Noise, count: jax.Array) -> tuple[_State, _Steps]:
    slope = jax.vmap(jax.value_and_grad(partial(log_density, problem)))

    def transition(index: jax.Array, carry: tuple[_State, _Steps]) -> tuple[_State, _Steps]:
        (here, record), (first_momentum, threshold, step_size, n_leaps) = (
            carry,
            (part[index] for part in noise),
        )

        def leap(_: jax.Array, moving: tuple[_State, jax.Array]) -> tuple[_State, jax.Array]:
            momentum = moving[1] + step_size[:, None] / 2 * moving[0].gradient
            u = moving[0].u + step_size[:, None] * momentum
            there = _State(u, *slope(u))
            return there, momentum + step_size[:, None] / 2 * there.gradient

        there, momentum = jax.lax.fori_loop(0, n_leaps, leap, (here, first_momentum))
        gain = there.log_density - here.log_density - (momentum**2 - first_momentum**2).sum(1) / 2
        gain = jnp.where(jnp.isnan(gain) | ~jnp.isfinite(there.log_density), -jnp.inf, gain)
        here = jax.tree.map(lambda new, old: jnp.where(gain > threshold, new.T, old.T).T, there, here)
        step = here.u, here.gradient, gain
        return here, _Steps(*(part.at[index].set(value) for part, value in zip(record, step, strict=True)))

    empty = _Steps(*(jnp.zeros_like(like) for like in (noise.momentum, noise.momentum, noise.threshold)))
    return jax.lax.fori_loop(0, count, transition, (state, empty))
