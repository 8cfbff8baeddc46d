"""The best single model changes as the rows grow. Does the pool keep up with whichever it is?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import arguments, count_axis, curves, estimate, panels, publish
from matplotlib.figure import Figure

from gencls import Pool

WIDTH, TEST_ROWS = 8, 4000
DATA = ("unequal spreads", "skewed columns")
POOL = "pool"


def draw_rows(n: int, data: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """QDA is true of the first kind, but has much to learn. Of the second, only logistic regression is."""
    y = np.arange(n) % 2
    if data == "skewed columns":
        return rng.exponential(1 + y[:, None] * np.linspace(0, 3, WIDTH)), y
    spread = np.where(y[:, None], np.geomspace(0.75, 1.33, WIDTH), 1)
    return (rng.normal(size=(n, WIDTH)) * spread + 0.6 * y[:, None]) @ np.tri(WIDTH), y


def measure(seed: int, quick: bool) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(seed)
    for data in DATA:
        for n_train in (32, 2048) if quick else (16, 32, 128, 512, 2048):
            for repeat in range(3 if quick else 30):
                pool, (X, y) = Pool().fit(*draw_rows(n_train, data, rng)), draw_rows(TEST_ROWS, data, rng)
                for name, model in ({POOL: pool} | pool.estimators_).items():
                    case = {"data": data, "n_train": n_train, "repeat": repeat, "model": name}
                    loss = -model.predict_log_proba(X)[np.arange(len(y)), y].mean()
                    yield case | {"log_loss": loss, "weight": pool.weights_.get(name, np.nan)}


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels(2, 2)
    for above, below, data in zip(axes[:2], axes[2:], DATA, strict=True):
        rows = table[table["data"] == data].sort_values(
            "model", key=lambda names: names == POOL, kind="stable"
        )
        curves(above, rows, "n_train", "log_loss", "model")
        curves(below, rows.dropna(), "n_train", "weight", "model")
        above.set(title=data.capitalize(), ylabel="Held-out log-loss")
        below.set(ylabel="Weight in the pool", ylim=(0, None))
        for ax in above, below:
            count_axis(ax, rows["n_train"], "Training rows")
    return figure


def findings(table: pd.DataFrame) -> Iterator[str]:
    for (data, n_train), rows in table.groupby(["data", "n_train"], sort=False):
        losses = rows.pivot(index="repeat", columns="model", values="log_loss")
        best = losses.drop(columns=POOL).mean().idxmin()
        own, gap = estimate(losses[best]), estimate(losses[POOL] - losses[best])
        yield f"{data}, {n_train} rows: the best member is {best}, {own}; the pool adds {gap}."


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    table = pd.DataFrame(measure(options.seed, options.quick))
    publish(options.out, table, draw(table), findings(table))
