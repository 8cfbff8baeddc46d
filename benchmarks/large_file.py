"""`gencls fit` and `gencls predict` on files larger than the memory they use, at n and at 10 n rows.

Writes a seeded CSV and Parquet file in a temporary folder, runs the command on each in a process of its
own, and checks every answer with NumPy, from the same rows drawn again. It needs about twice
--gigabytes of disk, and a system with `wait4`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal

import gencls

WIDTH, BLOCK = 20, 20_000
NAMES = [f"x{j}" for j in range(WIDTH)]
BYTES_PER_ROW = {"csv": 19.6 * WIDTH, "parquet": 8 * WIDTH}
FITS = {
    "lda": "--target class --model lda",
    "lr": "--target class --model lr",
    "gmm": "--drop class --model gmm --components 2 --covariance-type spherical --n-init 1 "
    "--solver em --steps 5",
}
# A Parquet file of the same size has more than twice the rows, and the steps do not depend on the format.
JOBS = {"csv": [*FITS, "predict"], "parquet": ["lda", "predict"]}
# On Linux a child's peak starts at its parent's size, so the command is started by a small go-between.
MEASURE = """import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))"""


def blocks(n: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Two overlapping normal classes; the same rows on every call."""
    rng = np.random.default_rng(0)
    for start in range(0, n, BLOCK):
        y = (rng.random(min(BLOCK, n - start)) < 0.4).astype(int)
        yield rng.standard_normal((len(y), WIDTH)) + 0.5 * y[:, None], y


def write(path: Path, n: int) -> None:
    schema = pa.schema([*((name, pa.float64()) for name in NAMES), ("class", pa.string())])
    is_csv = path.suffix == ".csv"
    opened = (
        csv.CSVWriter(path, schema) if is_csv else parquet.ParquetWriter(path, schema, use_dictionary=False)
    )
    with opened as writer:
        for X, y in blocks(n):
            writer.write_table(pa.table([*X.T, np.array(["a", "b"])[y]], schema=schema))


def run(*arguments: object) -> tuple[float, int]:
    """Seconds and peak resident bytes of the command."""
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "gencls", *map(str, arguments)]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"gencls {' '.join(map(str, arguments))} failed:\n{done.stderr}")
    return time.perf_counter() - started, int(done.stdout)


def exact_lda(n: int) -> dict[str, np.ndarray]:
    counts, sums, squares = np.zeros(2), np.zeros((2, WIDTH)), np.zeros((WIDTH, WIDTH))
    for X, y in blocks(n):
        counts += np.bincount(y, minlength=2)
        sums += np.eye(2)[y].T @ X
        squares += X.T @ X
    mu = sums / counts[:, None]
    return {"pi": counts / n, "mu": mu, "Sigma": (squares - mu.T @ sums) / n}


def log_joint(params: dict[str, np.ndarray], X: np.ndarray) -> np.ndarray:
    spreads = [params["Sigma"]] * 2 if "Sigma" in params else params["var"]
    laws = [multivariate_normal(mu, spread) for mu, spread in zip(params["mu"], spreads, strict=True)]
    densities = [law.logpdf(X) for law in laws]
    return np.column_stack(densities) + np.log(params["pi"])


def lda_gap(model: Any, n: int) -> float:
    """The largest error in π, μ and Σ."""
    return max(np.abs(model.params_[name] - value).max() for name, value in exact_lda(n).items())


def lr_gap(model: Any, n: int) -> float:
    """The largest slope of the mean log-likelihood, which is zero at the MLE."""
    slope = np.zeros(WIDTH + 1)
    for X, y in blocks(n):
        residual = y - expit(X @ model.coef_[0] + model.intercept_[0])
        slope += np.r_[residual @ X, residual.sum()]
    return np.abs(slope / n).max()


def gmm_gap(model: Any, n: int) -> float:
    """The relative error of the reported log-likelihood. A few steps reach no optimum to compare with."""
    total = sum(logsumexp(log_joint(model.params_, X), 1).sum() for X, _ in blocks(n))
    return abs(model.report_.log_likelihood / total - 1)


def predict_gap(path: Path, n: int) -> float:
    """The largest error in a probability."""
    params, gaps = exact_lda(n), []
    with pd.read_csv(path, usecols=["p_b"], chunksize=BLOCK) as written:
        for rows, (X, _) in zip(written, blocks(n), strict=True):
            gaps.append(np.abs(rows["p_b"] - expit(np.diff(log_joint(params, X))[:, 0])).max())
    return max(gaps)


CHECKS = {"lda": (lda_gap, 1e-9), "lr": (lr_gap, 1e-6), "gmm": (gmm_gap, 1e-9)}


def measure(folder: Path, kind: str, n: int, jobs: list[str]) -> Iterator[bool]:
    """Print a line for each job, and yield whether its answer was right."""
    data, out = folder / f"data.{kind}", folder / "predicted.csv"
    write(data, n)
    size = data.stat().st_size
    for job in jobs:
        if job == "predict":
            seconds, peak = run("predict", folder / "lda", data, "-o", out)
            gap, limit = predict_gap(out, n), 1e-9
        else:
            seconds, peak = run("fit", data, *FITS[job].split(), "-o", folder / job)
            check, limit = CHECKS[job]
            gap = check(gencls.load(folder / job), n)
        print(
            f"| {kind} | {job} | {n:,} | {size / 1e6:,.0f} | {seconds:.0f} | {peak / 1e6:,.0f} | "
            f"{size / peak:.1f} | {gap:.0e}{'' if gap <= limit else ' WRONG'} |",
            flush=True,
        )
        yield gap <= limit
    data.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2.4, help="size of the larger file of each format")
    parser.add_argument("--formats", nargs="+", choices=list(BYTES_PER_ROW), default=list(BYTES_PER_ROW))
    parser.add_argument("--jobs", nargs="+", choices=[*FITS, "predict"], help=f"default: {JOBS}")
    options = parser.parse_args()
    if "predict" in (options.jobs or ()) and "lda" not in options.jobs[: options.jobs.index("predict")]:
        parser.error("predict scores the model of lda, so put lda before it in --jobs")

    print(f"{WIDTH} columns, {os.cpu_count()} cores\n")
    print(
        "| format | job | rows | file, MB | seconds | peak, MB | file / peak | error |\n" + "|---" * 8 + "|"
    )
    right: list[bool] = []
    with tempfile.TemporaryDirectory() as folder:
        for kind in options.formats:
            n = round(options.gigabytes * 1e8 / BYTES_PER_ROW[kind])
            for rows in n, 10 * n:
                right += measure(Path(folder), kind, rows, options.jobs or JOBS[kind])
    sys.exit(not all(right))


if __name__ == "__main__":
    main()
