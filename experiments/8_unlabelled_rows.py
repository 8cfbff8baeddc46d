"""What do unlabelled rows buy, from no labels (a mixture) to all, and when do they hurt?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from common import arguments, curves, estimate, expecting_troubled_fits, panels, publish, standings
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import confusion_matrix

from gencls import LDA, GaussianMixture, load_bundled

POOL = 128
LABELLED = [6, 12, 24, 48, POOL]
Data = tuple[np.ndarray, np.ndarray]


def normal_classes(rng: np.random.Generator) -> Data:
    """What LDA assumes."""
    y = np.arange(4000) % 2
    return rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], len(y)) + np.outer(y, [2, 0]), y


def misleading_clusters(rng: np.random.Generator) -> Data:
    """The classes differ in x₁, but the rows form two sharper clusters in x₂, which has no bearing on y."""
    y = np.arange(4000) % 2
    return rng.standard_normal((len(y), 2)) + np.column_stack([2 * y, rng.choice([0, 8], len(y))]), y


def wine(rng: np.random.Generator) -> Data:
    X, y = load_bundled("wine")
    return X.to_numpy(), pd.factorize(y)[0]


def dealt(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order of the rows in which every prefix has the classes in about their proportions."""
    order = rng.permutation(len(y))
    classes = pd.Series(y[order]).groupby(y[order])
    return order[np.argsort(classes.cumcount() / classes.transform("size"), kind="stable")]


def mixture_error(train: Data, test: Data, seed: int) -> tuple[float, bool]:
    """Components have no names. Labels serve here only to match them to the classes, after fitting."""
    X, y = train
    mixture = GaussianMixture(len(set(y)), covariance_type="tied", method="map", random_state=seed).fit(X)
    class_of = linear_sum_assignment(confusion_matrix(mixture.predict(X), y), maximize=True)[1]
    return np.mean(class_of[mixture.predict(test[0])] != test[1]), mixture.report_.converged


def measure(seed: int, quick: bool) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    for source in [normal_classes, misleading_clusters, *([] if quick else [wine])]:
        for repeat in range(12 if quick else 40):
            X, y = source(rng)
            train, test = ((X[rows], y[rows]) for rows in np.split(dealt(y, rng), [POOL]))
            case = {"data": source.__name__.replace("_", " "), "repeat": repeat}
            for labelled in LABELLED:
                hidden = np.where(np.arange(POOL) < labelled, train[1], np.nan)
                for rows, count in ("labelled only", labelled), ("with unlabelled", POOL):
                    fit = LDA(method="map", random_state=seed).fit(train[0][:count], hidden[:count])
                    outcome = {"error": 1 - fit.score(*test), "converged": fit.report_.converged}
                    yield case | {"labelled": labelled, "rows": rows} | outcome
            error, converged = mixture_error(train, test, seed)
            yield case | {"labelled": 0, "rows": "with unlabelled", "error": error, "converged": converged}


def draw(table: pd.DataFrame) -> Figure:
    sets = table.groupby("data", sort=False)
    figure, axes = panels(1, len(sets))
    for ax, (name, rows) in zip(axes, sets, strict=True):
        curves(ax, rows, "labelled", "error", by="rows")
        ax.set_xscale("symlog", linthresh=LABELLED[0], linscale=0.35)
        ax.set_xticks([0, *LABELLED], ["0\n(mixture)", *map(str, LABELLED)])
        ax.set_xticks([], minor=True)
        ax.set(title=name, xlabel=f"Labelled rows, of {POOL}", ylabel="Test error", xlim=(-2, 1.3 * POOL))
    return figure


def findings(table: pd.DataFrame) -> Iterator[str]:
    for name, rows in table.groupby("data", sort=False):
        yield f"LDA's test error, {name}."
        for labelled in 0, LABELLED[0], LABELLED[2]:
            yield f"  {labelled} labels: {standings(rows[rows['labelled'] == labelled], 'rows', 'error')}."
        supervised = rows[(rows["labelled"] == POOL) & (rows["rows"] == "labelled only")]
        yield f"  All {POOL} labels: {estimate(supervised['error'])}."
    if stopped := (~table["converged"]).sum():
        yield f"{stopped} of {len(table)} fits did not converge."


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    with expecting_troubled_fits():
        table = pd.DataFrame(measure(options.seed, options.quick))
    publish(options.out, table, draw(table), findings(table))
