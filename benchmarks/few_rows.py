"""Held-out log-loss with 5 and 15 rows a class: the default posterior against scikit-learn's shrinkage.

scikit-learn's setting, and raw or standardised columns, are chosen on the held-out rows themselves: once
for all data sets, as a user must, and then for each set apart, which only hindsight can.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn import discriminant_analysis, naive_bayes

import gencls

SHRINKAGE = ["auto", 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9]
PEERS: dict[Any, list[Any]] = {
    gencls.LDA: [discriminant_analysis.LinearDiscriminantAnalysis("lsqr", s) for s in SHRINKAGE],
    gencls.QDA: [
        discriminant_analysis.QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=s, tol=1e-12)
        for s in SHRINKAGE
    ],
    gencls.GaussianNB: [naive_bayes.GaussianNB(var_smoothing=s) for s in (1e-9, 1e-4, 0.01, 0.1, 0.3, 1, 3)],
}


def peer_log_loss(peer: Any, X: np.ndarray, y: np.ndarray, train: np.ndarray) -> float:
    """From the raw scores, since scikit-learn's log probabilities are clipped."""
    try:
        peer.fit(X[train], y[train])
    except np.linalg.LinAlgError:
        return np.inf
    scores = getattr(peer, "decision_function", None) or peer.predict_joint_log_proba
    found = scores(X[~train])
    return log_loss(
        log_softmax(np.column_stack([0 * found, found]) if found.ndim == 1 else found, 1), y[~train]
    )


def log_loss(log_proba: np.ndarray, y: np.ndarray) -> float:
    return float(np.nan_to_num(-log_proba[np.arange(len(y)), y].mean(), nan=np.inf))


def measure(X: np.ndarray, y: np.ndarray, repeats: int, seed: int) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    for per_class in 5, 15:
        for _ in range(repeats):
            chosen = [rng.choice(np.flatnonzero(y == k), per_class, replace=False) for k in np.unique(y)]
            train = np.isin(np.arange(len(y)), np.concatenate(chosen))
            scale = X[train].std(0)
            forms = {"raw": X, "standardised": (X - X[train].mean(0)) / np.where(scale > 0, scale, 1)}
            for kind, peers in PEERS.items():
                case = {"model": kind.__name__, "rows_per_class": per_class}
                log_proba = kind(method="bayes").fit(X[train], y[train]).predict_log_proba(X[~train])
                yield case | {"setting": "gencls", "log_loss": log_loss(log_proba, y[~train])}
                for form, rows in forms.items():
                    for index, peer in enumerate(peers):
                        yield case | {
                            "setting": f"{form} {index}",
                            "log_loss": peer_log_loss(peer, rows, y, train),
                        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        nargs="*",
        default=["iris", "wine", "breast_cancer", "penguins"],
        help="bundled names, or FILE:TARGET",
    )
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # scikit-learn's, about collinear columns.
    rows = []
    for name in arguments.data:
        path, _, target = name.rpartition(":")
        table = gencls.read_table(path) if path else None
        X, y = gencls.load_bundled(name) if table is None else (table.drop(columns=target), table[target])
        X = X.select_dtypes("number").dropna()
        codes = pd.factorize(y[X.index])[0]
        rows += [
            row | {"data": name}
            for row in measure(X.to_numpy(float), codes, arguments.repeats, arguments.seed)
        ]
    losses = pd.DataFrame(rows).pivot_table("log_loss", ["data", "model", "rows_per_class"], "setting")
    table = {}
    for case, by_set in np.log(losses).groupby(["model", "rows_per_class"]):
        by_set = by_set.droplevel(["model", "rows_per_class"]).dropna(axis=1)
        ours = by_set.pop("gencls")
        gaps = ours - by_set[by_set.mean().idxmin()]
        gaps["geometric mean"] = gaps.mean()
        gaps["the same, with hindsight for each set"] = (ours - by_set.min(axis=1)).mean()
        table[case] = np.exp(gaps)
    print("Log-loss of gencls over that of scikit-learn's best setting; below 1 is a win.")
    print(pd.DataFrame(table).round(2).to_string())


if __name__ == "__main__":
    main()
