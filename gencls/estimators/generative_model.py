"""A generative program, paired with its analytic twin and its units."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate as running_total
from typing import Any

import numpy as np

from gencls.analytic.generative import ByBlock, Twin
from gencls.analytic.moments import accumulate, compress, is_complete
from gencls.analytic.structure import DIAGONAL, FULL, SHARED_DIAGONAL, SPHERICAL, TIED
from gencls.compute.batches import Batch
from gencls.compute.chunks import FEW_ROWS
from gencls.compute.matrix import Matrix, missing_per_row, pieces, select
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.estimators import generative_scores
from gencls.estimators.block import Block
from gencls.estimators.logistic_model import LogisticModel
from gencls.estimators.model import HOLES, NO_LABEL, Axes, Model, Rows
from gencls.estimators.normal_block import NormalBlock
from gencls.estimators.scoring import Finish, Standardiser
from gencls.hyperparameters import Flat, GenerativePrior, Penalty
from gencls.inference.problem import Problem, Term
from gencls.models.gaussian_nb import gaussian_nb
from gencls.models.lda import lda
from gencls.models.naive_bayes import naive_bayes
from gencls.models.program import Program
from gencls.models.qda import qda
from gencls.result import Params, Result

STORIES: dict[Any, tuple[Any, dict[str, Any]]] = {
    FULL: (qda, {}),
    TIED: (lda, {}),
    DIAGONAL: (gaussian_nb, {}),
    SHARED_DIAGONAL: (gaussian_nb, {"shared_variance": True}),
    SPHERICAL: (gaussian_nb, {}),  # Its prior is on one variance for all columns.
}


@dataclass(frozen=True, eq=False)
class GenerativeModel(Model):
    width: int
    """Columns in the numeric matrix."""
    blocks: tuple[Block, ...]
    prior: GenerativePrior
    constants: np.ndarray
    """A value for each column, used for those that no block covers because they never varied."""
    missing_labels: bool = False
    missing_cells: bool = False
    is_mixture: bool = False

    @cached_property
    def twin(self) -> Twin:
        return Twin(self.n_classes, tuple(block.twin for block in self.blocks))

    @property
    def n_parameters(self) -> int:
        return self.twin.n_parameters

    @property
    def likelihood_of(self) -> str:
        return "x" if self.is_mixture else "xy"

    @property
    def normal(self) -> NormalBlock | None:
        """The only block, if it is a normal one."""
        return self.blocks[0] if len(self.blocks) == 1 and isinstance(self.blocks[0], NormalBlock) else None

    @property
    def ridge(self) -> bool:
        return any(isinstance(prior, Penalty) and prior.ridge is not None for prior in self.prior.blocks)

    @cached_property
    def spans(self) -> list[slice]:
        """Where each block lies in a standardised row."""
        widths = [len(block.kept) for block in self.blocks]
        return [slice(end - width, end) for width, end in zip(widths, running_total(widths), strict=True)]

    @cached_property
    def kept(self) -> np.ndarray:
        return np.concatenate([block.kept for block in self.blocks])

    @cached_property
    def standardiser(self) -> Standardiser:
        centres, scales = zip(*(block.centre_and_scale for block in self.blocks), strict=True)
        return Standardiser.of(self.width, self.kept, np.concatenate(centres), np.concatenate(scales))

    @cached_property
    def log_scales(self) -> np.ndarray:
        return np.log(np.concatenate([block.centre_and_scale[1] for block in self.blocks]))

    def log_jacobian(self, Z: Matrix) -> Any:
        if not self.log_scales.any():
            return np.zeros(Z.shape[0])
        return np.concatenate([-(~np.isnan(values) @ self.log_scales) for _, values in pieces(Z)])

    def restore(self, Z: np.ndarray) -> np.ndarray:
        X = np.tile(self.constants, (len(Z), 1))
        for block, span in zip(self.blocks, self.spans, strict=True):
            X[:, block.columns] = block.restore(Z[:, span])
        return X

    def discrete_features(self, schema: Schema) -> np.ndarray:
        """Which columns hold whole numbers in a sample."""
        discrete = self.constants == self.constants.round()
        for block in self.blocks:
            discrete[block.columns] = block.is_discrete
        return discrete

    def class_probabilities(self, draws: Params) -> np.ndarray:
        return draws["pi"]

    def working_program(self, **missing: bool) -> Program:
        if self.normal is not None:
            story, settings = STORIES[self.normal.structure]
        else:
            story, settings = naive_bayes, {"families": tuple(block.density for block in self.blocks)}
        return Program(story, self.prior, (("n_classes", self.n_classes), *settings.items()), None, **missing)

    def program(self) -> Program:
        blocks = tuple(
            block.prior_in_data_units(prior)
            for block, prior in zip(self.blocks, self.prior.blocks, strict=True)
        )
        program = self.working_program(missing_labels=self.missing_labels, missing_cells=self.missing_cells)
        columns = None if self.standardiser.kept is None else tuple(self.kept.tolist())
        return replace(program, prior=self.prior._replace(blocks=blocks), columns=columns)

    @property
    def _sums_out_cells(self) -> bool:
        return self.normal is not None and not self.normal.structure.diagonal

    def term(self, rows: Rows) -> Term:
        holes = self._sums_out_cells and bool(np.isnan(rows.Z).any())
        return Term(self.working_program(missing_labels=bool((rows.y < 0).any()), missing_cells=holes), *rows)

    def kinds(self, batch: Batch) -> np.ndarray:
        if not self.missing_cells:
            return super().kinds(batch)
        return super().kinds(batch) + HOLES * (missing_per_row(select(batch.X, columns=self.kept)) > 0)

    def problem(self, rows: Rows, method: str) -> Problem:
        coordinates: dict[str, Any] = {}
        for block, span, prior in zip(self.blocks, self.spans, self.prior.blocks, strict=True):
            coordinates |= block.coordinates(rows._replace(Z=rows.Z[:, span]), prior)
        unpadded = map(self.term, self._by_gaps(rows, compressed=method == "bayes"))
        # Each row with holes factorises a matrix, so padding costs more there.
        terms = tuple(term.padded(16) if term.program.missing_cells else term.padded() for term in unpadded)
        method = "map" if method == "mle" and self.ridge else method
        return Problem.of(
            terms, method, coordinates, may_end_on_boundary=self.normal is None or self.is_mixture
        )

    def _by_gaps(self, rows: Rows, compressed: bool) -> list[Rows]:
        """With `compressed`, complete labelled rows are swapped for a few that have the same likelihood."""
        if self.normal is None:
            return [rows]
        kinds = np.where(np.isnan(rows.Z).any(1), HOLES, NO_LABEL * (rows.y < 0))
        groups = [Rows(*(part[kinds == kind] for part in rows)) for kind in np.unique(kinds)]
        each_class = 2 if self.normal.structure.diagonal else 2 * rows.Z.shape[1]
        if compressed and kinds.min() == 0 and len(groups[0].y) > self.n_classes * each_class:
            groups[0] = Rows(*compress(accumulate(self.normal.structure, *groups[0], self.n_classes)))
        return groups

    def compressed(self, statistics: ByBlock) -> Rows | None:
        """A few rows with these very statistics, if they are those of normal columns without holes."""
        is_possible = self.normal is not None and is_complete(statistics.blocks[0], statistics.pi)
        return Rows(*compress(statistics.blocks[0])) if is_possible else None

    def publish(self, params: Params, schema: Schema) -> Params:
        return {"pi": params["pi"]} | {
            name: value for block in self.blocks for name, value in block.publish(params, schema).items()
        }

    def axes(self, schema: Schema, classes: list[str]) -> dict[str, Axes]:
        by_class = {"component" if self.is_mixture else "class": classes}
        return {"pi": by_class} | {
            name: axes for block in self.blocks for name, axes in block.axes(schema, by_class).items()
        }

    def exact_standard_errors(self, params: Params, statistics: ByBlock, schema: Schema) -> Params:
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = self.twin.standard_errors(params, statistics, self.prior)
        errors = {
            name: value[0]
            for name, value in self.publish_changes(
                {name: value[None] for name, value in errors.items()}, schema
            ).items()
        }
        if self.normal is not None and len(redundant := self.normal.units.redundant):
            # Errors do not add as values do, and these entries are no parameters of their own.
            errors["mu"][:, redundant] = errors["Sigma"][..., redundant] = errors["Sigma"][
                ..., redundant, :
            ] = np.nan
        return errors

    def as_logistic(self, params: Params) -> tuple[LogisticModel, Params] | None:
        """The logistic regression with the same probabilities, if the classes share their covariance."""
        if self.normal is None or not self.normal.structure.shared or self.n_classes < 2:
            return None
        mu = params["mu"]
        coef = (
            mu / params["var"] if self.normal.structure.diagonal else np.linalg.solve(params["Sigma"], mu.T).T
        )
        intercept = np.log(np.maximum(params["pi"], np.finfo(float).tiny)) - (coef * mu).sum(1) / 2
        theta = np.column_stack([coef, intercept])
        theta = theta[1:] - theta[:1] if self.n_classes == 2 else theta - theta.mean(0)
        units = self.normal.units
        model = LogisticModel(
            self.n_classes, units, Flat(0.0, np.zeros(len(units.kept)), np.ones(len(units.kept)))
        )
        return model, {"coef": theta[:, :-1], "intercept": theta[:, -1]}

    def scores(
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Any = 0.0
    ) -> np.ndarray:
        is_point = result.draws is None and result.posterior is None
        linear = (
            self.as_logistic(result.params | {"pi": result.params["pi"] * np.exp(shift)})
            if is_point
            else None
        )
        for_few = table.X.shape[0] <= FEW_ROWS
        scorer = replace(
            generative_scores.scorer(self.twin, self.standardiser, result, Twin.log_score, for_few),
            finish=finish,
            shift=shift,
            normalise_each=average,
        )
        # Cancelling the shared quadratic by hand is faster, and exact however far out a row lies.
        fast = scorer if linear is None else linear[0].scorer(linear[1], finish)
        return generative_scores.skipping_holes(self.blocks, table, scorer, fast)

    def log_joint(self, table: Table, result: Result, shift: Any = 0.0) -> np.ndarray:
        """log p(x, y = k) in the data's units."""
        scorer = replace(
            generative_scores.scorer(self.twin, self.standardiser, result, Twin.log_joint), shift=shift
        )
        joint = generative_scores.skipping_holes(self.blocks, table, scorer, scorer)
        return joint + self.log_jacobian(select(table.X, columns=self.kept))[:, None]
