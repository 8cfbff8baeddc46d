"""A learning curve of 1,000 small fits: `gencls.learning_curve` against a loop over scikit-learn.

Both fit the same subsets and score the same test rows. The loop is handed its subsets ready-made, skips
scikit-learn's checks where it can, and scores with plain NumPy; gencls's time covers the whole call.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn
from race import duration, in_new_process, print_machine, print_row, race, require_agreement
from scipy.special import log_softmax
from sklearn import discriminant_analysis, dummy, linear_model

import gencls

SIZES, REPEATS = list(range(20, 201, 20)), 100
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


def contest(model: str, features: int, classes: int, rounds: int) -> tuple[str, ...]:
    estimator, peers, tolerance = CONTESTS[model]
    rng = np.random.default_rng(0)
    (X, y), test = (simulate(n, features, classes, rng) for n in (POOL_ROWS, TEST_ROWS))
    curve = partial(gencls.learning_curve, X=X, y=y, train_sizes=SIZES, repeats=REPEATS, test=test)
    subsets = subsets_of(curve)
    loops = {name: partial(loop, peer, subsets, test) for name, peer in peers.items()}
    timings = race({"gencls": partial(curve, estimator), **loops}, rounds)
    fastest = min(peers, key=lambda name: timings[name].warm)
    own, peer = timings["gencls"], timings[fastest]
    gap = np.abs(own.answer[["log_loss", "brier"]].to_numpy() / peer.answer[:, 1:] - 1).max()
    require_agreement(model, gap, tolerance)
    seconds = duration(own.cold), duration(own.warm), f"{duration(peer.warm)} ({fastest})"
    return model, *seconds, f"{peer.warm / own.warm:.0f}×", f"{own.peak:.0f} MB", f"{gap:.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=5, help="default: 5")
    parser.add_argument("--classes", type=int, default=2, help="default: 2")
    parser.add_argument("--rounds", type=int, default=3, help="warm runs; the median counts (default: 3)")
    options = parser.parse_args()
    print_machine()
    print(
        f"{len(SIZES) * REPEATS:,} fits of {SIZES[0]} to {SIZES[-1]} rows, {options.features} features and "
        f"{options.classes} classes, each scored on {TEST_ROWS} rows.\n"
    )
    print_row("model", "cold", "warm", "scikit-learn", "ratio", "peak memory", "largest gap", header=True)
    for model in CONTESTS:
        print_row(*in_new_process(contest, model, options.features, options.classes, options.rounds))


if __name__ == "__main__":
    main()
