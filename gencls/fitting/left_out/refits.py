"""Leave-one-out for any model: by its statistics where they can answer, and else by fitting it again."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gencls.checks import listing
from gencls.data.dataset import Table
from gencls.data.labels import class_codes, places_among, read_labels, read_weights
from gencls.exceptions import DegenerateFitWarning, warn
from gencls.fitted.fit import Fitted
from gencls.fitted.scoring import log_probabilities
from gencls.fitting.fit import fit
from gencls.fitting.left_out.exact import from_statistics, has_formula
from gencls.fitting.plan import Recipe
from gencls.hearing import hearing
from gencls.messages import message_of, say


@dataclass(frozen=True, eq=False)
class LeftOut:
    """A fit to all rows, and the `log_proba` (n, K) of each row without it, which is NaN until it is found.

    Attributes:
        table: X, as the fit reads it. `codes` are y among the fit's classes, or −1.
        taken: How much of each row's `weight` is left out.
        troubles: What went wrong without each row: a warning, or an error if there is no answer.
    """

    recipe: Recipe
    fitted: Fitted
    X: Any
    y: Any
    table: Table
    codes: np.ndarray
    weight: np.ndarray
    taken: np.ndarray
    log_proba: np.ndarray
    troubles: dict[int, Exception] = field(default_factory=dict)

    @classmethod
    def of(cls, recipe: Recipe, X: Any, y: Any, sample_weight: Any, most_taken: float = np.inf) -> Self:
        return cls.around(fit(recipe, X, y, sample_weight), recipe, X, y, sample_weight, most_taken)

    @classmethod
    def around(
        cls, fitted: Fitted, recipe: Recipe, X: Any, y: Any, sample_weight: Any, most_taken: float = np.inf
    ) -> Self:
        """With every row that needs no refit already answered."""
        with hearing():  # The fit has said all that there is to say about the rows.
            table = fitted.read(X)
            n = table.X.shape[0]
            codes, weight = class_codes(read_labels(y, n), fitted.classes), read_weights(sample_weight, n)
        taken, log_proba = np.minimum(weight, most_taken), np.full((n, len(fitted.classes)), np.nan)
        if has_formula(fitted):
            used = np.flatnonzero(weight)
            rows = table.take(used), codes[used], weight[used], taken[used]
            log_proba[used] = from_statistics(fitted, *rows)
        return cls(recipe, fitted, X, y, table, codes, weight, taken, log_proba)

    @property
    def unanswered(self) -> np.ndarray:
        return np.flatnonzero(np.isnan(self.log_proba[:, 0]))

    def refit(self, groups: Iterable[np.ndarray]) -> None:
        """Answer for each group of rows, by one fit without them."""
        for rows in groups:
            weight = np.array(self.weight)
            weight[rows] -= self.taken[rows]
            with hearing() as heard:
                try:
                    fitted = (
                        fit(self.recipe, self.X, self.y, weight) if self.taken[rows].any() else self.fitted
                    )
                    found = fitted.scores(self.X, log_probabilities, rows)
                except ValueError as error:
                    self.troubles.update(dict.fromkeys(rows.tolist(), error))
                    continue
            self.log_proba[rows] = -np.inf
            self.log_proba[np.ix_(rows, places_among(fitted.classes, self.fitted.classes))] = found
            if trouble := self._trouble(fitted, heard):
                self.troubles.update(dict.fromkeys(rows.tolist(), trouble))

    def _trouble(self, fitted: Fitted, heard: list[Warning]) -> Warning | None:
        if len(lost := self.fitted.classes[places_among(self.fitted.classes, fitted.classes) < 0]):
            return DegenerateFitWarning(f"Class {listing(lost)} has no row left, so its probability is 0.")
        return next(
            (one for one in heard if isinstance(one, DegenerateFitWarning | ConvergenceWarning)), None
        )

    def one_by_one(self) -> Self:
        self.refit(self.unanswered[:, None])
        return self

    def warn_of_troubles(self) -> None:
        """Once for each kind, with the rows that it befell."""
        outcomes: list[tuple[type[Exception], type[Warning], str]] = [
            (ValueError, DegenerateFitWarning, "leaves no fit that can score it, so its answer is NaN"),
            (DegenerateFitWarning, DegenerateFitWarning, "leaves no estimate"),
            (ConvergenceWarning, ConvergenceWarning, "gives a fit that did not converge"),
        ]
        for kind, category, outcome in outcomes:
            if rows := sorted(row for row, one in self.troubles.items() if isinstance(one, kind)):
                which = f"any one of rows {listing(rows, most=10)}" if rows[1:] else f"row {rows[0]}"
                cause = message_of(self.troubles[rows[0]])
                warn(say("Leaving out {} {}. Without row {}: {}", which, outcome, rows[0], cause), category)
