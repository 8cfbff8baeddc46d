"""Normal columns, under any covariance structure."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from numpyro.distributions.transforms import Transform

from gencls.analytic import evidence
from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.family import Exact
from gencls.analytic.moments import Moments
from gencls.analytic.structure import Structure
from gencls.data.cells import DURATION, FLAG, NUMBER, TIME
from gencls.data.dataset import Dataset, Table
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.families import normal_levels, singular
from gencls.families.covariance import COVARIANCES, Covariance
from gencls.families.family import Axes, Family, Rows
from gencls.families.normal_survey import survey_normal
from gencls.families.records import Record, Shapes, defined, read_units, require, require_shapes, units_record
from gencls.families.survey import Earlier, Survey
from gencls.hyperparameters import NormalInverseWishart, Penalty
from gencls.models import families
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params

MIXTURE_KAPPA = 0.01


@dataclass(frozen=True, eq=False)
class Normal(Family[NormalInverseWishart, Moments]):
    units: Units
    covariance: Covariance
    owners: tuple[int, ...] = ()
    """The leading axes of its means."""

    name, rank, usual_for = "gaussian", 10, (NUMBER, TIME, DURATION)
    is_discrete, needs_every_class = False, True
    conjugate_settings = ("mean", "kappa", "nu", "psi")
    prior_type, statistics_type, posterior_type = NormalInverseWishart, Moments, NormalPosterior

    @classmethod
    def survey(
        cls,
        data: Dataset,
        columns: np.ndarray,
        earlier: Earlier | None,
        covariance: Covariance = COVARIANCES["diag"],
        drop_redundant: bool = False,
    ) -> Survey[Self]:
        make = partial(cls, covariance=covariance, owners=(len(data.classes),))
        return survey_normal(
            make, covariance.structure, drop_redundant, data, columns, earlier, covariance.rescaled
        )

    @property
    def structure(self) -> Structure:
        return self.covariance.structure

    @property
    def twin(self) -> Exact:
        return self.covariance.twin(len(self.units.kept))

    @property
    def density(self) -> families.Gaussian:
        return families.Gaussian()

    def check(self, table: Table) -> None:
        """An infinity shows in the sums and scores, so no pass is spent on looking for one."""

    def shapes(self, n_classes: int) -> Shapes:
        side = (len(self._scale),) * (1 if self.structure.diagonal else 2)
        by_class = () if self.structure.shared else (n_classes,)
        return {"mu": (n_classes, len(self.units.kept)), self.structure.site: by_class + side}

    @property
    def shared(self) -> tuple[str, ...]:
        return (self.structure.site,) if self.structure.shared else ()

    @property
    def kept(self) -> np.ndarray:
        return self.columns[self.units.kept]

    @property
    def centre_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        return self.units.kept_centre, self.units.kept_scale

    @property
    def _scale(self) -> np.ndarray:
        """One for each variance."""
        return self.units.kept_scale[: 1 if self.structure.spherical else None]

    @property
    def _variances(self) -> np.ndarray | float:
        """The columns' own in working units, or their mean for a spherical covariance."""
        return 1.0 if self.structure.spherical else self.units.variances

    @property
    def _unit_of_spread(self) -> np.ndarray:
        return self._scale**2 if self.structure.diagonal else np.outer(self._scale, self._scale)

    def restore(self, Z: np.ndarray) -> np.ndarray:
        return self.units.centre + self.units.offsets(Z)

    def in_units(self, units: Units) -> Self | None:
        return None if self.covariance.parts or self.covariance.has_one_scale else replace(self, units=units)

    def gaussian_prior(self, settings: Gaussian | None) -> Penalty:
        prior = (
            self.units.penalty(float(settings.lam), bool(settings.standardize))
            if settings
            else self.units.penalty(0, True)
        )
        return replace(prior, unit=prior.unit[:1]) if self.structure.spherical else prior

    def default_prior(
        self, settings: Conjugate, statistics: Moments, is_labelled: bool
    ) -> NormalInverseWishart:
        """With no labelled row to tune on, as in a mixture, the defaults are fixed and weak."""
        d, n_classes = self.twin.width, len(statistics.mean)
        p = 1 if self.structure.diagonal else d
        if settings.nu is not None and settings.nu <= p - 1:
            raise ValueError(f"nu must exceed {p - 1} for a covariance of {p} columns, but is {settings.nu}.")
        mean = np.zeros(d)
        if settings.mean is not None:
            mean = (self._per_column("mean", settings.mean) - self.units.kept_centre) / self._scale
        psi, multiple = self._psi(settings.psi), None if settings.psi is None else 1.0
        nu, kappa = settings.nu, settings.kappa
        if is_labelled:
            known = None if settings.mean is None else mean
            nu, multiple, kappa = evidence.tune(self.structure, statistics, known, psi, nu, multiple, kappa)
        elif statistics.seen.any():
            # What a few labelled rows suggest must not weigh enough to overrule the many without a label.
            worth = statistics.seen.sum(0).max()
            nu, multiple, kappa = evidence.tune(
                self.structure, statistics, mean, psi, nu, multiple, kappa or 1.0, worth
            )
        else:
            nu, multiple, kappa = nu or p + 2, multiple or n_classes ** (-2 / d), kappa or MIXTURE_KAPPA
        return NormalInverseWishart(mean, float(kappa), float(nu), multiple * psi)

    def weak_prior(self, n_means: int) -> NormalInverseWishart:
        """Just enough to keep a start or a pilot fit regular."""
        nothing = np.zeros((n_means, 1))
        return self.default_prior(Conjugate(), Moments(nothing, nothing, nothing), False)

    def _per_column(self, name: str, value: ArrayLike) -> np.ndarray:
        if np.shape(value) not in ((), self.columns.shape):
            raise ValueError(
                f"The prior's {name} has shape {np.shape(value)}, "
                f"but there are {len(self.columns)} Gaussian columns."
            )
        return np.broadcast_to(value, self.columns.shape)[self.units.kept]

    def _psi(self, given: ArrayLike | None) -> np.ndarray:
        """In working units. By default it is the column variances."""
        if given is None:
            variances = np.ones(len(self._scale)) * self._variances
            return variances if self.structure.diagonal else np.diag(variances)
        if self.structure.spherical and np.ndim(given):
            raise ValueError("The prior's psi must be one number for a spherical covariance.")
        if np.shape(given) == 2 * self.columns.shape and not self.structure.diagonal:
            return np.array(given)[np.ix_(self.units.kept, self.units.kept)] / self._unit_of_spread
        diagonal = self._per_column("psi", given)[: len(self._scale)] / self._scale**2
        return diagonal if self.structure.diagonal else np.diag(diagonal)

    def prior_in_data_units(self, prior: NormalInverseWishart | Penalty) -> NormalInverseWishart | Penalty:
        centre = self.units.kept_centre
        if isinstance(prior, NormalInverseWishart):
            return prior._replace(
                mean=centre + self._scale * prior.mean, psi=prior.psi * self._unit_of_spread
            )
        ridge = None if prior.ridge is None else prior.ridge * self._scale**2
        return replace(
            prior, origin=centre + self._scale * prior.origin, unit=self._scale * prior.unit, ridge=ridge
        )

    def coordinates(self, rows: Rows, prior: NormalInverseWishart | Penalty) -> dict[str, Transform]:
        if self.structure.diagonal:
            return {}  # Standardising has whitened them already.
        Z, total = np.nan_to_num(rows.Z), rows.weight.sum()
        scatter = (Z.T * rows.weight) @ Z
        if isinstance(prior, NormalInverseWishart):
            covariance = (scatter + prior.psi) / (total + prior.nu)
        else:
            floor = self._variances * (1e-12 if prior.ridge is None else 1e-6)
            covariance = scatter / total + np.eye(len(scatter)) * floor
        return self.covariance.whitening(covariance, self.owners)

    def inside(self, params: Params) -> Params:
        return {name: params[name] for name in self.shapes(1)}

    def why_singular(
        self, found: Moments | Params, sizes: np.ndarray, owners: list[str], names: np.ndarray
    ) -> list[str]:
        structure, parts = self.structure, self.covariance.parts
        if isinstance(found, Moments) and parts and singular.is_cured_by(parts, structure, found):
            return []
        spread = singular.spread_of(structure, found) if isinstance(found, Moments) else found[structure.site]
        return singular.why_singular(structure, spread, sizes, owners, names)

    def with_ridge(self, prior: Penalty, ridge: np.ndarray) -> Penalty:
        ridge = ridge * self._variances
        return replace(prior, ridge=ridge.sum(0) if self.structure.shared else ridge)

    def with_levels(
        self, X: np.ndarray, y: np.ndarray, params: Params, schema: Schema, rng: np.random.RandomState
    ) -> np.ndarray:
        is_known = np.isfinite(self.units.centre)
        coded = (span for j, span in enumerate(schema.spans) if j in schema.levels or schema.kinds[j] == FLAG)
        spans = [
            np.flatnonzero(is_known & (self.columns >= at.start) & (self.columns < at.stop)) for at in coded
        ]
        spans = [span for span in spans if len(span)]
        return normal_levels.with_levels(self.structure, self.units, params, spans, X, y, rng) if spans else X

    def readable(self, params: Params, schema: Schema) -> Params:
        return self.inside(params)

    def publish(self, params: Params, schema: Schema) -> Params:
        units, mu = self.units, params["mu"]
        if not self.structure.diagonal:
            return {"mu": self.restore(mu), "Sigma": units.offsets(units.offsets(params["Sigma"]).mT)}
        var = params["var"][..., None, :] if self.structure.shared else params["var"]
        return {
            "mu": self.restore(mu),
            "var": units.spread_out(np.broadcast_to(var * self._scale**2, mu.shape)),
        }

    def axes(self, schema: Schema, by_class: Axes) -> dict[str, Axes]:
        names = self.feature_names(schema)
        of_mu = by_class | {"feature": names}
        if self.structure.diagonal:
            return {"mu": of_mu, "var": of_mu}
        return {
            "mu": of_mu,
            "Sigma": ({} if self.structure.shared else by_class) | {"feature": names, "feature_2": names},
        }

    def record(self) -> Record:
        return {"covariance": self.covariance.name, "units": units_record(self.units)}

    @classmethod
    def from_record(cls, columns: np.ndarray, record: Record, schema: Schema) -> Self:
        covariance = defined(record["covariance"], COVARIANCES, "covariance structure")
        return cls(columns, read_units(record["units"], len(columns)), covariance)

    def check_estimate(self, params: Params) -> None:
        spread = self.structure.matrices(params[self.structure.site])
        require(
            (spread.diagonal(0, -2, -1) >= 0).all() and np.allclose(spread, spread.mT),
            "a covariance is invalid",
        )

    @classmethod
    def check_totals(cls, totals: Record, columns: np.ndarray, schema: Schema, n_classes: int) -> None:
        d, scatter = len(schema.full_columns if schema.has_indicators else columns), totals["scatter"]
        shapes: Shapes = {"mean": (n_classes, d), "extent": (2, d), "findings": (4, d)}
        if scatter.ndim == 2:
            shapes |= {"seen": (n_classes, d), "scatter": (n_classes, d)}
        else:
            shapes |= {"seen": (n_classes, 1), "scatter": (1 if len(scatter) == 1 else n_classes, d, d)}
        require_shapes(totals, shapes, "totals")
