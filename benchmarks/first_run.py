"""A first run: a new process with nothing cached, as a multiple of the time to import the libraries.

A comparison counts only if no row failed, and every sampled row has mixed with 200 effective draws or more.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

LIBRARIES = "import jax, numpyro, optax, pandas, sklearn.model_selection"
PRELUDE = """
import pandas as pd, gencls
from gencls import load_bundled

def compare(X, y):
    result = gencls.compare(X, y)
    assert not result.table["status"].isin(["failed", "badly mixed"]).any(), result
    assert result.diagnostics["ess"].min() >= 200, result.diagnostics
"""
JOBS = {
    "one Bayesian LDA fit and prediction": """
X, y = load_bundled("wine")
gencls.LDA(method="bayes").fit(X, y).predict_proba(X)""",
    "`compare`, wine": 'compare(*load_bundled("wine"))',
    "`compare`, breast cancer": 'compare(*load_bundled("breast_cancer"))',
    "`compare`, penguins, with text and holes": 'compare(*load_bundled("penguins"))',
    "`compare`, wine with a tenth of the labels missing": """
X, y = load_bundled("wine")
compare(X, y.mask(y.index % 10 == 3))""",
    "`rank_mixtures`, 24 models of iris": 'gencls.rank_mixtures(load_bundled("iris")[0], random_state=0)',
    "`rank_mixtures`, all 126 models of iris": """
gencls.rank_mixtures(load_bundled("iris")[0], range(1, 10), "all", random_state=0)""",
    "two learning curves on 30 categorical columns": """
X, y = load_bundled("breast_cancer")
X = X.apply(pd.cut, bins=4, labels=list("abcd"))
for model in gencls.NaiveBayes, gencls.LogisticRegression:
    gencls.learning_curve(model(method="map"), X, y, train_sizes=[0.1, 0.3, 0.6, 1.0])""",
    "`compare`, digits": 'compare(*load_bundled("digits"))',
}


def seconds(code: str, bytecode: str) -> float:
    own = {name: value for name, value in os.environ.items() if "COMPILATION_CACHE" not in name}
    own |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
    started = time.perf_counter()
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], env=own, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose name holds one of these")
    words = parser.parse_args().words or [""]
    with tempfile.TemporaryDirectory() as bytecode:
        # Python's own bytecode is there after any installation.
        seconds(f"{LIBRARIES}; from gencls import *", bytecode)
        floor = sorted(seconds(LIBRARIES, bytecode) for _ in range(3))[1]
        print(f"Importing takes {floor:.1f} s.\n\n| job | seconds | times the import |\n|---|---|---|")
        for name, code in JOBS.items():
            if any(word in name for word in words):
                taken = seconds(PRELUDE + code, bytecode)
                print(f"| {name} | {taken:.1f} | {taken / floor:.1f}× |", flush=True)
