"""The covariance structures of normal classes, each with its program and its analytic twin."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpyro.distributions.transforms import Transform

from gencls.analytic import normal, structure
from gencls.analytic.structure import Structure
from gencls.models.gaussian_nb import gaussian_nb
from gencls.models.lda import lda
from gencls.models.qda import qda
from gencls.models.whitening import WhitenedCovariance, WhitenedMatrix


@dataclass(frozen=True)
class Covariance:
    """Attributes:
    structure: How its statistics are pooled.
    story: Its program, which also takes `settings`.
    is_offered: Whether `covariance_type` takes its name.
    """

    name: str
    structure: Structure
    story: Callable[..., None]
    settings: tuple[tuple[str, object], ...] = ()
    is_offered: bool = True

    def twin(self, width: int) -> normal.Normal:
        return normal.Normal(width, self.structure)

    def whitening(self, root: np.ndarray) -> dict[str, Transform]:
        """For a matrix, given the Cholesky factor of the rows' covariance."""
        return {"mu": WhitenedMatrix(None, root.T), "Sigma": WhitenedCovariance(root)}


COVARIANCES = {
    one.name: one
    for one in (
        Covariance("full", structure.FULL, qda),
        Covariance("tied", structure.TIED, lda),
        Covariance("diag", structure.DIAGONAL, gaussian_nb),
        Covariance("spherical", structure.SPHERICAL, gaussian_nb),  # Its prior is on one variance.
        Covariance(
            "shared_diag", structure.SHARED_DIAGONAL, gaussian_nb, (("shared_variance", True),), False
        ),
    )
}


def covariance_types() -> list[str]:
    return [name for name, one in COVARIANCES.items() if one.is_offered]
