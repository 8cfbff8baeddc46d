"""Every model at size, beside scikit-learn's LDA on the same rows as a yardstick.

Each runs in a new process. The script fails if a model recovers the classes clearly worse than that LDA does.
"""

import warnings
from functools import partial

import numpy as np
from race import chosen, duration, in_new_process, print_machine, print_row, race, require_agreement
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from workloads import WORKLOADS

CHECKED_ROWS = 5000


def measure(task: str, rounds: int) -> list[str]:
    warnings.simplefilter("ignore", ConvergenceWarning)  # EM is stopped early on purpose.
    work = WORKLOADS[task]
    X, y = work.data()
    filled = np.nan_to_num(X, copy=bool(np.isnan(X).any()))
    model, peer = clone(work.model).set_params(random_state=0), LinearDiscriminantAnalysis(solver="lsqr")
    own, theirs = race(
        {"own": partial(model.fit, X, y), "peer": partial(peer.fit, filled, y)}, rounds
    ).values()
    found, expected = (
        adjusted_rand_score(y[:CHECKED_ROWS], one.predict(rows[:CHECKED_ROWS]))
        for one, rows in ((model, X), (peer, filled))
    )
    require_agreement(f"{work.title}, adjusted Rand index", expected - found, 0.05)
    shape = "{:,} × {}, {}".format(*work.shape)
    times = duration(own.cold), duration(own.warm)
    return [work.title, shape, *times, f"{own.peak:.0f} MB", f"{own.warm / theirs.warm:.2f}"]


def main() -> None:
    tasks, rounds = chosen(__doc__, WORKLOADS, rounds=2)
    print_machine()
    print_row("model", "n × d, K", "cold", "warm", "peak", "multiple of the yardstick's time", header=True)
    for task in tasks:
        print_row(*in_new_process(measure, task, rounds))


if __name__ == "__main__":
    main()
