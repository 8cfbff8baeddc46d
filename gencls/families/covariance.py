"""The covariance structures of normal classes, each with its program and its analytic twin."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpyro.distributions.transforms import Transform

from gencls.analytic import normal, structure
from gencls.analytic.structure import Structure
from gencls.analytic.structured import Structured
from gencls.checks import check_choice
from gencls.data.units import Units
from gencls.models.from_parts import FromParts
from gencls.models.gaussian_nb import gaussian_nb
from gencls.models.lda import lda
from gencls.models.qda import qda
from gencls.models.structured import structured
from gencls.models.whitening import WhitenedCovariance, WhitenedMatrix
from gencls.parts import ALL_PARTS, IDENTITY, Parts

CODES = [parts.code for parts in ALL_PARTS]
CODE_OF = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}


@dataclass(frozen=True)
class Covariance:
    """Attributes:
    structure: How its statistics are pooled.
    story: Its program, which also takes `settings`.
    parts: What its classes share, if that is more than pooling their statistics can say.
    """

    name: str
    structure: Structure
    story: Callable[..., None]
    settings: tuple[tuple[str, object], ...] = ()
    parts: Parts | None = None

    @classmethod
    def of(cls, parts: Parts) -> "Covariance":
        layout = structure.DIAGONAL if parts.is_diagonal else structure.FULL
        return cls(parts.code, layout, structured, (("parts", parts),), parts)

    @property
    def has_one_scale(self) -> bool:
        """Whether the columns must keep their relative scale."""
        return self.structure.spherical or bool(self.parts and self.parts.depends_on_units)

    def rescaled(self, units: Units) -> Units:
        return units.on_one_scale() if self.has_one_scale else units

    def twin(self, width: int) -> normal.ExactNormal:
        if self.parts:
            return Structured(width, self.structure, self.parts)
        return normal.Normal(width, self.structure)

    def whitening(self, covariance: np.ndarray, owners: tuple[int, ...]) -> dict[str, Transform]:
        """For a matrix, given the rows' covariance and the shape of the classes."""
        root = np.linalg.cholesky(covariance)
        spread = self.chart(covariance, owners) or {"Sigma": WhitenedCovariance(root)}
        return {"mu": WhitenedMatrix(None, root.T)} | spread

    def chart(self, Sigma: np.ndarray, owners: tuple[int, ...]) -> dict[str, Transform]:
        """Coordinates for the parts, whose origin is this matrix, or has the axes of each of these."""
        if self.parts is None or self.parts.orientation == IDENTITY:
            return {}
        if self.parts.has_own_axes:
            sizes, axes = np.linalg.eigh(Sigma)
            sizes = sizes.reshape(-1, sizes.shape[-1]).mean(0)
            root = axes * np.sqrt(np.maximum(sizes, sizes[-1] * np.finfo(float).eps))
        else:
            root = np.linalg.cholesky(Sigma)
        return {"Sigma": FromParts(self.parts, owners + Sigma.shape[-2:], root)}


_POOLED = (
    Covariance("full", structure.FULL, qda),
    Covariance("tied", structure.TIED, lda),
    Covariance("diag", structure.DIAGONAL, gaussian_nb),
    Covariance("spherical", structure.SPHERICAL, gaussian_nb),  # Its prior is on one variance.
    Covariance("shared_diag", structure.SHARED_DIAGONAL, gaussian_nb, (("shared_variance", True),)),
)
COVARIANCES = {one.name: one for one in (*_POOLED, *map(Covariance.of, ALL_PARTS))}
COVARIANCES |= {code: replace(COVARIANCES[word], name=code) for word, code in CODE_OF.items()}


def covariance_types() -> list[str]:
    return [name for name in dict.fromkeys([*CODE_OF, *CODES, *COVARIANCES]) if name != "shared_diag"]


def spelled_out(types: Iterable[str], every: Iterable[str] = tuple(CODES)) -> list[str]:
    """With "all" replaced by `every` one."""
    return [one for kind in types for one in (every if kind == "all" else [kind])]


def covariance_named(covariance_type: str) -> Covariance:
    check_choice("covariance_type", covariance_type, covariance_types())
    return COVARIANCES[covariance_type]
