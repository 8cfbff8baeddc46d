"""Gibbs sampling for conjugate models with missing labels, missing cells or components, chains in lockstep.

A sweep draws each open class with the row's holes summed out, then the holes, then all parameters.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from gencls.analytic import simplex
from gencls.analytic.family import ConditionallyConjugate
from gencls.analytic.generative import NO_MEAN, ByBlock, Twin
from gencls.analytic.steps import Steps, draw_classes
from gencls.compute.matrix import Matrix
from gencls.hyperparameters import Dirichlet, GenerativePrior
from gencls.result import Params

TINY = np.finfo(float).tiny


class Piece(NamedTuple):
    """Rows in the twin's units, dense or CSR. `possible`, (K, n), marks the classes that each may have."""

    Z: Matrix
    possible: np.ndarray
    weight: np.ndarray


def possible_classes(y: np.ndarray, n_classes: int) -> np.ndarray:
    return (y < 0) | (y == np.arange(n_classes)[:, None])


def _steps(twin: Twin, Z: Matrix) -> list[Steps]:
    steps, start = [], 0
    for family in twin.families:
        assert isinstance(family, ConditionallyConjugate)
        steps.append(family.gibbs_steps(Z[:, start : start + family.width]))
        start += family.width
    return steps


def posterior_given(twin: Twin, prior: GenerativePrior, settled: Iterable[Piece]) -> ByBlock:
    """From at least one piece, which may be empty, of rows about which nothing has to be drawn."""
    assert isinstance(prior.pi, Dirichlet)
    pi, blocks = np.full(twin.n_classes, prior.pi.concentration, float), list[object]()
    for Z, possible, weight in settled:
        steps, membership = _steps(twin, Z), (possible * weight)[None]
        blocks = blocks or [
            own.before_rows(part, twin.n_classes) for own, part in zip(steps, prior.blocks, strict=True)
        ]
        pi = pi + membership.sum(-1)
        blocks = [own.updated(part, membership) for own, part in zip(steps, blocks, strict=True)]
    return ByBlock(pi, tuple(blocks))


def log_likelihood(twin: Twin, params: Params, rows: Iterable[Piece]) -> float:
    """With whatever is missing summed out."""
    one_chain, total = {name: value[None] for name, value in params.items()}, 0.0
    for Z, possible, weight in rows:
        log_joint = _log_prior(one_chain, possible) + sum(
            own.log_density(one_chain) for own in _steps(twin, Z)
        )
        total += weight @ logsumexp(log_joint[0], 0)
    return float(total)


def _log_prior(params: Params, possible: np.ndarray) -> np.ndarray:
    return np.where(possible, np.log(np.maximum(params["pi"], TINY))[..., None], -np.inf)


class Chains:
    """Args:
    known: The posterior given the settled rows.
    incomplete: The other rows. Their weights are whole numbers, and each copy gets draws of its own.
    start: Parameters for all chains. None draws each chain's from the rows whose class is certain.
    """

    def __init__(
        self, twin: Twin, known: ByBlock, incomplete: Piece, n_chains: int, start: Params | None, seed: int
    ) -> None:
        copies = np.repeat(np.arange(len(incomplete.weight)), incomplete.weight.astype(int))
        Z, self.possible = incomplete.Z[copies], incomplete.possible[:, copies]
        self.is_open = self.possible.sum(0) > 1
        self.known, self.rng = known, np.random.default_rng(seed)
        self.blocks = list(zip(_steps(twin, Z), known.blocks, strict=True))
        self.of_open_rows = _steps(twin, Z[np.flatnonzero(self.is_open)])
        self.membership = np.tile(self.possible * ~self.is_open, (n_chains, 1, 1)).astype(float)
        self.params = (
            self._parameters(is_kept=False)
            if start is None
            else {name: np.repeat(value[None], n_chains, 0) for name, value in start.items()}
        )
        self._draw_hidden()
        self._tune()

    def warm_up(self, n_sweeps: int, advance: Callable[[int], None]) -> None:
        for sweep in range(n_sweeps):
            self._sweep(is_kept=False)
            if sweep == n_sweeps // 2:
                self._tune()
            advance(1)

    def _tune(self) -> None:
        for steps, known in self.blocks:
            steps.tune(known, self.membership, self.is_open)

    def sample(self, n_draws: int, sweeps_each: int, advance: Callable[[int], None]) -> Params:
        """The next draws, with leading (chain, draw) axes."""
        draws = {name: np.empty((len(now), n_draws, *now.shape[1:])) for name, now in self.params.items()}
        for draw in range(n_draws):
            for _ in range(sweeps_each):
                self._sweep(is_kept=True)
            for name, value in self.params.items():
                draws[name][:, draw] = value
            advance(1)
        return draws

    def _sweep(self, is_kept: bool) -> None:
        self._draw_hidden()
        self.params = self._parameters(is_kept)

    def _draw_hidden(self) -> None:
        log_prior = _log_prior(self.params, self.possible)
        if self.is_open.any():
            log_density = sum(steps.log_density(self.params) for steps in self.of_open_rows)
            self.membership[..., self.is_open] = draw_classes(
                log_prior[..., self.is_open] + log_density, self.rng
            )
        for steps, known in self.blocks:
            steps.fill(known, self.params, self.membership, self.rng)
            if len(self.blocks) == 1:
                self.membership = steps.reassigned(known, self.membership, log_prior, self.rng)

    def _parameters(self, is_kept: bool) -> Params:
        params = {"pi": simplex.draw(self.known.pi + self.membership.sum(-1), 1, self.rng)[0]}
        for steps, known in self.blocks:
            posterior = steps.updated(known, self.membership)
            if is_kept and not steps.has_mean(posterior):
                raise ValueError(NO_MEAN)
            params |= steps.draw(posterior, self.rng)
        return params
