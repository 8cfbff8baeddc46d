"""Saying why a covariance is singular."""

import numpy as np

from gencls.analytic.moments import Moments
from gencls.analytic.parts_mode import best_spread
from gencls.analytic.structure import Structure
from gencls.checks import columns
from gencls.parts import VARYING, Parts


def why_singular(
    structure: Structure, spread: np.ndarray, sizes: np.ndarray, owners: list[str], features: np.ndarray
) -> list[str]:
    """A reason for each singular covariance. `sizes` counts the rows of each of the `owners`."""
    reasons = []
    for k, (constant, related) in enumerate(zip(*structure.singular_columns(spread), strict=True)):
        owner = "each class" if structure.shared else owners[k]
        n_rows, n_means = (sizes.sum(), len(sizes)) if structure.shared else (sizes[k], 1)
        needed = n_means + (1 if structure.diagonal else len(features))
        if not constant.any() and not related.any():
            continue
        if round(n_rows) < needed:
            kind = "a variance" if structure.diagonal else f"a covariance of {len(features)} columns"
            holder = "the data" if structure.shared else owner
            reasons.append(f"{holder} has {round(n_rows)} row(s), and {kind} needs at least {needed}")
        elif constant.any():
            culprits = features[np.broadcast_to(constant, len(features))]
            reasons.append(
                f"{columns(culprits)} {'is' if len(culprits) == 1 else 'are'} constant within {owner}"
            )
        else:
            reasons.append(
                f"{columns(features[related])} are linearly dependent within {owner}, "
                "or too nearly so to compute "
                "with (if a small difference between them matters, give that as a column instead)"
            )
    return reasons


def spread_of(structure: Structure, moments: Moments) -> np.ndarray:
    """The MLE, with unit variance where a class never saw a column. NumPy, so that no fit compiles for it."""
    count = structure.pool(moments.seen)[..., None, None]
    scatter = structure.pool(structure.matrices(moments.scatter))
    identity = np.broadcast_to(np.eye(scatter.shape[-1]), scatter.shape).copy()
    return structure.spread(np.divide(scatter, count, out=identity, where=count > 0))


def is_cured_by(parts: Parts, structure: Structure, moments: Moments) -> bool:
    """Whether sharing gives one regular estimate, whatever each class's own rows would give.

    A shape of its own follows a class's collapse, and an orientation of its own is left open by it.
    """
    if VARYING in (parts.shape, parts.orientation) or not moments.seen.all():
        return False
    spread, reached = best_spread(parts, moments.seen, moments.scatter)
    return reached and not np.any(structure.singular_columns(spread))
