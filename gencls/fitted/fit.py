"""Everything that a fit leaves behind, in one object, so that a failed fit changes nothing."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np

from gencls.analytic.generative import ByBlock
from gencls.compute.matrix import MOST_CELLS_COPIED
from gencls.compute.memory import require_memory
from gencls.data.cells import read_cells
from gencls.data.dataset import Table
from gencls.families.family import Axes, Rows
from gencls.fitted.ledger import Seen
from gencls.fitted.model import Model
from gencls.fitted.rows import ManyRows, curvature_errors
from gencls.fitted.scoring import Finish, Shift, log_probabilities
from gencls.messages import Wording
from gencls.result import Params, Result, pool_chains
from gencls.settings import Prior

M = TypeVar("M", bound=Model, covariant=True)
EXACT_CHAINS, EXACT_DRAWS, FEWEST_EXACT_DRAWS = 4, 1000, 100
MOST_NUMBERS_DRAWN = 2**25
MOST_UNASKED_WORK = 1e9  # Rows × parameters², for a Hessian by differentiation: a few seconds.


@dataclass(frozen=True, eq=False)
class Fitted(Seen, Generic[M]):
    """Attributes:
    statistics: The sufficient statistics, where the model has them.
    rows: The training rows, where standard errors or pointwise likelihoods need them.
    known_errors: Standard errors that were worked out before the rows were let go; empty if none exist.
    """

    owner: str
    method: str
    prior: Prior | None
    model: M
    result: Result
    class_prior: np.ndarray | None = None
    average: bool = False
    statistics: ByBlock | None = None
    rows: Rows | ManyRows | None = None
    known_errors: Params | None = None

    def read(self, X: Any) -> Table:
        schema, cells = self.schema, self.schema.align(read_cells(X, stay_on_device=True), self.owner)
        is_numeric = self.model.scores_sparse_rows and not (schema.levels or schema.has_times)
        return Table(
            cells.values if is_numeric and cells.container == "sparse" else schema.encode(cells), schema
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
    def shift(self) -> Shift:
        """What `class_prior` adds to each class's log score."""
        return 0.0 if self.class_prior is None else np.log(self.class_prior / self.result.params["pi"])

    @cached_property
    def with_draws(self) -> Result:
        """The result, with draws from its exact posterior if it has one. The seed fixes them for good."""
        if self.result.posterior is None:
            return self.result
        size = EXACT_CHAINS * sum(value.size for value in self.result.params.values())
        each = min(EXACT_DRAWS, max(FEWEST_EXACT_DRAWS, MOST_NUMBERS_DRAWN // size))
        remedy = Wording("params_ and predictive='joint' need none.", "A fit by --method map needs none.")
        require_memory(5 * each * size, "Draws from this posterior", remedy)
        draws = self.model.draw_exactly(
            self.result.posterior, EXACT_CHAINS * each, np.random.RandomState(self.seed)
        )
        return replace(
            self.result,
            draws={
                name: value.reshape(EXACT_CHAINS, each, *value.shape[1:]) for name, value in draws.items()
            },
        )

    def public_draws(self) -> Params:
        """A copy, so that nothing done to it reaches the fit."""
        draws = self.model.publish(self.with_draws.draws or {}, self.schema)
        if self.class_prior is not None:
            draws["pi"] = np.broadcast_to(self.class_prior, draws["pi"].shape)
        return {name: np.array(value) for name, value in draws.items()}

    def scores(self, X: Any, finish: Finish) -> np.ndarray:
        result = self.with_draws if self.average else self.result
        return self.model.scores(self.read(X), result, finish, average=self.average, shift=self.shift)

    def log_proba_by_draw(self, X: Any, count: int) -> list[np.ndarray]:
        """log p(y | x, θ), shape (n, K), for each of `count` draws of θ spread evenly over the chains."""
        draws = pool_chains(self.with_draws.draws or {})
        total = len(next(iter(draws.values())))
        if count > total:
            raise ValueError(f"draws={count} is more than the {total} that this fit has. Ask for fewer.")
        points = (
            {name: value[at] for name, value in draws.items()} for at in np.arange(count) * total // count
        )
        fits = (replace(self, result=Result(point, self.result.report), average=False) for point in points)
        return [one.scores(X, log_probabilities) for one in fits]

    def decision_scores(self, X: Any) -> np.ndarray:
        scores = self.scores(X, self.model.decision(self.result))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @cached_property
    def standard_errors(self) -> Params:
        """Of a point estimate, in public form. Empty where the objective has no usable curvature."""
        if self.known_errors is not None or self.result.report.degenerate or self.method == "bayes":
            return self.known_errors or {}
        model, params, rows = self.model, self.result.params, self.rows
        if self.statistics is not None:
            if model.has_exact_errors:
                return model.exact_errors(params, self.statistics, self.schema)
            rows = rows or model.compressed(self.statistics)
        if rows is None or (loadings := curvature_errors(model, params, rows, self.method)) is None:
            return {}
        changes = model.publish_changes(loadings, self.schema)
        return {name: np.sqrt((value**2).sum(0)) for name, value in changes.items()}

    def without_rows(self) -> Self:
        """With its standard errors worked out first, unless that would take far longer than the fit did."""
        if self.rows is None:
            return self
        n_rows = len(self.rows.y) if isinstance(self.rows, Rows) else self.rows.data.census.rows.sum()
        is_costly = float(n_rows) * self.model.n_parameters**2 > MOST_UNASKED_WORK
        is_skipped = is_costly and not self.model.has_cheap_curvature and "standard_errors" not in vars(self)
        return replace(self, rows=None, known_errors={} if is_skipped else self.standard_errors)

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out caches, and the training rows if they are many."""
        is_light = isinstance(self.rows, Rows) and self.rows.Z.size <= MOST_CELLS_COPIED
        lean = self if is_light else self.without_rows()
        return {field.name: getattr(lean, field.name) for field in fields(self)}
