"""The Gibbs steps of normal columns under full covariances, whose missing cells have to be drawn."""

from typing import NamedTuple

import numpy as np

from gencls.analytic import collapsed, wishart
from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.steps import Steps
from gencls.analytic.structure import Structure
from gencls.hyperparameters import NormalInverseWishart
from gencls.result import Params


class _Holes(NamedTuple):
    """Rows with about as many holes as each other, so that a few badly holed rows do not slow the rest."""

    rows: np.ndarray
    pattern: np.ndarray
    """For each row, its place in the two below."""
    slots: np.ndarray
    """Each pattern's missing columns, then others as padding."""
    used: np.ndarray
    """Which pairs of slots are not padding."""

    def precisions(self, precision: np.ndarray) -> np.ndarray:
        """Of the missing cells given the rest, shape (chain, class or 1, pattern, slot, slot)."""
        among_holes = precision[:, :, self.slots[:, :, None], self.slots[:, None, :]]
        return np.where(self.used, among_holes, np.eye(self.slots.shape[1]))

    def covariances(self, precision: np.ndarray) -> np.ndarray:
        precisions = self.precisions(precision)
        return 1 / precisions if self.slots.shape[1] == 1 else np.linalg.inv(precisions) * self.used

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows[:, None], self.slots[self.pattern]


def _grouped(missing: np.ndarray) -> list[_Holes]:
    n_holes, groups = missing.sum(1), []
    sizes = np.where(n_holes > 0, np.ceil(np.log2(np.maximum(n_holes, 1))), -1)
    for size in np.unique(sizes[sizes >= 0]):
        rows = np.flatnonzero(sizes == size)
        patterns, pattern = np.unique(missing[rows], axis=0, return_inverse=True)
        slots = np.argsort(~patterns, axis=1, kind="stable")[:, : n_holes[rows].max()]
        is_hole = np.take_along_axis(patterns, slots, 1)
        groups.append(_Holes(rows, pattern, slots, is_hole[:, :, None] & is_hole[:, None, :]))
    return groups


class CovarianceSteps(Steps[NormalInverseWishart, NormalPosterior]):
    def __init__(self, structure: Structure, X: np.ndarray) -> None:
        self.is_shared, self.missing, self.X = structure.shared, np.isnan(X), np.nan_to_num(X)
        self.groups = _grouped(self.missing)
        self.filled = self.X[None]  # Until they are drawn, the holes are at their columns' means.
        self.slow_cells: list[collapsed.Cells] = []
        self.slow_rows = np.empty(0, int)

    def before_rows(self, prior: NormalInverseWishart, n_classes: int) -> NormalPosterior:
        means, matrices = np.ones((1, n_classes)), np.ones((1, 1 if self.is_shared else n_classes))
        return NormalPosterior(
            means[..., None] * prior.mean,
            means * prior.kappa,
            matrices * prior.nu,
            matrices[..., None, None] * prior.psi,
        )

    def updated(self, posterior: NormalPosterior, membership: np.ndarray) -> NormalPosterior:
        return wishart.updated(posterior, self.filled, membership)

    def has_mean(self, posterior: NormalPosterior) -> bool:
        return bool(posterior.nu.min() > self.X.shape[1] + 1)

    def draw(self, posterior: NormalPosterior, rng: np.random.Generator) -> Params:
        mu, covariances = wishart.draw(posterior, rng)
        return {"mu": mu, "Sigma": covariances[:, 0] if self.is_shared else covariances}

    def _whitener(self, params: Params) -> np.ndarray:
        return wishart.whitener(params["Sigma"][:, None] if self.is_shared else params["Sigma"])

    def log_density(self, params: Params) -> np.ndarray:
        whitener, residual = self._whitener(params), self.X - params["mu"][:, :, None]
        log_det = np.repeat(wishart.log_det_of(whitener)[..., None], len(self.X), -1)
        if self.groups:
            residual *= ~self.missing
            precision = whitener.mT @ whitener
            pull = residual @ precision
            for holes in self.groups:
                # With its holes at their conditional means, a row is as far out as its observed cells are.
                cells, covariances = (..., *holes.cells), holes.covariances(precision)[:, :, holes.pattern]
                residual[cells] -= np.einsum("...ij,...j->...i", covariances, pull[cells])
                # |Σ_oo| = |Σ| |Λ_mm|, for observed cells o, missing cells m and Λ = Σ⁻¹.
                of_holes = np.linalg.slogdet(holes.precisions(precision)).logabsdet
                log_det[..., holes.rows] -= of_holes[..., holes.pattern] / 2
        white = residual @ whitener.mT
        squared = np.einsum("...j,...j->...", white, white)
        return log_det - (squared + (~self.missing).sum(1) * np.log(2 * np.pi)) / 2

    def fill(
        self, known: NormalPosterior, params: Params, membership: np.ndarray, rng: np.random.Generator
    ) -> None:
        if not self.groups:
            return
        whitener, centre = self._whitener(params), membership.mT @ params["mu"]
        filled, precision = np.where(self.missing, centre, self.X), whitener.mT @ whitener
        # The holes' conditional mean is a least-squares fit, and noise in its target makes it a draw.
        white = wishart.by_own_class(filled - centre, whitener.mT, membership)
        pull = wishart.by_own_class(white + rng.standard_normal(white.shape), whitener, membership)
        chain, owner = np.arange(len(filled))[:, None], membership.argmax(1) * (not self.is_shared)
        for holes in self.groups:
            cells = (..., *holes.cells)
            covariances = holes.covariances(precision)[chain, owner[:, holes.rows], holes.pattern]
            filled[cells] -= np.einsum("cnij,cnj->cni", covariances, pull[cells])
        for slow in self.slow_cells:
            collapsed.redraw_cells(slow, known, filled, membership, rng)
        self.filled = filled

    def reassigned(
        self, known: NormalPosterior, membership: np.ndarray, log_prior: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        if len(self.slow_rows) == 0:
            return membership
        return collapsed.redrawn_classes(self.slow_rows, known, self.filled, membership, log_prior, rng)

    def tune(self, known: NormalPosterior, membership: np.ndarray, is_open: np.ndarray) -> None:
        posterior = self.updated(known, membership)
        self.slow_cells = collapsed.slow_cells(self.missing, posterior, self.filled, membership)
        self.slow_rows = np.flatnonzero(is_open & collapsed.is_sticky(posterior, self.filled, membership))
