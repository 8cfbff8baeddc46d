"""How unsure a fit is of each row's probabilities: draws of them, and intervals.

A posterior's draws are scored as they are. For a point estimate the log scores are taken to be linear in its
errors, which is the delta method on the log odds: exact for logistic regression, and never out of bounds.
"""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit, ndtri, softmax
from scipy.stats import qmc

from gencls.compute.chunks import FEW_ROWS, Layout
from gencls.compute.matrix import select
from gencls.compute.memory import require_memory
from gencls.data.dataset import Table
from gencls.exceptions import warn
from gencls.fitted.fit import MOST_PARAMETERS_KEPT, STEP, Fitted
from gencls.fitted.scoring import by_draw, log_probabilities
from gencls.inference.curvature import MOST_DENSE_PARAMETERS
from gencls.messages import Row, Setting, Wording, say
from gencls.result import Params, Result, pool_chains

POINT_DRAWS = 4096
MOST_SCORES = 2**23  # Rows × classes × draws that are held at once.
FEWEST_DRAWS_BEYOND = 2
NO_PEAK = say(
    "Its objective is flat in some direction or has no smooth peak, as when the data leave a parameter open "
    "or a probability is estimated at zero. {method} gives posterior intervals.",
    method="bayes",
)
Blocks = Iterator[tuple[slice, np.ndarray]]
"""Some rows, and an array of shape (row, class, draw)."""


