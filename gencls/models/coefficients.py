"""The priors of logistic regression. Each draws the coefficients, and the intercepts if there are any."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro

from gencls.hyperparameters import Penalty
from gencls.models import priors

Sites = Callable[[Any, int, bool], tuple[jax.Array, jax.Array | float]]
"""From a prior's numbers, how many scores there are, and `fit_intercept`. Equal ones share compiled code."""


@dataclass(frozen=True)
class GaussianSites:
    penalize_intercept: bool

    def __call__(
        self, prior: Penalty, n_scores: int, fit_intercept: bool
    ) -> tuple[jax.Array, jax.Array | float]:
        coef = numpyro.sample(
            "coef", priors.normal(prior, jnp.zeros((n_scores, len(prior.unit))), 1 / prior.unit)
        )
        if not fit_intercept:
            return coef, 0.0
        if self.penalize_intercept:  # What is penalised is the score at the prior's origin.
            return coef, numpyro.sample("intercept", priors.normal(prior, -coef @ prior.origin, 1.0))
        return coef, numpyro.sample("intercept", priors.free_intercepts(n_scores))
