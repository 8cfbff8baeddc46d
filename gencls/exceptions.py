"""Warnings that gencls raises."""

import inspect
import warnings
from pathlib import Path


class DegenerateFitWarning(UserWarning):
    """No estimate exists on this data, so the model is the optimum under a tiny ridge instead."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller outside the package, so that the user sees their own line."""
    package, frame, level = str(Path(__file__).parent), inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
