"""A covariance structure's code: the one thing that its program and its analytic twin share."""

from dataclasses import dataclass
from itertools import product

from jax.tree_util import register_static

EQUAL, VARYING, IDENTITY = "E", "V", "I"


@register_static
@dataclass(frozen=True)
class Parts:
    """Σ_k = λ_k D_k A_k D_kᵀ, with a volume λ, a diagonal shape A of determinant 1 and an orientation D.

    Each is EQUAL over the classes, VARYING, or the IDENTITY (Celeux and Govaert, 1995).
    """

    volume: str
    shape: str
    orientation: str

    @property
    def code(self) -> str:
        return self.volume + self.shape + self.orientation

    @property
    def is_diagonal(self) -> bool:
        return self.orientation == IDENTITY

    @property
    def has_own_axes(self) -> bool:
        """Whether only one of shape and orientation is shared, so that they are not just one matrix."""
        return self.orientation not in (IDENTITY, self.shape)

    @property
    def depends_on_units(self) -> bool:
        """Whether rescaling one column can take a covariance out of the structure."""
        return self.shape == IDENTITY or self.has_own_axes

    def copies(self, n_classes: int) -> tuple[int, int, int]:
        """How many volumes, shapes and orientations there are."""
        count = {IDENTITY: 0, EQUAL: 1, VARYING: n_classes}
        return count[self.volume], count[self.shape], count[self.orientation]

    def sizes(self, n_classes: int, d: int) -> tuple[int, int, int]:
        """The free numbers in all volumes, in all shapes and in all orientations."""
        volumes, shapes, orientations = self.copies(n_classes)
        return volumes, shapes * (d - 1), orientations * d * (d - 1) // 2


ALL_PARTS = [
    Parts(volume, shape, orientation)
    for orientation, shape, volume in product("IEV", "IEV", "EV")
    if shape != IDENTITY or orientation == IDENTITY  # A sphere has no orientation.
]
