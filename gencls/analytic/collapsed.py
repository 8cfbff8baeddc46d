"""Gibbs steps with the means and full covariances integrated out, for what would otherwise mix slowly.

A row that alone decides a parameter, as the only row with a rare level does, holds that parameter to its
own drawn cells and class, and is held by it in turn. These exact steps draw given the other rows instead.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from gencls.analytic import wishart
from gencls.analytic.conjugate import NormalPosterior
from gencls.analytic.steps import draw_classes
from gencls.linalg import inverse_of_lower

SLOW_LEVERAGE = 0.6  # Also about the autocorrelation that plain Gibbs would have.
MOST_BLOCKS = 8
STICKY_NATS = 1.0
MOST_ROWS_A_SWEEP = 64
EPS = np.finfo(float).eps


class Cells(NamedTuple):
    """Some columns, and all the rows that lack every one of them."""

    rows: np.ndarray
    columns: np.ndarray
    given: np.ndarray
    """The other columns."""


def slow_cells(
    missing: np.ndarray, posterior: NormalPosterior, X: np.ndarray, membership: np.ndarray
) -> list[Cells]:
    """The slowest among each row's holes, and each set of columns that go missing together."""
    together = np.unique(missing.T, axis=0, return_inverse=True)[1]
    patterns = np.unique(np.vstack([missing, together == np.unique(together)[:, None]]), axis=0)
    blocks = [
        Cells(np.flatnonzero(missing[:, one].all(1)), np.flatnonzero(one), np.flatnonzero(~one))
        for one in patterns[patterns.any(1)]
    ]
    blocks = [block for block in blocks if len(block.rows)]
    first = NormalPosterior(*(part[:1] for part in posterior))
    leverages = np.array([_leverage(block, first, X[:1], membership[:1]) for block in blocks])
    return [blocks[at] for at in np.argsort(-leverages)[:MOST_BLOCKS] if leverages[at] > SLOW_LEVERAGE]


def _leverage(cells: Cells, posterior: NormalPosterior, X: np.ndarray, membership: np.ndarray) -> float:
    """These rows' largest share in any direction of their columns' regression on the other columns."""
    member, given = membership[..., cells.rows], cells.given
    residual = (X[:, cells.rows] - member.mT @ posterior.mean)[..., given]
    white = residual[:, None] @ wishart.whitener(posterior.psi[..., given[:, None], given]).mT
    intercepts = member / np.sqrt(posterior.kappa)[..., None]
    if wishart.is_shared(posterior):
        design = np.concatenate([intercepts.mT[:, None], white], -1)
    else:
        design = np.concatenate([intercepts[..., None], white * member[..., None]], -1)
    return float(np.linalg.svd(design, compute_uv=False).max() ** 2)


def redraw_cells(
    cells: Cells, known: NormalPosterior, X: np.ndarray, membership: np.ndarray, rng: np.random.Generator
) -> None:
    """In place, from a regression on the other columns that is drawn given the other rows alone.

    Under this prior the regression is independent of the other columns' own distribution, which is all that
    the rest of these rows could tell about.
    """
    rows, columns, given = cells
    member, others, order = membership[..., rows], membership.copy(), np.concatenate([given, columns])
    others[..., rows] = 0
    posterior, p, m = wishart.updated(known, X, others), len(given), len(columns)
    root = np.linalg.cholesky(posterior.psi[..., order[:, None], order])
    factor = wishart.bartlett(posterior.nu, p + m, m, rng)
    spread = root[..., p:, p:] @ inverse_of_lower(factor[..., p:])
    slopes = (root[..., p:, :p] - spread @ factor[..., :p]) @ inverse_of_lower(root[..., :p, :p])
    of_intercepts = rng.standard_normal((*posterior.kappa.shape, m)) / np.sqrt(posterior.kappa)[..., None]
    noise = member.mT @ of_intercepts + rng.standard_normal((len(X), len(rows), m))
    centre = member.mT @ posterior.mean
    causes = np.concatenate([(X[:, rows] - centre)[..., given], noise], -1)
    effects = wishart.by_own_class(causes, np.concatenate([slopes, spread], -1).mT, member)
    X[:, rows[:, None], columns] = centre[..., columns] + effects


def is_sticky(posterior: NormalPosterior, X: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """For each row, whether in some chain its class fits it much better for having it."""
    white = (X[:, None] - posterior.mean[:, :, None]) @ wishart.whitener(posterior.psi).mT
    share = _own_share(posterior, (white**2).sum(-1), membership)
    nu = (membership * posterior.nu[..., None]).sum(1, keepdims=True)
    return (-nu / 2 * (np.log1p(-share) + share) > STICKY_NATS).any((0, 1))


def redrawn_classes(
    rows: np.ndarray,
    known: NormalPosterior,
    X: np.ndarray,
    membership: np.ndarray,
    log_prior: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each of these rows' class in turn, given all other rows.

    Few of them move, so all are drawn at once, and a chain's draws are void only beyond its first move.
    """
    rows, membership = rng.permutation(rows)[:MOST_ROWS_A_SWEEP], membership.copy()
    others = membership.copy()
    others[..., rows] = 0
    known, X, member = wishart.updated(known, X, others), X[:, rows], membership[..., rows]
    is_due = np.ones((len(member), len(rows)), bool)
    while is_due.any():
        log_odds = log_prior[..., rows] + _left_out(wishart.updated(known, X, member), X, member)
        drawn = draw_classes(log_odds, rng)
        moves = is_due & (drawn != member).any(1)
        is_due = moves.cumsum(1) > moves
        member = np.where((moves & ~is_due)[:, None], drawn, member)
    membership[..., rows] = member
    return membership


def _own_share(posterior: NormalPosterior, squared: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """The share of |Ψ| that goes with each row, shape (chain, 1, n)."""
    kappa = (membership * posterior.kappa[..., None]).sum(1, keepdims=True)
    return np.minimum((membership * squared).sum(1, keepdims=True) * kappa / (kappa - 1), 1 - EPS)


def _left_out(posterior: NormalPosterior, X: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """The log of how much the evidence grows if a row alone moves to each class, shape (chain, K, n)."""
    d, whitener = X.shape[-1], wishart.whitener(posterior.psi)
    white = (X[:, None] - posterior.mean[:, :, None]) @ whitener.mT
    squared, kappa, nu = (white**2).sum(-1), posterior.kappa[..., None], posterior.nu[..., None]

    def own(by_class: np.ndarray) -> np.ndarray:
        return (membership * by_class).sum(1, keepdims=True)

    joining, leaving = kappa / (kappa + 1), own(kappa) / (own(kappa) - 1)
    grown, shrunk = 1 + joining * squared, 1 - _own_share(posterior, squared, membership)
    gain = d / 2 * np.log(joining * leaving)
    if wishart.is_shared(posterior):
        overlap = (white * np.einsum("ckn,cknj->cnj", membership, white)[:, None]).sum(-1)
        gain -= nu / 2 * np.log(grown * shrunk + joining * leaving * overlap**2)
    else:
        log_det = wishart.log_det_of(whitener)[..., None]
        gain += gammaln((nu + 1) / 2) - gammaln((nu + 1 - d) / 2) + log_det - (nu + 1) / 2 * np.log(grown)
        nu = own(nu)
        gain -= gammaln(nu / 2) - gammaln((nu - d) / 2) + own(log_det) + (nu - 1) / 2 * np.log(shrunk)
    return np.where(membership > 0, 0.0, gain)
