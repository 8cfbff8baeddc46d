"""The degrees of freedom of Student-t classes: what their program and their analytic twin share."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

from jax.tree_util import register_static

FEWEST_DF, MOST_DF = 1.0, 1e4
DF_SHAPE, DF_RATE = 2.0, 0.1
"""Under any prior but a flat one, df − 1 is gamma: Juárez and Steel's (2010) prior, moved to start at 1."""


@register_static
@dataclass(frozen=True)
class Tails:
    df: float | None
    """None if they are estimated."""
    is_shared: bool

    @classmethod
    def of(cls, df: object, is_shared: bool) -> Self:
        if isinstance(df, str) and df == "auto":
            return cls(None, is_shared)
        if isinstance(df, bool) or not isinstance(df, Real) or not 0 < float(df) < float("inf"):
            raise ValueError(f"df must be a positive, finite number, 'auto' or None, but is {df!r}.")
        return cls(float(df), is_shared)

    def shapes(self, n_classes: int) -> dict[str, tuple[int, ...]]:
        """Of the parameters that it adds."""
        return {"df": () if self.is_shared else (n_classes,)} if self.df is None else {}
