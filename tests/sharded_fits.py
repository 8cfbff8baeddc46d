"""One process of a sharded run: `sharded_fits.py FOLDER TASK [PORT PROCESS]`. It saves what it finds."""

import os
import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np
from examples import clusters, overlapping, with_holes

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, NaiveBayes, shard_rows, solvers

HEARTBEAT_SECONDS = 10
X, Y = overlapping()
ORDER = np.argsort(Y, kind="stable")
X, Y, WEIGHT = X[ORDER], Y[ORDER], np.random.RandomState(0).gamma(1, size=150)
SHARES = slice(0, 43), slice(43, 150)  # The first process has one class only.
CASES = {
    "qda_bayes": (QDA(method="bayes"), X + 1e3, Y),
    "nb": (
        NaiveBayes(method="map", families={3: "categorical"}),
        np.column_stack([X[:, :3], X[:, 3] // 3]),
        Y,
    ),
    "gnb_em": (GaussianNB(), with_holes(X), np.where(np.arange(150) % 4, Y, np.nan)),
    "mixture": (
        GaussianMixture(3, covariance_type="spherical", n_init=2, random_state=0),
        clusters()[0][ORDER],
        None,
    ),
    "lr": (LogisticRegression(), X, Y),
}
NUTS = LogisticRegression(method="bayes", solver=solvers.NUTS(warmup=150, draws=250, chains=2))


def fit_all(folder, share, suffix, names):
    for name in names:
        model, rows, labels = CASES[name]
        model.fit(*shard_rows(rows[share], None if labels is None else labels[share], WEIGHT[share]))
        model.save(folder / f"{name}{suffix}.gencls")


def refusal(call):
    try:
        call()
    except ValueError as error:
        return str(error)
    return "accepted"


def on_devices(folder):
    fit_all(folder, slice(None), "", ["qda_bayes", "lr"])
    with jax.enable_x64(True):
        by_row = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows"))
        rows = jax.device_put(with_holes(X), by_row)
    np.save(folder / "proba.npy", GaussianNB().fit(rows, Y.astype(str)).predict_proba(rows))
    unweighted = shard_rows(X[:-1] > 0, Y[:-1])[:2]
    models = LDA(), NaiveBayes(families="categorical")
    (folder / "refusal").write_text("".join(refusal(partial(model.fit, *unweighted)) for model in models))


def in_processes(folder, process):
    share = SHARES[process]
    bad = np.where(np.arange(150)[:, None] == 100, np.inf, X)
    (folder / f"refusal{process}").write_text(refusal(lambda: LDA().fit(*shard_rows(bad[share], Y[share]))))
    fit_all(folder, share, process, CASES)
    NUTS.fit(*shard_rows(X[share], Y[share] == 1)).save(folder / f"nuts{process}.gencls")


def losing_one(folder, process):
    sharded = shard_rows(X[SHARES[process]], Y[SHARES[process]])
    LDA().fit(*sharded)
    if process == int(os.environ["VICTIM"]):
        os._exit(9)
    LDA().fit(*sharded)
    (folder / "finished").touch()


if __name__ == "__main__":
    folder, task, *cluster = sys.argv[1:]
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 1 if cluster else 3)
    if cluster:
        address = f"127.0.0.1:{cluster[0]}"
        jax.distributed.initialize(
            address,
            2,
            int(cluster[1]),
            coordinator_bind_address=address,
            heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        )
    globals()[task](Path(folder), *map(int, cluster[1:]))
