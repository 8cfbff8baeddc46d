"""A generative model that is normal in every column: LDA, QDA and Gaussian naive Bayes."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpyro.distributions.transforms import Transform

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
        return replace(
            model, families=(cls._family_from(replace(model.family, owners=(n_classes,)), record),)
        )

    @classmethod
    def _family_from(cls, normal: Normal, record: Record) -> Normal:
        return normal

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
        compressed &= self.family.twin.has_statistics and self.generative_weight == 1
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

    @property
    def why_not_linear(self) -> str | None:
        if self.family.shared:
            return None
        return (
            "With a variance for each class the boundary is not linear. Use shared_variance=True, "
            "or boundary(i, j)."
        )

    def is_linear(self, result: Result) -> bool:
        return not self.why_not_linear and result.is_point and self.n_classes > 1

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
