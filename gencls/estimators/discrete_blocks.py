"""Categorical, Bernoulli, Poisson and multinomial columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpyro.distributions.transforms import AffineTransform, ComposeTransform, ExpTransform, Transform

from gencls.analytic import discrete
from gencls.data.dataset import Table
from gencls.data.schema import Schema
from gencls.estimators.block import Block
from gencls.estimators.model import Axes, Rows
from gencls.hyperparameters import Dirichlet, Gamma
from gencls.models import families
from gencls.priors import Conjugate
from gencls.result import Params

ADD_ONE = 2.0  # The Dirichlet or gamma shape whose mode adds one to each count.


@dataclass(frozen=True, eq=False)
class _SimplexBlock(Block):
    conjugate_settings = ("level_concentration",)

    def conjugate_prior(self, settings: Conjugate, statistics: Any, is_labelled: bool) -> Dirichlet:
        return Dirichlet(float(settings.level_concentration or ADD_ONE))


@dataclass(frozen=True, eq=False)
class CategoricalBlock(_SimplexBlock):
    """Columns with the same number of levels share a site, which keeps a wide table quick to compile."""

    n_levels: int

    @property
    def site(self) -> str:
        return f"probs_of_{self.n_levels}_levels"

    @property
    def twin(self) -> discrete.Categorical:
        return discrete.Categorical(len(self.columns), self.site, self.n_levels)

    @property
    def density(self) -> families.Categorical:
        return families.Categorical(self.site, len(self.columns), self.n_levels)

    def publish(self, params: Params, schema: Schema) -> Params:
        return {
            f"probs_{name}": params[self.site][..., j, :] for j, name in enumerate(self.feature_names(schema))
        }

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        return {
            f"probs_{name}": by_class | {f"level_of_{name}": list(map(str, schema.levels[j]))}
            for j, name in zip(self.columns, self.feature_names(schema), strict=True)
        }


@dataclass(frozen=True, eq=False)
class BernoulliBlock(CategoricalBlock):
    @property
    def site(self) -> str:
        return "probs_of_false_and_true"

    def check(self, table: Table) -> None:
        why = "A Bernoulli column holds only 0 and 1, or False and True. Give it the 'categorical' family."
        table.refuse(lambda x: (x != 0) & (x != 1) & ~np.isnan(x), why, self.columns)

    def publish(self, params: Params, schema: Schema) -> Params:
        return {"p": params[self.site][..., 1]}

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        names = zip(self.columns, self.feature_names(schema), strict=True)
        events = [f"{name}={schema.levels[j][1]}" if j in schema.levels else name for j, name in names]
        return {"p": by_class | {"bernoulli_feature": events}}


@dataclass(frozen=True, eq=False)
class MultinomialBlock(_SimplexBlock):
    typical_total: int

    @property
    def twin(self) -> discrete.Multinomial:
        return discrete.Multinomial(len(self.columns), "theta")

    @property
    def density(self) -> families.Multinomial:
        return families.Multinomial(len(self.columns), self.typical_total)

    def check(self, table: Table) -> None:
        table.refuse_infinite(self.columns)
        table.refuse(lambda x: x < 0, "Negative values in data cannot be multinomial counts.", self.columns)

    def publish(self, params: Params, schema: Schema) -> Params:
        return {"theta": params["theta"]}

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        return {"theta": by_class | {"multinomial_feature": self.feature_names(schema)}}


@dataclass(frozen=True, eq=False)
class PoissonBlock(Block):
    means: np.ndarray

    conjugate_settings = ("poisson_shape", "poisson_rate")

    @property
    def twin(self) -> discrete.Poisson:
        return discrete.Poisson(len(self.columns))

    @property
    def density(self) -> families.Poisson:
        return families.Poisson(len(self.columns))

    def conjugate_prior(self, settings: Conjugate, statistics: Any, is_labelled: bool) -> Gamma:
        rate = np.ones_like(self.means) * (settings.poisson_rate or 1 / self.means)
        return Gamma(float(settings.poisson_shape or ADD_ONE), rate)

    def coordinates(self, rows: Rows, prior: Any) -> dict[str, Transform]:
        around_mean = AffineTransform(np.log(self.means), self.means**-0.5)
        return {"rate": ComposeTransform([around_mean, ExpTransform()])}

    def check(self, table: Table) -> None:
        table.refuse_infinite(self.columns)
        why = "A Poisson column holds whole numbers from 0 up. Give it the 'gaussian' family."
        table.refuse(lambda x: (x < 0) | (x % 1 > 0), why, self.columns)

    def publish(self, params: Params, schema: Schema) -> Params:
        return {"rate": params["rate"]}

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        return {"rate": by_class | {"poisson_feature": self.feature_names(schema)}}
