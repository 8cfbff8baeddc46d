"""What an estimator needs to know about the model that it has fitted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.estimators.scoring import Finish
from gencls.inference.curvature import error_loadings
from gencls.inference.problem import Problem, Term, unconstrain
from gencls.result import Params, Result

Axes = dict[str, list[str]]
"""A parameter's axes in order, each with its labels."""


class Rows(NamedTuple):
    """Training rows in the model's working units. They are a private copy."""

    Z: Any
    y: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A program with its prior filled in, and the map between its working units and the data's."""

    n_classes: int

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @property
    def likelihood_of(self) -> str:
        return "y"

    @abstractmethod
    def program(self) -> Any:
        """In the data's units."""

    @abstractmethod
    def standardise(self, X: Any) -> Any: ...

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
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Any = 0.0
    ) -> np.ndarray:
        """`finish` of log p(x, y = k) + shift, shape (n, K), up to a constant for each row."""

    def rows(self, data: Dataset) -> Rows:
        return Rows(self.standardise(data.X), data.y, data.weight)

    def log_jacobian(self, Z: Any) -> Any:
        """What each row's log-likelihood gains on the way from working units to the data's."""
        return 0.0

    def standard_errors(self, params: Params, rows: Rows, method: str, schema: Schema) -> Params | None:
        """From the curvature of the objective, in public form; None if it is singular or too large."""
        problem = self.problem(rows, method)
        loadings = error_loadings(problem, unconstrain(problem, params))
        if loadings is None:
            return None
        return {
            name: np.sqrt((value**2).sum(0)) for name, value in self.publish_changes(loadings, schema).items()
        }

    def publish_changes(self, changes: Params, schema: Schema) -> Params:
        """The linear part of `publish`."""
        # Scaled up first, so that a far origin does not round small changes away.
        large = self.publish({name: value * 2.0**40 for name, value in changes.items()}, schema)
        origin = self.publish({name: np.zeros_like(value[:1]) for name, value in changes.items()}, schema)
        return {name: (value - origin[name]) / 2.0**40 for name, value in large.items()}
