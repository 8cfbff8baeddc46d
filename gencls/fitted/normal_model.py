"""A generative model that is normal in every column: LDA, QDA, Gaussian naive Bayes and their mixtures."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpyro.distributions.transforms import Transform
from scipy.optimize import linear_sum_assignment

from gencls.analytic.generative import ByBlock
from gencls.analytic.moments import accumulate, compress, is_complete, moments_of, standardised
from gencls.analytic.structure import TIED
from gencls.compute.batches import Batches
from gencls.compute.matrix import Matrix
from gencls.data.schema import Schema
from gencls.families.family import Rows
from gencls.families.normal import Normal
from gencls.families.records import Record, require
from gencls.families.ridge import FLAT, Ridge
from gencls.fitted.boundary import Boundary, between_normals
from gencls.fitted.generative_model import GenerativeModel
from gencls.fitted.logistic_model import LogisticModel
from gencls.fitted.model import HOLES, NO_LABEL
from gencls.fitted.scoring import Finish, Scorer, Shift
from gencls.models.program import Program
from gencls.parts import VARYING
from gencls.result import Params, Result


@dataclass(frozen=True, eq=False)
class NormalModel(GenerativeModel):
    families: tuple[Normal]

    kind: ClassVar[str] = "normal"
    may_end_on_boundary: ClassVar[bool] = False

    @property
    def family(self) -> Normal:
        return self.families[0]

    @property
    def form(self) -> str:
        return self.family.covariance.name

    def working_program(self) -> Program:
        covariance = self.family.covariance
        return Program(covariance.story, self.prior, (("n_classes", self.n_classes), *covariance.settings))

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        model = super().from_record(record, schema, n_classes)
        require(
            len(model.families) == 1 and isinstance(model.family, Normal), "its columns are not all normal"
        )
        return replace(model, families=(replace(model.family, owners=(n_classes,)),))

    @property
    def has_exact_errors(self) -> bool:
        return super().has_exact_errors and self.family.covariance.parts is None

    def coordinates_around(self, params: Params) -> dict[str, Transform]:
        covariance = self.family.covariance
        if not (covariance.parts and covariance.parts.has_own_axes):
            return {}
        Sigma = params["Sigma"].reshape(-1, *params["Sigma"].shape[-2:])
        return covariance.chart(
            Sigma if covariance.parts.orientation == VARYING else Sigma[0], self.family.owners
        )

    def _sums_out_cells(self, rows: Rows) -> bool:
        return not self.family.structure.diagonal and bool(np.isnan(rows.Z).any())

    def _by_gaps(self, rows: Rows, compressed: bool) -> list[Rows]:
        kinds = np.where(np.isnan(rows.Z).any(1), HOLES, NO_LABEL * (rows.y < 0))
        groups = [Rows(*(part[kinds == kind] for part in rows)) for kind in np.unique(kinds)]
        each_class = 2 if self.family.structure.diagonal else 2 * rows.Z.shape[1]
        if compressed and kinds.min() == 0 and len(groups[0].y) > self.n_classes * each_class:
            groups[0] = Rows(*compress(accumulate(self.family.structure, *groups[0], self.n_classes)))
        return groups

    def compressed(self, statistics: ByBlock) -> Rows | None:
        (moments,) = statistics.blocks
        return Rows(*compress(moments)) if is_complete(moments, statistics.pi) else None

    def stand_in(self, rows: Batches, compressed: Rows | None) -> Rows:
        if self.family.structure.diagonal:
            return super().stand_in(rows, compressed)
        if compressed is not None:
            return compressed
        centre, scale = self.family.centre_and_scale
        pooled = moments_of(TIED, rows.columns(self.kept).unlabelled(), 1, fill=centre[None])
        return Rows(*compress(standardised(pooled, np.arange(len(centre)), centre, scale)))

    def exact_errors(self, params: Params, statistics: ByBlock, schema: Schema) -> Params:
        errors = super().exact_errors(params, statistics, schema)
        if len(redundant := self.family.units.redundant):
            # Errors do not add as values do, and these entries are no parameters of their own.
            errors["mu"][:, redundant] = np.nan
            errors["Sigma"][..., redundant] = errors["Sigma"][..., redundant, :] = np.nan
        return errors

    def boundary(self, params: Params, i: int, j: int) -> Boundary:
        return between_normals(self.family.structure, params, self.family.units, i, j)

    def is_linear(self, result: Result) -> bool:
        return self.family.structure.shared and result.is_point and self.n_classes > 1

    def as_logistic(self, params: Params) -> tuple[LogisticModel, Params]:
        """The logistic regression with the same probabilities. The classes must share their covariance."""
        mu, units = params["mu"], self.family.units
        coef = mu / params["var"] if "var" in params else np.linalg.solve(params["Sigma"], mu.T).T
        intercept = np.log(np.maximum(params["pi"], np.finfo(float).tiny)) - (coef * mu).sum(1) / 2
        theta = np.column_stack([coef, intercept])
        theta = theta[1:] - theta[:1] if self.n_classes == 2 else theta - theta.mean(0)
        model = LogisticModel(self.n_classes, units, Ridge.of(FLAT, units, True), fit_intercept=True)
        return model, {"coef": theta[:, :-1], "intercept": theta[:, -1]}

    def _shortcut(self, result: Result, finish: Finish, shift: Shift, X: Matrix) -> Scorer | None:
        """Cancelling the shared quadratic by hand is faster, and exact however far out a row lies."""
        if not self.is_linear(result):
            return None
        model, params = self.as_logistic(result.params | {"pi": result.params["pi"] * np.exp(shift)})
        return model.scorer(params, finish, X)


@dataclass(frozen=True, eq=False)
class MixtureModel(NormalModel):
    kind, owners, may_end_on_boundary = "mixture", "component", True

    @property
    def likelihood_of(self) -> str:
        return "x"

    @property
    def form(self) -> str:
        return self.kind

    def in_order(self, result: Result) -> Result:
        """Components sorted by their means, first column first, so that equal optima give equal models."""
        order = np.lexsort(result.params["mu"].round(5).T[::-1])
        draws = result.draws and self._permuted(
            result.draws, np.broadcast_to(order, result.draws["pi"].shape)
        )
        return replace(result, params=self._permuted(result.params, order), draws=draws)

    def relabelled(self, draws: Params, reference: Params) -> Params:
        """Match each draw's components to the reference's, by the symmetric KL divergence of marginals."""
        (mu, var), (mus, variances) = self._marginals(reference), self._marginals(draws)
        order = np.empty(draws["pi"].shape, int)
        for draw in np.ndindex(order.shape[:2]):
            gap = (mu[:, None] - mus[draw]) ** 2
            cost = (var[:, None] + gap) / variances[draw] + (variances[draw] + gap) / var[:, None]
            order[draw] = linear_sum_assignment(cost.sum(-1))[1]
        return self._permuted(draws, order)

    def _marginals(self, params: Params) -> tuple[np.ndarray, np.ndarray]:
        var = params["var"] if "var" in params else params["Sigma"].diagonal(0, -2, -1)
        return params["mu"], np.broadcast_to(
            var[..., None, :] if self.family.shared else var, params["mu"].shape
        )

    def _permuted(self, params: Params, order: np.ndarray) -> Params:
        def take(value: np.ndarray) -> np.ndarray:
            along = order.reshape(order.shape + (1,) * (value.ndim - order.ndim))
            return np.take_along_axis(value, along, order.ndim - 1)

        return {name: value if name in self.family.shared else take(value) for name, value in params.items()}
