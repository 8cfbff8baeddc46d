"""The analytic twin of a generative model: class probabilities, and a family for each block of columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from operator import and_
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.tree_util import register_static

from gencls.analytic import simplex
from gencls.analytic.family import Exact, Scoring
from gencls.arrays import namespace
from gencls.compute.batches import Batches, Place
from gencls.compute.matrix import MOST_CELLS_COPIED
from gencls.compute.precision import compiled, in_float64, to_host
from gencls.compute.rows import padded_classes, spares_compiling
from gencls.hyperparameters import GenerativePrior
from gencls.result import Params, Report, Result

NO_MEAN = "With so few rows and so small a nu, the posterior of Σ has no mean. Raise nu."


class ByBlock(NamedTuple):
    """Statistics, a posterior or a scorer: the part for the class probabilities, and one for each block."""

    pi: Any
    blocks: tuple[Any, ...]


@register_static
@dataclass(frozen=True)
class Twin:
    n_classes: int
    families: tuple[Scoring, ...]
    most_missing: int = 0
    """How many cells of a row may be NaN. Zero takes the fast path, on which normal columns skip nothing."""

    @property
    def n_parameters(self) -> int:
        return self.n_classes - 1 + sum(family.n_parameters(self.n_classes) for family in self.families)

    @property
    def runs_in_numpy(self) -> bool:
        return all(family.runs_in_numpy for family in self.families)

    @property
    def is_traceable(self) -> bool:
        return all(family.is_traceable for family, *_ in self.each())

    def each(self, *parts: Any) -> Iterator[tuple[Any, ...]]:
        """Each family, with its own entry of every `ByBlock` or prior given."""
        return zip(self.families, *(part.blocks for part in parts), strict=True)

    def split(self, X: Any) -> ByBlock:
        ends = list(accumulate(family.width for family in self.families))
        return ByBlock(None, tuple(namespace(X).split(X, ends[:-1], 1)) if len(ends) > 1 else (X,))

    def scorer(self, params: Params) -> ByBlock:
        return ByBlock(params["pi"], tuple(family.scorer(params) for family in self.families))

    def predictive_scorer(self, posterior: ByBlock) -> ByBlock:
        blocks = tuple(family.predictive_scorer(part) for family, part in self.each(posterior))
        return ByBlock(simplex.mean(posterior.pi), blocks)

    def log_factors(self, scorer: ByBlock, X: Any) -> tuple[Any, Any]:
        """The joint's non-zero factors as a log product, and how many are zero; each broadcasts to (n, K)."""
        parts = [
            family.log_density(part, x, self.most_missing)
            for family, part, x in self.each(scorer, self.split(X))
        ]
        log_pi = namespace(scorer.pi).log(scorer.pi)[..., None, :]
        return sum((log for log, _ in parts), log_pi), sum(zeros for _, zeros in parts)

    def log_joint(self, scorer: ByBlock, X: Any) -> Any:
        """log p(x, y = k), shape (n, K)."""
        log_product, zeros = self.log_factors(scorer, X)
        return log_product - namespace(log_product).where(zeros > 0, np.inf, 0.0)

    def log_score(self, scorer: ByBlock, X: Any) -> Any:
        """As `log_joint`, but a row that every class finds impossible goes to those with the fewest zeros."""
        log_product, zeros = self.log_factors(scorer, X)
        if np.ndim(zeros) == 0:  # No family here has any, and XLA would work that out for every row.
            return log_product
        xp = namespace(log_product)
        zeros = xp.broadcast_to(zeros, log_product.shape)
        return log_product - xp.where(zeros > zeros.min(-1, keepdims=True), np.inf, 0.0)

    def statistics(self, scorer: ByBlock, sums: ByBlock) -> ByBlock:
        return ByBlock(
            sums.pi, tuple(family.statistics(*parts) for family, *parts in self.each(scorer, sums))
        )

    def mode(self, statistics: ByBlock, prior: GenerativePrior) -> tuple[Params, Any]:
        params, reached = {"pi": simplex.mode(statistics.pi, prior.pi)}, True
        for family, part, its_prior in self.each(statistics, prior):
            its_params, it_reached = family.mode(part, its_prior)
            params, reached = params | its_params, reached & it_reached
        return params, reached

    def step(self, statistics: ByBlock, prior: GenerativePrior, params: Params) -> Params:
        following = {"pi": simplex.mode(statistics.pi, prior.pi)}
        for family, part, its_prior in self.each(statistics, prior):
            following |= family.step(part, its_prior, params)
        return following

    def log_likelihood(self, params: Params, statistics: ByBlock) -> Any:
        blocks = sum(family.log_likelihood(params, part) for family, part in self.each(statistics))
        return simplex.log_likelihood(params["pi"], statistics.pi) + blocks

    def log_prior(self, params: Params, prior: GenerativePrior) -> Any:
        blocks = sum(family.log_prior(params, part) for family, part in self.each(prior))
        return simplex.log_prior(params["pi"], prior.pi, params["pi"].shape[:-1]) + blocks

    def standard_errors(self, params: Params, statistics: ByBlock, prior: GenerativePrior) -> Params:
        errors = {"pi": simplex.standard_errors(params["pi"], statistics.pi, prior.pi)}
        for family, part, its_prior in self.each(statistics, prior):
            errors |= family.standard_errors(params, part, its_prior)
        return errors

    def posterior(self, statistics: ByBlock, prior: Any) -> ByBlock:
        blocks = tuple(family.posterior(*parts) for family, *parts in self.each(statistics, prior))
        return ByBlock(statistics.pi + prior.pi.concentration, blocks)

    def has_mean(self, posterior: ByBlock) -> Any:
        return reduce(and_, (family.has_mean(part) for family, part in self.each(posterior)))

    def draw(self, posterior: ByBlock, n: int, rng: np.random.RandomState) -> Params:
        draws = {"pi": simplex.draw(posterior.pi, n, rng)}
        for family, part in self.each(posterior):
            draws |= family.draw(part, n, rng)
        return draws


