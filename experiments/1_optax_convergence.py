"""How fast do L-BFGS, Adam and SGD reach LDA's closed-form μ, Σ and π?"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import optax
import pandas as pd
from common import LOOKS, arguments, expecting_troubled_fits, panels, publish
from matplotlib.figure import Figure

from gencls import LDA, load_bundled, solvers

# An optimiser given by name stretches its schedule over `steps`. These objects keep theirs fixed,
# so a run of k steps is the start of every longer run.
ADAM = optax.adam(optax.exponential_decay(0.05, transition_steps=1000, decay_rate=0.1))
SGD = optax.sgd(lambda step: 0.05 / (1 + step / 100))
STOPPED_AFTER: dict[str, Callable[[int], Any]] = {
    "L-BFGS": lambda steps: solvers.LBFGS(max_iter=steps),
    "Adam": lambda steps: solvers.Optax(ADAM, steps=steps),
    "SGD, batches of 32": lambda steps: solvers.Optax(SGD, steps=steps, batch_size=32),
}
SYMBOLS = {"mu": "μ", "Sigma": "Σ", "pi": "π"}


def measure(seed: int, quick: bool) -> Iterator[dict[str, Any]]:
    X, y = load_bundled("iris")
    rng = np.random.default_rng(seed)
    stops = np.unique(np.geomspace(1, 4096, 5 if quick else 17).round()).astype(int).tolist()
    for repeat in range(3 if quick else 10):
        # A bootstrap sample has unequal classes, so π has somewhere to go as well.
        rows = rng.integers(len(y), size=len(y))
        exact = LDA().fit(X.iloc[rows], y.iloc[rows]).params_
        for optimiser, solver in STOPPED_AFTER.items():
            for steps in stops:
                with expecting_troubled_fits():
                    fit = LDA(solver=solver(steps), random_state=repeat).fit(X.iloc[rows], y.iloc[rows])
                run = {"optimiser": optimiser, "steps": steps, "repeat": repeat}
                for name in SYMBOLS:
                    gap = np.linalg.norm(fit.params_[name] - exact[name]) / np.linalg.norm(exact[name])
                    yield run | {"parameter": name, "gap": gap}


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 3)
    for ax, (name, symbol) in zip(axes, SYMBOLS.items(), strict=True):
        runs = table[table["parameter"] == name].groupby("optimiser", sort=False)
        for (optimiser, rows), look in zip(runs, LOOKS, strict=False):
            gaps = rows["gap"].clip(np.finfo(float).eps).groupby(rows["steps"]).agg(["min", "median", "max"])
            ax.plot(gaps["median"], label=optimiser, markersize=3, **look)
            ax.fill_between(gaps.index, gaps["min"], gaps["max"], color=look["color"], alpha=0.2, linewidth=0)
        ax.set(
            title=symbol, xscale="log", yscale="log", xlabel="Steps", ylabel="Relative gap to the closed form"
        )
    axes[0].legend(title="Median and range", fontsize="small", frameon=False, loc="lower left")
    return figure


def findings(table: pd.DataFrame) -> Iterator[str]:
    repeats = table["repeat"].nunique()
    yield f"The largest relative gap of μ, Σ and π: median (range) over {repeats} resamples of iris."
    for optimiser, rows in table.groupby("optimiser", sort=False):
        worst = rows.groupby(["steps", "repeat"])["gap"].max().unstack()
        last, close = worst.iloc[-1], worst.index[worst.median(axis=1) < 1e-6]
        arrival = f"is below 1e-6 by step {close[0]}" if len(close) else "does not reach 1e-6"
        yield (
            f"  {optimiser} {arrival}; allowed {worst.index[-1]} steps, it ends at "
            f"{last.median():.0e} ({last.min():.0e} to {last.max():.0e})."
        )


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    table = pd.DataFrame(measure(options.seed, options.quick))
    publish(options.out, table, draw(table), findings(table))
