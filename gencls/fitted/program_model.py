"""The user's own NumPyro program, as a model."""

from dataclasses import dataclass, field, replace
from typing import Self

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
from gencls.families.records import Record, Shapes
from gencls.fitted.model import Simulable
from gencls.fitted.scoring import Finish, Scorer, Shift, Standardiser, as_is, refuse_holes, unscored_rows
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


@dataclass(frozen=True, eq=False)
class ProgramModel(Simulable):
    user_program: UserProgram
    sites: Shapes
    size: int
    is_generative: bool
    prior_reads_rows: bool
    """Whether its prior is set from X or y. The rows can then be neither padded nor subsampled."""
    coordinates: dict[str, Transform] = field(default_factory=dict)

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

    def _raw_scores(self, X: Matrix, result: Result, finish: Finish) -> np.ndarray:
        params = result.params if result.draws is None else pool_chains(result.draws)
        scorer = Scorer(Standardiser(), _Reader(self.user_program, self.n_classes), params, finish=finish)
        weight = self.marginal_weight(average=False)
        return replace(scorer, over_draws=result.draws is not None, marginal_weight=weight).over(X)

    def log_joint(self, table: Table, result: Result) -> np.ndarray:
        return replace(self, generative_weight=1.0).scores(table, result, as_is)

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
        sites, order = self.user_program.observed, np.arange(schema.width)
        if sites != (
            "x",
        ):  # Which site observes which column shows when each cell holds its column's number.
            first = {name: value[0] for name, value in draws.items()}
            order = _observed_cells(self.user_program, first, order[None].astype(float))
        if not np.array_equal(np.sort(order), np.arange(schema.width)):
            raise ValueError(
                "To be sampled, the program's sites must observe each column of X once, as it is."
            )
        return simulate(self.user_program, draws, which, y, rng.randint(2**31), sites)[:, np.argsort(order)]

    def probe_scores(self, result: Result, width: int) -> np.ndarray:
        """Scores of made-up rows, by which `load` knows that it was given the same program."""
        X = np.random.RandomState(0).randint(2, size=(8, width)).astype(float)
        return self._raw_scores(X, replace(result, draws=None), as_is)

    def running(self, program: reading.Program, width: int) -> Self:
        return replace(self, user_program=identify(program, width))

    def record(self) -> Record:
        flags = {"generative": self.is_generative, "prior_reads_rows": self.prior_reads_rows}
        return {"shapes": self.sites, "free_parameters": self.size} | flags

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        flags = record["generative"], record["prior_reads_rows"]
        return cls(n_classes, ABSENT, record["shapes"], record["free_parameters"], *flags)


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
