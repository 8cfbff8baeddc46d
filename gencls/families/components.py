"""Classes that are each a mixture of normals on all columns."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from gencls.analytic import components, normal
from gencls.analytic.moments import Moments
from gencls.data.dataset import Dataset
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.families.covariance import Covariance
from gencls.families.family import Axes
from gencls.families.normal import Normal
from gencls.families.normal_survey import survey_normal
from gencls.families.records import Shapes, require
from gencls.families.survey import Survey
from gencls.hyperparameters import Penalty
from gencls.result import Params


@dataclass(frozen=True, eq=False)
class Components(Normal):
    """Its `owners` are (K, G). Its survey has the moments of whole classes."""

    @classmethod
    def of(
        cls, data: Dataset, covariance: Covariance, n_components: int, drop_redundant: bool
    ) -> Survey[Self]:
        make = partial(cls, covariance=covariance, owners=(len(data.classes), n_components))
        columns, structure = np.arange(len(data.schema.kinds)), covariance.structure
        survey = survey_normal(make, structure, drop_redundant, data, columns, None, covariance.rescaled)
        return survey._replace(totals=None)

    @property
    def n_components(self) -> int:
        return self.owners[1]

    @property
    def twin(self) -> components.Components:
        width = len(self.units.kept)
        return components.Components(width, normal.Normal(width, self.structure), self.n_components)

    def shapes(self, n_classes: int) -> Shapes:
        shapes, both = super().shapes(n_classes), (n_classes, self.n_components)
        return {"w": both} | shapes | {name: both + shapes[name][1:] for name in self.twin.own_sites}

    def in_units(self, units: Units) -> None:
        return None

    def inside(self, params: Params) -> Params:
        return super().inside(params) | {"w": np.maximum(params["w"], 1e-6)}

    def readable(self, params: Params, schema: Schema) -> Params:
        return super().inside(params)

    def why_singular(
        self, found: Moments | Params, sizes: np.ndarray, owners: list[str], names: np.ndarray
    ) -> list[str]:
        if isinstance(found, Moments):
            return super().why_singular(found, sizes, owners, names)
        sizes = (sizes[:, None] * np.nan_to_num(found["w"])).ravel()
        owners = [f"a component of {owner}" for owner in owners for _ in range(self.n_components)]
        reasons = super().why_singular(self.twin.flat(found), sizes, owners, names)
        return list(dict.fromkeys(reason.replace("each class", "each component") for reason in reasons))

    def with_ridge(self, prior: Penalty, ridge: np.ndarray) -> Penalty:
        if self.structure.shared:
            return super().with_ridge(prior, ridge)
        each = np.repeat(ridge[:, None] * self._variances / self.n_components, self.n_components, 1)
        return replace(prior, ridge=each)

    def publish(self, params: Params, schema: Schema) -> Params:
        return {"w": params["w"]} | super().publish(params, schema)

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        both = by_class | {"component": [f"component {g}" for g in range(self.n_components)]}
        return {"w": both} | super().axes(schema, both)

    def check_estimate(self, params: Params) -> None:
        super().check_estimate(params)
        w = params["w"]
        require(
            (w >= 0).all() and np.allclose(w.sum(1), 1), "the shares of a class's components do not sum to 1"
        )
