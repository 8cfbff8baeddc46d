"""The user's own NumPyro program, checked against the contract and made into a model."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jax.tree_util import register_static
from numpyro.distributions.transforms import Transform, biject_to

from gencls.compute.matrix import Matrix
from gencls.compute.precision import compiled, in_float64
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.estimators.model import Axes, Model, Rows
from gencls.estimators.scoring import Finish, Scorer, Standardiser, refuse_holes, unscored_rows
from gencls.inference import reading
from gencls.inference.predictive import LabelsSummedOut, log_likelihood_by_class
from gencls.inference.problem import Problem, Term, visit
from gencls.result import Params, Result, pool_chains

PROBE_ROWS = 5
CONTRACT = "A program is program(X, y), and observes the site 'y' inside numpyro.plate('rows', len(X))."


@register_static
@dataclass(frozen=True)
class UserProgram:
    """Equal to another if it computes the same thing, so that an edited global cannot reuse stale code."""

    function: Callable[..., Any] = field(compare=False)
    fingerprint: str

    def __call__(self, X: Any, y: Any) -> Any:
        return self.function(X, y)


@register_static
@dataclass(frozen=True)
class _Reader:
    program: UserProgram
    n_classes: int

    def __call__(self, params: Params, X: Any) -> Any:
        return log_likelihood_by_class(self.program, params, X, self.n_classes)


@dataclass(frozen=True, eq=False)
class UserModel(Model):
    user_program: UserProgram
    shapes: dict[str, tuple[int, ...]]
    size: int
    is_generative: bool
    prior_reads_rows: bool
    """Whether its prior is set from X or y. The rows can then be neither padded nor subsampled."""
    coordinates: dict[str, Transform] = field(default_factory=dict)

    @property
    def n_parameters(self) -> int:
        return self.size

    @property
    def likelihood_of(self) -> str:
        return "xy" if self.is_generative else "y"

    def program(self) -> Callable[..., Any]:
        return self.user_program.function

    @property
    def standardiser(self) -> Standardiser:
        return Standardiser()

    def term(self, rows: Rows) -> Term:
        unlabelled = (rows.y < 0).any()
        return Term(
            LabelsSummedOut(self.user_program, self.n_classes) if unlabelled else self.user_program, *rows
        )

    def problem(self, rows: Rows, method: str) -> Problem:
        groups = [
            Rows(*(part[chosen] for part in rows)) for chosen in (rows.y >= 0, rows.y < 0) if chosen.any()
        ]
        terms = [self.term(group) for group in groups]
        return Problem.of(
            tuple(term if self.prior_reads_rows else term.padded() for term in terms),
            method,
            self.coordinates,
        )

    def publish(self, params: Params, schema: Schema) -> Params:
        return dict(params)

    def axes(self, schema: Schema, classes: list[str]) -> dict[str, Axes]:
        return {
            name: {f"{name}_dim_{axis}": list(map(str, range(size))) for axis, size in enumerate(shape)}
            for name, shape in self.shapes.items()
        }

    def raw_scores(self, X: Matrix, result: Result, finish: Finish) -> np.ndarray:
        params = result.params if result.draws is None else pool_chains(result.draws)
        read = _Reader(self.user_program, self.n_classes)
        return Scorer(Standardiser(), read, params, finish=finish, over_draws=result.draws is not None).over(
            X
        )

    def scores(
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Any = 0.0
    ) -> np.ndarray:
        scores = self.raw_scores(table.X, result, finish)
        if len(rows := unscored_rows(scores)):
            refuse_holes(table.take(rows), "Classifier")
            raise ValueError(
                f"The program gives row {rows[0]} of X a likelihood that is NaN, or zero for every class."
            )
        return scores

    def class_probabilities(self, draws: Params) -> np.ndarray:
        return _class_probabilities(self.user_program, draws, np.arange(self.n_classes))

    def discrete_features(self, schema: Schema) -> np.ndarray:
        return np.zeros(schema.width, bool)

    def working_program(self) -> UserProgram:
        return self.user_program

    def restore(self, Z: np.ndarray) -> np.ndarray:
        return Z


@compiled
def _class_probabilities(program: UserProgram, draws: Params, labels: Any) -> Any:
    def of(params: Params) -> Any:
        return jnp.exp(
            reading.log_prob(reading.run_at(program, None, labels, params, jax.random.key(0))["y"])
        )

    return jax.vmap(of)(draws)


@in_float64
def identify(function: Callable[..., Any], n_columns: int) -> UserProgram:
    """Trace the program's whole density, and hash the computation along with its constants."""

    def density(X: Any, y: Any, noise: Any) -> Any:
        sites = reading.run(function, X, y, lambda site: _some_value(site, noise))
        _check_sites(sites)
        names.extend(sites)
        return reading.log_prior(sites), reading.row_log_likelihood(sites)

    names: list[str] = []
    try:
        traced = jax.make_jaxpr(density)(
            np.ones((PROBE_ROWS, n_columns)), np.zeros(PROBE_ROWS, np.int32), 0.0
        )
    except jax.errors.JAXTypeError as error:
        raise ValueError(
            "The program needs the values in X or y while it is compiled, "
            "as int(y.max()) or a NumPy function "
            "does. Use jax.numpy, and fix the number of classes outside the program."
        ) from error
    digest = hashlib.sha256(f"{names} {traced.jaxpr}".encode())
    for constant in traced.consts:
        digest.update(np.asarray(constant).tobytes())
    return UserProgram(function, digest.hexdigest())


