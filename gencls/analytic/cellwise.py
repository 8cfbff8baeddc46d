"""What the twins share in which each class and column has two parameters, and no prior is conjugate."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gencls.analytic.family import Exact
from gencls.arrays import namespace, while_loop
from gencls.hyperparameters import Named, Penalty
from gencls.result import Params

Prior = dict[str, Named] | Penalty
HALVINGS = 60


class Kernel(NamedTuple):
    """Each prior on a positive θ is ∝ θ^power exp(−rate θ − inverse/θ − lam θ²)."""

    power: Any = 0.0
    rate: Any = 0.0
    inverse: Any = 0.0
    lam: Any = 0.0

    @classmethod
    def of(cls, prior: Prior, site: str, has_unit: bool = False) -> "Kernel":
        if isinstance(prior, Penalty):
            return cls(lam=prior.lam / prior.unit**2 if has_unit else prior.lam)
        numbers: dict[str, Any] = prior[site].arguments
        shape, rate = numbers["concentration"], numbers["rate"]
        return {"Gamma": cls(shape - 1, rate), "InverseGamma": cls(-shape - 1, 0.0, rate)}[prior[site].name]

    def log_density(self, value: Any) -> Any:
        xp = namespace(value)
        inside = xp.where((value == 0) & (self.power == 0), 1.0, value)  # A penalty allows zero.
        return self.power * xp.log(inside) - self.inverse / inside - (self.rate + self.lam * value) * value

    def slope(self, value: Any) -> Any:
        inside = namespace(value).where(value == 0, 1.0, value)
        return (self.power + self.inverse / inside) / inside - self.rate - 2 * self.lam * value


@dataclass(frozen=True)
class Cellwise(Exact):
    """Its scorer is its two parameters, each (..., K, width). It skips a missing cell."""

    sites: ClassVar[tuple[str, str]]
    runs_in_numpy = True

    @abstractmethod
    def of_cells(self, x: Any, first: Any, second: Any) -> Any:
        """The log density. Its arguments broadcast to (..., n, K, width)."""

    def n_parameters(self, n_classes: int) -> int:
        return 2 * n_classes * self.width

    def scorer(self, params: Params) -> tuple[Any, ...]:
        return tuple(params[site] for site in self.sites)

    def named(self, first: Any, second: Any) -> Params:
        return dict(zip(self.sites, (first, second), strict=True))

    def spread_out(self, scorer: Any, X: Any) -> tuple[Any, Any, Any, Any]:
        """Which cells are seen, then the arguments of `of_cells`. A hole is filled, to spare gradients."""
        xp, x = namespace(X), X[:, None, :]
        first, second = (part[..., None, :, :] for part in scorer)
        return ~xp.isnan(x), xp.where(xp.isnan(x), 1.0, x), first, second

    def log_density(self, scorer: Any, X: Any, most_missing: int) -> tuple[Any, Any]:
        seen, *arguments = self.spread_out(scorer, X)
        return namespace(X).where(seen, self.of_cells(*arguments), 0.0).sum(-1), 0.0

    def expectation(self, scorer: Any, X: Any, membership: Any, most_missing: int) -> Any:
        return membership @ scorer[0]


@dataclass(frozen=True)
class WithoutStatistics(Cellwise):
    """Its survey leaves a start, as the first two fields of a named tuple, in place of statistics."""

    has_statistics = False

    def mode(self, statistics: Any, prior: Prior) -> tuple[Params, Any]:
        return self.named(*statistics[:2]), False

    def log_likelihood(self, params: Params, statistics: Any) -> Any:
        return np.nan  # Only a pass over the rows can tell.


def totals(membership: Any, seen: Any, *cells: Any) -> list[Any]:
    """By class and column: the weight of the seen cells, and then their weighted sum of each of `cells`."""
    weight = membership[..., None] * seen
    where = namespace(weight).where
    return [weight.sum(-3), *(where(weight > 0, weight * part, 0.0).sum(-3) for part in cells)]


def crossing(slope: Callable[[Any], Any], low: Any, width: float) -> Any:
    """The θ at which `slope` turns negative, by bisecting log θ between `low` and `low + width`."""
    xp = namespace(low)

    def halve(state: tuple[Any, Any]) -> tuple[Any, Any]:
        low, steps = state
        middle = low + width / 2.0 ** (steps + 1)
        return xp.where(slope(xp.exp(middle)) > 0, middle, low), steps + 1

    return xp.exp(while_loop(xp, lambda state: state[1] < HALVINGS, halve, (low, 0))[0])
