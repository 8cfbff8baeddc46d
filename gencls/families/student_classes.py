"""Student-t classes on all columns, under any covariance structure."""

from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from numpyro.distributions.transforms import Transform

from gencls.analytic.moments import Moments
from gencls.analytic.student import Student
from gencls.data.dataset import Dataset
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.data.winsorised import some_rows, winsorised
from gencls.families.covariance import Covariance
from gencls.families.family import Axes, Rows
from gencls.families.normal import Normal
from gencls.families.normal_survey import survey_normal
from gencls.families.records import Shapes, require
from gencls.families.survey import Survey
from gencls.hyperparameters import NormalInverseWishart, Penalty
from gencls.result import Params
from gencls.tails import FEWEST_DF, Tails

FARTHEST_TRUSTED = 25.0  # A row's mean square, in working units.


@dataclass(frozen=True, eq=False)
class StudentClasses(Normal):
    tails: Tails = field(kw_only=True)

    @classmethod
    def of(cls, data: Dataset, covariance: Covariance, tails: Tails, drop_redundant: bool) -> Survey[Self]:
        def rescaled(units: Units) -> Units:
            return covariance.rescaled(winsorised(units, some_rows(data.batches, data.census.rows.sum())))

        make = partial(cls, covariance=covariance, owners=(len(data.classes),), tails=tails)
        columns = np.arange(len(data.schema.kinds))
        survey = survey_normal(make, covariance.structure, drop_redundant, data, columns, None, rescaled)
        return survey._replace(totals=None)

    @property
    def twin(self) -> Student:
        width = len(self.units.kept)
        return Student(width, self.covariance.twin(width), self.tails)

    def shapes(self, n_classes: int) -> Shapes:
        return super().shapes(n_classes) | self.tails.shapes(n_classes)

    def in_units(self, units: Units) -> None:
        return None

    def coordinates(self, rows: Rows, prior: NormalInverseWishart | Penalty) -> dict[str, Transform]:
        farness = (np.nan_to_num(rows.Z) ** 2).mean(1) / FARTHEST_TRUSTED
        return super().coordinates(rows._replace(weight=rows.weight / np.maximum(farness, 1)), prior)

    def why_singular(
        self, found: Moments | Params, sizes: np.ndarray, owners: list[str], names: np.ndarray
    ) -> list[str]:
        if isinstance(found, Moments):  # One wild row can make a scatter look singular. EM will tell.
            return []
        reasons = super().why_singular(found, sizes, owners, names)
        but = " (but for any rows that a Student-t can write off as outliers)"
        return [reason if "row(s)" in reason else reason + but for reason in reasons]

    def publish(self, params: Params, schema: Schema) -> Params:
        return super().publish(params, schema) | {name: params[name] for name in self.tails.shapes(1)}

    def readable(self, params: Params, schema: Schema) -> Params:
        """The likelihood hardly tells one large df from another."""
        return dict(
            ("1 / df", 1 / value) if name == "df" else (name, value)
            for name, value in self.inside(params).items()
        )

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        return super().axes(schema, by_class) | {
            name: by_class if shape else {} for name, shape in self.tails.shapes(1).items()
        }

    def check_estimate(self, params: Params) -> None:
        super().check_estimate(params)
        require(np.all(params.get("df", FEWEST_DF) >= FEWEST_DF), "its degrees of freedom are too few")