def _some_value(site: reading.Site, noise: Any) -> Any:
    if site["fn"].support.is_discrete:
        raise ValueError(f"The program's parameter {site['name']!r} is discrete. Sum it out, with logsumexp.")
    transform = biject_to(site["fn"].support)
    return transform(
        jnp.full(transform.inverse_shape(site["fn"].shape(site["kwargs"]["sample_shape"])), noise)
    )


def _check_sites(sites: dict[str, reading.Site]) -> None:
    if "y" not in sites or not sites["y"]["is_observed"] or reading.row_axis(sites["y"]) is None:
        raise ValueError(f"The program does not observe 'y' in a plate named 'rows'. {CONTRACT}")
    if not any(map(reading.is_parameter, sites.values())):
        raise ValueError(
            "The program has no parameter to fit. Draw each with numpyro.sample, outside the plate 'rows'."
        )
    for name, site in sites.items():
        if name == "x" and reading.row_axis(site) is None:
            raise ValueError(
                "The program observes 'x' outside the plate 'rows', where it would count as prior. "
                f"{CONTRACT}"
            )
        if reading.row_axis(site) is not None and jnp.shape(reading.log_prob(site)).count(PROBE_ROWS) == 0:
            raise ValueError(f"The site {name!r} does not have one value for each row of X. {CONTRACT}")


def inspect(
    function: Callable[..., Any], rows: Rows, n_classes: int, coordinates: dict[str, Transform]
) -> UserModel:
    """Run the program on two sets of rows that share only their first, to see what depends on what."""
    program = identify(function, rows.Z.shape[1])
    index = np.linspace(0, len(rows.y) - 1, PROBE_ROWS).astype(int)
    one = Term(program, rows.Z[index], np.arange(PROBE_ROWS, dtype=np.int32) % n_classes, np.ones(PROBE_ROWS))
    other = Term(
        program,
        rows.Z[[0, *[-1] * (PROBE_ROWS + 1)]],
        np.zeros(PROBE_ROWS + 2, np.int32),
        np.ones(PROBE_ROWS + 2),
    )
    (params, size, prior, first, by_class, has_x), (_, _, other_prior, other_first, *_) = (
        _probe(Problem.of((term,), "map", coordinates), np.arange(n_classes)) for term in (one, other)
    )
    if unknown := set(coordinates) - set(params):
        raise ValueError(
            f"coordinates names {sorted(unknown)}, but the program's parameters are {sorted(params)}."
        )
    if not np.isfinite(first + prior):
        raise ValueError(
            "The program's density is zero or NaN at its starting point. Check its supports against X."
        )
    if not np.isclose(first, other_first, rtol=1e-9):
        raise ValueError(
            "In the program, one row's likelihood depends on the other rows, as it does after X - X.mean(0). "
            "Predictions would then depend on what else is predicted. "
            "Compute such statistics outside the program."
        )
    if not np.isclose(by_class, 0, atol=1e-6):
        raise ValueError(
            f"The program's probabilities for 'y' do not sum to 1 over the {n_classes} classes in the data."
        )
    shapes = {name: value.shape for name, value in params.items()}
    return UserModel(
        n_classes,
        program,
        shapes,
        int(size),
        bool(has_x),
        not np.isclose(prior, other_prior, rtol=1e-9),
        coordinates,
    )


@compiled
def _probe(problem: Problem, labels: Any) -> tuple[Any, ...]:
    program, X, y, _ = problem.terms[0]
    size = visit(problem, None).size
    params = visit(problem, jnp.asarray(nudge(size))).params
    sites = reading.run_at(program, X, y, params)

    def label_term(label: Any) -> Any:
        return jnp.ravel(reading.log_prob(reading.run_at(program, X, jnp.full_like(y, label), params)["y"]))[
            0
        ]

    total = logsumexp(jax.vmap(label_term)(labels))
    return params, size, reading.log_prior(sites), reading.row_log_likelihood(sites)[0], total, "x" in sites


def nudge(size: int) -> np.ndarray:
    """A start near the origin but off it, where symmetries and kinks would stall a solver."""
    return np.random.RandomState(0).uniform(-0.05, 0.05, size)
