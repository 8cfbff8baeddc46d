"""Figures of a fitted model in the plane of its two features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse
from scipy.stats import chi2, f

from gencls.compute.matrix import read
from gencls.data.cells import NUMBER
from gencls.data.order import warn_of_row_order
from gencls.estimators.access import fit_of
from gencls.estimators.base import Estimator
from gencls.study.design.dataset import UNLABELLED, label_codes
from gencls.study.figures import style
from gencls.study.figures.numbers import keep
from gencls.study.options import whole_number
from gencls.text import for_matplotlib

INK = "#222222"


def decision_regions(estimator: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Where each class is predicted, with the ellipse that holds 95% of each class or component.

    `estimator` was fitted to two numeric features. `X` (n, 2) is drawn as points, coloured by `y` (n,)
    or, for a mixture without `y`, by their likeliest component.
    """
    plane = _Plane.around(estimator, X, y, resolution=240)
    scores = plane.on_grid(estimator.predict_log_proba(plane.grid))
    ax = style.axes(ax)
    for index, lead in enumerate(_leads(scores)):
        if lead.max() > 0:
            ax.contourf(plane.xs, plane.ys, lead, [0, np.inf], colors=[style.colour(index)], alpha=0.16)
    _draw_boundary(ax, plane, scores, linewidths=1.0)
    keys = {}
    for index, mean, matrix in _ellipses(estimator):
        variances, directions = np.linalg.eigh(matrix)
        height, width = 2 * np.sqrt(variances.clip(0))
        angle = np.degrees(np.arctan2(directions[1, 1], directions[0, 1]))
        ax.add_patch(
            Ellipse(tuple(mean), width, height, angle=angle, fill=False, color=style.colour(index), lw=1.5)
        )
        keys["95% ellipse"] = Line2D([], [], color=style.GUIDE, marker="o", mfc="none", ms=10, linestyle="")
    return plane.finish(ax, keys)


def boundary_uncertainty(
    estimator: Any, X: Any, y: Any = None, *, draws: int = 50, ax: Axes | None = None
) -> Axes:
    """The decision boundary under each of `draws` posterior draws, and that of the prediction.

    `estimator` was fitted with `method="bayes"` to two numeric features. `X` (n, 2) is drawn as points,
    coloured by `y` (n,).
    """
    draws = whole_number("draws", draws, 1)
    if getattr(estimator, "method", None) != "bayes":
        raise ValueError("boundary_uncertainty draws from a posterior. Fit the model with method='bayes'.")
    plane = _Plane.around(estimator, X, y, resolution=100)
    by_draw = fit_of(estimator).log_proba_by_draw(plane.grid, draws)
    ax = style.axes(ax)
    for scores in by_draw:
        _draw_boundary(ax, plane, plane.on_grid(scores), linewidths=0.7, alpha=0.16)
    _draw_boundary(ax, plane, plane.on_grid(estimator.predict_log_proba(plane.grid)), linewidths=1.8)
    keys = {
        "predictive boundary": Line2D([], [], color=INK, linewidth=1.8),
        f"{draws} posterior draws": Line2D([], [], color=INK, linewidth=0.7, alpha=0.4),
    }
    return plane.finish(ax, keys)