def tails_of(level: Any, name: str = "level") -> np.ndarray:
    """The shares below the two bounds of a central interval."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(say("{} must be between 0 and 1, as 0.95 is, but is {!r}.", Setting(name), level))
    return np.array([1 - float(level), 1 + float(level)]) / 2


def warn_of_thin_tails(tails: np.ndarray, n_draws: int) -> None:
    if round(tails[0] * n_draws, 6) < FEWEST_DRAWS_BEYOND:
        warn(
            f"{n_draws:,} draws are too few for a {100 * (1 - 2 * tails[0]):.10g}% interval, so its bounds "
            "are about their extremes, and too close together. Ask for a lower level."
        )


def probability_draws(fitted: Fitted, X: Any) -> np.ndarray:
    """Shape (chain, draw, n, K)."""
    require_uncertainty(fitted)
    table, leading = fitted.read(X), _leading(fitted)
    n, n_classes, n_draws = table.X.shape[0], fitted.model.n_classes, leading[0] * leading[1]
    what = f"{n_draws:,} draws of the probabilities of {n:,} rows"
    require_memory(n_draws * n * n_classes, what, "Pass fewer rows at a time, or use predict_interval.")
    draws = np.empty((n_draws, n, n_classes))
    for span, drawn in _drawn(fitted, table, jointly=True):
        draws[:, span] = drawn.transpose(2, 0, 1)
    return draws.reshape(*leading, n, n_classes)


def probability_interval(fitted: Fitted, X: Any, level: Any) -> tuple[np.ndarray, np.ndarray]:
    tails = tails_of(level)
    require_uncertainty(fitted)
    table = fitted.read(X)
    bounds = np.empty((2, table.X.shape[0], fitted.model.n_classes))
    if fitted.result.is_point and fitted.model.n_classes == 2:  # The log odds are normal: nothing is drawn.
        centre = _at_estimate(fitted, table)
        for span, slopes in _slopes(fitted, table, centre):
            error = np.linalg.norm(slopes[:, 1] - slopes[:, 0], axis=1, keepdims=True)
            bounds[:, span] = expit(centre[span] - centre[span, ::-1] + ndtri(tails)[:, None, None] * error)
    else:
        warn_of_thin_tails(tails, int(np.prod(_leading(fitted))))
        for span, drawn in _drawn(fitted, table, jointly=False):
            drawn.sort()  # NumPy sorts faster than it selects.
            bounds[:, span] = np.quantile(drawn, tails, -1, overwrite_input=True)
    return bounds[0], bounds[1]


def require_uncertainty(fitted: Fitted) -> None:
    """Refuse, with the reason, a fit that has neither a posterior nor a curvature to go by."""
    if reason := fitted.model.why_no_intervals:
        raise ValueError(f"This fit has no intervals. {reason}")
    if fitted.result.report.degenerate or not (fitted.method == "bayes" or fitted.loadings):
        raise ValueError(say("This fit has no intervals. {}", why_no_errors(fitted, "predict_interval")))


def why_no_errors(fitted: Fitted, asked_by: str) -> str:
    """For a fit that has none. `asked_by` is the method that wants them."""
    size = fitted.model.n_parameters
    if reason := fitted.result.report.degenerate:
        template = "No estimate exists, since {}. Use {method} with the default prior."
        return say(template, reason, method=("map", "bayes"))
    if reason := fitted.model.why_no_errors:
        return reason
    if fitted.is_converted:
        return "It was converted, and not fitted. Ask the model that it came from."
    if size > MOST_DENSE_PARAMETERS:
        template = "It has {:,} parameters, and the curvature is worked out for at most {:,}. {}."
        can_be_sampled = fitted.schema.container != "sparse" or fitted.statistics is not None
        remedy = (
            say("Use {method}, or fewer columns", method="bayes") if can_be_sampled else "Use fewer columns"
        )
        return say(template, size, MOST_DENSE_PARAMETERS, remedy)
    if fitted.rows is None and fitted.statistics is None and fitted.known_loadings is None:
        template = (
            "Its rows were let go{}, and its curvature was not kept. Unasked, it is kept only if it is quick "
            "to work out and has at most {:,} parameters; and early releases kept none. Fit again{}, or use "
            "{method}."
        )
        when = Wording(f" before {asked_by}() was first called", "")
        return say(template, when, MOST_PARAMETERS_KEPT, Wording(" and ask first", ""), method="bayes")
    return NO_PEAK


def _leading(fitted: Fitted) -> tuple[int, int]:
    """How many chains and draws."""
    draws = fitted.with_draws.draws
    return (1, POINT_DRAWS) if draws is None else next(iter(draws.values())).shape[:2]


def _at_estimate(fitted: Fitted, table: Table) -> np.ndarray:
    return fitted.model.scores(table, fitted.result, log_probabilities, shift=fitted.shift)


def _drawn(fitted: Fitted, table: Table, jointly: bool) -> Blocks:
    """Unless `jointly`, a draw need not come from the same parameters in every row."""
    if not fitted.result.is_point:
        yield from _from_posterior(fitted, table)
        return
    centre = _at_estimate(fitted, table)
    size = len(next(iter(fitted.loadings.values()))) if jointly else fitted.model.n_classes
    # Quasi-random, and the same for every fit, as a rule of quadrature is. The shift avoids an exact 0.
    noise = ndtri(qmc.Sobol(size, seed=0).random(POINT_DRAWS).T + 2.0**-31)
    for span, slopes in _slopes(fitted, table, centre, POINT_DRAWS):
        if not jointly:  # The same covariance from K errors: the fewer they are, the better the quadrature.
            axes, lengths, _ = np.linalg.svd(slopes - slopes.mean(1, keepdims=True), full_matrices=False)
            slopes = axes * lengths[:, None] @ axes.mT
        errors = (slopes.reshape(-1, size) @ noise).reshape(*slopes.shape[:2], -1)
        yield span, softmax(centre[span, :, None] + errors, 1)


def _from_posterior(fitted: Fitted, table: Table) -> Blocks:
    draws = pool_chains(fitted.with_draws.draws or {})
    first = Result({name: value[0] for name, value in draws.items()}, fitted.result.report)
    fitted.model.scores(table, first, log_probabilities)  # A bad cell is refused before the long part.
    for span, scores in _scores(fitted, table, draws):
        if len(rows := np.flatnonzero(~np.isfinite(scores.max(1)).all(1))):
            row = Row(span.start + int(rows[0]), is_subject=True)
            raise ValueError(say("{} has no finite likelihood under some of the posterior's draws.", row))
        yield span, softmax(scores, 1)


def _slopes(fitted: Fitted, table: Table, centre: np.ndarray, room: int = 0) -> Blocks:
    """What one standard deviation of each independent error adds to the log scores."""
    either_side = {
        name: fitted.result.params[name] + STEP * np.concatenate([value, -value])
        for name, value in fitted.loadings.items()
    }
    for span, scores in _scores(fitted, table, either_side, room):
        scores[np.isinf(centre[span])] = 0  # A class that the model rules out stays so.
        if not np.isfinite(scores).all():
            raise ValueError(say("This fit has no intervals. {}", NO_PEAK))
        above, below = np.split(scores, 2, -1)
        yield span, (above - below) / (2 * STEP)


def _scores(fitted: Fitted, table: Table, draws: Params, room: int = 0) -> Blocks:
    """Log scores under each draw, of so few rows at a time that there is `room` for that many draws too."""
    draws, n_classes = fitted.under_class_prior(draws), fitted.model.n_classes
    n_draws = len(next(iter(draws.values())))
    padded = Layout.of(select(table.X, slice(FEW_ROWS))).size  # Compiled code scores no fewer rows.
    n_rows = int(np.clip(MOST_SCORES // (n_classes * max(n_draws, room)), 1, padded))
    step = max(1, MOST_SCORES // (n_classes * padded))
    results = [
        Result(
            fitted.result.params,
            fitted.result.report,
            {name: value[None, start : start + step] for name, value in draws.items()},
        )
        for start in range(0, n_draws, step)
    ]
    for start in range(0, table.X.shape[0], n_rows):
        part = table.take(span := slice(start, start + n_rows))
        flat = (fitted.model.scores(part, result, by_draw) for result in results)
        yield span, np.concatenate([one.reshape(len(one), n_classes, -1) for one in flat], -1)
