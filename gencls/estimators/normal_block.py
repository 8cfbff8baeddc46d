"""Normal columns, under any covariance structure."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpyro.distributions.transforms import Transform

from gencls.analytic import evidence
from gencls.analytic.moments import Moments
from gencls.analytic.normal import Normal
from gencls.analytic.structure import Structure
from gencls.data.schema import Schema
from gencls.data.units import Units
from gencls.estimators.block import Block
from gencls.estimators.model import Axes, Rows
from gencls.hyperparameters import Flat, NormalInverseWishart, Penalty
from gencls.models import families
from gencls.models.whitening import WhitenedCovariance, WhitenedMatrix
from gencls.priors import Conjugate, Gaussian
from gencls.result import Params

MIXTURE_KAPPA = 0.01


@dataclass(frozen=True, eq=False)
class NormalBlock(Block):
    structure: Structure
    units: Units

    conjugate_settings = ("mean", "kappa", "nu", "psi")
    is_discrete = False

    @property
    def twin(self) -> Normal:
        return Normal(len(self.units.kept), self.structure)

    @property
    def density(self) -> families.Gaussian:
        return families.Gaussian()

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
    def _unit_of_spread(self) -> np.ndarray:
        return self._scale**2 if self.structure.diagonal else np.outer(self._scale, self._scale)

    def restore(self, Z: np.ndarray) -> np.ndarray:
        return self.units.centre + self.units.offsets(Z)

    def gaussian_prior(self, settings: Gaussian | None) -> Penalty:
        origin, unit = np.zeros(self.twin.width), np.ones(len(self._scale))
        if settings is None or settings.lam == 0:
            return Flat(0.0, origin, unit)
        if not settings.standardize:
            origin, unit = -self.units.kept_centre / self._scale, 1 / self._scale
        return Penalty(float(settings.lam), origin, unit)

    def conjugate_prior(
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

    def _per_column(self, name: str, value: Any) -> np.ndarray:
        if np.shape(value) not in ((), self.columns.shape):
            raise ValueError(
                f"The prior's {name} has shape {np.shape(value)}, "
                f"but there are {len(self.columns)} Gaussian columns."
            )
        return np.broadcast_to(value, self.columns.shape)[self.units.kept]

    def _psi(self, given: Any) -> np.ndarray:
        """In working units, where the column variances are the identity."""
        if given is None:
            return np.ones(len(self._scale)) if self.structure.diagonal else np.eye(len(self._scale))
        if self.structure.spherical and np.ndim(given):
            raise ValueError("The prior's psi must be one number for a spherical covariance.")
        if np.shape(given) == 2 * self.columns.shape and not self.structure.diagonal:
            return np.array(given)[np.ix_(self.units.kept, self.units.kept)] / self._unit_of_spread
        diagonal = self._per_column("psi", given)[: len(self._scale)] / self._scale**2
        return diagonal if self.structure.diagonal else np.diag(diagonal)

    def prior_in_data_units(self, prior: Any) -> Any:
        centre = self.units.kept_centre
        if isinstance(prior, NormalInverseWishart):
            return prior._replace(
                mean=centre + self._scale * prior.mean, psi=prior.psi * self._unit_of_spread
            )
        ridge = None if prior.ridge is None else prior.ridge * self._scale**2
        return replace(
            prior, origin=centre + self._scale * prior.origin, unit=self._scale * prior.unit, ridge=ridge
        )

    def coordinates(self, rows: Rows, prior: Any) -> dict[str, Transform]:
        if self.structure.diagonal:
            return {}  # Standardising has whitened them already.
        Z, total = np.nan_to_num(rows.Z), rows.weight.sum()
        scatter = (Z.T * rows.weight) @ Z
        if isinstance(prior, NormalInverseWishart):
            covariance = (scatter + prior.psi) / (total + prior.nu)
        else:
            covariance = scatter / total + np.eye(len(scatter)) * (1e-12 if prior.ridge is None else 1e-6)
        root = np.linalg.cholesky(covariance)
        return {"mu": WhitenedMatrix(None, root.T), "Sigma": WhitenedCovariance(root)}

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
