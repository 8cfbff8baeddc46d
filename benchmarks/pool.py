"""Held-out log-loss of the pool and of scikit-learn's usual choices, and how its time grows with the rows.

Each loss is a mean over random training sets with so many rows of each class, scored on all other rows with
the classes counting equally. Probabilities are clipped at 1e-15, since a forest gives exact zeros.
"""

import argparse
import timeit
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

import gencls

PEER = "tuned LR"


def prepared(model: Any) -> Any:
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, model)


def rivals(seed: int) -> dict[str, Any]:
    return {
        PEER: prepared(LogisticRegressionCV(scoring="neg_log_loss", max_iter=500)),
        "Pool()": gencls.Pool(),
        "random forest": prepared(RandomForestClassifier(300, random_state=seed)),
        "calibrated SVC": prepared(CalibratedClassifierCV(SVC(), ensemble=False)),
    }


def losses(name: str, repeats: int, seed: int) -> Iterator[dict[str, Any]]:
    (X, y), rng = gencls.load_bundled(name), np.random.default_rng(seed)
    members = [np.flatnonzero(y == label) for label in y.unique()]
    for per_class in (size for size in (5, 15, 50) if 1.3 * size <= min(map(len, members))):
        for _ in range(repeats):
            chosen = np.concatenate([rng.choice(rows, per_class, replace=False) for rows in members])
            train = np.isin(np.arange(len(y)), chosen)
            for rival, model in rivals(seed).items():
                proba = model.fit(X[train], y[train]).predict_proba(X[~train]).clip(1e-15)
                loss = log_loss(y[~train], proba, sample_weight=compute_sample_weight("balanced", y[~train]))
                yield {"data": name, "rows a class": per_class, "rival": rival, "loss": loss}


def seconds(n: int) -> dict[str, float]:
    """The best of two, so that compiling is left out."""
    y = np.arange(n) % 3
    X = np.random.default_rng(0).standard_t(5, (n, 10)) + 0.4 * y[:, None]
    jobs = {
        "Pool()": lambda: gencls.Pool().fit(X, y),
        PEER: lambda: LogisticRegressionCV(scoring="neg_log_loss").fit(X, y),
        "leave_one_out(QDA())": lambda: gencls.leave_one_out(gencls.QDA(), X, y),
    }
    return {name: min(timeit.repeat(job, number=1, repeat=2)) for name, job in jobs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    bundled = ["iris", "wine", "breast_cancer", "penguins", "digits"]
    parser.add_argument("data", nargs="*", default=bundled, help="bundled names")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # scikit-learn's, about its defaults and its steps.
    rows = [row for name in arguments.data for row in losses(name, arguments.repeats, arguments.seed)]
    table = pd.DataFrame(rows).pivot_table("loss", ["data", "rows a class"], "rival", sort=False)
    ratios = table.drop(columns=PEER).div(table[PEER], axis=0)
    print(f"The log-loss of {PEER}, and the others' over it; below 1 is a win.")
    print(table[[PEER]].round(3).join(ratios.round(2)).to_string())
    overall = {"geometric mean": np.exp(np.log(ratios).mean()), "worst": ratios.max()}
    print(pd.DataFrame(overall).T.round(2).to_string())
    times = pd.DataFrame({n: seconds(n) for n in (10_000, 100_000)})
    print("Seconds, by rows of 10 columns and 3 classes.")
    print(times.assign(growth=times[100_000] / times[10_000]).round(3).to_string())


if __name__ == "__main__":
    main()
