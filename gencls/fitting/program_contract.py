"""Trying a user's program on a few rows, for the slips that would otherwise give wrong numbers in silence."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import checkify
from jax.flatten_util import ravel_pytree
from numpyro.distributions.transforms import Transform

from gencls.checks import listing
from gencls.compute.compiling import Jitted
from gencls.compute.precision import compiled, in_float64
from gencls.exceptions import warn
from gencls.families.family import Rows
from gencls.fitted.program_model import ProgramModel
from gencls.fitted.user_program import UserProgram, identify
from gencls.inference import reading
from gencls.inference.problem import Problem, Term, visit
from gencls.result import Params

PROBE_ROWS = 5
CLAMPED = -30.0  # NumPyro clamps a probability near 0 or 1, at a log of −36 or below.


class _Probe(NamedTuple):
    """All but the first three are of the first row."""

    params: Params
    size: int
    prior: jax.Array
    likelihood: jax.Array
    of_label: jax.Array
    """The log probability of each class at the site `y`."""
    of_rest: jax.Array
    """That of the row's other sites, given each class."""
    has_x: bool


def inspect(
    function: reading.Program, rows: Rows, n_classes: int, coordinates: dict[str, Transform]
) -> tuple[ProgramModel, Params]:
    """Run the program on two sets of rows that share only their first, to see what depends on what.

    Returns the model, and the parameters that it was run at.
    """
    program, labels = identify(function, rows.Z.shape[1]), np.arange(n_classes, dtype=np.int32)
    index = np.linspace(0, len(rows.y) - 1, PROBE_ROWS).astype(int)
    terms = (
        Term(program, rows.Z[index], np.resize(labels, PROBE_ROWS), np.ones(PROBE_ROWS)),
        Term(
            program,
            rows.Z[[0, *[-1] * (PROBE_ROWS + 1)]],
            np.zeros(PROBE_ROWS + 2, np.int32),
            np.ones(PROBE_ROWS + 2),
        ),
    )
    one, other = (_probe(Problem.of((term,), "map", coordinates), labels) for term in terms)
    if unknown := set(coordinates) - set(one.params):
        raise ValueError(
            f"coordinates names {sorted(unknown)}, but the program's parameters are {sorted(one.params)}."
        )
    if not np.isfinite(one.likelihood + one.prior):
        raise ValueError(
            "The program's density is zero or NaN at its starting point. Check its supports against X."
        )
    if not np.isclose(one.likelihood, other.likelihood, rtol=1e-9):
        raise ValueError(
            "In the program, one row's likelihood depends on the other rows, as it does after X - X.mean(0). "
            "Predictions would then depend on what else is predicted. "
            "Compute such statistics outside the program."
        )
    if not np.isclose(np.logaddexp.reduce(one.of_label), 0, atol=1e-6):
        raise ValueError(
            f"The program's probabilities for 'y' do not sum to 1 over the {n_classes} classes in the data."
        )
    _warn_of_slips(program, one.params, rows.Z[:1], labels)
    # A factor that heeds the label is a density of x by another name.
    is_generative = bool(program.observed or one.has_x or np.ptp(one.of_rest) > 0)
    shapes = {name: value.shape for name, value in one.params.items()}
    reads_rows = not np.isclose(one.prior, other.prior, rtol=1e-9)
    return ProgramModel(
        n_classes, program, shapes, int(one.size), is_generative, reads_rows, coordinates
    ), one.params


@compiled
def _probe(problem: Problem, labels: jax.Array) -> _Probe:
    program, X, y, _ = problem.terms[0]
    size = visit(problem, None).size
    params = visit(problem, jnp.asarray(nudge(size))).params
    sites = reading.run_at(program, X, y, params)

    def given(label: jax.Array) -> tuple[jax.Array, jax.Array]:
        sites = reading.run_at(program, X, jnp.full_like(y, label), params)
        of_label = jnp.ravel(reading.log_prob(sites.pop("y")))[0]
        return of_label, jnp.ravel(reading.row_log_likelihood(sites))[0]

    first = reading.row_log_likelihood(sites)[0]
    return _Probe(params, size, reading.log_prior(sites), first, *jax.vmap(given)(labels), "x" in sites)


def _warn_of_slips(program: UserProgram, params: Params, row: np.ndarray, labels: np.ndarray) -> None:
    if program.stray:
        warn(
            f"The program observes {listing(program.stray)} for each row, but outside the plate 'rows'. "
            "That counts as prior, so the MLE and predictions ignore it. If it is likelihood, move it in."
        )
    if slip := _index_error(program, params, np.repeat(row, len(labels), 0), labels):
        warn(
            f"The program has an {slip.strip().removesuffix('.')}. JAX takes the nearest entry instead. "
            f"The data has {len(labels)} classes and {row.shape[1]} numeric column(s): size it for those."
        )


@in_float64
def _index_error(program: UserProgram, params: Params, X: np.ndarray, y: np.ndarray) -> str | None:
    try:
        return _checked_run(program, params, X, y).get()
    except (NotImplementedError, ValueError):  # checkify cannot follow every program, such as a batched loop.
        return None


@Jitted
def _checked_run(program: UserProgram, params: Params, X: jax.Array, y: jax.Array) -> checkify.Error:
    def run(params: Params, X: jax.Array, y: jax.Array) -> None:
        reading.run_at(program, X, y, params)

    return checkify.checkify(run, checkify.index_checks)(params, X, y)[0]


def saturation(model: ProgramModel, params: Params, rows: Rows) -> str | None:
    """A solver stops wherever the slope is zero, and so on a plateau of clamped probabilities."""
    n_stuck, is_certain = _plateau(model.user_program, params, *model.term(rows).padded()[1:])
    if not n_stuck and not is_certain:
        return None
    rows_hit = (
        f"{n_stuck} row(s) get no chance of their own label" if n_stuck else "every row's label is certain"
    )
    return (
        f"The fit has not converged: the program's probabilities have saturated, so that {rows_hit}, and the "
        "likelihood is flat there. Give logits= in place of probs=, and standardise the columns. If the "
        "classes are separated, the optimum may not exist."
    )


@compiled
def _plateau(
    program: UserProgram, params: Params, X: jax.Array, y: jax.Array, weight: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """How many rows are stuck with a label that has no chance; and whether all are stuck at certainty."""

    def of_labels(params: Params) -> jax.Array:
        return jnp.ravel(reading.log_prob(reading.run_at(program, X, y, params)["y"]))

    def is_flat(rows: jax.Array) -> jax.Array:
        return (ravel_pytree(pull_back(rows.astype(float)))[0] == 0).all()

    (log_proba, pull_back), is_row = jax.vjp(of_labels, params), weight > 0
    is_clamped = is_row & (log_proba < CLAMPED)
    return is_clamped.sum() * is_flat(is_clamped), ((log_proba > -1e-12) | ~is_row).all() & is_flat(is_row)


def nudge(size: int) -> np.ndarray:
    """A start near the origin but off it, where symmetries and kinks would stall a solver."""
    return np.random.RandomState(0).uniform(-0.05, 0.05, size)
