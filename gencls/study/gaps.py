"""How far a solver's answer is from a witness's, and how far it may be."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gencls.inference.diagnostics import LARGEST_R_HAT, SMALLEST_ESS, effective_sizes
from gencls.result import Params, Report

FALSE_ALARM_RATE = 1e-4
APPROXIMATION_TOLERANCE = 0.5
LOCATIONS = (
    "mu",
    "coef",
    "intercept",
    "1 / df",
    "lognormal_mu",
    "student_t_loc",
)  # These may be zero, so their unit is at least one standard deviation.
MOST_PARAMETERS_TO_WHITEN = 100


class Gap(NamedTuple):
    parameter: str
    measure: str
    gap: float
    tolerance: float


def between_points(witness: Params, found: Params, measure: str, tolerance: float) -> Iterator[Gap]:
    for name, value in witness.items():
        size = max(float(np.linalg.norm(value)), name in LOCATIONS)
        yield Gap(name, measure, float(np.linalg.norm(found[name] - value)) / size, tolerance)


def of_mixing(report: Report) -> Iterator[Gap]:
    """Chains that barely move have such wide errors that they would match anything."""
    yield Gap("all", "R-hat", report.r_hat or np.inf, LARGEST_R_HAT)
    yield Gap("all", "1 / ESS", 1 / report.ess if report.ess else np.inf, 1 / SMALLEST_ESS)
    if report.divergences is not None:
        yield Gap("all", "divergences", report.divergences, 0)


def from_exact_draws(exact: Params, found: Params) -> Iterator[Gap]:
    """Errors in the means and standard deviations, in Monte Carlo standard errors."""
    tolerance = _largest_plausible_error(2 * sum(value[0, 0].size for value in exact.values()))
    for name in exact:
        witness, draws = _varying(exact[name], found[name])
        (mean, error), (true_mean, true_error) = _mean_and_error(draws), _mean_and_error(witness)
        yield Gap(
            name, "mean, in MC errors", _worst((mean - true_mean) / np.hypot(error, true_error)), tolerance
        )
        (var, error), (true_var, true_error) = (
            _mean_and_error((draws - mean) ** 2),
            _mean_and_error((witness - true_mean) ** 2),
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.log(var / true_var) / np.hypot(error / var, true_error / true_var)
        yield Gap(name, "sd, in MC errors", _worst(ratio), tolerance)


def of_approximation(reference: Params, found: Params) -> Iterator[Gap]:
    """An approximation is biased by design, so its errors are measured against the posterior's width."""
    for name in reference:
        witness, draws = _varying(reference[name], found[name])
        sd = witness.std((0, 1))
        yield Gap(
            name,
            "mean, in sds",
            _worst((draws.mean((0, 1)) - witness.mean((0, 1))) / sd),
            APPROXIMATION_TOLERANCE,
        )
        yield Gap(name, "log ratio of sds", _worst(np.log(draws.std((0, 1)) / sd)), APPROXIMATION_TOLERANCE)


def from_scores(u: np.ndarray, gradient: np.ndarray) -> Iterator[Gap]:
    """Stein's identities: under p, the gradient g of log p has E[g] = 0 and E[(u − ū) g] = −1."""
    u = u - u.mean((0, 1))
    if u.shape[2] <= min(MOST_PARAMETERS_TO_WHITEN, u[..., 0].size / 30):  # Decorrelating sharpens the test.
        root = np.linalg.cholesky(np.atleast_2d(np.cov(u.reshape(-1, u.shape[2]).T)))
        u, gradient = u @ np.linalg.inv(root).T, gradient @ root
    for measure, series in ("location", gradient), ("spread", u * gradient + 1):
        mean, error = _mean_and_error(series)
        yield Gap(
            "all", f"{measure}, in MC errors", _worst(mean / error), _largest_plausible_error(2 * u.shape[2])
        )


def _varying(witness: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    witness, draws = witness.reshape(*witness.shape[:2], -1), draws.reshape(*draws.shape[:2], -1)
    varies = np.ptp(witness, (0, 1)) > 0
    return witness[..., varies], draws[..., varies]


def _mean_and_error(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return series.mean((0, 1)), series.std((0, 1)) / np.sqrt(effective_sizes(series))


def _worst(errors: np.ndarray) -> float:
    return float(np.abs(errors).max())


def _largest_plausible_error(n_tests: int) -> float:
    return float(-ndtri(FALSE_ALARM_RATE / (2 * n_tests)))
