"""Logistic regression on sparse X, beside scikit-learn's lbfgs to the same optimum.

scikit-learn gets the loosest tolerance at which its probabilities are within 1e-6 of the optimum's, or, where
it never comes so close, the tightest.
"""

import numpy as np
import scipy.sparse
from race import chosen, duration, in_new_process, print_machine, print_row, race, require_agreement
from sklearn import linear_model

import gencls

AGREEMENT = 1e-6
TASKS = {  # Rows, columns, cells in a row, classes, and whether columns are as unevenly filled as words are.
    "even": (40_000, 100_000, 20, 2, False),
    "words": (40_000, 100_000, 50, 2, True),
    "topics": (10_000, 20_000, 50, 5, True),
}


def simulate(
    n: int, d: int, each: int, n_classes: int, is_uneven: bool
) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    rng = np.random.default_rng(0)
    shares = 1 / (np.arange(d) + 10) ** is_uneven
    columns = rng.choice(d, n * each, p=shares / shares.sum())
    X = scipy.sparse.csr_array((rng.random(n * each), (np.arange(n * each) // each, columns)), (n, d))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, (X @ rng.normal(size=(d, n_classes)) + rng.gumbel(size=(n, n_classes))).argmax(1)


def measure(task: str, rounds: int) -> list[str]:
    X, y = simulate(*TASKS[task])

    def peer(tol: float, solver: str = "lbfgs") -> linear_model.LogisticRegression:
        return linear_model.LogisticRegression(solver=solver, tol=tol, max_iter=5000).fit(X, y)

    optimum = peer(1e-12, "newton-cg").predict_proba(X)
    for tol in 10.0 ** -np.arange(6, 13):
        if (peers_gap := np.abs(peer(tol).predict_proba(X) - optimum).max()) <= AGREEMENT:
            break
    model = gencls.LogisticRegression(method="map", prior=gencls.priors.Gaussian(0.5))
    ours, theirs = race({"gencls": lambda: model.fit(X, y), "peer": lambda: peer(tol)}, rounds).values()
    gap = np.abs(model.predict_proba(X) - optimum).max()
    require_agreement(task, gap, AGREEMENT)
    return [
        f"{task}: {X.shape[0]:,} × {X.shape[1]:,}, K = {len(model.classes_)}, {X.nnz:,} cells",
        f"{duration(ours.warm)} ({duration(ours.cold)})",
        duration(theirs.warm),
        f"{ours.warm / theirs.warm:.2f}",
        f"{gap:.0e} / {peers_gap:.0e}",
        f"{ours.peak:.0f} / {theirs.peak:.0f}",
    ]


if __name__ == "__main__":
    tasks, rounds = chosen(__doc__, TASKS, rounds=3)
    print_machine()
    print_row(
        "task", "gencls (first fit)", "scikit-learn", "time ratio", "off the optimum", "MB", header=True
    )
    for name in tasks:
        print_row(*in_new_process(measure, name, rounds))
