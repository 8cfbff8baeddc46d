"""Fitting to rows that come in batches, as from a large file, in constant memory."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from gencls.data.labels import check_classes
from gencls.families.survey import NotStreamableError
from gencls.fitted.fit import Fitted
from gencls.fitting import stream
from gencls.fitting.fit import fit_dataset, name_of
from gencls.fitting.generative import GenerativeRecipe
from gencls.fitting.plan import Recipe
from gencls.fitting.routes.route import route_of
from gencls.priors import Gaussian

Source = Callable[[], Iterable[tuple[Any, Any, Any]]]
"""It yields (X, y, sample_weight), afresh on every call."""


def fit_twice_read(recipe: Recipe, batches: Source) -> Fitted:
    """For their classes and levels, and then into a temporary file."""
    started = time.perf_counter()
    names: list[str | None] = []

    def named() -> Iterable[tuple[Any, Any, Any]]:
        for batch in batches():
            names[:] = [name_of(batch[1])]
            yield batch

    data = recipe.intake.in_batches(named)
    return fit_dataset(recipe, data, names[0], started)


def fit_streamed(recipe: GenerativeRecipe, batches: Source) -> Fitted:
    """Read once, if the totals turn out to be enough."""
    solver = recipe.goal.solver
    # An optimiser should read the real rows, and standard errors under a Gaussian prior may need them.
    if not (solver and route_of(solver).is_generic) and not isinstance(recipe.goal.prior, Gaussian):
        with suppress(NotStreamableError):
            return _in_one_pass(recipe, batches)
    return fit_twice_read(recipe, batches)


def _in_one_pass(recipe: GenerativeRecipe, batches: Source) -> Fitted:
    state, first_row = None, 0
    for batch in batches():
        state = stream.learn(recipe, state, batch, first_row=first_row)
        first_row += len(batch[0])
    if state is None:
        raise ValueError("There is no row with any weight, so there is nothing to fit.")
    check_classes(state.classes, state.ledger.census.size)
    state.schema.refuse_identifiers(state.ledger.census.size)
    return state.fitted
