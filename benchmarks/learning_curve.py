"""A learning curve of 1,000 small fits: `gencls.learning_curve` against a loop over scikit-learn.

Both fit the same subsets and score the same test rows. The loop is handed its subsets ready-made, skips
scikit-learn's checks where it can, and scores with plain NumPy; gencls's time covers the whole call.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn
from scipy.special import log_softmax
from sklearn import discriminant_analysis, dummy, linear_model

import gencls

SIZES = list(range(20, 201, 20))
POOL_ROWS, TEST_ROWS = 1000, 200
# Its default penalty is ½‖θ‖². At this tolerance its scores match the optimum's to a few digits.
LOGISTIC = partial(linear_model.LogisticRegression, tol=1e-6)
CONTESTS = {
    "LDA": (
        gencls.LDA(),
        {name: discriminant_analysis.LinearDiscriminantAnalysis(name) for name in ("lsqr", "eigen")},
        1e-9,
    ),
    "LR": (
        gencls.LogisticRegression(method="map", prior=gencls.priors.Gaussian(0.5)),
        {name: LOGISTIC(solver=name) for name in ("lbfgs", "newton-cholesky")},
        1e-4,
    ),
}
Rows = tuple[np.ndarray, np.ndarray]


def simulate(n: int, features: int, classes: int, rng: np.random.Generator) -> Rows:
    y = np.arange(n) % classes
    return rng.normal(size=(n, features)) + 1.2 * np.eye(classes, features)[y], y


def subsets_of(curve: Callable[[Any], Any]) -> list[Rows]:
    """The training sets of a learning curve, in the order of its rows."""
    seen = []

    class Recorder(dummy.DummyClassifier):
        def fit(self, X: np.ndarray, y: np.ndarray) -> Any:
            seen.append((X, y))
            return super().fit(X, y)

    curve(Recorder())
    return seen


def loop(peer: Any, subsets: list[Rows], test: Rows) -> np.ndarray:
    """Each fit's accuracy, log-loss and Brier score."""
    X, y = test
    truth, found = np.eye(y.max() + 1)[y], []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for subset in subsets:
            scores = peer.fit(*subset).decision_function(X)
            log_proba = log_softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores, 1)
            log_loss, brier = -(log_proba * truth).sum(), ((np.exp(log_proba) - truth) ** 2).sum()
            found.append(((log_proba.argmax(1) == y).sum(), log_loss, brier))
    return np.array(found) / len(y)


def race(runners: dict[str, Callable[[], Any]], rounds: int, clock: Callable[[], float]) -> tuple[dict, dict]:
    """Each runner's answer, and its seconds in each round. They take turns, so that drift hits all alike."""
    answers, seconds = {}, {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            started = clock()
            answers[name] = run()
            seconds[name].append(clock() - started)
    return answers, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=5, help="default: 5")
    parser.add_argument("--classes", type=int, default=2, help="default: 2")
    parser.add_argument(
        "--rounds", type=int, default=3, help="warm runs, of which the median counts (default: 3)"
    )
    parser.add_argument("--cpu-time", action="store_true", help="in place of wall time, on a busy machine")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    pool, test = (simulate(n, options.features, options.classes, rng) for n in (POOL_ROWS, TEST_ROWS))
    curve = partial(gencls.learning_curve, X=pool[0], y=pool[1], train_sizes=SIZES, repeats=100, test=test)
    subsets = subsets_of(curve)
    print(
        f"{len(subsets):,} fits of {SIZES[0]} to {SIZES[-1]} rows, {options.features} features and "
        f"{options.classes} classes, each scored on {TEST_ROWS} rows.\n"
    )
    print("| model | cold | warm | scikit-learn's fastest | ratio | largest gap in log-loss |")
    print("|---|---|---|---|---|---|")
    for model, (estimator, peers, tolerance) in CONTESTS.items():
        runners = {name: partial(loop, peer, subsets, test) for name, peer in peers.items()}
        clock = time.process_time if options.cpu_time else time.perf_counter
        answers, seconds = race({"gencls": partial(curve, estimator), **runners}, 1 + options.rounds, clock)
        warm = {name: np.median(times[1:]) for name, times in seconds.items()}
        fastest = min(peers, key=warm.__getitem__)
        gap = np.abs(answers["gencls"]["log_loss"].to_numpy() / answers[fastest][:, 1] - 1).max()
        own = f"{seconds['gencls'][0]:.2f} s | {warm['gencls']:.3f} s"
        peer = f"{warm[fastest]:.2f} s ({fastest}) | {warm[fastest] / warm['gencls']:.0f}×"
        print(f"| {model} | {own} | {peer} | {gap:.0e} |")
        if not gap <= tolerance:
            raise SystemExit(f"{model}: the answers differ by more than a relative {tolerance:g}.")


if __name__ == "__main__":
    main()
