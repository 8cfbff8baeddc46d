"""Whether chains have mixed."""

import numpy as np
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

from gencls.result import Params, Result

LARGEST_R_HAT = 1.05
SMALLEST_ESS = 100
SERIES_AT_A_TIME = 128
DIRECT_LAGS = 16  # Up to here, a product for each lag is cheaper than a Fourier transform for all.


def effective_sizes(series: np.ndarray) -> np.ndarray:
    """The effective sample size of each series in an array of shape (chain, draw, series)."""
    parts = np.array_split(series, -(-series.shape[2] // SERIES_AT_A_TIME), 2)
    sizes = np.concatenate([_effective_sizes(part) for part in parts])
    # Antithetic chains can push the estimate through infinity; Stan caps it in the same way.
    n = series.shape[0] * series.shape[1]
    return np.where(sizes > 0, np.minimum(sizes, n * np.log10(n)), n * np.log10(n))


def _effective_sizes(series: np.ndarray) -> np.ndarray:
    """NumPyro's estimate. Geyer's sum ends at the first negative pair of lags, which mostly comes early."""
    n_chains, n, n_series = series.shape
    if n_chains == 1 or n <= DIRECT_LAGS:
        return effective_sample_size(series)
    means = series.mean(1, keepdims=True)
    centred = series - means

    def autocovariance(lag: int) -> np.ndarray:
        return np.einsum("cns,cns->s", centred[:, lag:], centred[:, : n - lag]) / (n_chains * n)

    within = autocovariance(0)
    total, within = within + means[:, 0].var(0, ddof=1), within * n / (n - 1)
    pair = 2 - (within - autocovariance(1)) / total
    time, going = 2 * pair - 1, np.arange(n_series)
    for lag in range(2, DIRECT_LAGS, 2):
        following = 2 - (2 * within[going] - autocovariance(lag) - autocovariance(lag + 1)) / total[going]
        pair = np.clip(following, 0, pair if lag > 2 else None)
        time[going] += 2 * pair
        going, centred, pair = going[pair > 0], centred[:, :, pair > 0], pair[pair > 0]
    sizes = n_chains * n / time
    if len(going):
        sizes[going] = effective_sample_size(series[:, :, going])
    return sizes


def _distinct(draws: np.ndarray) -> np.ndarray:
    """Its entries as (chain, draw, series), with only one half of a symmetric matrix."""
    ends = draws[:, [0, -1]]
    if draws.ndim > 3 and ends.shape == ends.mT.shape and np.allclose(ends, ends.mT, rtol=1e-12, atol=0):
        side = draws.shape[-1]
        draws = draws.reshape(*draws.shape[:-2], -1).take(np.flatnonzero(np.tri(side)), -1)
    return draws.reshape(*draws.shape[:2], -1)


def diagnose(result: Result, draws: Params) -> Result:
    """The result, with the worst split R-hat and effective sample size among `draws` in its report."""
    series = np.concatenate([_distinct(value) for value in draws.values()], 2)
    series = series.compress(np.ptp(series, (0, 1)) > 0, 2)
    if (np.ptp(series, 1) == 0).any() or series.size == 0:  # A chain never moved.
        return result.reporting(r_hat=float("inf"), ess=0.0, converged=False)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat, ess = float(split_gelman_rubin(series).max()), float(effective_sizes(series).min())
    mixed = r_hat <= LARGEST_R_HAT and ess >= SMALLEST_ESS and not result.report.divergences
    return result.reporting(r_hat=r_hat, ess=ess, converged=mixed)
