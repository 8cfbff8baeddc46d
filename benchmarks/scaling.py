"""How the cost changes with the form of the input and the number of rows, and how long the command takes."""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from race import chosen, duration, in_new_process, print_machine, print_row, race, require_agreement, simulate
from sklearn.exceptions import ConvergenceWarning

import gencls

CLOSED_FORMS = ("GaussianNB", "LDA", "QDA")


def forms(rounds: int) -> None:
    """n = 1e6, d = 50, K = 10, and a fifth of those rows for LR. Each cell is warm time and added memory."""
    import jax

    X, y = simulate(1_000_000, 50, 10)
    X = X.astype(np.float32).astype(float)  # So that every form holds the same numbers.
    text = pd.Series(np.array([f"class {k}" for k in range(10)])[y])
    with jax.enable_x64(True):
        on_device = jax.device_put(X), jax.device_put(X[:200_000])
    inputs: dict[str, Any] = {
        "float64, C order": lambda n: (X[:n], y[:n]),
        "Fortran order": lambda n: (np.asfortranarray(X[:n]), y[:n]),
        "float32": lambda n: (X[:n].astype(np.float32), y[:n]),
        "pandas frame": lambda n: (pd.DataFrame({f"x{j}": X[:n, j] for j in range(50)}), y[:n]),
        "labels as a text series": lambda n: (X[:n], text[:n]),
        "labels as NumPy strings": lambda n: (X[:n], text[:n].to_numpy(str)),
        "weights": lambda n: (X[:n], y[:n], np.full(n, 2.0)),
        "`jax.Array`": lambda n: (on_device[n < len(X)], y[:n]),
    }
    print_row(
        "input", *(f"{name} fit" for name in CLOSED_FORMS), "LR fit", "LDA `predict_proba`", header=True
    )
    expected = None
    for form, make in inputs.items():
        rows, fewer = make(len(X)), make(200_000)
        models = [getattr(gencls, name)() for name in CLOSED_FORMS]
        runners = {name: partial(model.fit, *rows) for name, model in zip(CLOSED_FORMS, models, strict=True)}
        runners["LR"] = partial(gencls.LogisticRegression().fit, *fewer)
        timings = race(runners | {"predict": partial(models[1].predict_proba, rows[0])}, rounds)
        found = np.array([timings[name].answer.predict_proba(X[:1000]) for name in runners])
        expected = found if expected is None else expected
        require_agreement(form, np.abs(found - expected).max(), 1e-7)
        print_row(form, *(f"{duration(one.warm)}, {one.peak:.0f} MB" for one in timings.values()))


def growth(rounds: int) -> None:
    """d = 50 and K = 10, except for NUTS and its draws (d = 5, K = 3) and the mixture (d = 20, K = 8)."""
    em = gencls.solvers.EM(max_iter=20, tol=0)
    by_draws = gencls.LogisticRegression(method="bayes", solver="laplace").fit(*simulate(1000, 5, 3))
    tasks: dict[str, tuple[Any, ...]] = {
        **{f"{name} fit": (getattr(gencls, name)().fit, 200_000, 2_000_000, 50, 10) for name in CLOSED_FORMS},
        "LR fit": (gencls.LogisticRegression().fit, 100_000, 1_000_000, 50, 10),
        "mixture, 20 EM steps": (
            gencls.GaussianMixture(8, n_init=1, solver=em).fit,
            50_000,
            500_000,
            20,
            8,
        ),
        "`predict_proba` over 4,000 draws": (lambda X, y: by_draws.predict_proba(X), 2000, 20_000, 5, 3),
        **{
            f"NUTS on {name}": (
                getattr(gencls, name)(method="bayes", solver="nuts").fit,
                1000,
                1_000_000,
                5,
                3,
            )
            for name in CLOSED_FORMS
        },
    }
    print_row("task", "rows", "time", "peak", "rows", "time", "peak", "ratio of times", header=True)
    for task, (run, few, many, *shape) in tasks.items():
        X, y = simulate(many, *shape)
        less, more = race({str(n): partial(run, X[:n], y[:n]) for n in (few, many)}, rounds).values()
        cells = [
            (f"{n:,}", duration(one.warm), f"{one.peak:.0f} MB") for n, one in ((few, less), (many, more))
        ]
        print_row(task, *cells[0], *cells[1], f"{more.warm / less.warm:.1f}")


def command(rounds: int) -> None:
    """The first run starts from an empty compile cache."""
    print_row("command", "first run", "later runs", header=True)
    with tempfile.TemporaryDirectory() as folder:
        own = {name: value for name, value in os.environ.items() if "COMPILATION_CACHE" not in name}
        run = partial(subprocess.run, check=True, capture_output=True, env=own | {"XDG_CACHE_HOME": folder})
        for words, later in ("--help", 3 * rounds), ("compare wine", rounds), ("compare penguins", 1):
            timing = race({words: partial(run, [sys.executable, "-m", "gencls", *words.split()])}, later)[
                words
            ]
            print_row(f"`gencls {words}`", duration(timing.cold), duration(timing.warm))


PARTS = {"forms": forms, "growth": growth, "command": command}


def run(part: str, rounds: int) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)  # EM is stopped early on purpose.
    print(f"{PARTS[part].__doc__}\n")
    PARTS[part](rounds)
    print()


def main() -> None:
    parts, rounds = chosen(__doc__, PARTS, rounds=3)
    print_machine()
    for part in parts:
        in_new_process(run, part, rounds)


if __name__ == "__main__":
    main()
