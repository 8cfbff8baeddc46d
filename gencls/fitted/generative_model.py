"""A generative program, paired with its analytic twin and its units. By itself it is naive Bayes."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import ClassVar, Self

import jax
import numpy as np
from jax.tree_util import Partial
from numpyro.distributions.transforms import Transform

from gencls.analytic.em_step import memberships, row_groups
from gencls.analytic.family import Exact
from gencls.analytic.generative import ByBlock, Twin
from gencls.compute.batches import Batch, Batches
from gencls.compute.matrix import Matrix, missing_per_row, pieces, select
from gencls.compute.precision import compiled
from gencls.data.cells import FLAG
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.families.family import FAMILIES, Axes, Family, Rows
from gencls.families.records import Record, Shapes, defined, prior_record, read_prior, require
from gencls.fitted import generative_scores
from gencls.fitted.model import HOLES, Simulable
from gencls.fitted.scoring import Finish, Scorer, Shift, Standardiser
from gencls.hyperparameters import Dirichlet, Flat, GenerativePrior, Penalty
from gencls.inference.predictive import simulate
from gencls.inference.problem import Problem, Term
from gencls.models.naive_bayes import naive_bayes
from gencls.models.program import Program
from gencls.result import Params, Result


@dataclass(frozen=True, eq=False)
class GenerativeModel(Simulable):
    families: tuple[Family, ...]
    prior: GenerativePrior
    constants: np.ndarray
    """A value for each column, used for those that no family covers because they never varied."""
    missing_labels: bool
    missing_cells: bool

    kind: ClassVar[str] = "naive_bayes"
    owners: ClassVar[str] = "class"
    may_end_on_boundary: ClassVar[bool] = True

    @cached_property
    def twin(self) -> Twin:
        return Twin(self.n_classes, tuple(family.twin for family in self.families))

    @property
    def n_parameters(self) -> int:
        return self.twin.n_parameters

    @property
    def likelihood_of(self) -> str:
        return "xy"

    @property
    def shapes(self) -> Shapes:
        of_families = (family.shapes(self.n_classes).items() for family in self.families)
        return {"pi": (self.n_classes,)} | {name: shape for one in of_families for name, shape in one}

    @property
    def has_ridge(self) -> bool:
        return any(isinstance(prior, Penalty) and prior.ridge is not None for prior in self.prior.blocks)

    # Units.

    @cached_property
    def spans(self) -> list[slice]:
        """Where each family lies in a standardised row."""
        widths = [len(family.kept) for family in self.families]
        return [slice(end - width, end) for width, end in zip(widths, accumulate(widths), strict=True)]

    @cached_property
    def kept(self) -> np.ndarray:
        return np.concatenate([family.kept for family in self.families])

    @cached_property
    def standardiser(self) -> Standardiser:
        centres, scales = zip(*(family.centre_and_scale for family in self.families), strict=True)
        return Standardiser.of(
            len(self.constants), self.kept, np.concatenate(centres), np.concatenate(scales)
        )

    def log_jacobian(self, Z: Matrix) -> np.ndarray:
        log_scales = np.log(np.concatenate([family.centre_and_scale[1] for family in self.families]))
        if not log_scales.any():
            return np.zeros(Z.shape[0])
        return np.concatenate([-(~np.isnan(values) @ log_scales) for _, values in pieces(Z)])

    def restore(self, Z: np.ndarray) -> np.ndarray:
        X = np.tile(self.constants, (len(Z), 1))
        for family, span in zip(self.families, self.spans, strict=True):
            X[:, family.columns] = family.restore(Z[:, span])
        return X

    def publish(self, params: Params, schema: Schema) -> Params:
        of_families = (family.publish(params, schema).items() for family in self.families)
        return {"pi": params["pi"]} | {name: value for one in of_families for name, value in one}

    def readable(self, params: Params, schema: Schema) -> Params:
        of_families = (family.readable(params, schema).items() for family in self.families)
        return {"pi": params["pi"]} | {name: value for one in of_families for name, value in one}

    def axes(self, schema: Schema, classes: list[str]) -> dict[str, Axes]:
        of_families = (family.axes(schema, {self.owners: classes}).items() for family in self.families)
        return {"pi": {self.owners: classes}} | {name: axes for one in of_families for name, axes in one}

    # The program.

    def working_program(self) -> Program:
        densities = tuple(family.density for family in self.families)
        return Program(naive_bayes, self.prior, (("n_classes", self.n_classes), ("families", densities)))

    def program(self) -> Program:
        pairs = zip(self.families, self.prior.blocks, strict=True)
        return replace(
            self.working_program(),
            prior=self.prior._replace(blocks=tuple(family.prior_in_data_units(one) for family, one in pairs)),
            columns=None if self.standardiser.kept is None else tuple(self.kept.tolist()),
            missing_labels=self.missing_labels,
            missing_cells=self.missing_cells,
        )

    def term(self, rows: Rows) -> Term:
        labels, cells = bool((rows.y < 0).any()), self._sums_out_cells(rows)
        return Term(replace(self.working_program(), missing_labels=labels, missing_cells=cells), *rows)

    def _sums_out_cells(self, rows: Rows) -> bool:
        return False  # Independent columns just skip them.

    def kinds(self, batch: Batch) -> np.ndarray:
        if not self.missing_cells:
            return super().kinds(batch)
        return super().kinds(batch) + HOLES * (missing_per_row(select(batch.X, columns=self.kept)) > 0)

    def problem(self, rows: Rows, method: str) -> Problem:
        coordinates: dict[str, Transform] = {}
        for family, span, prior in zip(self.families, self.spans, self.prior.blocks, strict=True):
            its_coordinates = family.coordinates if method == "bayes" else family.coordinates_of_mode
            coordinates |= its_coordinates(rows._replace(Z=rows.Z[:, span]), prior)
        unpadded = map(self.term, self._by_gaps(rows, compressed=method == "bayes"))
        # Each row with holes factorises a matrix, so padding costs more there.
        terms = tuple(term.padded(16) if term.program.missing_cells else term.padded() for term in unpadded)
        method = "map" if method == "mle" and self.has_ridge else method
        return Problem.of(terms, method, coordinates, may_end_on_boundary=self.may_end_on_boundary)

    def _by_gaps(self, rows: Rows, compressed: bool) -> list[Rows]:
        """With `compressed`, complete labelled rows may be swapped for a few with the same likelihood."""
        return [rows]

    def stand_in(self, rows: Batches, compressed: Rows | None) -> Rows:
        """A few rows from which the coordinates come out as from all. Independent columns need none."""
        row = np.concatenate([one.possible_row for one in self.families])
        return Rows(row[None], np.zeros(1, np.int32), np.ones(1))

    def inside(self, params: Params) -> Params:
        """Nudged off the boundary, so that an unconstrained point maps to them."""
        of_families = (family.inside(params).items() for family in self.families)
        return {"pi": np.maximum(params["pi"], 1e-6)} | {
            name: value for one in of_families for name, value in one
        }

    # The twin.

    def analytic_density(self, rows: Rows) -> Partial | None:
        if not all(isinstance(one, Exact) for one in self.twin.families):
            return None
        groups = row_groups(self.twin, Batches.of([Batch(*rows)]), np.arange(rows.Z.shape[1]))
        padded = [(twin, Rows(*self.term(Rows(*group.local_rows())).padded()[1:])) for twin, group in groups]
        return Partial(_log_posterior, padded, self.prior, self.generative_weight)

    def draw_exactly(self, posterior: ByBlock, n: int, rng: np.random.RandomState) -> Params:
        return self.twin.draw(posterior, n, rng)

    @property
    def has_exact_errors(self) -> bool:
        return isinstance(self.prior.pi, Flat | Dirichlet)

    def exact_errors(self, params: Params, statistics: ByBlock, schema: Schema) -> Params:
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = self.twin.standard_errors(params, statistics, self.prior)
        changes = self.publish_changes({name: value[None] for name, value in errors.items()}, schema)
        return {name: value[0] for name, value in changes.items()}

    # Rows.

    def scores(
        self, table: Table, result: Result, finish: Finish, *, average: bool = False, shift: Shift = 0.0
    ) -> np.ndarray:
        scorer = generative_scores.scorer(self.twin, self.standardiser, result, Twin.log_score, table.X)
        scorer = replace(scorer, finish=finish, shift=shift, marginal_weight=self.marginal_weight(average))
        fast = self._shortcut(result, finish, shift, table.X) or scorer
        return generative_scores.skipping_holes(self.families, table, scorer, fast)

    def _shortcut(self, result: Result, finish: Finish, shift: Shift, X: Matrix) -> Scorer | None:
        """A faster way to score complete rows, if there is one."""
        return None

    def log_joint(self, table: Table, result: Result, shift: Shift = 0.0) -> np.ndarray:
        """log p(x, y = k) in the data's units."""
        scorer = replace(
            generative_scores.scorer(self.twin, self.standardiser, result, Twin.log_joint, table.X),
            shift=shift,
        )
        joint = generative_scores.skipping_holes(self.families, table, scorer, scorer)
        return joint + self.log_jacobian(select(table.X, columns=self.kept))[:, None]

    def completed(self, table: Table, result: Result, shift: Shift) -> np.ndarray:
        """Standardised rows with each hole at its conditional mean, or at its most probable level."""
        scorer = generative_scores.scorer(self.twin, self.standardiser, result, Twin.log_score)
        return generative_scores.completed(self.families, table, replace(scorer, shift=shift))

    def class_probabilities(self, draws: Params) -> np.ndarray:
        return draws["pi"]

    def simulate(
        self, draws: Params, which: np.ndarray, y: np.ndarray, schema: Schema, rng: np.random.RandomState
    ) -> Matrix:
        own = [family.simulate(draws, which, y, rng) for family in self.families]
        if schema.container == "sparse":
            return own[0]
        X = np.tile(self.constants, (len(y), 1))
        if rest := [index for index, rows in enumerate(own) if rows is None]:
            prior = self.prior._replace(blocks=tuple(self.prior.blocks[index] for index in rest))
            others = replace(self, families=tuple(self.families[index] for index in rest), prior=prior)
            X = others.restore(simulate(others.working_program(), draws, which, y, rng.randint(2**31)))
        mean = {name: value.mean(0) for name, value in draws.items()}
        for family, rows in zip(self.families, own, strict=True):
            drawn = X[:, family.columns] if rows is None else rows.toarray()
            X[:, family.columns] = family.with_levels(drawn, y, mean, schema, rng)
        return X

    def discrete_features(self, schema: Schema) -> np.ndarray:
        discrete = self.constants == self.constants.round()
        for family in self.families:
            discrete[family.columns] = family.is_discrete
        flags = [span.start for span, kind in zip(schema.spans, schema.kinds, strict=True) if kind == FLAG]
        discrete[flags] = np.isfinite(self.constants[flags])
        return discrete

    # Saving.

    def record(self) -> Record:
        return {
            "constants": self.constants,
            "missing_labels": self.missing_labels,
            "missing_cells": self.missing_cells,
            "pi_prior": prior_record(self.prior.pi),
            "families": [
                {"family": family.name, "columns": family.columns, "prior": prior_record(prior)}
                | family.record()
                for family, prior in zip(self.families, self.prior.blocks, strict=True)
            ],
        }

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        families, priors = [], []
        for one in record["families"]:
            kind = defined(one["family"], FAMILIES, "family")
            families.append(kind.from_record(one["columns"], one, schema))
            priors.append(read_prior(one["prior"], kind.prior_type))
        used = np.concatenate([family.columns for family in families])
        is_within = len(np.intersect1d(used, np.arange(schema.width))) == len(used)
        require(is_within and len(record["constants"]) == schema.width, "its families are not of its columns")
        prior = GenerativePrior(read_prior(record["pi_prior"], Dirichlet), tuple(priors))
        missing = record["missing_labels"], record["missing_cells"]
        return cls(n_classes, tuple(families), prior, record["constants"], *missing)

    def read_exact(self, statistics: Record | None, posterior: Record | None) -> tuple[ByBlock | None, ...]:
        def read(record: Record | None, type_name: str) -> ByBlock | None:
            if record is None:
                return None
            pairs = zip(self.families, record["families"], strict=True)
            return ByBlock(record["pi"], tuple(getattr(family, type_name)(**one) for family, one in pairs))

        return read(statistics, "statistics_type"), read(posterior, "posterior_type")

    def check_saved(self, result: Result, statistics: ByBlock | None) -> None:
        pi = result.params["pi"]
        require((pi >= 0).all() and np.isclose(pi.sum(), 1), "its class probabilities do not sum to 1")
        for family in self.families:
            family.check_estimate(result.params)
        if statistics is not None:
            require(statistics.pi.shape == pi.shape, "its statistics are not of its classes")
        if result.posterior is not None:
            require(statistics, "it has an exact posterior but no statistics")
            pairs = zip(
                *map(jax.tree.leaves, (result.posterior, _posterior(self.twin, statistics, self.prior))),
                strict=True,
            )
            is_same = all(
                saved.shape == implied.shape and np.allclose(saved, implied) for saved, implied in pairs
            )
            require(is_same, "its posterior does not follow from its prior and statistics")


_posterior = compiled(Twin.posterior)


def _log_posterior(
    groups: list[tuple[Twin, Rows]], prior: GenerativePrior, alpha: float, params: Params
) -> jax.Array:
    total = groups[0][0].log_prior(params, prior)
    for twin, (Z, y, weight) in groups:
        joint = twin.log_joint(twin.scorer(params), Z)
        total += weight @ (memberships(joint, y)[0] - (1 - alpha) * jax.nn.logsumexp(joint, 1))
    return total
