"""Learning batch by batch: the totals add up, and the model is worked out from them when it is first used."""

import time
from collections.abc import Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from gencls.checks import seed_from
from gencls.compute.rows import add
from gencls.data.dataset import Census, Dataset, Table
from gencls.data.labels import places_among
from gencls.data.schema import Schema
from gencls.families.survey import Earlier, NotStreamableError, regrouped
from gencls.fitted.fit import Fitted
from gencls.fitted.ledger import Ledger, Seen, Unfinished
from gencls.fitting.assignment import Surveys
from gencls.fitting.fit import carry_out, name_of
from gencls.fitting.generative import GenerativePlan, GenerativeRecipe
from gencls.fitting.routes.route import choose
from gencls.messages import Message, message_of, say


@dataclass(frozen=True, eq=False)
class Stream(Unfinished):
    """An estimator's state after `partial_fit`. One that was saved with too few rows has no `surveys`."""

    recipe: GenerativeRecipe
    surveys: Surveys

    @property
    def shortage(self) -> str | None:
        """Why the rows so far are too few for any model."""
        if len(self.classes) < 2:
            return "rows of fewer than two classes"
        given = self.recipe.class_prior
        n_wanted = max(len(given), len(self.classes)) if isinstance(given, Sized) else 0
        if np.count_nonzero(self.ledger.census.counts) < n_wanted:
            return "no rows of some class in class_prior"
        if not self.varies:
            return "no column that varies"
        return None if self.surveys else "no rows since it was saved unfinished"

    @cached_property
    def fitted(self) -> Fitted:
        if self.shortage:
            raise NotFittedError(
                f"This {self.recipe.owner} has so far seen {self.shortage}. Give partial_fit more rows."
            )
        data = Dataset(self.schema, self.classes, self.ledger.census, None)
        return carry_out(
            GenerativePlan(self.recipe, data, self.seed, self.surveys), self.target_name, time.perf_counter()
        )


def learn(
    recipe: GenerativeRecipe,
    state: Seen | None,
    batch: tuple[Any, Any, Any],
    classes: Any = None,
    first_row: int = 0,
) -> Stream | None:
    """The state after one more batch of (X, y, sample_weight); None while no row has had any weight."""
    before = None if state is None else Dataset(state.schema, state.classes, _ledger(state).census, None)
    data, earlier = recipe.intake.following(before, *batch, classes, first_row), {}
    if not data.census.is_labelled:
        raise NotStreamableError(
            "partial_fit cannot learn exactly from unlabelled rows, since what they say depends on all the "
            "other rows. Leave them out, or use fit, which also takes a memory-mapped array."
        )
    if len(data.classes) == 0:
        return None
    if state is not None:
        places, ledger = places_among(data.classes, state.classes), _ledger(state)
        earlier = {name: Earlier(*totals, state.schema, places) for name, totals in ledger.families.items()}
        so_far = Census(*(regrouped(part, np.append(places, -1)) for part in ledger.census))
        data = replace(data, census=add(so_far, data.census))
        _refuse_other_families(state.schema, ledger, recipe.assignment.names(data.schema))
    surveys, seed = (
        recipe.assignment.survey(data, earlier, recipe.goal.is_flat),
        seed_from(recipe.goal.random_state),
    )
    plan = GenerativePlan(recipe, replace(data, full=None), seed, surveys)
    if (totals := plan.ledger) is None:
        raise _why_no_totals(data, surveys)
    try:
        choose(plan)
    except ValueError as error:
        remedy = say(" Use fit, or the default prior and {solver}.", solver="auto")
        raise NotStreamableError(Message(message_of(error), remedy)) from None
    name = name_of(batch[1]) if state is None else state.target_name
    return Stream(data.schema, data.classes, name, seed, totals, bool(plan.found), recipe, surveys)


def _ledger(state: Seen) -> Ledger:
    if state.ledger is None:
        raise NotStreamableError(
            "This model was fitted with missing labels, or missing cells under a full covariance, or a "
            "family with no sufficient statistics, so further rows cannot be added to it exactly. "
            "Use fit on all rows, or start from a clone."
        )
    return state.ledger


def _refuse_other_families(schema: Schema, ledger: Ledger, families: np.ndarray) -> None:
    for name, (columns, _) in ledger.families.items():
        for j in np.setdiff1d(columns[families[columns] != name], schema.unseen):
            raise ValueError(
                f"Column {schema.title(j)} has so far been {name!r}, and cannot now become "
                f"{str(families[j])!r}. Use fit, or start from a clone."
            )


def _why_no_totals(data: Dataset, surveys: Surveys) -> NotStreamableError:
    assert data.full is not None
    name = next(name for name, survey in surveys.items() if survey.totals is None)
    holes = filter(None, (Table(batch.X, data.schema).find(np.isnan) for batch in data.full))
    if not data.schema.dummies:  # Its columns are independent, so a hole is no obstacle.
        return NotStreamableError(
            f"The family {name!r} has no sufficient statistics for partial_fit to add up. Use fit."
        )
    row, column, _ = next(holes)
    return NotStreamableError.for_holes(
        data.schema.column_title(data.schema.full_columns[column][0]), f"row {row}"
    )
