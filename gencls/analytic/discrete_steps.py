"""The Gibbs steps of categorical, multinomial and Poisson columns. They skip a missing cell."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse
from scipy.special import gammaln

from gencls.analytic import simplex
from gencls.analytic.steps import Steps
from gencls.compute.matrix import Matrix
from gencls.hyperparameters import Dirichlet, Gamma
from gencls.result import Params

TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class CountSteps(Steps[Dirichlet, Dirichlet]):
    """Attributes:
    shape: That of one class's probabilities.
    counts: How often each row has each of their outcomes, dense or sparse.
    constant: The part of each row's log density that no parameter touches.
    """

    site: str
    shape: tuple[int, ...]
    counts: Matrix
    constant: np.ndarray

    @classmethod
    def of_levels(cls, site: str, codes: np.ndarray, n_levels: int) -> Self:
        (n, width), (row, column) = codes.shape, np.nonzero(~np.isnan(codes))
        outcome = column * n_levels + codes[row, column].astype(int)
        counts = scipy.sparse.csr_array((np.ones(len(row)), (row, outcome)), (n, width * n_levels))
        return cls(site, (width, n_levels), counts, np.zeros(n))

    @classmethod
    def of_counts(cls, site: str, X: Matrix) -> Self:
        counts = scipy.sparse.csr_array(X, copy=True)
        counts.data[np.isnan(counts.data)] = 0
        log_factorials = counts.copy()
        log_factorials.data = gammaln(counts.data + 1)
        return cls(site, X.shape[1:], counts, gammaln(counts.sum(1) + 1) - log_factorials.sum(1))

    def before_rows(self, prior: Dirichlet, n_classes: int) -> Dirichlet:
        return Dirichlet(np.full((1, n_classes, *self.shape), prior.concentration))

    def updated(self, posterior: Dirichlet, membership: np.ndarray) -> Dirichlet:
        chains, n_classes, n = membership.shape
        counts = membership.reshape(chains * n_classes, n) @ self.counts
        return Dirichlet(posterior.concentration + counts.reshape(chains, n_classes, *self.shape))

    def draw(self, posterior: Dirichlet, rng: np.random.Generator) -> Params:
        return {self.site: simplex.draw(posterior.concentration, 1, rng)[0]}

    def log_density(self, params: Params) -> np.ndarray:
        probs = params[self.site]
        log_probs = np.log(np.maximum(probs, TINY)).reshape(-1, self.counts.shape[1])
        return (self.counts @ log_probs.T).T.reshape(*probs.shape[:2], len(self.constant)) + self.constant


class FlagSteps(Steps[Dirichlet, Dirichlet]):
    """For sparse Bernoulli columns. `others` marks the cells that are one or missing."""

    def __init__(self, site: str, X: Matrix) -> None:
        self.site, self.ones, self.others = site, (X == 1).astype(float), (X != 0).astype(float)

    def before_rows(self, prior: Dirichlet, n_classes: int) -> Dirichlet:
        return Dirichlet(np.full((1, n_classes, self.ones.shape[1], 2), prior.concentration))

    def updated(self, posterior: Dirichlet, membership: np.ndarray) -> Dirichlet:
        flat = np.concatenate(membership)
        zeros = np.maximum(flat.sum(1, keepdims=True) - flat @ self.others, 0)
        counts = np.stack([zeros, flat @ self.ones], -1)
        return Dirichlet(posterior.concentration + counts.reshape(*membership.shape[:2], -1, 2))

    def draw(self, posterior: Dirichlet, rng: np.random.Generator) -> Params:
        return {self.site: simplex.draw(posterior.concentration, 1, rng)[0]}

    def log_density(self, params: Params) -> np.ndarray:
        probs = params[self.site]
        of_zero, of_one = np.log(np.maximum(np.concatenate(probs), TINY)).T
        by_row = of_zero.sum(0) - self.others @ of_zero + self.ones @ of_one
        return by_row.T.reshape(*probs.shape[:2], len(by_row))


class PoissonSteps(Steps[Gamma, Gamma]):
    def __init__(self, X: np.ndarray) -> None:
        self.seen, self.counts = (~np.isnan(X)).astype(float), np.nan_to_num(X)
        self.constant = -gammaln(self.counts + 1).sum(1)

    def before_rows(self, prior: Gamma, n_classes: int) -> Gamma:
        return Gamma(*(np.broadcast_to(part, (1, n_classes, self.counts.shape[1])) for part in prior))

    def updated(self, posterior: Gamma, membership: np.ndarray) -> Gamma:
        return Gamma(posterior.shape + membership @ self.counts, posterior.rate + membership @ self.seen)

    def draw(self, posterior: Gamma, rng: np.random.Generator) -> Params:
        return {"rate": np.maximum(rng.standard_gamma(posterior.shape) / posterior.rate, TINY)}

    def log_density(self, params: Params) -> np.ndarray:
        rate = params["rate"]
        return np.log(np.maximum(rate, TINY)) @ self.counts.T - rate @ self.seen.T + self.constant
