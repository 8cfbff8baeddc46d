"""What a fit and its solvers need to know about a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from jax.tree_util import Partial
from numpyro.distributions.transforms import Transform

from gencls.analytic.generative import ByBlock
from gencls.compute.batches import Batch, Batches, Place, stack
from gencls.compute.matrix import Matrix, is_sparse, pieces, read
from gencls.compute.memory import require_memory
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.families.family import Axes, Rows
from gencls.families.records import Record, Shapes, require
from gencls.fitted.scoring import Finish, Shift, Standardiser, centred, finite_log_probabilities
from gencls.inference.objective import Objective
from gencls.inference.problem import Problem, Term
from gencls.inference.reading import Program
from gencls.messages import say
from gencls.result import Params, Result

NO_LABEL, HOLES = 1, 2


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A program with its prior filled in, and the map between its working units and the data's."""

    n_classes: int
    generative_weight: float = field(default=1.0, kw_only=True)
    """What log p(x) counts for beside log p(y | x), in a model of both."""

    kind: ClassVar[str]
    """Its name in a saved file."""
    has_cheap_curvature: ClassVar[bool] = False
    scores_sparse_rows: ClassVar[bool] = False
    """Whether it takes them even after a fit to dense ones."""
    why_no_intervals: ClassVar[str | None] = None

    @property
    def likelihood_of(self) -> str:
        return "y"

    @property
    def form(self) -> str:
        """As much as an estimator's class says about its model."""
        return self.kind

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @property
    @abstractmethod
    def shapes(self) -> Shapes:
        """Of its parameters in working units."""

    @abstractmethod
    def program(self) -> Program:
        """In the data's units."""

    @property
    @abstractmethod
    def standardiser(self) -> Standardiser:
        """From rows of the numeric matrix to working units."""

    @abstractmethod
    def term(self, rows: Rows) -> Term:
        """The rows, with the program that reads them in working units."""

    @abstractmethod
    def problem(self, rows: Rows, method: str) -> Problem: ...

    @abstractmethod
    def publish(self, params: Params, schema: Schema) -> Params:
        """Under their public names and in the data's units. Leading axes pass through; the map is affine."""

    @abstractmethod
    def axes(self, schema: Schema, classes: list[str]) -> dict[str, Axes]: ...

    @abstractmethod
    def scores(
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Shift = 0.0
    ) -> np.ndarray:
        """`finish` of log p(x, y = k) + shift, shape (n, K), up to a constant for each row."""

    @abstractmethod
    def record(self) -> Record: ...

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self: ...

    def marginal_weight(self, average: bool) -> float | None:
        """A new row's x weighs the posterior's draws as much as a training row's did. None is in full."""
        return 0.0 if average else None if self.generative_weight == 1 else self.generative_weight

    def is_linear(self, result: Result) -> bool:
        return False

    def decision(self, result: Result) -> Finish:
        """What makes its scores finite and free of log p(x), so that they rank rows as p(y | x) does."""
        return centred if self.is_linear(result) else finite_log_probabilities

    def readable(self, params: Params, schema: Schema) -> Params:
        """Under their public names, but in working units."""
        return params

    def derive(self, draws: Params, schema: Schema) -> Params:
        """Functions of the parameters that are reported beside them. Both have one leading axis."""
        return {}

    def standardise(self, X: Matrix) -> Matrix:
        """A private copy on the host, in working units."""
        if is_sparse(X):
            return read(X, None).astype(float)
        Z = np.empty((X.shape[0], self.standardiser.width(X.shape[1])))
        for span, values in pieces(X):
            Z[span] = self.standardiser(values)
        return Z

    def rows(self, data: Dataset) -> Rows:
        if data.batches.place is Place.PROCESSES:
            raise ValueError("This needs all rows in one process, but they are spread over several.")
        if data.schema.container != "sparse":
            what = f"Holding {data.census.rows.sum():,} rows for this solver"
            remedy = say(
                "A closed form, 'em', 'lbfgs', 'laplace' and any solver with a {batch_size} need no copy."
            )
            require_memory(3 * data.census.rows.sum() * data.schema.width, what, remedy)
        return Rows(*stack(*(batch._replace(X=self.standardise(batch.X)) for batch in data.batches)))

    def kinds(self, batch: Batch) -> np.ndarray:
        """What each row lacks that the program must sum out: a sum of NO_LABEL and HOLES."""
        return NO_LABEL * (batch.y < 0)

    def groups(self, rows: Batches, one_row: Rows) -> list[tuple[Rows, Batches]]:
        """The rows of each kind, so that each pays only for its own gaps, beside one row of that kind."""
        return [
            (
                Rows(
                    one_row.Z + (np.nan if kind & HOLES else 0), one_row.y - (kind & NO_LABEL), one_row.weight
                ),
                group,
            )
            for kind, group in rows.split(self.kinds).items()
        ]

    def log_jacobian(self, Z: Matrix) -> np.ndarray | float:
        """What each row's log-likelihood gains on the way from working units to the data's."""
        return 0.0

    def publish_changes(self, changes: Params, schema: Schema) -> Params:
        """The linear part of `publish`."""
        # Scaled up first, so that a far origin does not round small changes away.
        large = self.publish({name: value * 2.0**40 for name, value in changes.items()}, schema)
        origin = self.publish({name: np.zeros_like(value[:1]) for name, value in changes.items()}, schema)
        return {name: (value - origin[name]) / 2.0**40 for name, value in large.items()}

    def with_curvature(self, objective: Objective) -> Objective:
        """The same objective, with a faster Hessian if the model knows one."""
        return objective

    @property
    def why_no_errors(self) -> str | None:
        """Why a standard error of its point estimate would have no meaning, if it would not."""
        if self.generative_weight:
            return None
        template = "At {generative_weight} the rows leave the parameters open. {method} gives intervals."
        return say(template, generative_weight=0, method="bayes")

    def analytic_density(self, rows: Rows) -> Partial | None:
        """The log posterior as a function of the parameters, sharing no density with the program."""
        return None

    def coordinates_around(self, params: Params) -> dict[str, Transform]:
        """For sites whose usual coordinates have a seam, which might cut through draws around `params`."""
        return {}

    # The rest is asked only of a model whose fit has left sufficient statistics or an exact posterior.

    @property
    def has_exact_errors(self) -> bool:
        return False

    def exact_errors(self, params: Params, statistics: ByBlock, schema: Schema) -> Params:
        raise NotImplementedError

    def draw_exactly(self, posterior: ByBlock, n: int, rng: np.random.RandomState) -> Params:
        raise NotImplementedError

    def compressed(self, statistics: ByBlock) -> Rows | None:
        """A few rows with these very statistics, and so with the likelihood of all, if there are such."""
        return None

    def read_exact(self, statistics: Record | None, posterior: Record | None) -> tuple[ByBlock | None, ...]:
        require(
            statistics is None and posterior is None, "its model can have no statistics or exact posterior"
        )
        return None, None

    def check_saved(self, result: Result, statistics: ByBlock | None) -> None:
        """Refuse a file whose estimate, prior, statistics and posterior do not go together."""
        return


@dataclass(frozen=True, eq=False)
class Simulable(Model):
    """A model that rows can be drawn from."""

    @abstractmethod
    def class_probabilities(self, draws: Params) -> np.ndarray:
        """Shape (draw, K)."""

    @abstractmethod
    def simulate(
        self, draws: Params, which: np.ndarray, y: np.ndarray, schema: Schema, rng: np.random.RandomState
    ) -> Matrix:
        """A row of the numeric matrix for each label, from `draws[which]`."""

    def discrete_features(self, schema: Schema) -> np.ndarray:
        """Which columns hold whole numbers in a sample."""
        return np.zeros(schema.width, bool)
