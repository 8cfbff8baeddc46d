"""The regularised horseshoe on logistic regression's coefficients."""

from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions.transforms import AffineTransform, ComposeTransform, ExpTransform, Transform

from gencls import priors
from gencls.data.dataset import Dataset
from gencls.data.units import Units
from gencls.families.coefficients import CoefficientPrior, prior_units
from gencls.families.records import Record, Shapes, require_shapes
from gencls.hyperparameters import HorseshoeScales
from gencls.messages import say
from gencls.models import coefficients
from gencls.models.centring import PartlyCentred
from gencls.result import Params

# The rows say far less of one coefficient than their information at zero does, since columns are correlated
# and classes come apart. Divergences were few from a tenth of this share to ten times it.
USUAL_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Horseshoe(CoefficientPrior[priors.Horseshoe, HorseshoeScales]):
    name, settings_type, methods = "horseshoe", priors.Horseshoe, ("bayes",)
    why_no_other_method = "its density is infinite at zero, so it has no mode. A lasso has a sparse one"

    @classmethod
    def of(cls, settings: priors.Horseshoe, units: Units, fit_intercept: bool, data: Dataset) -> Self:
        d, counts = len(units.kept), data.census.counts
        effects = settings.effects or min(max(d / 10, 1), d / 2)
        if effects >= d:
            template = "{effects} must be less than the {} columns that vary, or nothing would be shrunk."
            raise ValueError(say(template, d, effects=effects))
        # At this τ, the rows outweigh the prior in about `effects` coefficients.
        information = np.mean(counts * (1 - counts / counts.sum()))
        tau = float(effects / (d - effects) / np.sqrt(information))
        _, unit = prior_units(units, settings.standardize, data)
        return cls(HorseshoeScales(tau, float(settings.slab_scale), float(settings.slab_df), unit))

    @property
    def sites(self) -> coefficients.Sites:
        return coefficients.horseshoe

    def in_data_units(self, units: Units) -> HorseshoeScales:
        return self.numbers._replace(unit=units.kept_scale * self.numbers.unit)

    def log_density(self, params: Params) -> jax.Array:
        prior, tau, local = self.numbers, params["global_scale"], params["local_scale"]
        c2 = prior.slab_scale**2 / (slab := params["slab_precision"])
        variance = c2 * (tau * local) ** 2 / (c2 + (tau * local) ** 2)
        of_coef = -((params["coef"] * prior.unit) ** 2 / variance + jnp.log(variance)).sum() / 2
        of_scales = -jnp.log1p((tau / prior.global_scale) ** 2) - jnp.log1p(local**2).sum()
        return of_coef + of_scales + (prior.slab_df / 2 - 1) * jnp.log(slab) - prior.slab_df / 2 * slab

    def hyperparameters(self, n_scores: int) -> Shapes:
        return {"global_scale": (), "local_scale": (n_scores, len(self.numbers.unit)), "slab_precision": ()}

    @property
    def has_own_coordinates(self) -> bool:
        return True

    def coordinates(self, information: np.ndarray) -> dict[str, Transform]:
        from_guess = ComposeTransform([ExpTransform(), AffineTransform(0.0, self.numbers.global_scale)])
        return {"coef": PartlyCentred(USUAL_SHARE * information), "global_scale": from_guess}

    @property
    def has_peak(self) -> bool:
        return False

    def record(self) -> Record:
        return self.numbers._asdict()

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        require_shapes(record, dict.fromkeys(HorseshoeScales._fields, ()) | {"unit": (width,)}, "prior")
        return cls(HorseshoeScales(*(record[name] for name in HorseshoeScales._fields)))
