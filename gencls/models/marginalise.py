"""A generative program, reread with what is missing summed out.

With every label missing, a classifier's program is a mixture: QDA has full covariances, LDA tied ones, and
Gaussian naive Bayes diagonal or spherical ones.
"""

from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import logsumexp
from numpyro.primitives import Messenger

from gencls.models.distributions import ByClass, log_density_by_class, of_own_class

UNLABELLED = -1


class Marginal(ByClass):
    """Observed cells given the class; where y is UNLABELLED, summed over classes with probabilities `pi`."""

    pytree_data_fields = ("pi",)  # type: ignore[assignment]
    pytree_aux_fields = ("skip_missing",)

    def __init__(self, given: ByClass, pi: Any, skip_missing: bool) -> None:
        self.pi, self.skip_missing = pi, skip_missing
        super().__init__(given.classes, given.y)

    def log_prob(self, value: Any) -> Any:
        by_class = log_density_by_class(self.classes, value, self.skip_missing)
        labelled = of_own_class(by_class, self.y)
        if self.pi is None:
            return labelled
        return jnp.where(self.y == UNLABELLED, logsumexp(by_class + jnp.log(self.pi), -1), labelled)


class LabelIfKnown(dist.CategoricalProbs):
    """A label that counts only where it is not UNLABELLED."""

    def log_prob(self, value: Any) -> Any:
        return of_own_class(jnp.log(self.probs), value)


class marginalise(Messenger):
    """Sum out missing `labels`, missing `cells`, or both, in a program that observes `y` and then `x`."""

    def __init__(self, labels: bool, cells: bool) -> None:
        self.labels, self.cells, self.pi = labels, cells, None
        super().__init__()

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] != "sample":
            return
        if msg["name"] == "y" and self.labels:
            self.pi = getattr(msg["fn"], "base_dist", msg["fn"]).probs.ravel()
            msg["fn"] = LabelIfKnown(self.pi).expand(msg["fn"].batch_shape)
        if msg["name"] == "x":
            msg["fn"] = Marginal(msg["fn"], self.pi, self.cells)