def tally(family: Exact, rows: Batches, n_classes: int) -> Any:
    """The statistics of each class, and last of the unlabelled rows, if its sums need no parameters."""
    constants = family, np.arange(padded_classes(max(2, n_classes + 1))) - 1
    if family.runs_in_numpy and _are_few(rows, family.working_width):
        sums = jax.tree.map(np.asarray, _labelled_sums(constants, *rows.local_rows()))
    else:
        sums = rows.sum(_labelled_sums, constants)
    return jax.tree.map(lambda part: np.roll(part[: n_classes + 1], -1, 0) if np.ndim(part) else part, sums)


def _are_few(rows: Batches, width: int) -> bool:
    return rows.place is Place.MEMORY and width * sum(len(batch.y) for batch in rows) <= MOST_CELLS_COPIED


def _labelled_sums(constants: tuple[Exact, Any], X: Any, y: Any, weight: Any) -> Any:
    family, classes = constants
    return family.sums(None, X, (y[:, None] == classes) * weight[:, None], 0)


def _compiled_if_worth_it(formula: Callable[[Twin, ByBlock, Any], Any]) -> Callable[..., Any]:
    """It is not for a study of a small table, which would use each compilation only a few times."""
    in_xla, in_numpy = compiled(formula), in_float64(np.errstate(all="ignore")(formula))

    def solve(twin: Twin, statistics: ByBlock, prior: GenerativePrior) -> Any:
        run = in_numpy if not twin.is_traceable or (twin.runs_in_numpy and spares_compiling()) else in_xla
        return to_host(run(twin, statistics, prior))

    return solve


def point_estimate(twin: Twin, statistics: ByBlock, prior: GenerativePrior) -> Result:
    """The MLE under a flat prior, and else the MAP."""
    params, reached, log_likelihood = _point_estimate(twin, statistics, prior)
    return Result(params, Report("closed_form", bool(reached), log_likelihood=float(log_likelihood)))


@np.errstate(all="ignore")
def starting_point(twin: Twin, statistics: ByBlock, prior: GenerativePrior) -> Params:
    """The parameters of `point_estimate`, without compiling if the twin allows."""
    return (twin.mode if twin.runs_in_numpy else partial(_point_estimate, twin))(statistics, prior)[0]


@_compiled_if_worth_it
def _point_estimate(twin: Twin, statistics: ByBlock, prior: GenerativePrior) -> tuple[Params, Any, Any]:
    params, reached = twin.mode(statistics, prior)
    return params, reached, twin.log_likelihood(params, statistics)


def exact_posterior(twin: Twin, statistics: ByBlock, prior: GenerativePrior) -> Result:
    posterior, params, log_likelihood, log_evidence = _exact_posterior(twin, statistics, prior)
    if not twin.has_mean(posterior):
        raise ValueError(NO_MEAN)
    report = Report("closed_form", log_likelihood=float(log_likelihood))
    return Result(params, report, posterior=posterior, log_evidence=float(log_evidence))


@_compiled_if_worth_it
def _exact_posterior(twin: Twin, statistics: ByBlock, prior: Any) -> tuple[ByBlock, Params, Any, Any]:
    posterior = twin.posterior(statistics, prior)
    params = {"pi": simplex.mean(posterior.pi)}
    for family, part in twin.each(posterior):
        params |= family.posterior_mean(part)
    log_evidence = sum(family.log_evidence(*parts) for family, *parts in twin.each(statistics, prior))
    log_evidence += simplex.log_evidence(statistics.pi, prior.pi)
    return posterior, params, twin.log_likelihood(params, statistics), log_evidence


def missing_capacity(most_missing: int, width: int) -> int:
    """Round a count of missing cells up to one of a few sizes, so that compiled code is shared."""
    return min(width, max(4, 2 ** (int(most_missing) - 1).bit_length()))
