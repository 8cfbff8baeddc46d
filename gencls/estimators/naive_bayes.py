"""Naive Bayes with a family for each column."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gencls.analytic.structure import DIAGONAL
from gencls.checks import check_choice, listing
from gencls.data.cells import DURATION, FLAG, LEVELS, NUMBER, TIME, TIME_CONTENT, Cells
from gencls.data.intake import Intake
from gencls.data.schema import Schema
from gencls.estimators import discrete_survey
from gencls.estimators.generative import GenerativeClassifier
from gencls.estimators.goal import Goal, Prior
from gencls.estimators.normal_survey import survey_normal
from gencls.estimators.survey import Surveyor

FAMILIES: dict[str, Surveyor] = {
    "gaussian": partial(survey_normal, structure=DIAGONAL, drop_redundant=False),
    "categorical": discrete_survey.survey_categorical,
    "bernoulli": discrete_survey.survey_bernoulli,
    "poisson": discrete_survey.survey_poisson,
    "multinomial": discrete_survey.survey_multinomial,
}
USUAL_FAMILY = {
    NUMBER: "gaussian",
    TIME: "gaussian",
    DURATION: "gaussian",
    FLAG: "bernoulli",
    LEVELS: "categorical",
}


class NaiveBayes(GenerativeClassifier):
    """Naive Bayes on mixed columns: given the class they are independent, each in its own family.

    It takes the arguments of `LDA`, and `families`: a mapping from column name or position to `"gaussian"`,
    `"categorical"`, `"bernoulli"`, `"poisson"` or `"multinomial"`, or one of these for every column.
    By default numbers are Gaussian, booleans Bernoulli, text and categories categorical, and a sparse X
    multinomial. All multinomial columns form one block of counts.

    `params_` holds `pi` (K,), and for the families present: `mu` and `var` (K, Gaussian columns);
    `probs_<column>` (K, levels); and `p`, `rate` and `theta` (K, Bernoulli, Poisson and multinomial columns).
    """

    def __init__(
        self,
        *,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
        class_prior: Any = None,
        predictive: str = "joint",
        families: Mapping[Any, str] | str | None = None,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            solver=solver,
            random_state=random_state,
            class_prior=class_prior,
            predictive=predictive,
        )
        self.families = families

    def _chosen_families(self, names: tuple[Any, ...] | None, width: int) -> dict[int, str]:
        if not isinstance(self.families, Mapping | str | None):
            raise ValueError(
                f"families must map columns to family names, or be one name, but is {self.families!r}."
            )
        if isinstance(self.families, str):
            check_choice("families", self.families, FAMILIES)
            return dict.fromkeys(range(width), self.families)
        positions = {name: j for j, name in enumerate(names or ())}
        chosen: dict[int, str] = {}
        for column, family in (self.families or {}).items():
            check_choice(f"families[{column!r}]", family, FAMILIES)
            if column not in positions and not (isinstance(column, Integral) and 0 <= int(column) < width):
                raise ValueError(
                    f"families names column {column!r}, but X has {listing(names or range(width), most=10)}."
                )
            if chosen.setdefault(positions.get(column, column), family) != family:
                raise ValueError(f"families gives column {column!r} two families, by name and by position.")
        return chosen

    def _column_kinds(self, cells: Cells) -> dict[int, str]:
        chosen = self._chosen_families(cells.names, cells.values.shape[1])
        if cells.container == "sparse" and set(chosen.values()) - {"multinomial"}:
            raise TypeError("A sparse X is one multinomial block. For other families, use X.toarray().")
        kinds = {j: LEVELS for j, family in chosen.items() if family == "categorical"}
        for j, family in chosen.items():
            if (
                cells.is_frame
                and family not in ("categorical", "bernoulli")
                and cells.column(j).dtype.kind == "O"
            ):
                kinds[j] = TIME_CONTENT.get(pd.api.types.infer_dtype(cells.column(j)), NUMBER)
        return kinds

    def _intake(self) -> Intake:
        return replace(super()._intake(), dummies=False)

    def _families(self, schema: Schema) -> np.ndarray:
        if schema.container == "sparse":
            return np.full(schema.width, "multinomial")
        chosen = self._chosen_families(schema.names, schema.width)
        return np.array([chosen.get(j, USUAL_FAMILY[kind]) for j, kind in enumerate(schema.kinds)])

    def _surveyors(self, goal: Goal) -> dict[str, Surveyor]:
        return FAMILIES

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.families in (None, "multinomial")
        return tags
