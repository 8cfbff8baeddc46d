"""Learning batch by batch: the totals add up, and the model is worked out from them when it is first used."""

import copy
import time
from collections.abc import Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from gencls.analytic.moments import is_complete
from gencls.compute.rows import add
from gencls.data.dataset import Census, Dataset, Table
from gencls.data.labels import places_among
from gencls.data.schema import Schema
from gencls.estimators.fit_generative import GenerativeFit
from gencls.estimators.fitted import Fitted
from gencls.estimators.goal import seed_from
from gencls.estimators.survey import Earlier, Ledger, NotStreamableError, Survey, regrouped
from gencls.priors import Conjugate
from gencls.solvers import EM, ClosedForm


@dataclass(frozen=True, eq=False)
class Stream:
    """An estimator's state after `partial_fit`. `estimator` is an unfitted copy, for its settings."""

    schema: Schema
    classes: np.ndarray
    target_name: str | None
    seed: int
    ledger: Ledger
    estimator: Any = None

    def settled_by(self, estimator: Any) -> Self:
        settings = copy.copy(estimator)
        vars(settings).pop("_state", None)
        return replace(self, estimator=settings)

    @property
    def shortage(self) -> str | None:
        """Why the rows so far are too few for any model."""
        if len(self.classes) < 2:
            return "rows of fewer than two classes"
        given = self.estimator.class_prior
        n_wanted = max(len(given), len(self.classes)) if isinstance(given, Sized) else 0
        if np.count_nonzero(self.ledger.census.counts) < n_wanted:
            return "no rows of some class in class_prior"
        return (
            None if any(survey.found for survey in self.ledger.surveys.values()) else "no column that varies"
        )

    @cached_property
    def fitted(self) -> Fitted:
        if self.shortage:
            raise NotFittedError(
                f"This {type(self.estimator).__name__} has so far seen {self.shortage}. "
                "Give partial_fit more rows."
            )
        started = time.perf_counter()
        data, goal = Dataset(self.schema, self.classes, self.ledger.census, None), self.estimator._goal()
        plan = GenerativeFit(data, self.ledger.surveys, goal, self.seed)
        return self.estimator._finish(
            data, goal, self.seed, self.target_name, started, self.estimator._run(plan)
        )


def learn(
    estimator: Any,
    state: Stream | Fitted | None,
    batch: tuple[Any, Any, Any],
    target_name: str | None,
    classes: Any = None,
    first_row: int = 0,
) -> Any:
    """The state after one more batch of (X, y, sample_weight). Nothing else is changed."""
    goal, earlier = estimator._goal(), {}
    before = None if state is None else Dataset(state.schema, state.classes, _ledger(state).census, None)
    data = estimator._intake().following(before, *batch, classes, first_row)
    if data.census.is_labelled and len(data.classes) == 0:  # No row so far has had any weight.
        return state
    if not data.census.is_labelled:
        raise NotStreamableError(
            "partial_fit cannot learn exactly from unlabelled rows, since what they say depends on all the "
            "other rows. Leave them out, or use fit, which also takes a memory-mapped array."
        )
    if state is not None:
        places = places_among(data.classes, state.classes)
        earlier = {name: Earlier(one, state.schema, places) for name, one in _ledger(state).surveys.items()}
        so_far = Census(*(regrouped(part, np.append(places, -1)) for part in _ledger(state).census))
        data = replace(data, census=add(so_far, data.census))
        _refuse_other_families(state.schema, _ledger(state).surveys, estimator._families(data.schema))
    surveys = estimator._survey(data, goal, earlier)
    if any(survey.totals is None for survey in surveys.values()):
        raise _first_hole(data)
    seed = seed_from(estimator.random_state)
    _refuse_solver_that_needs_rows(GenerativeFit(data, surveys, goal, seed))
    name = target_name if state is None else state.target_name
    return Stream(data.schema, data.classes, name, seed, Ledger(data.census, surveys)).settled_by(estimator)


def _ledger(state: Stream | Fitted) -> Ledger:
    if state.ledger is None:
        raise NotStreamableError(
            "This model was fitted with missing labels, or missing cells under a full covariance, so "
            "further rows cannot be added to it exactly. Use fit on all rows, or start from a clone."
        )
    return state.ledger


def _refuse_other_families(schema: Schema, surveys: dict[str, Survey], families: np.ndarray) -> None:
    for name, survey in surveys.items():
        for j in np.setdiff1d(survey.columns[families[survey.columns] != name], schema.unseen):
            raise ValueError(
                f"Column {schema.title(j)} has so far been {name!r}, and cannot now become "
                f"{str(families[j])!r}. Use fit, or start from a clone."
            )


def _first_hole(data: Dataset) -> NotStreamableError:
    assert data.full is not None
    row, column, _ = next(filter(None, (Table(batch.X, data.schema).find(np.isnan) for batch in data.full)))
    return NotStreamableError.for_holes(
        data.schema.column_title(data.schema.full_columns[column][0]), f"row {row}"
    )


def _refuse_solver_that_needs_rows(plan: GenerativeFit) -> None:
    solver = plan.choose_solver()
    is_complete_and_normal = set(plan.surveys) == {"gaussian"} and all(
        is_complete(one.statistics, plan.data.census.counts) for one in plan.found
    )
    if not isinstance(solver, ClosedForm) and (isinstance(solver, EM) or not is_complete_and_normal):
        other_prior = plan.goal.method == "bayes" and not isinstance(plan.goal.prior, Conjugate)
        raise NotStreamableError(
            f"partial_fit keeps no rows, and {type(solver).__name__} needs them here. "
            f"Use {'the default prior and ' * other_prior}solver='auto', or use fit."
        )
