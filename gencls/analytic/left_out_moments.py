"""Leave-one-out for the families whose statistics are means and scatters.

A row of weight w, at r from the mean of its class's weight κ, takes g r rᵀ from the scatter, with
g = w κ / (κ − w), and moves the mean by −w r / (κ − w).
"""

from dataclasses import replace

import numpy as np

from gencls.analytic import conjugate, normal_rows
from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.gamma import Gamma
from gencls.analytic.left_out import LEAST_LEFT, Factors, Without, is_used_up
from gencls.analytic.lognormal import Lognormal
from gencls.analytic.moments import Moments
from gencls.analytic.normal import ExactNormal, Normal
from gencls.analytic.structure import DIAGONAL, Structure
from gencls.hyperparameters import NormalInverseWishart, Penalty
from gencls.linalg import log_det_from, whitener
from gencls.stirling import log_gap


def of_normal(family: ExactNormal, rows: Without) -> Factors:
    structure, base = family.structure, _as_posterior(family, rows)
    if structure.diagonal:
        left = _as_posterior(family, rows._replace(statistics=_downdated(structure, rows))).psi
        is_doubtful = is_used_up(left, base.psi) | _empties_a_cell(rows)
    elif is_rank_one(family, rows.prior):
        return _by_rank_one(structure, base, rows)
    else:
        is_doubtful = ~(_RankOne(structure, base, rows).left > LEAST_LEFT)
    rows = rows._replace(taken=rows.taken * ~is_doubtful[:, None])  # One collapse would hold up the rest.
    log_density, reached = _solved_again(family, rows)
    return Factors(log_density, 0.0, is_doubtful | ~reached)


def of_lognormal(family: Lognormal, rows: Without) -> Factors:
    return of_normal(Normal(family.width, DIAGONAL), rows._replace(Z=np.log(rows.Z)))


def of_gamma(family: Gamma, rows: Without) -> Factors:
    before, x = rows.statistics, rows.Z[:, None, :]
    seen, mean, _ = _downdated(DIAGONAL, rows)
    own = np.nan_to_num((before.seen - seen) * log_gap(x / before.mean))
    scatter = before.scatter - own - seen * log_gap(mean / before.mean)
    prior = rows.prior
    ridge = prior.ridge if isinstance(prior, Penalty) and prior.ridge is not None else 0.0
    is_doubtful = _empties_a_cell(rows) | is_used_up(mean, before.mean)
    if isinstance(prior, Penalty):
        is_doubtful |= is_used_up(scatter + ridge, before.scatter + ridge)
    if rows.own_units is not None:  # Each column's unit is its mean.
        unit = (seen * mean).sum(1, keepdims=True) / seen.sum(1, keepdims=True)
        mean, x = mean / unit, x / unit
    params, _ = family.mode(Moments(seen, mean, np.maximum(scatter, 0)), prior)
    cells = family.of_cells(x, *family.scorer(params))
    return Factors(np.where(np.isnan(x), 0.0, cells).sum(2), 0.0, is_doubtful)


def is_rank_one(family: object, prior: object) -> bool:
    """Whether a row costs no matrix of its own."""
    return type(family) is Normal and type(prior) is not Penalty


def _as_posterior(family: ExactNormal, rows: Without) -> NormalPosterior:
    """With no conjugate prior it is the statistics themselves, and any ridge."""
    structure, statistics = family.structure, rows.statistics
    if isinstance(rows.prior, NormalInverseWishart):
        return conjugate.update(structure, statistics, rows.prior)
    stack = statistics.mean.shape[:-2]
    psi = structure.pooled_scatter(statistics.scatter, stack) + family.ridge(rows.prior)
    return NormalPosterior(statistics.mean, statistics.seen, structure.pool(statistics.seen, stack), psi)


class _RankOne:
    """Each row against a full scatter matrix Ψ. `left` is |Ψ − g r rᵀ| / |Ψ|, shape (n,)."""

    def __init__(self, structure: Structure, base: NormalPosterior, rows: Without) -> None:
        self.root, kappa = whitener(base.psi[:, 0]), base.kappa[:, 0]
        self.kappa = kappa - rows.taken
        self.gain = rows.taken * kappa / self.kappa
        self.white = (rows.Z @ self.root.mT - (self.root @ base.mean[..., None]).mT).swapaxes(0, 1)
        self.own = self.white[np.arange(len(rows.y)), rows.y]
        self.left = 1 - self.gain.sum(1) * (self.own**2).sum(1)


