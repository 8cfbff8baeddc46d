"""The analytic twin of Student-t classes. EM trusts a row by (df + p)/(df + its squared distance).

Those weights would take the degrees of freedom towards a normal's only in tiny steps. So each step also takes
Newton's on the likelihood itself, in 1/df, where it is nearly quadratic.
"""

from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from gencls.analytic import normal_rows
from gencls.analytic.family import Exact
from gencls.analytic.moments import Moments, Reweighted, Sums
from gencls.analytic.normal import ExactNormal, Prior
from gencls.analytic.normal_rows import Distances, Factored
from gencls.arrays import namespace, special, sum_each
from gencls.hyperparameters import Flat
from gencls.result import Params
from gencls.tails import DF_RATE, DF_SHAPE, FEWEST_DF, MOST_DF, Tails

FIRST_DF = 8.0
LARGEST_FACTOR = 1.6  # By which one step may change the degrees of freedom.


class Classes(NamedTuple):
    normal: Factored
    df: Any
    """(..., 1, K or 1), to go with rows."""
    distances: Distances | None = None
    """Of one block of rows, if `for_rows` has worked them out."""


class Slopes(NamedTuple):
    """Of each class's log-likelihood in 1/df: the first, minus the second, and the rows' squared firsts."""

    first: Any
    bend: Any
    spread: Any


class Expected(NamedTuple):
    moments: Reweighted
    slopes: Slopes | None


@dataclass(frozen=True)
class Student(Exact):
    normal: ExactNormal
    tails: Tails

    runs_in_numpy, has_statistics, reciprocals = True, False, ("df",)

    @property
    def is_traceable(self) -> bool:
        return self.normal.is_traceable

    def n_parameters(self, n_classes: int) -> int:
        return self.normal.n_parameters(n_classes) + sum(map(prod, self.tails.shapes(n_classes).values()))

    def scorer(self, params: Params) -> Classes:
        stack = params["mu"].shape[:-2]
        df = self._df(params) if self.tails.df is None else np.full(stack, self.tails.df)
        return Classes(self.normal.scorer(params), df.reshape(*stack, 1, -1))

    def _df(self, params: Params) -> Any:
        """An extrapolated guess may be out of bounds, and a posterior draw may pass the upper one."""
        return abs(params["df"]).clip(FEWEST_DF)

    def for_rows(self, scorer: Classes, X: Any, most_missing: int) -> Classes:
        if scorer.distances is not None:
            return scorer
        normal = self.normal.for_rows(scorer.normal, X, most_missing)
        return Classes(
            normal, scorer.df, normal_rows.distances(self.normal.structure, normal, X, most_missing)
        )

    def log_density(self, scorer: Classes, X: Any, most_missing: int) -> tuple[Any, Any]:
        squared, log_det_whitener, n_seen = self._distances(scorer, X, most_missing)
        return normal_rows.log_student(scorer.df, squared, n_seen) + log_det_whitener, 0.0

    def _distances(self, scorer: Classes, X: Any, most_missing: int) -> Distances:
        return scorer.distances or normal_rows.distances(
            self.normal.structure, scorer.normal, X, most_missing
        )

    def expectation(self, scorer: Classes, X: Any, membership: Any, most_missing: int) -> Any:
        return self.normal.expectation(scorer.normal, X, membership, most_missing)

    def sums(
        self, scorer: Classes, X: Any, membership: Any, most_missing: int
    ) -> tuple[Sums, Any, Slopes | None]:
        structure, df, by_class = self.normal.structure, scorer.df, membership.mT
        squared, _, n_seen = self._distances(scorer, X, most_missing)
        trust = (df + n_seen) / (df + squared)
        sums = normal_rows.expected_sums(structure, scorer.normal, X, membership, most_missing, trust)
        seen = (~namespace(X).isnan(X)).astype(float)
        size = by_class @ seen if structure.diagonal else by_class.sum(-1, keepdims=True)
        if self.tails.df is not None:
            return sums, size, None
        first, bend = _slopes(df, squared, n_seen)
        return sums, size, Slopes(*((membership * part).sum(-2) for part in (first, bend, first**2)))

    def statistics(self, scorer: Classes, sums: tuple[Sums, Any, Slopes | None]) -> Expected:
        powers, size, slopes = sums
        return Expected(Reweighted(*self.normal.statistics(scorer.normal, powers), size), slopes)

    def is_clearly_regular(self, scorer: Classes) -> Any:
        return self.normal.is_clearly_regular(scorer.normal)

    def mode(self, statistics: Moments, prior: Prior) -> tuple[Params, Any]:
        shapes = self.tails.shapes(len(statistics.mean)).items()
        first = {name: np.full(shape, FIRST_DF) for name, shape in shapes}
        return self.normal.mode(statistics, prior)[0] | first, False

    def step(self, statistics: Expected, prior: Prior, params: Params) -> Params:
        following = self.normal.step(statistics.moments, prior, params)
        if statistics.slopes is None:
            return following
        first, bend, spread = (part.sum(-1) if self.tails.is_shared else part for part in statistics.slopes)
        df, xp = self._df(params).clip(max=MOST_DF), namespace(params["mu"], statistics.slopes.first)
        bend, fewest = xp.maximum(bend, spread / 10), xp.maximum(df / LARGEST_FACTOR, FEWEST_DF)
        if not isinstance(prior, Flat):
            excess = xp.maximum(df - FEWEST_DF, 1e-12)
            pull = (DF_SHAPE - 1) / excess - DF_RATE
            first = first - df**2 * pull
            bend = bend + xp.maximum(df**4 * (DF_SHAPE - 1) / excess**2 - 2 * df**3 * pull, df**2)
            fewest = xp.maximum(fewest, df - excess / 2)
        reciprocal = 1 / df + first / xp.maximum(bend, 1e-300)
        return following | {
            "df": 1 / reciprocal.clip(1 / xp.minimum(df * LARGEST_FACTOR, MOST_DF), 1 / fewest)
        }

    def log_prior(self, params: Params, prior: Prior) -> Any:
        of_normal = self.normal.log_prior(params, prior)
        if self.tails.df is not None or isinstance(prior, Flat):
            return of_normal
        excess = params["df"] - FEWEST_DF
        each = (DF_SHAPE - 1) * namespace(params["mu"]).log(excess) - DF_RATE * excess
        return of_normal + sum_each(each, params["mu"].shape[:-2])


def _slopes(df: Any, squared: Any, p: Any) -> tuple[Any, Any]:
    """Each row's first derivative in 1/df, and minus its second."""
    xp, low, high = namespace(df, squared), df / 2, (df + p) / 2
    digamma, polygamma = special(xp).digamma, special(xp).polygamma

    def tail(x: Any) -> Any:
        return 1 / (2 * x) + 1 / (12 * x**2) - 1 / (120 * x**4) + 1 / (252 * x**6)

    # The rest is multiplied by df², and so would be the rounding of two large digammas.
    gap = xp.where(low > 50, xp.log1p(p / df) + tail(low) - tail(high), digamma(high) - digamma(low))
    excess = (squared - p) / (df + squared)
    first = (gap - xp.log1p(squared / df) + excess) / 2
    second = (polygamma(1, high) - polygamma(1, low)) / 4 + (squared / df - excess) / (df + squared) / 2
    return -(df**2) * first, -(df**4) * second - 2 * df**3 * first
