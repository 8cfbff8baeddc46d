"""A problem as the host sees it: values and derivatives at a point, from rows that may lie anywhere."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from gencls.compute.batches import Batches
from gencls.compute.placement import Device, device_for, is_accelerator
from gencls.compute.precision import compiled, in_float64
from gencls.compute.rows import add
from gencls.inference.problem import Problem, Term, constrain, log_density, log_likelihood
from gencls.result import Params, mean_of


class Pass(NamedTuple):
    """Rows that are read a block at a time, by `program(prepare(X), y)`. Both are callable pytrees."""

    program: Any
    prepare: Any
    rows: Batches


@dataclass(frozen=True, eq=False)
class Objective:
    """The log density of `problem`. With `passes`, its own rows have no weight, and theirs count instead.

    Attributes:
        total_weight: Of all rows. By default it is that of the problem's.
    """

    problem: Problem
    passes: tuple[Pass, ...] = ()
    total_weight: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "total_weight", float(self.total_weight or self.problem.total_weight))

    @cached_property
    @in_float64
    def _placed(self) -> Problem:
        """Sent to the device once. Rows that are sharded are there already."""
        if self.problem.is_sharded:
            return self.problem
        # An array that names its device draws all work on it there, and takes longer to make.
        return jax.device_put(self.problem, self._device if is_accelerator(self._device) else None)

    @cached_property
    def _device(self) -> Device:
        rows = jax.tree.leaves([term[1:] for term in self.problem.terms])
        return device_for(sum(leaf.size for leaf in rows), *rows)

    @property
    def is_on_cpu(self) -> bool:
        return not is_accelerator(self._device)

    @property
    def in_one_piece(self) -> Problem:
        """For a solver whose whole loop is compiled, and which therefore cannot make passes."""
        assert not self.passes
        return self._placed

    def sampled(self, n_rows: int, rng: np.random.RandomState) -> Problem:
        """A problem of about `n_rows` random rows that stand for all. Without passes, it has them all."""
        if not self.passes:
            return self._placed
        least_weight = self.total_weight / n_rows
        terms = []
        for program, prepare, rows in self.passes:
            X, y, weight = rows.where(
                lambda batch: rng.rand(len(batch.y)) * least_weight < batch.weight
            ).local_rows()
            if len(y):
                terms.append(Term(program, prepare(X), y, np.maximum(weight, least_weight)).padded())
        return replace(self.problem, terms=tuple(terms))

    def rebased(self, origin: np.ndarray, axes: np.ndarray) -> Self:
        return replace(self, problem=self.problem.rebased(origin, axes))

    def params(self, u: np.ndarray) -> Params:
        return _constrain(self._placed, u)

    def loss_and_gradient(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        """Per unit of weight, so that step sizes and tolerances do not depend on the amount of data."""
        of_passes = self._sweep(self.params(u)) if self.passes else None
        value, gradient = _density_and_gradient(self._placed, u, of_passes)
        return -float(value) / self.total_weight, -gradient / self.total_weight

    def hessian(self, u: np.ndarray) -> np.ndarray:
        """Of the loss."""
        hessian = _hessian(self._placed, u)
        if self.passes:
            hessian = hessian + self._sum(_hessian_of_rows, (self._placed, u))
        return -hessian / self.total_weight

    def evaluate(self, u: np.ndarray) -> tuple[Params, float]:
        """The parameters at u, and their log-likelihood."""
        if self.passes:  # The problem's own rows have no weight.
            params = self.params(u)
            return params, self._of_passes(params)
        params, of_problem = _evaluate(self._placed, u)
        return params, float(of_problem)

    def draws(self, u: np.ndarray) -> tuple[Params, float]:
        """The parameters for u of shape (chain, draw, size), and the log-likelihood at their mean."""
        draws, of_problem = _constrain_draws(self._placed, u)
        return draws, float(of_problem) + self._of_passes(mean_of(draws))

    def log_likelihood(self, params: Params) -> float:
        return float(_log_likelihood(self._placed.terms, params)) + self._of_passes(params)

    def _of_passes(self, params: Params) -> float:
        return float(self._sweep(params)[0]) if self.passes else 0.0

    def extrapolate(self, u: np.ndarray) -> tuple[Params, float]:
        """As `evaluate`, for a u so near the last pass's that the likelihood is linear between them."""
        params, (last, (value, slope)) = self.params(u), vars(self)["_swept"]
        return params, float(value + sum(np.vdot(slope[name], params[name] - last[name]) for name in params))

    def _sweep(self, params: Params) -> tuple[Any, Params]:
        """The last answer is kept, since a solver ends by asking for the likelihood where it stands."""
        last = vars(self).get("_swept", (None,))[0]
        if last is None or not all(np.array_equal(params[name], last[name]) for name in params):
            vars(self)["_swept"] = jax.tree.map(np.array, params), self._sum(_value_and_gradient, params)
        return vars(self)["_swept"][1]

    def _sum(self, kernel: Callable[..., Any], at: Any) -> Any:
        return reduce(
            add, (rows.sum(kernel, (program, prepare, at)) for program, prepare, rows in self.passes)
        )


def _value_and_gradient(
    constants: tuple[Any, Any, Params], X: Any, y: Any, weight: Any
) -> tuple[Any, Params]:
    """One fused sweep, while the block is in cache."""
    program, prepare, params = constants
    return jax.value_and_grad(partial(log_likelihood, (Term(program, prepare(X), y, weight),)))(params)


def _hessian_of_rows(constants: tuple[Any, Any, tuple[Problem, Any]], X: Any, y: Any, weight: Any) -> Any:
    program, prepare, (problem, u) = constants
    terms = (Term(program, prepare(X), y, weight),)
    return _second_derivatives(lambda u: log_likelihood(terms, constrain(problem, u)), u)


def _second_derivatives(function: Callable[[Any], Any], u: Any) -> Any:
    # A column at a time: all at once would hold a copy of every intermediate per parameter.
    return jax.lax.map(jax.linearize(jax.grad(function), u)[1], jnp.eye(len(u)))


_constrain = compiled(constrain)
_log_likelihood = compiled(log_likelihood)


@compiled
def _density_and_gradient(problem: Problem, u: Any, of_passes: tuple[Any, Params] | None) -> tuple[Any, Any]:
    value, gradient = jax.value_and_grad(partial(log_density, problem))(u)
    if of_passes is None:
        return value, gradient
    _, pull_back = jax.vjp(partial(constrain, problem), u)
    return value + of_passes[0], gradient + pull_back(of_passes[1])[0]


@compiled
def _hessian(problem: Problem, u: Any) -> Any:
    return _second_derivatives(partial(log_density, problem), u)


@compiled
def _evaluate(problem: Problem, u: Any) -> tuple[Params, Any]:
    params = constrain(problem, u)
    return params, log_likelihood(problem.terms, params)


@partial(compiled, runs_once=True)
def _constrain_draws(problem: Problem, u: Any) -> tuple[Params, Any]:
    draws = jax.vmap(jax.vmap(partial(constrain, problem)))(u)
    return draws, log_likelihood(problem.terms, jax.tree.map(lambda value: value.mean((0, 1)), draws))