def _by_rank_one(structure: Structure, base: NormalPosterior, rows: Without) -> Factors:
    """By Sherman and Morrison's formula. A shared matrix changes for every class."""
    found, p = _RankOne(structure, base, rows), rows.Z.shape[1]
    gain, taken = (one.sum(1, keepdims=True) if structure.shared else one for one in (found.gain, rows.taken))
    left = np.where(gain > 0, found.left[:, None], 1.0)
    white = found.white * (base.kappa[:, 0] / found.kappa)[..., None]
    squared = (white**2).sum(2) + gain * np.vecdot(white, found.own[:, None]) ** 2 / left
    log_det = log_det_from(found.root) + np.log(left)
    if rows.is_bayes:
        df = base.nu[:, 0] - taken - p + 1
        radial = normal_rows.log_student(df, squared, p, (1 + 1 / found.kappa) / df)
    else:
        is_conjugate = isinstance(rows.prior, NormalInverseWishart)
        divisor = (conjugate.mode_divisor(structure, base) if is_conjugate else base.nu)[:, 0] - taken
        radial = (p * np.log(divisor) - divisor * squared) / 2
    return Factors(radial - log_det / 2, 0.0, ~(found.left > LEAST_LEFT))


def _downdated(structure: Structure, rows: Without) -> Moments:
    """The statistics without each row, along a first axis."""
    seen, mean, scatter = rows.statistics
    taken, offset = rows.taken[:, :, None], rows.Z[:, None, :] - mean
    if structure.diagonal:
        taken, offset = taken * ~np.isnan(offset), np.nan_to_num(offset)
    share = np.where(taken > 0, taken / (seen - taken), 0.0)
    if structure.diagonal:
        scatter = np.maximum(scatter - share * seen * offset**2, 0)
    else:
        scatter = scatter - structure.pooled_outer(share * seen, structure.vectors(offset))[:, :, 0]
    return Moments(seen - taken, mean - share * offset, scatter)


def _empties_a_cell(rows: Without) -> np.ndarray:
    """Which rows are all that their class has seen of some column."""
    seen = rows.statistics.seen[rows.y]
    return is_used_up(seen - rows.weight[:, None] * ~np.isnan(rows.Z), seen)


def _solved_again(family: ExactNormal, rows: Without) -> tuple[np.ndarray, np.bool_]:
    structure, prior, Z = family.structure, rows.prior, rows.Z[:, None, :]
    statistics = _downdated(structure, rows)
    if rows.own_units is not None:
        centre, scale = _units_of(structure, rows)
        outer = scale**2 if structure.diagonal else scale[..., None] * scale[..., None, :]
        statistics = Moments(statistics.seen, (statistics.mean - centre) / scale, statistics.scatter / outer)
        prior, Z = replace(prior, origin=np.zeros_like(prior.origin)), (Z - centre) / scale
    if rows.is_bayes:
        assert isinstance(family, Normal)
        classes, reached = family.predictive_scorer(family.posterior(statistics, prior)), True
    else:
        params, reached = family.mode(statistics, prior)
        classes = family.scorer(params)
    if not structure.diagonal:
        white = (classes.whitener @ (Z - classes.mu)[..., None])[..., 0]
        return -((white**2).sum(2) + log_det_from(classes.whitener)) / 2, np.all(reached)
    squared = ((Z - classes.mu) * classes.whitener) ** 2
    radial = (
        normal_rows.log_student(classes.df, squared, 1, classes.stretch) if rows.is_bayes else -squared / 2
    )
    return np.where(np.isnan(Z), 0.0, radial + np.log(classes.whitener)).sum(2), np.all(reached)


def _units_of(structure: Structure, rows: Without) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean without each row, and its scale as a multiple of that with it: (n, 1, d)."""
    seen, mean, scatter = rows.statistics
    within = (scatter if structure.diagonal else scatter.diagonal(0, 1, 2)).sum(0)
    total, centre = seen.sum(0), (seen * mean).sum(0) / seen.sum(0)
    overall = Moments(total[None], centre[None], (within + (seen * (mean - centre) ** 2).sum(0))[None])
    left = _downdated(DIAGONAL, rows._replace(statistics=overall, taken=rows.weight[:, None]))
    before, after = overall.scatter / overall.seen, left.scatter / left.seen
    if not rows.own_units:
        before, after = before.mean(), np.broadcast_to(after.mean(2, keepdims=True), after.shape)
    return left.mean, np.sqrt(after / before)
