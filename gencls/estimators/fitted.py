"""Everything that a fit leaves behind, in one object, so that a failed fit changes nothing."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from gencls.analytic.generative import ByBlock
from gencls.compute.matrix import MOST_CELLS_COPIED
from gencls.compute.memory import require_memory
from gencls.data.cells import read_cells
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.estimators.generative_model import GenerativeModel
from gencls.estimators.goal import Prior
from gencls.estimators.logistic_model import LogisticModel
from gencls.estimators.model import Axes, Model, Rows
from gencls.estimators.scoring import Finish
from gencls.estimators.survey import Ledger
from gencls.estimators.training import ManyRows, curvature_errors
from gencls.hyperparameters import Flat, Penalty
from gencls.result import Params, Result

EXACT_CHAINS, EXACT_DRAWS, FEWEST_EXACT_DRAWS = 4, 1000, 100
MOST_NUMBERS_DRAWN = 2**25
MOST_UNASKED_WORK = 1e9  # Rows × parameters², for a Hessian by differentiation: a few seconds.


@dataclass(frozen=True, eq=False)
class Fitted:
    """Attributes:
    statistics: The sufficient statistics, where the model has them.
    rows: The training rows, where standard errors or pointwise likelihoods need them.
    known_errors: Standard errors that were worked out before the rows were let go; empty if none exist.
    ledger: What `partial_fit` goes on from, if it can.
    """

    owner: str
    schema: Schema
    classes: np.ndarray
    target_name: Any
    method: str
    prior: Prior | None
    seed: int
    model: Model
    result: Result
    class_prior: np.ndarray | None = None
    average: bool = False
    statistics: ByBlock | None = None
    rows: Rows | ManyRows | None = None
    known_errors: Params | None = None
    ledger: Ledger | None = None

    def read(self, X: Any) -> Table:
        return Table(
            self.schema.encode(self.schema.align(read_cells(X, stay_on_device=True), self.owner)), self.schema
        )

    @property
    def axes(self) -> dict[str, Axes]:
        return self.model.axes(self.schema, list(map(str, self.classes.tolist())))

    @property
    def params(self) -> Params:
        """In working units, with the class prior in force."""
        return (
            self.result.params if self.class_prior is None else self.result.params | {"pi": self.class_prior}
        )

    @property
    def shift(self) -> Any:
        """What `class_prior` adds to each class's log score."""
        return 0.0 if self.class_prior is None else np.log(self.class_prior / self.result.params["pi"])

    @cached_property
    def with_draws(self) -> Result:
        """The result, with draws from its exact posterior if it has one. The seed fixes them for good."""
        if self.result.posterior is None or not isinstance(self.model, GenerativeModel):
            return self.result
        size = EXACT_CHAINS * sum(value.size for value in self.result.params.values())
        each = min(EXACT_DRAWS, max(FEWEST_EXACT_DRAWS, MOST_NUMBERS_DRAWN // size))
        require_memory(
            5 * each * size, "Draws from this posterior", "params_ and predictive='joint' need none."
        )
        draws = self.model.twin.draw(
            self.result.posterior, EXACT_CHAINS * each, np.random.RandomState(self.seed)
        )
        return replace(
            self.result,
            draws={
                name: value.reshape(EXACT_CHAINS, each, *value.shape[1:]) for name, value in draws.items()
            },
        )

    @cached_property
    def public_draws(self) -> Params:
        draws = self.model.publish(self.with_draws.draws or {}, self.schema)
        if self.class_prior is not None:
            draws["pi"] = np.broadcast_to(self.class_prior, draws["pi"].shape)
        return {name: np.array(value) for name, value in draws.items()}

    def scores(self, X: Any, finish: Finish) -> np.ndarray:
        result = self.with_draws if self.average else self.result
        return self.model.scores(self.read(X), result, finish, average=self.average, shift=self.shift)

    @cached_property
    def standard_errors(self) -> Params:
        """Of a point estimate, in public form. Empty where the objective has no usable curvature."""
        if self.known_errors is not None or self.result.report.degenerate or self.method == "bayes":
            return self.known_errors or {}
        model, params, rows = self.model, self.result.params, self.rows
        if isinstance(model, GenerativeModel) and self.statistics is not None:
            if has_exact_errors(model):
                return model.exact_standard_errors(params, self.statistics, self.schema)
            rows = rows or model.compressed(self.statistics)
        if rows is None or (loadings := curvature_errors(model, params, rows, self.method)) is None:
            return {}
        changes = model.publish_changes(loadings, self.schema)
        return {name: np.sqrt((value**2).sum(0)) for name, value in changes.items()}

    def without_rows(self) -> "Fitted":
        """With its standard errors worked out first, unless that would take far longer than the fit did."""
        if self.rows is None:
            return self
        n_rows = len(self.rows.y) if isinstance(self.rows, Rows) else self.rows.data.census.rows.sum()
        is_costly = float(n_rows) * self.model.n_parameters**2 > MOST_UNASKED_WORK
        is_skipped = (
            is_costly and not isinstance(self.model, LogisticModel) and "standard_errors" not in vars(self)
        )
        return replace(self, rows=None, known_errors={} if is_skipped else self.standard_errors)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out caches, and the training rows if they are many."""
        is_light = isinstance(self.rows, Rows) and self.rows.Z.size <= MOST_CELLS_COPIED
        lean = self if is_light else self.without_rows()
        return {field.name: getattr(lean, field.name) for field in fields(self)}


def has_exact_errors(model: GenerativeModel) -> bool:
    return isinstance(model.prior.pi, Flat) or not isinstance(model.prior.pi, Penalty)
