"""Every model on the GPU and on this machine's CPU, warm, in float64.

The GPU is timed twice: with X as a NumPy array, and with X already on the card. The script fails if the
card's probabilities differ from the CPU's, or from scikit-learn's where it has the same model.
"""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from race import chosen, duration, print_machine, print_row, race, require_agreement
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from workloads import WORKLOADS, Workload

MOST_ROWS_FOR_DRAWS = 5000


def on_cpu(job: Callable[[], Any]) -> Callable[[], Any]:
    def run() -> Any:
        with jax.default_device("cpu"):
            return job()

    return run


def measure(work: Workload, rounds: int) -> list[str]:
    X, y = work.data()
    with jax.enable_x64(True):
        on_card = jax.block_until_ready(jax.device_put(X))
    new = clone(work.model).set_params(random_state=0)
    fits = race(
        {
            "cpu": on_cpu(lambda: clone(new).fit(X, y)),
            "from the host": lambda: clone(new).fit(X, y),
            "on the card": lambda: clone(new).fit(on_card, y),
        },
        rounds,
    )
    first, second, third = (timing.answer for timing in fits.values())
    if first.report_.device != "cpu" or (len(X) > MOST_ROWS_FOR_DRAWS and third.report_.device == "cpu"):
        raise SystemExit(f"{work.title} ran on {first.report_.device} and {third.report_.device}.")
    if first.report_.ess is not None:  # Each row is scored under every draw.
        X, on_card = X[:MOST_ROWS_FOR_DRAWS], on_card[:MOST_ROWS_FOR_DRAWS]
    predictions = race(
        {
            "cpu": on_cpu(lambda: first.predict_proba(X)),
            "from the host": lambda: second.predict_proba(X),
            "on the card": lambda: third.predict_proba(on_card),
        },
        rounds,
    )
    expected, *found = (timing.answer for timing in predictions.values())
    references = [expected, *([clone(work.peer).fit(X, y).predict_proba(X)] if work.peer else [])]
    gap = max(float(np.abs(one - reference).max()) for one in found for reference in references)
    require_agreement(work.title, gap, work.tolerance)
    return [
        *(duration(timing.warm) for timing in fits.values()),
        duration(fits["from the host"].cold),
        *(duration(timing.warm) for timing in predictions.values()),
        f"{gap:.0e}",
    ]


def main() -> None:
    tasks, rounds = chosen(__doc__, WORKLOADS, rounds=3)
    print_machine()
    if jax.default_backend() == "cpu":
        raise SystemExit(
            "JAX offers no GPU here. Install gencls[cuda] or gencls[cuda13] on a machine with one."
        )
    warnings.simplefilter("ignore", ConvergenceWarning)  # EM is stopped early on purpose.
    places = "CPU", "GPU", "X on the GPU"
    print_row(
        "model", "n × d, K", "fit: CPU", *places[1:], "cold", "predict: CPU", *places[1:], "gap", header=True
    )
    for work in map(WORKLOADS.get, tasks):
        print_row(work.title, "{:,} × {}, {}".format(*work.shape), *measure(work, rounds))


if __name__ == "__main__":
    main()
