"""What a conjugate family supplies to the Gibbs sampler. It is all NumPy, so nothing is compiled."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from gencls.result import Params

P = TypeVar("P")
Q = TypeVar("Q")


class Steps(ABC, Generic[P, Q]):
    """A family's steps on its columns of n rows. P is the type of its prior, and Q that of its posterior.

    Parameters and posteriors lead with an axis of chains, which may be 1 for all of them. A `membership`,
    shape (chain, K, n), holds each row's weight under its one class, and is zero elsewhere.
    """

    @abstractmethod
    def before_rows(self, prior: P, n_classes: int) -> Q:
        """The prior, in the form of a posterior."""

    @abstractmethod
    def updated(self, posterior: Q, membership: np.ndarray) -> Q:
        """After these rows too."""

    @abstractmethod
    def draw(self, posterior: Q, rng: np.random.Generator) -> Params:
        """One draw for each chain."""

    @abstractmethod
    def log_density(self, params: Params) -> np.ndarray:
        """log p(observed cells | class), shape (chain, K, n)."""

    def has_mean(self, posterior: Q) -> bool:
        return True

    # For a family that cannot just skip a missing cell. `known` is its posterior without these rows.

    def fill(self, known: Q, params: Params, membership: np.ndarray, rng: np.random.Generator) -> None:
        """Draw the missing cells that `updated` is to read."""
        return

    def reassigned(
        self, known: Q, membership: np.ndarray, log_prior: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """With classes drawn again, the parameters integrated out, where this is a model's only family."""
        return membership

    def tune(self, known: Q, membership: np.ndarray, is_open: np.ndarray) -> None:
        """Find what mixes slowly, before any draw is kept. `is_open` marks rows of uncertain class."""
        return


def draw_classes(log_odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A membership of zeros and ones, from log probabilities (chain, K, n) that need not be normalised."""
    below = np.exp(log_odds - log_odds.max(1, keepdims=True)).cumsum(1)
    total = below[:, -1:]
    classes = (below <= total * rng.random(total.shape)).sum(1, keepdims=True)
    return (classes == np.arange(log_odds.shape[1])[:, None]).astype(float)
