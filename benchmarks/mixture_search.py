"""The search over 14 covariance structures, beside R's Mclust; and how an EM step grows with the rows.

Mclust's time is a stated baseline from a machine of the same kind, and is not measured in this run.
"""

import warnings
from functools import partial

import numpy as np
from race import race

import gencls
from gencls import LDA, QDA, GaussianMixture, MixtureDiscriminant, solvers

MCLUST_SECONDS, MCLUST_BEST_BIC = 0.8, 561.7285
SEARCHES = {
    "the defaults: ten starts, tolerance 1e-10": {},
    "as Mclust: one start, tolerance 1e-5": {"n_init": 1, "solver": solvers.EM(tol=1e-5)},
}
STEPS = solvers.EM(max_iter=10, tol=0)
MODELS = {
    "mixture, VEV": GaussianMixture(4, covariance_type="VEV", n_init=1, solver=STEPS, random_state=0),
    "LDA, Student-t": LDA(df="auto", solver=STEPS),
    "QDA, Student-t": QDA(df="auto", solver=STEPS),
    "two components a class": MixtureDiscriminant(2, n_init=1, solver=STEPS, random_state=0),
}
SIZES = 100_000, 1_000_000


def search() -> None:
    X, _ = gencls.load_bundled("iris")
    rank = partial(gencls.rank_mixtures, X, range(1, 10), "all", random_state=0)
    print("| search on iris | warm | multiple of Mclust's |\n|---|---|---|")
    for name, timing in race({name: partial(rank, **more) for name, more in SEARCHES.items()}, 2).items():
        assert timing.answer["bic"][0] < MCLUST_BEST_BIC + 0.01, timing.answer
        print(f"| {name} | {timing.warm:.1f} s | {timing.warm / MCLUST_SECONDS:.1f}× |")


def growth() -> None:
    rng, y = np.random.default_rng(0), np.arange(SIZES[-1]) % 4
    X = rng.standard_t(5, (len(y), 10)) + 2 * np.eye(10)[y]
    print(
        f"\n| ten steps, d = 10, K = 4 | {SIZES[0]:,} rows | {SIZES[1]:,} rows | ratio |\n|---|---|---|---|"
    )
    for name, model in MODELS.items():
        few, many = race({str(n): partial(model.fit, X[:n], y[:n]) for n in SIZES}, 1).values()
        print(f"| {name} | {few.warm:.2f} s | {many.warm:.2f} s | {many.warm / few.warm:.1f}× |")


if __name__ == "__main__":
    search()
    with warnings.catch_warnings(action="ignore"):  # Ten steps do not converge.
        growth()
