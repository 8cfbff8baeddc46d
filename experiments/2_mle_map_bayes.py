"""How do MLE, MAP and Bayes compare on real data, as the rows grow and as the prior tightens?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import arguments, count_axis, curves, panels, publish, standings
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

from gencls import compare, load_bundled, priors

METHODS = {"mle": "MLE", "map": "MAP", "bayes": "Bayes"}
SIZES = [9, 18, 32, 64, 128]
ROWS_FOR_SWEEP = 32
COLUMNS = ["model", "method", "n_train", "lam", "repeat", "log_loss", "accuracy", "status"]


def measure(seed: int, quick: bool) -> pd.DataFrame:
    X, y = load_bundled("wine")
    rng = np.random.default_rng(seed)
    lams = [0.001, 0.1, 10.0] if quick else [0.001, 0.01, 0.1, 1.0, 10.0]

    def study(n_train: int, **settings: object) -> pd.DataFrame:
        state = int(rng.integers(2**31))
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, train_size=n_train, stratify=y, random_state=state
        )
        result = compare(X_train, y_train, test=(X_test, y_test), random_state=state, **settings)
        return result.table.assign(n_train=n_train) if result.curves is None else result.curves

    models = ["lda"] if quick else ["lda", "qda", "gnb"]
    parts = [
        study(SIZES[-1], models=models, priors="default", train_sizes=SIZES).assign(repeat=repeat)
        for repeat in range(4 if quick else 30)
    ]
    sweep = [priors.Gaussian(lam, standardize=True) for lam in lams]
    for repeat in range(3 if quick else 10):
        # LR's posterior needs a sampler, so a quick run leaves it out.
        rows = study(ROWS_FOR_SWEEP, models=["lr"], priors=sweep, methods=["mle", "map"] if quick else None)
        # The MLE has no λ. It stands beside every value, as the line to beat.
        for method, fits in rows.groupby("method", sort=False):
            fits = fits.iloc[[0] * len(lams)] if method == "mle" else fits
            parts.append(fits.assign(lam=lams, repeat=repeat))
    table = pd.concat(parts, ignore_index=True)[COLUMNS]
    return table.assign(model=table["model"].str.upper(), method=table["method"].map(METHODS))


def draw(table: pd.DataFrame) -> Figure:
    models = table.groupby("model", sort=False)
    figure, axes = panels(len(models) // 2, 2)
    for ax, (model, rows) in zip(axes, models, strict=True):
        if model == "LR":
            curves(ax, rows, "lam", "log_loss", by="method")
            ax.set(title=f"LR on {ROWS_FOR_SWEEP} rows, Gaussian prior", xscale="log", xlabel="λ")
        else:
            curves(ax, rows, "n_train", "log_loss", by="method")
            count_axis(ax, rows["n_train"], "Training rows")
            ax.set(title=f"{model}, conjugate prior", yscale="log")
            ax.set_ylim(0.01, 100)  # A degenerate MLE's loss would flatten the other curves.
        ax.set(ylabel="Held-out log-loss")
    return figure


def findings(table: pd.DataFrame) -> Iterator[str]:
    yield "Held-out log-loss on wine."
    for (model, n_train), rows in table[table["lam"].isna()].groupby(["model", "n_train"], sort=False):
        if n_train in (SIZES[1], SIZES[-1]):
            yield f"  {model}, {n_train} rows: {standings(rows, 'method', 'log_loss')}."
    for lam, rows in table.groupby("lam"):
        yield f"  LR, λ = {lam:g}: {standings(rows, 'method', 'log_loss')}."
    fits = table[(table["method"] != "MLE") | ~table.duplicated(["model", "method", "n_train", "repeat"])]
    for method, status in fits.groupby("method", sort=False)["status"]:
        counts = ", ".join(f"{count} {name}" for name, count in status.value_counts().items())
        yield f"{method} fits: {counts}."


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    table = measure(options.seed, options.quick)
    publish(options.out, table, draw(table), findings(table))
