"""Where does each of LDA, Gaussian naive Bayes and QDA win, and what shapes can a boundary take?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from common import LOOKS, arguments, panels, publish, standings
from matplotlib.figure import Figure

from gencls import LDA, QDA, GaussianNB, plots

MODELS = {"LDA": LDA, "GNB": GaussianNB, "QDA": QDA}
PER_CLASS = 12
ROUND, RISING, FALLING = np.eye(2), np.array([[1, 0.8], [0.8, 1]]), np.array([[1, -0.8], [-0.8, 1]])
# Each case is the second class's mean, and both classes' covariances. The first class is at the origin.
CONTESTS = {
    "shared, tilted": ([1.2, 0], RISING, RISING),
    "unequal, upright": ([1.2, 0], np.diag([2, 0.3]), np.diag([0.3, 2])),
    "unequal, tilted": ([1.2, 0], RISING, FALLING),
}
CONICS = {
    "Σ₁ = Σ₀": ([2, 1], ROUND, ROUND),
    "Σ₁ narrower both ways": ([1.5, 0], 4 * ROUND, np.diag([1.6, 1])),
    "Σ₁ narrower one way": ([2, 0], np.diag([1, 2]), np.diag([1, 0.3])),
    "Σ₁ narrower and wider": ([1, 0], np.diag([2, 0.4]), np.diag([0.4, 2])),
}


def simulate(
    case: tuple[Any, ...], per_class: int, rng: np.random.Generator, *, exact: bool = False
) -> tuple[pd.DataFrame, np.ndarray]:
    """With `exact`, each class has the very mean and covariance that it was drawn from."""
    shift, *covariances = case
    classes = []
    for mean, covariance in zip([0, shift], covariances, strict=True):
        noise = rng.standard_normal((per_class, 2))
        if exact:
            noise = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(per_class)
        classes.append(noise @ np.linalg.cholesky(covariance).T + mean)
    return pd.DataFrame(np.vstack(classes), columns=["x₁", "x₂"]), np.repeat([0, 1], per_class)


def measure(rng: np.random.Generator, quick: bool) -> Iterator[dict[str, Any]]:
    for name, case in CONTESTS.items():
        for repeat in range(40 if quick else 300):
            train, test = simulate(case, PER_CLASS, rng), simulate(case, 2000, rng)
            for label, model in MODELS.items():
                fit = model().fit(*train)
                outcome = {"error": 1 - fit.score(*test), "kind": fit.boundary().kind}
                yield {"case": name, "model": label, "repeat": repeat} | outcome


def draw(table: pd.DataFrame, rng: np.random.Generator) -> tuple[Figure, pd.DataFrame]:
    """The figure, and the kind of each conic in it."""
    figure, axes = panels(2, 4)
    errors = table.groupby(["model", "case"])["error"].agg(["mean", "sem"])
    for ax, (name, case) in zip(axes, CONTESTS.items(), strict=False):
        winner = errors["mean"][:, name].idxmin()
        X, y = simulate(case, 60, rng)
        plots.decision_regions(MODELS[winner]().fit(X, y), X, y, ax=ax).set(title=f"{name}: {winner}")
    for offset, (model, look) in enumerate(zip(MODELS, LOOKS, strict=False), start=-1):
        mean, sem = errors.loc[model].loc[list(CONTESTS)].to_numpy().T
        axes[3].errorbar(
            np.arange(3) + 0.15 * offset, mean, sem, label=model, linestyle="", capsize=4, **look
        )
    axes[3].set_xticks(range(3), [name.replace(" ", "\n") for name in CONTESTS])
    axes[3].set(
        title=f"{PER_CLASS} rows per class", xlabel="True covariances", ylabel="Test error", xmargin=0.12
    )
    axes[3].legend(fontsize="small", frameon=False)
    conics = []
    for ax, (name, case) in zip(axes[4:], CONICS.items(), strict=True):
        # A line and a parabola are knife edges: any sampling noise would tip them into another conic.
        X, y = simulate(case, 60, rng, exact=True)
        fit = QDA().fit(X, y)
        plots.decision_regions(fit, X, y, ax=ax).set(title=f"{name}: {fit.boundary().kind}")
        conics.append({"case": name, "model": "QDA", "kind": fit.boundary().kind})
    for ax in [*axes[1:3], *axes[4:]]:
        ax.get_legend().remove()
    return figure, pd.DataFrame(conics)


def findings(table: pd.DataFrame, conics: pd.DataFrame) -> Iterator[str]:
    yield f"Test error with {PER_CLASS} rows a class, by the true covariances."
    for name, rows in table.groupby("case", sort=False):
        yield f"  {name}: {standings(rows, 'model', 'error')}."
    yield f"QDA's boundary: {'; '.join(conics['case'] + ', ' + conics['kind'])}."


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    rng = np.random.default_rng(options.seed)
    table = pd.DataFrame(measure(rng, options.quick))
    figure, conics = draw(table, rng)
    publish(options.out, pd.concat([table, conics]), figure, findings(table, conics))
