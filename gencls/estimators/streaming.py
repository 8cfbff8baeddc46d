"""A `partial_fit` that is absent where it cannot work, which is how scikit-learn's tools find that out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gencls.families.survey import NotStreamableError


class NoPartialFitError(NotStreamableError, AttributeError):
    """`hasattr` takes it for absence, and a caller sees the reason."""


@dataclass(frozen=True)
class Unless:
    """The `method`, unless `obstacle(estimator)` gives a reason. `available_if` would hide that reason."""

    method: Callable[..., Any]
    obstacle: Callable[[Any], str | None]

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is not None and (reason := self.obstacle(estimator)):
            raise NoPartialFitError(reason)
        return self.method.__get__(estimator, owner)
