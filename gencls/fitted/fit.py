"""Everything that a fit leaves behind, in one object, so that a failed fit changes nothing."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np

from gencls.analytic.generative import ByBlock
from gencls.compute.matrix import MOST_CELLS_COPIED
from gencls.compute.memory import require_memory
from gencls.data.cells import Cells, read_cells
from gencls.data.dataset import Table
from gencls.data.holes import filled
from gencls.families.family import Axes, Rows
from gencls.fitted.ledger import Seen
from gencls.fitted.model import Model
from gencls.fitted.rows import ManyRows, curvature_errors
from gencls.fitted.scoring import Finish, Shift, log_probabilities
from gencls.fitted.statistics_errors import statistics_errors
from gencls.inference.curvature import MOST_DENSE_PARAMETERS
from gencls.messages import Wording
from gencls.result import Params, Result, pool_chains
from gencls.settings import Prior

M = TypeVar("M", bound=Model, covariant=True)
EXACT_CHAINS, EXACT_DRAWS, FEWEST_EXACT_DRAWS = 4, 1000, 100
MOST_NUMBERS_DRAWN = 2**25
STEP = 1e-3  # In standard errors, for central differences: far above rounding, and far below any bend.
MOST_UNASKED_WORK = 1e9  # Rows × parameters², for a Hessian by differentiation: a few seconds.
MOST_PARAMETERS_KEPT = 1000  # Their loadings add 8 MB to a saved file.


@dataclass(frozen=True, eq=False)
class Fitted(Seen, Generic[M]):
    """Attributes:
    statistics: The sufficient statistics, where the model has them.
    rows: The training rows, where standard errors or pointwise likelihoods need them.
    known_errors: Standard errors that were worked out before the rows were let go; empty if none exist.
    known_loadings: Likewise the `loadings`, unless they were too many to keep unasked.
    fills: What a hole in each column of the numeric matrix is read as, if holes were filled for the fit.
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
    known_loadings: Params | None = None
    fills: np.ndarray | None = None

    def aligned(self, X: Any) -> Cells:
        return self.schema.align(read_cells(X, stay_on_device=True), self.owner)

    def read(self, X: Any) -> Table:
        schema, cells = self.schema, self.aligned(X)
        is_numeric = self.model.scores_sparse_rows and not (schema.levels or schema.has_times)
        X = cells.values if is_numeric and cells.container == "sparse" else schema.encode(cells)
        return Table(X if self.fills is None else filled(X, self.fills), schema)

    @property
    def feature_names(self) -> list[str]:
        """Of the columns that `read` gives."""
        return self.schema.feature_names

    @property
    def axes(self) -> dict[str, Axes]:
        return self.model.axes(self.schema, list(map(str, self.classes.tolist())))

    @property
    def params(self) -> Params:
        """In working units, with the class prior in force."""
        return self.under_class_prior(self.result.params)

    def under_class_prior(self, params: Params) -> Params:
        """Leading axes pass through."""
        if self.class_prior is None:
            return params
        return params | {"pi": np.broadcast_to(self.class_prior, params["pi"].shape)}

    @property
    def is_converted(self) -> bool:
        """Whether it was made from another model, and not fitted, so that it has no errors."""
        return bool(np.isnan(self.result.report.log_likelihood))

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

    def public_params(self) -> Params:
        """A copy. Under Bayes a derived quantity is the mean of its draws."""
        params = self.model.publish(self.params, self.schema)
        params |= {name: values.mean(0) for name, values in self._derived.items()}
        return {name: np.array(value) for name, value in params.items()}

    @cached_property
    def _derived(self) -> Params:
        """At each draw, or at the estimate alone."""
        point = {name: value[None] for name, value in self.result.params.items()}
        return self.model.derive(pool_chains(self.result.draws) if self.result.draws else point, self.schema)

    def derived_errors(self) -> Params:
        """Of a point estimate, by the delta method."""
        if not self._derived or not self._loadings:
            return {}
        steps = {name: STEP * np.concatenate([value, -value]) for name, value in self._loadings.items()}
        near = self.model.derive(
            {name: self.result.params[name] + steps[name] for name in steps}, self.schema
        )
        return {
            name: np.linalg.norm(np.subtract(*np.split(values, 2)), axis=0) / (2 * STEP)
            for name, values in near.items()
        }

    def public_draws(self) -> Params:
        """A copy, so that nothing done to it reaches the fit."""
        draws = self.model.publish(self.under_class_prior(self.with_draws.draws or {}), self.schema)
        for name, values in self._derived.items():
            draws[name] = values.reshape(next(iter(draws.values())).shape[:2] + values.shape[1:])
        return {name: np.array(value) for name, value in draws.items()}

    def scores(self, X: Any, finish: Finish, rows: np.ndarray | None = None) -> np.ndarray:
        result = self.with_draws if self.average else self.result
        table = self.read(X) if rows is None else self.read(X).take(rows)
        return self.model.scores(table, result, finish, average=self.average, shift=self.shift)

    def log_proba_by_draw(self, X: Any, count: int) -> list[np.ndarray]:
        """log p(y | x, θ), shape (n, K), for each of `count` draws of θ spread evenly over the chains."""
        if reason := self.model.why_no_intervals:
            raise ValueError(reason)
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
        if self.statistics is not None and self.model.has_exact_errors:
            return self.model.exact_errors(self.result.params, self.statistics, self.schema)
        changes = self._loadings and self.model.publish_changes(self._loadings, self.schema)
        return {name: np.sqrt((value**2).sum(0)) for name, value in changes.items()}

    @cached_property
    def loadings(self) -> Params:
        """A point estimate's independent errors, along a leading axis and in working units; or empty.

        Once these have been asked for, they outlive the rows however many they are.
        """
        return self._loadings

    @cached_property
    def _loadings(self) -> Params:
        if self.known_loadings is not None or self.result.report.degenerate or self.method == "bayes":
            return self.known_loadings or {}
        model, params = self.model, self.result.params
        if model.why_no_errors or model.n_parameters > MOST_DENSE_PARAMETERS:
            return {}
        if self.statistics is not None:
            return statistics_errors(model, params, self.statistics, self.method) or {}
        return (self.rows and curvature_errors(model, params, self.rows, self.method)) or {}

    def without_rows(self) -> Self:
        """With its standard errors worked out first, unless that would take far longer than the fit did."""
        if self.rows is None:
            return self
        if self.method == "bayes":
            return replace(self, rows=None, known_errors={})
        n_rows = len(self.rows.y) if isinstance(self.rows, Rows) else self.rows.data.census.rows.sum()
        is_costly = float(n_rows) * self.model.n_parameters**2 > MOST_UNASKED_WORK
        is_cheap = self.model.has_cheap_curvature or self.statistics is not None or "_loadings" in vars(self)
        if is_costly and not is_cheap:
            return replace(self, rows=None, known_errors={})
        is_kept = self.model.n_parameters <= MOST_PARAMETERS_KEPT or "loadings" in vars(self)
        loadings = self._loadings if is_kept and self.statistics is None else None
        return replace(self, rows=None, known_errors=self.standard_errors, known_loadings=loadings)

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out caches, and the training rows if they are many."""
        is_light = isinstance(self.rows, Rows) and self.rows.Z.size <= MOST_CELLS_COPIED
        lean = self if is_light else self.without_rows()
        return {field.name: getattr(lean, field.name) for field in fields(self)}
