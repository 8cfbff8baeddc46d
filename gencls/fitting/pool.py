"""Planning a pool's fit: its members' fits, and what each says of the rows that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gencls.analytic.left_out import LEAST_LEFT
from gencls.compute.batches import Place
from gencls.data.cells import Cells
from gencls.data.dataset import Dataset
from gencls.data.intake import Intake
from gencls.data.labels import class_codes, read_labels, read_weights
from gencls.exceptions import warn
from gencls.families.family import Rows
from gencls.fitted.fit import Fitted
from gencls.fitted.pool import Member, PoolFit, PoolModel, side_by_side
from gencls.fitting.left_out.quick import left_out_quickly
from gencls.fitting.left_out.refits import LeftOut
from gencls.fitting.plan import Need, Plan, Recipe
from gencls.hearing import hearing
from gencls.messages import message_of, say


class Entrant(NamedTuple):
    """A member before its fit. With `labelled_only`, it is not shown the rows that have no label."""

    estimator: Any
    recipe: Recipe
    labelled_only: bool = False


@dataclass(frozen=True, eq=False)
class PoolData(Dataset):
    """With X, y and the weights as they were given, since each member reads them in its own way."""

    given: tuple[Any, Any, Any]
    heard: set[str]
    """The warnings that reading them gave."""


class PoolIntake(Intake):
    def whole(self, X: Any, y: Any, sample_weight: Any) -> PoolData:
        with hearing() as heard:
            data = super().whole(X, y, sample_weight)
        for warning in heard:
            warn(message_of(warning), type(warning))
        if data.batches.place is Place.PROCESSES:
            raise ValueError("A Pool needs all rows in one process, but they are spread over several.")
        given = X, y, sample_weight
        return PoolData(data.schema, data.classes, data.census, data.full, given, set(map(str, heard)))


@dataclass(frozen=True, eq=False)
class PoolRecipe(Recipe):
    """`given` are the recipes that do not depend on the data, and `choose` names all the members."""

    given: tuple[Recipe, ...]
    choose: Callable[[Dataset], dict[str, Entrant]]

    @property
    def intake(self) -> Intake:
        return PoolIntake(self.owner, self.column_kinds, dummies=False, takes_unlabelled=bool(self.given))

    def column_kinds(self, cells: Cells) -> dict[int, str]:
        return {j: kind for recipe in self.given for j, kind in recipe.intake.column_kinds(cells).items()}

    def plan(self, data: Dataset, seed: int) -> "PoolPlan":
        return PoolPlan(self, data, seed)


class PoolPlan(Plan[PoolModel]):
    recipe: PoolRecipe
    data: PoolData
    situation = "a pool"

    @property
    def needs_short_leaps(self) -> bool:
        return True  # A weight is sampled as a logarithm, whose curvature grows away from zero.

    def lacks(self, need: Need) -> str | None:
        return None if need is Need.POOL else super().lacks(need)

    @cached_property
    def _entrants(self) -> dict[str, Entrant]:
        return self.recipe.choose(self.data)

    @cached_property
    def model(self) -> PoolModel:
        counts = self.data.census.counts
        return PoolModel(len(counts), tuple(self._entrants), counts / counts.sum())

    @cached_property
    def _labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The class code and the weight of every row that was given."""
        _, y, sample_weight = self.data.given
        with hearing():
            labels = read_labels(y, len(y) if hasattr(y, "__len__") else len(np.asarray(y)))
        return class_codes(labels, self.data.classes), read_weights(sample_weight, len(labels))

    @cached_property
    def _most_taken(self) -> float:
        """Whole weights count copies, of which one is left out. Under any others the whole row is."""
        return np.inf if (self._labels[1] % 1).any() else 1.0

    @cached_property
    def _scored(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that judge the members, and the class shares without each. A class's only row cannot."""
        (codes, weight), counts = self._labels, self.data.census.counts
        taken = np.minimum(weight, self._most_taken)
        rows = np.flatnonzero(
            (codes >= 0) & (weight > 0) & (counts[codes] - taken > LEAST_LEFT * counts[codes])
        )
        if len(rows) == 0:
            raise ValueError("Every class has a single row, so a Pool has none to leave out and weigh by.")
        left = counts - taken[rows, None] * (codes[rows, None] == np.arange(len(counts)))
        return rows, left / left.sum(1, keepdims=True)

    @cached_property
    def _left_out(self) -> list[LeftOut]:
        return [self._fit_member(name, entrant) for name, entrant in self._entrants.items()]

    def _fit_member(self, name: str, entrant: Entrant) -> LeftOut:
        (X, y, sample_weight), (codes, weight), (rows, _) = self.data.given, self._labels, self._scored
        if entrant.labelled_only and (codes < 0).any():
            sample_weight = weight * (codes >= 0)
        with hearing() as heard:
            try:
                found = left_out_quickly(entrant.recipe, X, y, sample_weight, rows, self._most_taken)
            except ValueError as error:
                raise ValueError(
                    say("The pool's member {!r} cannot be fitted. {}", name, message_of(error))
                ) from None
        for warning in heard:
            if str(warning) not in self.data.heard:
                warn(say("In the pool's member {!r}: {}", name, message_of(warning)), type(warning))
        if len(failed := np.intersect1d(rows, found.unanswered)):
            template = (
                "The pool's member {!r} has no say on {} of {} rows, since a fit without them failed. {}"
            )
            warn(say(template, name, len(failed), len(rows), message_of(found.troubles[failed[0]])))
        return found

    @cached_property
    def rows(self) -> Rows:
        (codes, weight), (rows, shares) = self._labels, self._scored
        said = (found.log_proba[rows] for found in self._left_out)
        members = [np.where(np.isnan(one), np.log(shares), one) for one in said]
        return Rows(side_by_side(shares, members), codes[rows].astype(np.int32), np.array(weight[rows]))

    def keeping(self, fitted: Fitted[PoolModel]) -> PoolFit:
        pairs = zip(self._entrants.values(), self._left_out, strict=True)
        members = tuple(Member(entrant.estimator, found.fitted) for entrant, found in pairs)
        return PoolFit(**vars(super().keeping(fitted)), members=members)
