"""A pool's program, whose rows are what its members say of them; and a fit that keeps those members."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from jax.tree_util import Partial

from gencls.analytic.pool import pooled_scores
from gencls.compute.chunks import FEW_ROWS
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.families.family import Axes, Rows
from gencls.families.records import Record, Shapes, require
from gencls.fitted.fit import Fitted
from gencls.fitted.model import Model
from gencls.fitted.scoring import LOG_OF_ZERO, Finish, Scorer, Shift, Standardiser, log_probabilities
from gencls.inference.problem import Problem, Term
from gencls.models.pool import pool
from gencls.models.program import Program
from gencls.result import Params, Result, pool_chains


def side_by_side(shares: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    """The program's rows. A floor keeps a member that rules out a class from having the last word."""
    log_shares = np.broadcast_to(np.log(shares), members[0].shape)
    return np.maximum(np.hstack([log_shares, *members]), LOG_OF_ZERO)


@dataclass(frozen=True, eq=False)
class PoolModel(Model):
    names: tuple[str, ...]
    shares: np.ndarray

    kind = "pool"
    why_no_intervals = (
        "A pool's posterior is over its weights alone, and would leave out its members' own errors. "
        "Ask one of its members."
    )

    @property
    def rate(self) -> float:
        """A priori the weights add up to 1, on average."""
        return float(len(self.names))

    @property
    def n_parameters(self) -> int:
        return len(self.names)

    @property
    def shapes(self) -> Shapes:
        return {"weight": (len(self.names),)}

    def program(self) -> Program:
        return Program(pool, self.rate, (("n_members", len(self.names)),))

    @property
    def standardiser(self) -> Standardiser:
        return Standardiser()

    def term(self, rows: Rows) -> Term:
        return Term(self.program(), *rows)

    def problem(self, rows: Rows, method: str) -> Problem:
        return Problem.of((self.term(rows).padded(),), method, {})

    def publish(self, params: Params, schema: Schema) -> Params:
        return dict(params)

    def axes(self, schema: Schema, classes: list[str]) -> dict[str, Axes]:
        return {"weight": {"member": list(self.names)}}

    def scores(
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Shift = 0.0
    ) -> np.ndarray:
        n, params = table.X.shape[0], result.params if result.is_point else pool_chains(result.draws or {})
        scorer = Scorer(self.standardiser, Partial(pooled_scores), params, finish=finish, marginal_weight=0.0)
        cells = n * self.n_classes * (n <= FEW_ROWS)
        return replace(scorer, over_draws=not result.is_point, numpy_cells=cells).over(table.X)

    def record(self) -> Record:
        return {"names": self.names, "shares": self.shares}

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        shares = record["shares"]
        is_valid = shares.shape == (n_classes,) and (shares > 0).all() and np.isclose(shares.sum(), 1)
        require(is_valid, "its shares are not of its classes")
        return cls(n_classes, record["names"], shares)


class Member(NamedTuple):
    """`estimator` is the unfitted one that the fit came from, which only the estimators look into."""

    estimator: Any
    fitted: Fitted


@dataclass(frozen=True, eq=False)
class PoolFit(Fitted[PoolModel]):
    members: tuple[Member, ...] = ()

    def read(self, X: Any) -> Table:
        self.aligned(X)  # So that a wrong column is refused in the pool's name.
        said = [member.fitted.scores(X, log_probabilities) for member in self.members]
        return Table(side_by_side(self.model.shares, said), self.schema)

    @property
    def feature_names(self) -> list[str]:
        return [
            f"{name}: {label}" for name in ("share", *self.model.names) for label in self.classes.tolist()
        ]
