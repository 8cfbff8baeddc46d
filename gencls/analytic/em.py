"""EM for missing labels, missing cells and mixtures. Its M-step is the closed form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

from gencls.analytic.generative import ByBlock, Twin, missing_capacity
from gencls.compute.batches import Batches
from gencls.compute.matrix import Matrix, missing_per_row, select
from gencls.compute.precision import compiled
from gencls.compute.rows import add
from gencls.hyperparameters import GenerativePrior
from gencls.progress import progress
from gencls.result import Params, Report, Result
from gencls.solvers import EM

PLAIN_STEPS = 30  # Extrapolating any earlier could jump to another optimum than plain EM's.
SCREENING_TOLERANCE = 1e-4
LONGEST_JUMP = 1000.0


class _Point(NamedTuple):
    params: Params
    objective: float
    log_likelihood: float
    following: Params
    """Where one EM step leads from here."""


@dataclass(frozen=True)
class Climber:
    """EM on rows that `standardise`, a callable pytree, brings into the twin's units.

    `groups` holds them as `row_groups` splits them.
    """

    twin: Twin
    prior: GenerativePrior
    standardise: Any
    groups: list[tuple[Twin, Batches]]
    total_weight: float
    has_collapsed: Callable[[Params], bool]

    def best_of(self, starts: Sequence[Params], settings: EM) -> Result:
        """Take every start roughly uphill, then finish the best one that does not collapse.

        If all collapse, the result holds collapsed parameters.
        """
        if len(starts) == 1:
            return self.climb(starts[0], settings)
        rough, screened = replace(settings, tol=max(settings.tol, SCREENING_TOLERANCE)), []
        with progress("EM starts", len(starts)) as advance:
            for start in starts:
                screened.append(self.climb(start, rough))
                advance(1)
        alive = [result for result in screened if not self.has_collapsed(result.params)]
        finished = screened[0]
        for result in sorted(alive, key=lambda result: -result.report.trace[-1]):
            finished = self.climb(result.params, settings, result.report.trace)
            if not self.has_collapsed(finished.params):
                break
        return finished

    def climb(self, start: Params, settings: EM, trace_so_far: Sequence[float] | np.ndarray = ()) -> Result:
        """Step until nothing moves. The objective never falls."""
        trace, here, before, converged = list(trace_so_far), self._visit(start), None, False
        with progress("EM", settings.max_iter) as advance:
            while len(trace) < settings.max_iter and not converged:
                if self.has_collapsed(here.following):
                    return Result(here.following, Report("em", False, len(trace), trace=np.array(trace)))
                there = self._jump(before, here) if before and len(trace) >= PLAIN_STEPS else None
                here, before = (there, None) if there else (self._visit(here.following), here)
                if before is not None:
                    gain = (here.objective - before.objective) / self.total_weight
                    move = np.abs(_flat(here.params) - _flat(before.params)).max()
                    converged = bool(max(gain, move) < settings.tol)
                trace.append(here.objective)
                advance(1)
        return Result(
            here.params, Report("em", converged, len(trace), here.log_likelihood, trace=np.array(trace))
        )

    def objective(self, params: Params) -> float:
        return self._visit(params).objective

    def _jump(self, before: _Point, here: _Point) -> _Point | None:
        """Varadhan and Roland's SQUAREM extrapolation of the last two steps, if it goes uphill."""
        first = {name: here.params[name] - value for name, value in before.params.items()}
        bend = {name: here.following[name] - here.params[name] - first[name] for name in first}
        length = min(
            float(np.linalg.norm(_flat(first)) / (np.linalg.norm(_flat(bend)) + 1e-300)), LONGEST_JUMP
        )
        for reach in length, length**0.5:
            if reach < 2:
                break
            params = {
                name: before.params[name] + 2 * reach * first[name] + reach**2 * bend[name] for name in first
            }
            params["pi"] /= params["pi"].sum()
            # An invalid guess, such as a negative probability, has a NaN objective.
            there = self._visit(params)
            if there.objective > here.objective and not self.has_collapsed(there.following):
                return there
        return None

    def _visit(self, params: Params) -> _Point:
        scorer = _scorer(self.twin, params)
        parts = (rows.sum(_expect, (twin, scorer, self.standardise)) for twin, rows in self.groups)
        log_likelihood, sums = reduce(add, parts)
        following, log_prior = _maximise(self.twin, self.prior, params, scorer, sums)
        return _Point(params, float(log_likelihood + log_prior), float(log_likelihood), following)


def row_groups(twin: Twin, rows: Batches, kept: np.ndarray) -> list[tuple[Twin, Batches]]:
    """Rows by how many `kept` columns they miss, so that a few badly holed rows do not slow the rest."""
    groups = rows.split(lambda batch: capacities(select(batch.X, columns=kept)))
    return [(replace(twin, most_missing=size), group) for size, group in groups.items()]


def capacities(X: Matrix) -> np.ndarray:
    """For each row, the `most_missing` that its twin needs."""
    n_missing = missing_per_row(X)
    counts = range(n_missing.max(initial=0) + 1)
    return np.array([missing_capacity(count, X.shape[1]) if count else 0 for count in counts], np.int32)[
        n_missing
    ]


def _flat(params: Params) -> np.ndarray:
    return np.concatenate([params[name].ravel() for name in sorted(params)])


_scorer = compiled(Twin.scorer)


def memberships(log_joint: Any, y: Any) -> tuple[Any, Any]:
    """Each row's log-likelihood, and its class probabilities given its label if it has one."""
    possible = jnp.where(
        (y[:, None] < 0) | (y[:, None] == jnp.arange(log_joint.shape[1])), log_joint, -jnp.inf
    )
    log_likelihood = logsumexp(possible, 1)
    return log_likelihood, jnp.exp(possible - log_likelihood[:, None])


def _expect(constants: tuple[Twin, ByBlock, Any], X: Any, y: Any, weight: Any) -> tuple[Any, ByBlock]:
    twin, scorer, standardise = constants
    X = standardise(X)
    log_likelihood, membership = memberships(twin.log_joint(scorer, X), y)
    membership = jnp.where(weight[:, None] > 0, weight[:, None] * membership, 0.0)
    blocks = tuple(
        family.sums(part, x, membership, twin.most_missing)
        for family, part, x in twin.each(scorer, twin.split(X))
    )
    return jnp.where(weight > 0, weight * log_likelihood, 0.0).sum(), ByBlock(membership.sum(0), blocks)


@compiled
def _maximise(twin: Twin, prior: GenerativePrior, params: Params, scorer: ByBlock, sums: ByBlock) -> Any:
    statistics = ByBlock(
        sums.pi, tuple(family.statistics(*parts) for family, *parts in twin.each(scorer, sums))
    )
    return twin.mode(statistics, prior)[0], twin.log_prior(params, prior)
