"""The decision boundary between two classes, as a quadric."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from gencls.analytic.structure import Structure
from gencls.compute.memory import require_memory
from gencls.data.units import Units
from gencls.result import Params

NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class Boundary:
    """log q_j/q_i = xᵀQx − 2bᵀx + c, whose zero set parts classes i and j.

    Attributes:
        Q: Shape (d, d), and zero for a linear model.
        b: Shape (d,).
        c: A number.
        kind: With two columns: "line", "ellipse", "parabola", "hyperbola", "two lines" or "empty".
            With any other number, None.
    """

    Q: np.ndarray
    b: np.ndarray
    c: float
    kind: str | None


def check_request(i: Any, j: Any, n_classes: int, width: int) -> None:
    if i == j or not all(isinstance(k, Integral) and 0 <= int(k) < n_classes for k in (i, j)):
        raise ValueError(
            f"i and j must be two different class indices from 0 to {n_classes - 1}, but are {i!r} and {j!r}."
        )
    require_memory(8 * width**2, f"A boundary in {width:,} columns", "Read its terms from params_.")


def between_normals(structure: Structure, params: Params, units: Units, i: int, j: int) -> Boundary:
    d = params["mu"].shape[1]

    def natural(k: int) -> tuple[np.ndarray, np.ndarray, float]:
        spread = params[structure.site] if structure.shared else params[structure.site][k]
        Sigma, mu = np.eye(d) * spread if structure.diagonal else spread, params["mu"][k]
        precision = np.linalg.inv(Sigma)
        return (
            precision,
            precision @ mu,
            mu @ precision @ mu + np.linalg.slogdet(Sigma)[1] - 2 * np.log(params["pi"][k]),
        )

    first, second = natural(i), natural(j)
    Q, b, c = ((one - other) / 2 for one, other in zip(first, second, strict=True))  # type: ignore[operator]
    return _in_data_units((Q + Q.T) / 2, b, c, units, np.abs(first[0]).max() + np.abs(second[0]).max())


def between_scores(params: Params, units: Units, i: int, j: int) -> Boundary:
    theta = np.column_stack([params["coef"], params.get("intercept", np.zeros(len(params["coef"])))])
    theta = np.r_[np.zeros_like(theta), theta] if len(theta) == 1 else theta
    gap, d = theta[j] - theta[i], len(units.kept)
    return _in_data_units(np.zeros((d, d)), -gap[:d] / 2, gap[d], units, 1.0)


def _in_data_units(Q: np.ndarray, b: np.ndarray, c: float, units: Units, size: float) -> Boundary:
    kind = _kind(Q, b, c, size) if len(units.centre) == 2 else None  # Judged in standardised units.
    scale, centre = units.kept_scale, units.kept_centre
    Q, b = Q / np.outer(scale, scale), b / scale
    c = centre @ Q @ centre + 2 * b @ centre + c
    return Boundary(units.spread_out(units.spread_out(Q).T), units.spread_out(Q @ centre + b), float(c), kind)


def _kind(Q: np.ndarray, b: np.ndarray, c: float, size: float) -> str:
    """`size` is that of the terms whose difference Q is, which sets what counts as zero."""
    curvatures, axes = np.linalg.eigh(Q)
    b = axes.T @ b
    curved = np.abs(curvatures) > NEGLIGIBLE * size
    if (np.abs(b[~curved]) > NEGLIGIBLE * size).any():
        return "parabola" if curved.any() else "line"
    completed_squares = b[curved] ** 2 / curvatures[curved]
    at_centre = c - completed_squares.sum()
    through_centre = abs(at_centre) <= NEGLIGIBLE * (size + np.abs(completed_squares).sum())
    signs = np.sign(curvatures[curved])
    if len(set(signs)) == 2:
        return "two lines" if through_centre else "hyperbola"
    if len(signs) == 1 and through_centre:
        return "line"
    if len(signs) == 0 or through_centre or signs[0] * at_centre > 0:
        return "empty"
    return "ellipse" if len(signs) == 2 else "two lines"
