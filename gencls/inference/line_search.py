"""A step that meets the strong Wolfe conditions, found from the host.

optax's own searches trace the loss, which rules out rows on disk and a thread per core.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MOST_TRIALS = 40
DECREASE, CURVATURE = 1e-4, 0.9
NOISE = 1e-10  # A relative rise in the loss that may be rounding alone.


class Point(NamedTuple):
    u: np.ndarray
    loss: float
    gradient: np.ndarray

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.loss) and np.isfinite(self.gradient).all())


def search(at: Callable[[np.ndarray], Point], start: Point, direction: np.ndarray) -> Point | None:
    """The point reached along `direction`; failing that the furthest one still going down, or None."""
    first_slope = float(start.gradient @ direction)
    if not first_slope < 0:
        return None
    low, low_slope, best = 0.0, first_slope, None
    high, high_slope, step = np.inf, np.nan, 1.0
    for _ in range(MOST_TRIALS):
        point = at(start.u + step * direction)
        slope = float(point.gradient @ direction) if point.is_finite else np.nan
        # Near an optimum the losses differ by less than their rounding, and only the slope can judge.
        is_level = abs(point.loss - start.loss) <= NOISE * max(1.0, abs(start.loss))
        has_fallen = is_level or point.loss <= start.loss + DECREASE * step * first_slope
        if has_fallen and abs(slope) <= -CURVATURE * first_slope:
            return point
        if has_fallen and slope < 0:
            low, low_slope, best = step, slope, point
        else:
            high, high_slope = step, slope
        if np.isinf(high):
            step *= 4
        else:  # Where the slope would be zero if it were linear, but well inside the bracket.
            share = low_slope / (low_slope - high_slope) if high_slope > 0 else 0.25
            step = low + (high - low) * float(np.clip(share, 0.1, 0.9))
    return best
