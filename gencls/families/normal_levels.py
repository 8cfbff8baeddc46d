"""Sampling text and boolean columns under a normal model, which knows only their indicators' moments.

A class's mean of an indicator is that level's share. Each column's level is drawn from those shares, and the
numbers are then moved to their normal given the indicators.
"""

import numpy as np

from gencls.analytic.structure import Structure
from gencls.data.units import Units
from gencls.result import Params


def with_levels(
    structure: Structure,
    units: Units,
    params: Params,
    spans: list[np.ndarray],
    X: np.ndarray,
    y: np.ndarray,
    rng: np.random.RandomState,
) -> np.ndarray:
    """X was drawn from the normal. Each of `spans` holds the positions of one column's indicators."""
    shares, levelled = units.centre + units.offsets(params["mu"]), X.copy()
    for span in spans:
        levelled[:, span] = _indicators(shares[:, span], y, rng)
    if structure.diagonal:
        return levelled
    Z, is_indicator = units.standardise(levelled), np.isin(units.kept, np.concatenate(spans))
    change = (Z - units.standardise(X))[:, is_indicator]
    for k in np.unique(y):
        Sigma = (params["Sigma"] if structure.shared else params["Sigma"][k])[is_indicator]
        slopes = np.linalg.solve(Sigma[:, is_indicator], Sigma[:, ~is_indicator])
        Z[np.ix_(y == k, ~is_indicator)] += change[y == k] @ slopes
    X = units.centre + units.offsets(Z)
    for span in spans:  # A column that others determine, as a town does its country, follows them.
        implied = X[:, span].round()
        is_implied = np.isin(span, units.redundant).all() and np.allclose(X[:, span], implied, atol=1e-6)
        is_valid = is_implied and (implied >= 0).all() and (implied.sum(1) <= 1).all()
        X[:, span] = implied if is_valid else levelled[:, span]
    return X


def _indicators(shares: np.ndarray, y: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """The first level has none. A prior may have pulled the shares outside the simplex."""
    ends = np.column_stack([1 - shares.sum(1), shares]).clip(0).cumsum(1)
    codes = (rng.rand(len(y), 1) * ends[y, -1:] >= ends[y]).sum(1)
    return codes[:, None] == np.arange(1, ends.shape[1])