@dataclass(frozen=True)
class _Plane:
    """The points to draw, and a grid around them."""

    points: np.ndarray
    codes: np.ndarray
    classes: list[Any]
    names: list[str]
    xs: np.ndarray
    ys: np.ndarray
    has_labels: bool

    @classmethod
    def around(cls, estimator: Any, X: Any, y: Any, resolution: int) -> "_Plane":
        if not isinstance(estimator, Estimator):
            raise TypeError(f"This figure draws a fitted gencls estimator, not {estimator!r}.")
        fitted = fit_of(estimator)
        if (kinds := fitted.schema.kinds) != (NUMBER, NUMBER):
            raise ValueError(
                f"This figure needs two features, both numbers, but the model's {len(kinds)} are "
                f"of the kinds {sorted(set(kinds))}. Fit it to two numeric columns."
            )
        points, names = read(fitted.schema.encode(fitted.aligned(X))), fitted.schema.feature_names
        classes = fitted.classes.tolist()
        codes = np.full(len(points), UNLABELLED) if y is None else label_codes(y, len(points), fitted.classes)
        warn_of_row_order(X, y)
        if not hasattr(estimator, "classes_"):
            classes = [f"component {index}" for index in classes]
            codes = estimator.predict(X) if y is None else codes
        complete = np.isfinite(points).all(axis=1)
        if not complete.any():
            raise ValueError("X has no row with both features, so there is nothing to draw.")
        low, high = points[complete].min(axis=0), points[complete].max(axis=0)
        margin = 0.12 * np.where(high > low, high - low, 1.0)
        xs, ys = np.linspace(low - margin, high + margin, resolution).T
        return cls(points[complete], codes[complete], classes, names, xs, ys, y is not None)

    @property
    def grid(self) -> np.ndarray:
        return np.stack(np.meshgrid(self.xs, self.ys), axis=-1).reshape(-1, 2)

    def on_grid(self, scores: np.ndarray) -> np.ndarray:
        """(points, K) log scores as (K, y, x), finite so that contours can cross them."""
        return np.maximum(scores, -1e300).T.reshape(-1, len(self.ys), len(self.xs))

    def finish(self, ax: Axes, keys: dict[str, Any]) -> Axes:
        size = float(np.clip(6000 / len(self.points), 3, 26))
        look: dict[str, Any] = {"s": size, "edgecolors": "white", "linewidths": 0.4 * (size > 8), "zorder": 3}
        (x, y), handles, labels = self.points.T, [], []
        if (unlabelled := self.codes == UNLABELLED).any():
            points = ax.scatter(x[unlabelled], y[unlabelled], color=style.GUIDE, alpha=0.6, **look)
            keys = ({"unlabelled": points} if self.has_labels else {}) | keys
        for index, label in enumerate(self.classes):
            own = style.look(index)
            ax.scatter(x[self.codes == index], y[self.codes == index], **own, **look)
            handles.append(Line2D([], [], linestyle="", **own))
            labels.append(label)
        named = np.array([*self.classes, None], dtype=object)[np.where(unlabelled, -1, self.codes)]
        keep(ax, pd.DataFrame({"x": x, "y": y, "class": named}))
        ax.set(xlim=self.xs[[0, -1]], ylim=self.ys[[0, -1]])
        ax.set(xlabel=for_matplotlib(self.names[0]), ylabel=for_matplotlib(self.names[1]))
        style.legend(ax, [*handles, *keys.values()], [*labels, *keys])
        return ax


def _leads(scores: np.ndarray) -> np.ndarray:
    """By how much each class beats the best other one. Its zero set is smooth, unlike an argmax's edge."""
    if len(scores) == 1:
        return np.ones_like(scores)
    second, first = np.sort(scores, axis=0)[-2:]
    return scores - np.where(scores == first, second, first)


def _draw_boundary(ax: Axes, plane: _Plane, scores: np.ndarray, **look: Any) -> None:
    """Each edge once, by the earlier of its two classes: drawn twice, it would look more certain."""
    for index, lead in enumerate(_leads(scores)[:-1]):
        rival_is_earlier = scores[:index].max(axis=0, initial=-np.inf) > scores[index + 1 :].max(axis=0)
        own = lead[~rival_is_earlier]
        if own.size and own.min() < 0 < own.max():
            ax.contour(plane.xs, plane.ys, np.ma.array(lead, mask=rival_is_earlier), [0], colors=INK, **look)


def _ellipses(estimator: Any) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """The class, centre and matrix of each ellipse that holds 95% of a normal or a Student-t in the model."""
    params = estimator.params_
    # A user's program may give these names to something that is not a normal's mean and covariance.
    if hasattr(estimator, "program") or np.shape(params.get("mu", 0))[1:][-1:] != (2,):
        return []
    mu, df = params["mu"], params.get("df", getattr(estimator, "df", None))
    spread = params["Sigma"] if "Sigma" in params else params["var"][..., None] * np.eye(2)
    squared_radius = chi2.ppf(0.95, 2) if df is None else 2 * f.ppf(0.95, 2, np.reshape(df, (-1, 1, 1)))
    matrices = np.broadcast_to(squared_radius * spread, (*mu.shape, 2))
    return [(at[0], mu[at], matrices[at]) for at in np.ndindex(mu.shape[:-1])]
