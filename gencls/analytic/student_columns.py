"""The analytic twin of independent Student-t columns: EM on the normal scale mixture that a t is."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln

from gencls.analytic.cellwise import Kernel, Prior, WithoutStatistics, totals
from gencls.analytic.simplex import positive_root
from gencls.arrays import namespace
from gencls.hyperparameters import Penalty
from gencls.result import Params

DF = 4.0
LOG_CONSTANT = float(-betaln(0.5, DF / 2) - np.log(DF) / 2)


class Start(NamedTuple):
    loc: Any
    scale: Any
    is_tied: Any
    """Where so many of a class's cells are equal that its likelihood rises as its scale shrinks."""


class Reweighted(NamedTuple):
    """The weight of the seen cells; and their sums of u, u r and u r², for residuals r of precision u."""

    seen: Any
    precision: Any
    first: Any
    second: Any


def precision(squared: Any) -> Any:
    """What a cell is worth, given its squared distance in scales."""
    return (DF + 1) / (DF + squared)


@dataclass(frozen=True)
class StudentColumns(WithoutStatistics):
    sites = "student_t_loc", "student_t_scale"

    def of_cells(self, x: Any, first: Any, second: Any) -> Any:
        xp = namespace(x, first)
        return LOG_CONSTANT - xp.log(second) - (DF + 1) / 2 * xp.log1p(((x - first) / second) ** 2 / DF)

    def sums(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Reweighted:
        seen, x, loc, scale = self.spread_out(scorer, X)
        residual = x - loc
        u = precision((residual / scale) ** 2)
        return Reweighted(*totals(membership, seen, u, u * residual, u * residual**2))

    def step(self, statistics: Reweighted, prior: Prior, params: Params) -> Params:
        """The best location at the present scale, and then the best scale about that."""
        (loc, scale), (n, weight, first, second) = self.scorer(params), statistics
        xp, kernel = namespace(loc), Kernel.of(prior, self.sites[1], has_unit=True)
        if isinstance(prior, Penalty):
            centre, pull = prior.origin, 2 * kernel.lam * scale**2
        else:  # A t prior is one more row, with a scale of its own.
            centre, width = self._prior_of_loc(prior)
            pull = precision(((loc - centre) / width) ** 2) * (scale / width) ** 2
        move = (first + pull * (centre - loc)) / (weight + pull)
        scatter = xp.maximum(second - move * (2 * first - weight * move), 0)
        if not isinstance(prior, Penalty):
            return self.named(loc + move, positive_root(n - kernel.power, -kernel.inverse, scatter))
        variance = positive_root(2 * kernel.lam, n, scatter + _ridge(prior))
        return self.named(xp.where(n > 0, loc + move, loc), xp.where(n > 0, xp.sqrt(variance), scale))

    def _prior_of_loc(self, prior: dict[str, Any]) -> tuple[Any, Any]:
        numbers = prior[self.sites[0]].arguments
        return numbers["loc"], numbers["scale"]

    def log_prior(self, params: Params, prior: Prior) -> Any:
        (loc, scale), kernel = self.scorer(params), Kernel.of(prior, self.sites[1], has_unit=True)
        if isinstance(prior, Penalty):
            rest = -kernel.lam * (loc - prior.origin) ** 2 - _ridge(prior) / (2 * scale**2)
        else:
            rest = self.of_cells(loc, *self._prior_of_loc(prior))
        return (kernel.log_density(scale) + rest).sum((-2, -1))


def _ridge(prior: Penalty) -> Any:
    return 0.0 if prior.ridge is None else prior.ridge
