"""Whether chains have mixed."""

import numpy as np
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

from gencls.result import Params, Result

LARGEST_R_HAT = 1.05
SMALLEST_ESS = 100
SERIES_AT_A_TIME = 512


def effective_sizes(series: np.ndarray) -> np.ndarray:
    """The effective sample size of each series in an array of shape (chain, draw, series)."""
    parts = np.array_split(series, -(-series.shape[2] // SERIES_AT_A_TIME), 2)
    sizes = np.concatenate([effective_sample_size(part) for part in parts])
    # Antithetic chains can push the estimate through infinity; Stan caps it in the same way.
    n = series.shape[0] * series.shape[1]
    return np.where(sizes > 0, np.minimum(sizes, n * np.log10(n)), n * np.log10(n))


def diagnose(result: Result, draws: Params) -> Result:
    """The result, with the worst split R-hat and effective sample size among `draws` in its report."""
    series = np.concatenate([value.reshape(*value.shape[:2], -1) for value in draws.values()], 2)
    series = series[:, :, np.ptp(series, (0, 1)) > 0]
    if (np.ptp(series, 1) == 0).any() or series.size == 0:  # A chain never moved.
        return result.reporting(r_hat=float("inf"), ess=0.0, converged=False)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat, ess = float(split_gelman_rubin(series).max()), float(effective_sizes(series).min())
    mixed = r_hat <= LARGEST_R_HAT and ess >= SMALLEST_ESS and not result.report.divergences
    return result.reporting(r_hat=r_hat, ess=ess, converged=mixed)
