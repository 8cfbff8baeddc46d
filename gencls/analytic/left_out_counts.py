"""Leave-one-out for the families whose statistics are counts. Only a row's own class changes."""

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import gammaln

from gencls.analytic import simplex
from gencls.analytic.discrete import ROUNDED_SUM, Categorical, Multinomial, Poisson, SparseBernoulli, Tally
from gencls.analytic.left_out import Factors, Without, is_used_up
from gencls.hyperparameters import Dirichlet, Gamma, Penalty


def of_levels(family: Categorical, rows: Without) -> Factors:
    """A level that no other row has would be unseen, and so is skipped."""
    counts, columns, each = rows.statistics.counts, np.arange(family.width), np.arange(len(rows.y))
    codes, weight = np.nan_to_num(rows.Z).astype(int), rows.weight[:, None]
    is_read = ~np.isnan(rows.Z) & (_less(counts.sum(0)[columns, codes], weight) > 0)
    probs = _probabilities(counts, rows)[:, columns, codes].swapaxes(0, 1)
    left = _less(counts[rows.y], weight[..., None] * (rows.Z[..., None] == np.arange(family.n_levels)))
    probs[each, rows.y] = np.take_along_axis(_probabilities(left, rows), codes[..., None], 2)[..., 0]
    log, is_zero = _split(np.where(is_read[:, None], probs, 1.0))
    return Factors(log.sum(2), is_zero.sum(2))


def of_sparse_flags(family: SparseBernoulli, rows: Without) -> Factors:
    """Rows of one class and weight share a table, so the time goes with the cells that are not zero."""
    counts, (ones, others) = rows.statistics.counts, (1.0 * (rows.Z == 1), 1.0 * (rows.Z != 0))

    def totals(table: np.ndarray, among: slice | np.ndarray) -> np.ndarray:
        if_zero, if_one = table[..., 0], table[..., 1]
        return if_zero.sum(-1) - others[among] @ if_zero.T + ones[among] @ if_one.T

    log, zeros = (totals(table, slice(None)) for table in _split(_probabilities(counts, rows)))
    for (k, weight), group in (
        pd.DataFrame({"y": rows.y, "w": rows.weight}).groupby(["y", "w"]).indices.items()
    ):
        left = _probabilities(_less(counts[k, :, None], weight * np.eye(2)), rows).diagonal(0, 1, 2)
        log[group, k], zeros[group, k] = (totals(table, group) for table in _split(left))
    return Factors(log, zeros)


def of_multinomial(family: Multinomial, rows: Without) -> Factors:
    counts, prior, X = rows.statistics.counts, rows.prior, scipy.sparse.coo_array(rows.Z)
    row, x = X.row, np.nan_to_num(X.data)[:, None]
    by_row = scipy.sparse.csr_array((np.ones(X.nnz), (row, np.arange(X.nnz))), (X.shape[0], X.nnz))
    length = by_row @ x
    cells, total = _less(counts.T[X.col], rows.taken[row] * x), _less(counts.sum(1), rows.taken * length)
    if rows.is_bayes:
        cells, total = cells + prior.concentration, total + family.width * prior.concentration
        return Factors(by_row @ _log_rising(cells, x) - _log_rising(total, length))
    if type(prior) is Penalty:
        probs, own = simplex.mode(counts, prior).T[X.col], (np.arange(X.nnz), rows.y[row])
        left = counts[rows.y]
        left[row, X.col] = cells[own]
        probs[own] = simplex.mode(left, prior)[row, X.col]
    else:
        more = prior.concentration - 1 if isinstance(prior, Dirichlet) else 0.0
        total = total[row] + family.width * more
        probs = np.where(total > 0, (cells + more) / total, 1 / family.width)
    return Factors(*(by_row @ (x * part) for part in _split(probs)))


def of_poisson(family: Poisson, rows: Without) -> Factors:
    (counts, constant, seen), prior, taken = rows.statistics, rows.prior, rows.taken[..., None]
    is_seen, x = ~np.isnan(rows.Z[:, None]), np.nan_to_num(rows.Z[:, None])
    left = Tally(_less(counts, taken * x), constant, _less(seen, taken * is_seen))
    if rows.is_bayes:
        shape, rate = family.posterior(left, prior)
        cells = _log_rising(shape, x) - is_seen * shape * np.log1p(1 / rate) - x * np.log1p(rate)
        return Factors(cells.sum(2))
    rate = family.scorer(family.mode(left, prior)[0])
    log, is_zero = _split(rate)
    is_doubtful = False if isinstance(prior, Gamma) else is_used_up(left.seen, seen)
    return Factors((x * log - is_seen * rate).sum(2), (x * is_zero).sum(2), is_doubtful)


def _less(counts: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """A count that is used up is exactly zero, however its weights were summed."""
    left = counts - taken
    return np.where(left > ROUNDED_SUM * counts, left, 0.0)


def _probabilities(counts: np.ndarray, rows: Without) -> np.ndarray:
    return simplex.predictive(counts, rows.prior, rows.is_bayes)


def _split(probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of those that are not zero, and which are zero."""
    return np.log(np.where(probs == 0, 1.0, probs)), 1.0 * (probs == 0)


def _log_rising(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return gammaln(start + steps) - gammaln(start)
