"""Does naive Bayes learn sooner than LR, and does LR end lower?"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import GUIDE, arguments, count_axis, curves, panels, publish, standings
from matplotlib.figure import Figure
from scipy.stats import norm
from sklearn.model_selection import train_test_split

from gencls import GaussianNB, LogisticRegression, NaiveBayes, compare, load_bundled, priors, read_table

SHIFT = np.repeat([0.6, 0.0], 15)
COVARIANCES = {"independent columns": np.eye(30), "correlated columns": 0.7 * np.eye(30) + 0.3}
# Few rows are always separated and so have no MLE. This prior is just enough to give LR an answer.
FAINT = priors.Gaussian(0.01, standardize=True)
Data = tuple[pd.DataFrame, pd.Series]


def simulate(covariance: np.ndarray, n: int, rng: np.random.Generator) -> Data:
    y = np.arange(n) % 2
    # Eigenvalues repeat here, so the default SVD would draw other rows on another machine.
    noise = rng.multivariate_normal(0 * SHIFT, covariance, n, method="cholesky")
    return pd.DataFrame(noise + np.outer(y, SHIFT)), pd.Series(y)


def least_error(covariance: np.ndarray) -> float:
    """The error of the true model: Φ(−Δ/2), for the Mahalanobis distance Δ between the classes."""
    return norm.cdf(-np.sqrt(SHIFT @ np.linalg.solve(covariance, SHIFT)) / 2)


def race(data: Data, sizes: list[int], rng: np.random.Generator) -> pd.DataFrame:
    """Both models' errors on one random split, trained on nested subsets."""
    X, y = data
    sizes = [size for size in sizes if 2 * y.nunique() <= size <= 0.75 * len(y)]
    if not sizes:
        raise ValueError(f"{len(y)} labelled rows of {y.nunique()} classes are too few for a learning curve.")
    state = int(rng.integers(2**31))
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, train_size=sizes[-1], stratify=y, random_state=state
    )
    # With shared variances naive Bayes is linear, so the two differ only in how they are fitted.
    is_numeric = X.select_dtypes("number").shape == X.shape
    models = {
        "naive Bayes": GaussianNB(shared_variance=True) if is_numeric else NaiveBayes(),
        "LR": LogisticRegression(method="map", prior=FAINT),
    }
    rows = compare(
        X_train, y_train, test=(X_test, y_test), train_sizes=sizes,
        models=models, methods="map", priors="default", random_state=state,
    ).curves  # fmt: skip
    return rows[["model", "n_train", "status"]].assign(error=1 - rows["accuracy"])


def measure(real: dict[str, Data], seed: int, quick: bool) -> Iterator[pd.DataFrame]:
    rng = np.random.default_rng(seed)
    sizes = [16, 32, 256] if quick else [8, 16, 32, 64, 128, 256, 1024, 4096]
    for repeat in range(4 if quick else 20):
        synthetic = {name: simulate(covariance, 10_000, rng) for name, covariance in COVARIANCES.items()}
        for name, data in (synthetic | real).items():
            yield race(data, sizes, rng).assign(data=name, repeat=repeat)


def draw(table: pd.DataFrame) -> Figure:
    sets = table.groupby("data", sort=False)
    figure, axes = panels(2, 2) if len(sets) == 4 else panels(1, len(sets))
    for ax, (name, rows) in zip(axes, sets, strict=True):
        if name in COVARIANCES:
            ax.axhline(least_error(COVARIANCES[name]), label="least possible", **GUIDE)
        curves(ax, rows, "n_train", "error", by="model")
        count_axis(ax, rows["n_train"], "Training rows")
        ax.set_title(name, parse_math=False)
        ax.set(ylabel="Test error")
    return figure


def findings(table: pd.DataFrame) -> Iterator[str]:
    for name, rows in table.groupby("data", sort=False):
        floor = f" (least possible {least_error(COVARIANCES[name]):.3f})" if name in COVARIANCES else ""
        yield f"Test error, {name}{floor}."
        sizes = rows["n_train"].unique()
        for size in np.unique(sizes[[0, len(sizes) // 2, -1]]):
            yield f"  {size} rows: {standings(rows[rows['n_train'] == size], 'model', 'error')}."
    for status, count in table.loc[table["status"] != "ok", "status"].value_counts().items():
        yield f"{count} of {len(table)} fits: {status}."


def real_data(options: argparse.Namespace) -> dict[str, Data]:
    if options.data is None:
        return {name: load_bundled(name) for name in ["breast_cancer", *([] if options.quick else ["wine"])]}
    frame = read_table(options.data, target=options.target, drop=options.drop).dropna(subset=options.target)
    y = frame.pop(options.target)
    if y.value_counts().min() < 2:
        raise ValueError(f"Class {y.value_counts().idxmin()!r} has one row, and a split needs two of each.")
    return {options.data.name: (frame, y)}


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument(
        "--data", type=Path, metavar="FILE", help="a table to use in place of the bundled sets"
    )
    parser.add_argument("--target", metavar="COL", help="its column of class labels")
    parser.add_argument("--drop", metavar="COL", nargs="+", default=[], help="its columns to leave out")
    options = parser.parse_args()
    if (options.data is None) != (options.target is None) or (options.drop and options.data is None):
        parser.error("--data and --target go together, and --drop needs both")
    try:
        table = pd.concat(measure(real_data(options), options.seed, options.quick), ignore_index=True)
    except (OSError, ValueError) as error:  # The user's file may be unreadable, or too small to split.
        parser.error(str(error))
    publish(options.out, table, draw(table), findings(table))
