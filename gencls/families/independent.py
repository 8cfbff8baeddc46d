"""One of NumPyro's distributions for each of logistic regression's coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from gencls import priors
from gencls.checks import columns, listing
from gencls.compute.precision import compiled
from gencls.data.dataset import Dataset
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.exceptions import warn
from gencls.families.coefficients import CoefficientPrior, prior_units
from gencls.families.records import Record, require, require_shapes
from gencls.hyperparameters import ByColumn, Named
from gencls.models import coefficients
from gencls.result import Params
from gencls.scalar_distributions import bounds, built, described, portable

CORNERED = "Laplace", "AsymmetricLaplace", "AsymmetricLaplaceQuantile"


@dataclass(frozen=True, eq=False)
class Independent(CoefficientPrior[priors.Independent, ByColumn]):
    name, settings_type = "independent", priors.Independent

    @classmethod
    def of(cls, settings: priors.Independent, units: Units, fit_intercept: bool, data: Dataset) -> Self:
        if settings.intercept is not None and not fit_intercept:
            raise ValueError("The prior has a distribution for the intercept, but fit_intercept is False.")
        given = [settings.distribution, *(settings.columns or {}).values()]
        used, which = np.unique(
            _assigned(list(settings.columns or {}), data.schema, units), return_inverse=True
        )
        distributions = tuple(portable(given[at]) for at in used)
        ends = np.array([bounds(given[at]) for at in used])[which].T
        intercept = settings.intercept and portable(settings.intercept)
        origin, unit = prior_units(units, settings.standardize, data)
        return cls(ByColumn(distributions, which, ends, intercept, origin, unit))

    @classmethod
    def keeps_constants(cls, settings: priors.Independent) -> bool:
        return settings.intercept is not None and not settings.standardize

    @property
    def sites(self) -> coefficients.Sites:
        return coefficients.independent

    def in_data_units(self, units: Units) -> ByColumn:
        prior, scale = self.numbers, units.kept_scale
        return prior._replace(origin=units.kept_centre + scale * prior.origin, unit=scale * prior.unit)

    def log_density(self, params: Params) -> jax.Array:
        prior, b = self.numbers, params["coef"] * self.numbers.unit
        parts = [(one, b[:, prior.which == at]) for at, one in enumerate(prior.distributions)]
        if prior.intercept is not None:
            parts.append((prior.intercept, params["intercept"] + params["coef"] @ prior.origin))
        return sum((built(one).log_prob(values).sum() for one, values in parts), jnp.zeros(()))

    def _by_column(self, number: Callable[[Named], Any]) -> np.ndarray:
        numbers = [number(one) if isinstance(one, Named) else 0.0 for one in self.numbers.distributions]
        return np.array(numbers, float)[self.numbers.which]

    @property
    def curvature(self) -> np.ndarray:
        scale = self._by_column(lambda one: one.name not in CORNERED and one.arguments.get("scale", 0))
        return (self.numbers.unit / np.where(scale > 0, scale, np.inf)) ** 2

    @property
    def corners(self) -> np.ndarray | None:
        scale = self._by_column(lambda one: one.name in CORNERED and one.arguments["scale"])
        return self.numbers.unit / np.where(scale > 0, scale, np.inf) if scale.any() else None

    @property
    def bounds(self) -> np.ndarray | None:
        return self.numbers.bounds / self.numbers.unit if np.isfinite(self.numbers.bounds).any() else None

    @property
    def has_own_coordinates(self) -> bool:
        return self.bounds is not None

    @property
    def why_no_mode(self) -> str | None:
        prior = self.numbers
        for one in *prior.distributions, prior.intercept:
            if not (isinstance(one, Named) and one.name in CORNERED):
                continue
            if one is prior.intercept or one.name != "Laplace" or one.arguments["loc"] != 0:
                return (
                    f"{described(one)} has a corner, and only that of a coefficient's Laplace(0, s) is found"
                )
        for at, one in enumerate(prior.distributions):
            ends = prior.bounds[:, (prior.which == at).argmax()]
            if np.isfinite(ends).any() and np.isposinf(_log_density(one, ends)[np.isfinite(ends)]).any():
                return f"the density of {described(one)} is infinite at its bound, so it has no mode"
        return None

    @property
    def holds_intercepts(self) -> bool:
        return self.numbers.intercept is not None

    def record(self) -> Record:
        return self.numbers._asdict()

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        shapes = dict.fromkeys(("which", "origin", "unit"), (width,))
        require_shapes(record, shapes | {"bounds": (2, width)}, "prior")
        is_whole = set(record["which"].tolist()) == set(range(len(record["distributions"])))
        require(is_whole, "its prior's distributions are not those of its columns")
        return cls(ByColumn(*(record[name] for name in ByColumn._fields)))


@compiled
def _log_density(one: Any, values: np.ndarray) -> jax.Array:
    distribution = built(one)
    distribution._validate_args = False  # An open bound is outside the support.
    return distribution.log_prob(values)


def _assigned(keys: list[Any], schema: Schema, units: Units) -> np.ndarray:
    """For each kept column, 0 or else which of the `keys` names it, counted from 1."""
    names = list(schema.names or range(len(schema.kinds)))
    spans: dict[Any, slice] = {name: slice(j, j + 1) for j, name in enumerate(schema.feature_names)}
    spans |= dict(zip(names, schema.spans, strict=True))
    if unknown := [key for key in keys if key not in spans]:
        known = listing(dict.fromkeys([*names, *(schema.feature_names if schema.levels else [])]), most=10)
        raise ValueError(f"The prior names the column {listing(unknown)}, but the columns are {known}.")
    which = np.zeros(schema.width, int)
    for key in sorted(keys, key=lambda key: key not in names):  # One level overrides its whole column.
        which[spans[key]] = 1 + keys.index(key)
    if len(idle := np.setdiff1d(np.flatnonzero(which), units.kept)):
        warn(
            f"The prior names {columns(np.array(schema.feature_names)[idle])}, but a column that never "
            "varies is left out, and so has a coefficient of 0."
        )
    return which[units.kept]
