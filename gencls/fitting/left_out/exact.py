"""Leave-one-out from a closed form's statistics, in time linear in the rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gencls.analytic import discrete, gamma, lognormal, normal, simplex, structured
from gencls.analytic import left_out_counts as counts
from gencls.analytic import left_out_moments as moments
from gencls.analytic.left_out import LEAST_LEFT, Factors, Without, lone_cells
from gencls.compute.blas import one_blas_thread
from gencls.compute.matrix import is_sparse, read, select
from gencls.data.dataset import Table
from gencls.families.family import Family
from gencls.families.normal import Normal
from gencls.fitted.fit import Fitted
from gencls.fitted.generative_model import GenerativeModel
from gencls.fitted.scoring import log_probabilities
from gencls.hyperparameters import Penalty
from gencls.priors import Gaussian

CELLS_AT_A_TIME = 2**18
FORMULAS: dict[type, Callable[[Any, Without], Factors]] = {
    normal.Normal: moments.of_normal,
    structured.Structured: moments.of_normal,
    lognormal.Lognormal: moments.of_lognormal,
    gamma.Gamma: moments.of_gamma,
    discrete.Categorical: counts.of_levels,
    discrete.SparseBernoulli: counts.of_sparse_flags,
    discrete.Multinomial: counts.of_multinomial,
    discrete.Poisson: counts.of_poisson,
}


def has_formula(fitted: Fitted) -> bool:
    """A fit by any other solver is refitted, since its answer is that solver's."""
    if fitted.statistics is None or fitted.average or fitted.result.report.solver != "closed_form":
        return False
    return all(type(family) in FORMULAS for family in fitted.model.twin.families)


def from_statistics(
    fitted: Fitted[GenerativeModel], table: Table, y: np.ndarray, weight: np.ndarray, taken: np.ndarray
) -> np.ndarray:
    """Log probabilities (n, K) of the training rows, each less `taken` of its positive `weight`.

    A row is NaN where the fit without it would differ in kind: it would lose a class, a column or a rank.
    """
    model, statistics = fitted.model, fitted.statistics
    assert statistics is not None
    Z, is_whole = model.standardise(table.X), taken >= weight
    by_class = taken[:, None] * (y[:, None] == np.arange(model.n_classes))
    is_doubtful = (statistics.pi[y] - taken <= LEAST_LEFT * statistics.pi[y]) | (
        is_whole & _has_lone_level(table)
    )
    by_class[is_doubtful] = 0
    with np.errstate(all="ignore"), one_blas_thread:
        pi = simplex.predictive(statistics.pi - by_class, model.prior.pi, fitted.method == "bayes")
        log, zeros = np.log(pi if fitted.class_prior is None else fitted.class_prior + 0 * pi), 0 * pi
        blocks = zip(model.families, model.spans, statistics.blocks, model.prior.blocks, strict=True)
        for family, span, own, prior in blocks:
            twin, cells = family.twin, Z[:, span]
            if isinstance(twin, discrete.Poisson):  # A column that would not vary is skipped.
                cells = np.where(lone_cells(cells) & is_whole[:, None], np.nan, cells)
            elif isinstance(twin, normal.ExactNormal | gamma.Gamma):
                is_doubtful |= lone_cells(cells).any(1) & is_whole
            for part in _parts(twin, prior, cells, model.n_classes):
                rows = cells[part], y[part], by_class[part] * ~is_doubtful[part, None]
                without = Without(own, prior, fitted.method == "bayes", *rows, _own_units(fitted, family))
                found = FORMULAS[type(twin)](twin, without)
                log[part] += found.log_product
                zeros[part] += found.zeros
                is_doubtful[part] |= found.is_doubtful
        log = log_probabilities(np.where(zeros > zeros.min(1, keepdims=True), -np.inf, log))
    log[is_doubtful | np.isnan(log).any(1)] = np.nan
    return log


def _has_lone_level(table: Table) -> np.ndarray:
    """A first level has no indicator, whose lone cell would give it away."""
    found, schema = np.zeros(table.X.shape[0], bool), table.schema
    for j in schema.levels if schema.dummies else ():
        indicators = read(select(table.X, columns=np.arange(schema.width)[schema.spans[j]]))
        is_first = (indicators == 0).all(1)
        found |= is_first & (is_first.sum() == 1)
    return found


def _own_units(fitted: Fitted, family: Family) -> bool | None:
    prior = fitted.prior
    if not (isinstance(prior, Gaussian) and prior.standardize and prior.lam):
        return None
    return not (isinstance(family, Normal) and family.covariance.has_one_scale)


def _parts(twin: Any, prior: Any, cells: Any, n_classes: int) -> Iterator[slice]:
    """As many rows at a time as keep the arrays small."""
    n, width = cells.shape[0], twin.working_width
    if isinstance(twin, discrete.SparseBernoulli):
        width = 0
    elif is_sparse(cells) and type(prior) is not Penalty:
        width = cells.nnz // n
    elif isinstance(twin, gamma.Gamma):
        width *= len(gamma.LOG_DISPERSIONS) // 8
    elif isinstance(twin, normal.ExactNormal) and not twin.structure.diagonal:
        # Each part factorises the matrices again, so it is to have at least as many rows as they have.
        width = (
            min(width, CELLS_AT_A_TIME // (n_classes * width))
            if moments.is_rank_one(twin, prior)
            else width**2
        )
    step = max(1, CELLS_AT_A_TIME // (n_classes * width)) if width else n
    return (slice(start, start + step) for start in range(0, n, step))
