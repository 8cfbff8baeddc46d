"""Coordinates for coefficients whose prior scales are themselves parameters."""

from typing import Any

import jax
import numpyro.distributions as dist
from numpyro.distributions.transforms import AffineTransform, Transform


class PartlyCentred(Transform):
    """A normal site in units of its sd given the scales, if the rows add `information` to its precision.

    So a small effect is non-centred, and one that the rows have settled is centred. Neither makes a funnel.
    """

    def __init__(self, information: Any) -> None:
        self.information = information

    def given(self, site: dist.Independent) -> Transform:
        return AffineTransform(0.0, jax.lax.rsqrt(site.base_dist.scale**-2 + self.information))

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.information,), (("information",), {})
