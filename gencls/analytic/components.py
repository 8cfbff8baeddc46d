"""The analytic twin of classes that are mixtures: K G normals, of which a label rules out all but G."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from gencls.analytic import simplex
from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.family import ConditionallyConjugate
from gencls.analytic.moments import Moments, Sums
from gencls.analytic.normal import Normal, Prior
from gencls.analytic.normal_rows import Factored
from gencls.analytic.steps import Steps, draw_classes
from gencls.arrays import Stack, namespace
from gencls.compute.matrix import Matrix
from gencls.hyperparameters import NormalInverseWishart
from gencls.result import Params
from gencls.shares import CONCENTRATION, prior_of_shares


class Mixed(NamedTuple):
    w: Any
    normals: Factored
    by_class: Any = None
    """For one block of rows, if `for_rows` has worked it out: log p(x | class), (n, K)."""
    within: Any = None
    """And p(component | x, class), (n, K, G)."""


class Counted(NamedTuple):
    """The weight in each component, (K, G), and the sums, moments or posterior of all K G."""

    counts: Any
    normals: Any


@dataclass(frozen=True)
class Components(ConditionallyConjugate):
    normal: Normal
    n_components: int

    runs_in_numpy, has_statistics = True, False

    @property
    def working_width(self) -> int:
        return self.n_components * self.width

    def n_parameters(self, n_classes: int) -> int:
        return n_classes * (self.n_components - 1) + self.normal.n_parameters(n_classes * self.n_components)

    @property
    def own_sites(self) -> tuple[str, ...]:
        """Those of the normals that each component has to itself."""
        return ("mu",) if self.normal.structure.shared else ("mu", self.normal.structure.site)

    def flat(self, params: Params) -> Params:
        """With the axes of classes and of components as one."""
        stack = params["w"].shape[:-2]
        return params | {
            name: params[name].reshape(*stack, -1, *params[name].shape[len(stack) + 2 :])
            for name in self.own_sites
        }

    def nested(self, params: Params, stack: Stack) -> Params:
        return params | {
            name: params[name].reshape(*stack, -1, self.n_components, *params[name].shape[len(stack) + 1 :])
            for name in self.own_sites
        }

    def scorer(self, params: Params) -> Mixed:
        return Mixed(params["w"], self.normal.scorer(self.flat(params)))

    def for_rows(self, scorer: Mixed, X: Any, most_missing: int) -> Mixed:
        if scorer.by_class is not None:
            return scorer
        normals = self.normal.for_rows(scorer.normals, X, most_missing)
        each = self.normal.log_density(normals, X, most_missing)[0]
        xp = namespace(each)
        each = each.reshape(*each.shape[:-1], -1, self.n_components) + xp.log(scorer.w)[..., None, :, :]
        peak = each.max(-1, keepdims=True)
        odds = xp.exp(each - peak)
        total = odds.sum(-1, keepdims=True)
        return Mixed(scorer.w, normals, (peak + xp.log(total))[..., 0], odds / total)

    def log_density(self, scorer: Mixed, X: Any, most_missing: int) -> tuple[Any, Any]:
        return self.for_rows(scorer, X, most_missing).by_class, 0.0

    def _shared_out(self, scorer: Mixed, X: Any, membership: Any, most_missing: int) -> tuple[Factored, Any]:
        scorer = self.for_rows(scorer, X, most_missing)
        return scorer.normals, (membership[..., None] * scorer.within).reshape(*membership.shape[:-1], -1)

    def expectation(self, scorer: Mixed, X: Any, membership: Any, most_missing: int) -> Any:
        normals, membership = self._shared_out(scorer, X, membership, most_missing)
        return self.normal.expectation(normals, X, membership, most_missing)

    def sums(self, scorer: Mixed, X: Any, membership: Any, most_missing: int) -> Counted:
        normals, membership = self._shared_out(scorer, X, membership, most_missing)
        sums: Sums = self.normal.sums(normals, X, membership, most_missing)
        return Counted(membership.sum(-2).reshape(scorer.w.shape), sums)

    def statistics(self, scorer: Mixed, sums: Counted) -> Counted:
        moments: Moments = self.normal.statistics(scorer.normals, sums.normals)
        return Counted(sums.counts, moments)

    def is_clearly_regular(self, scorer: Mixed) -> Any:
        return self.normal.is_clearly_regular(scorer.normals)

    def mode(self, statistics: Counted, prior: Prior) -> tuple[Params, Any]:
        params, reached = self.normal.mode(statistics.normals, prior)
        w = simplex.mode(statistics.counts, prior_of_shares(prior))
        return {"w": w} | self.nested(params, w.shape[:-2]), reached

    def log_prior(self, params: Params, prior: Prior) -> Any:
        of_shares = simplex.log_prior(params["w"], prior_of_shares(prior), params["w"].shape[:-2])
        return of_shares + self.normal.log_prior(self.flat(params), prior)

    def gibbs_steps(self, X: Matrix) -> "ComponentSteps":
        return ComponentSteps(self, X)


class ComponentSteps(Steps[NormalInverseWishart, Counted]):
    """Each row's component is hidden, and is drawn along with its missing cells."""

    def __init__(self, twin: Components, X: Matrix) -> None:
        self.twin, self.normals = twin, twin.normal.gibbs_steps(X)
        self.drawn: np.ndarray | None = None

    def before_rows(self, prior: NormalInverseWishart, n_classes: int) -> Counted:
        counts = np.full((1, n_classes, self.twin.n_components), CONCENTRATION)
        return Counted(counts, self.normals.before_rows(prior, counts.size))

    def updated(self, posterior: Counted, membership: np.ndarray) -> Counted:
        if self.drawn is None:  # No row is ever settled, so these are none.
            return posterior
        counts = self.drawn.sum(-1).reshape(len(self.drawn), -1, self.twin.n_components)
        normals: NormalPosterior = self.normals.updated(posterior.normals, self.drawn)
        return Counted(posterior.counts + counts, normals)

    def has_mean(self, posterior: Counted) -> bool:
        return self.normals.has_mean(posterior.normals)

    def draw(self, posterior: Counted, rng: np.random.Generator) -> Params:
        w = simplex.draw(posterior.counts, 1, rng)[0]
        return {"w": w} | self.twin.nested(self.normals.draw(posterior.normals, rng), w.shape[:1])

    def _log_joint(self, params: Params) -> np.ndarray:
        """Of each component and row given the class, (chain, K, G, n)."""
        each = self.normals.log_density(self.twin.flat(params))
        return each.reshape(*params["w"].shape, each.shape[-1]) + np.log(params["w"])[..., None]

    def log_density(self, params: Params) -> np.ndarray:
        return logsumexp(self._log_joint(params), 2)

    def fill(self, known: Counted, params: Params, membership: np.ndarray, rng: np.random.Generator) -> None:
        log_odds = np.where(membership[:, :, None] > 0, self._log_joint(params), -np.inf)
        self.drawn = draw_classes(log_odds.reshape(len(membership), -1, membership.shape[-1]), rng)
        self.normals.fill(known.normals, self.twin.flat(params), self.drawn, rng)

    def tune(self, known: Counted, membership: np.ndarray, is_open: np.ndarray) -> None:
        assert self.drawn is not None
        self.normals.tune(known.normals, self.drawn, np.zeros_like(is_open))
