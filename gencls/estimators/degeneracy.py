"""Saying why no estimate exists."""

import numpy as np

from gencls.analytic.structure import Structure
from gencls.checks import listing

RIDGE = 1e-6
"""In standardised units: λ for logistic regression, and what is added to a normal's variances."""
MOST_REASONS = 3


def columns(names: np.ndarray) -> str:
    return f"column{'s' * (len(names) > 1)} {listing(names)}"


def refuse_all_constant(n_varying: int) -> None:
    if n_varying == 0:
        raise ValueError("No column of X varies (as with 1 sample), so there is nothing to learn from.")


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


def summarise(reasons: list[str]) -> str:
    more = f"; and {len(reasons) - MOST_REASONS} more like these" if len(reasons) > MOST_REASONS else ""
    return "; ".join(reasons[:MOST_REASONS]) + more
