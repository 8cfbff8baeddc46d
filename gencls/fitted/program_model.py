"""The user's own NumPyro program, as a model."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import register_static
from numpyro.distributions.transforms import Transform

from gencls.compute.matrix import Matrix
from gencls.compute.precision import compiled
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.families.family import Axes, Rows
from gencls.families.records import Record, Shapes, require, require_shapes
from gencls.fitted.derived import derive, derived_shapes
from gencls.fitted.model import Simulable
from gencls.fitted.scoring import Finish, Scorer, Shift, Standardiser, as_is, refuse_holes, unscored_rows
from gencls.fitted.site_axes import Dims, read_dims, site_axes
from gencls.fitted.user_program import UserProgram, identify
from gencls.inference import reading
from gencls.inference.predictive import LabelsSummedOut, log_likelihood_by_class, simulate
from gencls.inference.problem import Problem, Term
from gencls.result import Params, Result, pool_chains

ABSENT = UserProgram(print, "", (), ())  # A file holds no code, so `load` must be given the program.


@register_static
@dataclass(frozen=True)
class _Reader:
    program: UserProgram
    n_classes: int

    def __call__(self, params: Params, X: jax.Array) -> jax.Array:
        return log_likelihood_by_class(self.program, params, X, self.n_classes)


class Scaling(NamedTuple):
    """How X is standardised for the program, and what that takes from each row's log density."""

    mean: np.ndarray
    scale: np.ndarray
    log_jacobian: float = 0.0


@dataclass(frozen=True, eq=False)
class ProgramModel(Simulable):
    user_program: UserProgram
    sites: Shapes
    size: int
    is_generative: bool
    prior_reads_rows: bool
    """Whether its prior is set from X or y. The rows can then be neither padded nor subsampled."""
    coordinates: dict[str, Transform] = field(default_factory=dict)
    dims: Dims = field(default_factory=dict)
    scaling: Scaling | None = None

    kind = "program"

    @property
    def n_parameters(self) -> int:
        return self.size

    @property
    def shapes(self) -> Shapes:
        return self.sites

    @property
    def likelihood_of(self) -> str:
        return "xy" if self.is_generative else "y"

    def program(self) -> reading.Program:
        function = self.user_program.function
        return function if self.scaling is None else partial(_on_standardised, function, self.standardiser)

    @property
    def standardiser(self) -> Standardiser:
        return (
            Standardiser()
            if self.scaling is None
            else Standardiser(None, self.scaling.mean, 1 / self.scaling.scale)
        )

    def log_jacobian(self, Z: Matrix) -> float:
        return 0.0 if self.scaling is None else self.scaling.log_jacobian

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

    def derive(self, draws: Params, schema: Schema) -> Params:
        return derive(self.user_program, draws, schema.width, self.n_classes)

    def axes(self, schema: Schema, classes: list[str]) -> dict[str, Axes]:
        shapes = self.shapes | derived_shapes(self.user_program, schema.width, self.n_classes)
        return site_axes(shapes, self.dims, schema.feature_names, classes)

    def _raw_scores(self, X: Matrix, result: Result, finish: Finish) -> np.ndarray:
        params = result.params if result.draws is None else pool_chains(result.draws)
        scorer = Scorer(self.standardiser, _Reader(self.user_program, self.n_classes), params, finish=finish)
        weight = self.marginal_weight(average=False)
        return replace(scorer, over_draws=result.draws is not None, marginal_weight=weight).over(X)

    def log_joint(self, table: Table, result: Result) -> np.ndarray:
        return replace(self, generative_weight=1.0).scores(table, result, as_is) + self.log_jacobian(table.X)

    def scores(
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Shift = 0.0
    ) -> np.ndarray:
        scores = self._raw_scores(table.X, result, finish)
        if len(rows := unscored_rows(scores)):
            refuse_holes(table.take(rows), "Classifier")
            raise ValueError(
                f"The program gives row {rows[0]} of X a likelihood that is NaN, or zero for every class."
            )
        return scores

    def class_probabilities(self, draws: Params) -> np.ndarray:
        return _class_probabilities(self.user_program, draws, np.arange(self.n_classes))

    def simulate(
        self, draws: Params, which: np.ndarray, y: np.ndarray, schema: Schema, rng: np.random.RandomState
    ) -> np.ndarray:
        order = np.arange(schema.width)
        if self.user_program.observed != ("x",):
            order = self.observed_columns({name: value[0] for name, value in draws.items()}, schema.width)
        if not np.array_equal(np.sort(order), np.arange(schema.width)):
            raise ValueError(
                "To be sampled, the program's sites must observe each column of X once, as it is."
            )
        cells = simulate(self.user_program, draws, which, y, rng.randint(2**31), self.user_program.observed)
        Z = cells[:, np.argsort(order)]
        return Z if self.scaling is None else self.scaling.mean + Z * self.scaling.scale

    def observed_columns(self, params: Params, width: int) -> np.ndarray:
        """Which site observes which column shows when each cell holds its column's number."""
        return _observed_cells(self.user_program, params, np.arange(float(width))[None])

    def probe_scores(self, result: Result, width: int) -> np.ndarray:
        """Scores of made-up rows, by which `load` knows that it was given the same program."""
        X = np.random.RandomState(0).randint(2, size=(8, width)).astype(float)
        return self._raw_scores(X, replace(result, draws=None), as_is)

    def running(self, program: reading.Program, width: int) -> Self:
        return replace(self, user_program=identify(program, width))

    def record(self) -> Record:
        scaling = self.scaling and self.scaling._asdict()
        flags = {"generative": self.is_generative, "prior_reads_rows": self.prior_reads_rows}
        return {
            "shapes": self.sites,
            "free_parameters": self.size,
            "dims": self.dims,
            "scaling": scaling,
        } | flags

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        flags = record["generative"], record["prior_reads_rows"]
        if (scaling := record.get("scaling")) is not None:  # Format 1 had neither this nor dims.
            require_shapes(scaling, dict.fromkeys(("mean", "scale"), (schema.width,)), "scaling")
            require((scaling["scale"] > 0).all(), "a column's scale is not positive")
            scaling = Scaling(**scaling)
        dims = read_dims(record.get("dims"))
        return cls(n_classes, ABSENT, record["shapes"], record["free_parameters"], *flags, {}, dims, scaling)


def _on_standardised(function: reading.Program, standardise: Standardiser, X: Any, y: Any) -> Any:
    return function(None if X is None else standardise(X), y)


@compiled
def _class_probabilities(program: UserProgram, draws: Params, labels: jax.Array) -> jax.Array:
    def of(params: Params) -> jax.Array:
        return jnp.exp(
            reading.log_prob(reading.run_at(program, None, labels, params, jax.random.key(0))["y"])
        )

    return jax.vmap(of)(draws)


@compiled
def _observed_cells(program: UserProgram, params: Params, row: jax.Array) -> jax.Array:
    sites = reading.run_at(program, row, jnp.zeros(1, jnp.int32), params)
    return jnp.concatenate([jnp.empty(0), *(sites[name]["value"].ravel() for name in program.observed)])
