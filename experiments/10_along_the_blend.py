"""Between fitting p(x, y) and fitting only p(y | x), where is the held-out loss lowest?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import GUIDE, LOOKS, arguments, estimate, expecting_troubled_fits, panels, publish, verdict
from matplotlib.figure import Figure

from gencls import GaussianNB

WIDTH, TEST_ROWS = 8, 4000
WEIGHTS = [0, 0.003, 0.01, 0.03, 0.1, 0.3, 1]
CORRELATIONS = {"model right": 0.0, "model wrong": 0.6}
SHIFT = np.linspace(0, 1, WIDTH)


def draw_rows(n: int, correlation: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Normal classes with one covariance, which is diagonal only where naive Bayes is right."""
    y = np.arange(n) % 2
    own, common = rng.normal(size=(n, WIDTH)), rng.normal(size=(n, 1))
    return np.sqrt(1 - correlation) * own + np.sqrt(correlation) * common + y[:, None] * SHIFT, y


def measure(seed: int, quick: bool) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(seed)
    for data, correlation in CORRELATIONS.items():
        for n_train in 40, 1000:
            for repeat in range(6 if quick else 40):
                train, (X, y) = draw_rows(n_train, correlation, rng), draw_rows(TEST_ROWS, correlation, rng)
                for weight in WEIGHTS[::2] if quick else WEIGHTS:
                    with expecting_troubled_fits():
                        fit = GaussianNB(shared_variance=True, generative_weight=weight).fit(*train)
                    case = {"data": data, "n_train": n_train, "repeat": repeat, "generative_weight": weight}
                    loss = -fit.predict_log_proba(X)[np.arange(len(y)), y].mean()
                    yield case | {"log_loss": loss, "separated": bool(fit.report_.degenerate)}


def draw(table: pd.DataFrame) -> Figure:
    """Medians, since one separated sample would swamp a mean."""
    figure, axes = panels(2, 2)
    for ax, ((data, n_train), rows) in zip(axes, table.groupby(["data", "n_train"]), strict=True):
        at = rows.groupby("generative_weight")["log_loss"].quantile(np.array([0.25, 0.5, 0.75])).unstack()
        places = np.arange(len(at))
        ax.plot(places, at[0.5], markersize=4, label="median", **LOOKS[0])
        ax.fill_between(places, at[0.25], at[0.75], color=LOOKS[0]["color"], alpha=0.15, label="quartiles")
        ax.axhline(at.loc[1, 0.5], label="the closed form", **GUIDE)
        ax.set_xticks(places, [f"{weight:g}" for weight in at.index], fontsize="small")
        ax.set(title=f"{data.capitalize()}, {n_train} rows", ylabel="Held-out log-loss")
        ax.set_xlabel("generative_weight (0 is logistic regression)")
    axes[0].legend(fontsize="small", frameon=False)
    return figure


def findings(table: pd.DataFrame) -> Iterator[str]:
    for (data, n_train), rows in table.groupby(["data", "n_train"]):
        losses = rows.pivot(index="repeat", columns="generative_weight", values="log_loss")
        best, between = losses.mean().idxmin(), losses.drop(columns=[0, 1]).mean().idxmin()
        shown = losses[[0, between, 1]].rename(columns=lambda weight: f"weight {weight:g}")
        means = ", ".join(f"{name} {estimate(column)}" for name, column in shown.items())
        case = f"{data}, {n_train} rows ({rows['separated'].sum()} samples separated)"
        yield f"{case}: lowest at {best:g}. {means}; {verdict(shown)}."


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    table = pd.DataFrame(measure(options.seed, options.quick))
    publish(options.out, table, draw(table), findings(table))
