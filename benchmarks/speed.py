"""gencls beside the fastest setting of a peer, in float64, through the public interface.

Each task runs in a new process. The script fails if the two answers differ; a missed target is only shown.
"""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from race import (
    Timing,
    chosen,
    duration,
    in_new_process,
    print_machine,
    print_row,
    race,
    require_agreement,
    simulate,
)
from sklearn import datasets, discriminant_analysis, linear_model, mixture, naive_bayes
from sklearn.exceptions import ConvergenceWarning

import gencls

Lda, Qda = (
    discriminant_analysis.LinearDiscriminantAnalysis,
    discriminant_analysis.QuadraticDiscriminantAnalysis,
)
CLOSED_FORMS = {
    "GaussianNB": {"": naive_bayes.GaussianNB(var_smoothing=0)},
    "LDA": {"lsqr": Lda(solver="lsqr"), "eigen": Lda(solver="eigen")},
    "QDA": {"eigen": Qda(solver="eigen")},
}
SAME_OPTIMUM = 1e-6  # In every probability.


class Row(NamedTuple):
    task: str
    target: float
    own: Timing
    peer_name: str
    peer: Timing
    gap: float
    ratio: float


def contest(
    task: str,
    target: float,
    own: Callable[[], Any],
    peers: dict[str, Callable[[], Any]],
    read: Callable[[Any], np.ndarray],
    tolerance: float,
    rounds: int,
    calls: int = 1,
) -> Row:
    """`read` turns an answer into numbers that both sides must agree on."""
    timings = race({"gencls": own, **peers}, rounds, calls)
    fastest = min(peers, key=lambda name: timings[name].warm)
    gap = float(np.abs(read(timings["gencls"].answer) - read(timings[fastest].answer)).max())
    require_agreement(task, gap, tolerance)
    ours, theirs = (timings[name]._replace(answer=None) for name in ("gencls", fastest))
    return Row(task, target, ours, fastest, theirs, gap, theirs.warm / ours.warm)


def closed_form(name: str, fit_target: float, predict_target: float, rounds: int) -> list[Row]:
    X, y = simulate(1_000_000, 50, 10)
    model, peers = getattr(gencls, name)(), CLOSED_FORMS[name]
    fits = {setting: partial(peer.fit, X, y) for setting, peer in peers.items()}
    predictions = {setting: partial(peer.predict_proba, X) for setting, peer in peers.items()}
    # By the parameters, so that prediction is still cold afterwards.
    fit = contest(f"{name} fit", fit_target, partial(model.fit, X, y), fits, _means, 1e-9, rounds)
    own = partial(model.predict_proba, X)
    return [
        fit,
        contest(f"{name} `predict_proba`", predict_target, own, predictions, np.asarray, 1e-9, rounds),
    ]


def _means(model: Any) -> np.ndarray:
    if hasattr(model, "params_"):
        return model.params_["mu"]
    return model.theta_ if hasattr(model, "theta_") else model.means_


def small(name: str, rounds: int) -> list[Row]:
    X, y = datasets.load_iris(return_X_y=True)

    def fit_and_predict(model: Any) -> np.ndarray:
        return model.fit(X, y).predict_proba(X)

    own = partial(fit_and_predict, getattr(gencls, name)())
    peers = {setting: partial(fit_and_predict, peer) for setting, peer in CLOSED_FORMS[name].items()}
    return [contest(f"{name} fit and predict, iris", 1, own, peers, np.asarray, 1e-9, rounds, calls=200)]


def mixture_by_em(rounds: int) -> list[Row]:
    """The peer is handed a good start for nothing, while gencls's time includes finding its own."""
    X, y = simulate(200_000, 20, 8, separation=1.5)
    start = {
        "weights_init": np.full(8, 1 / 8),
        "means_init": np.array([X[y == k][:100].mean(0) for k in range(8)]),
        "precisions_init": np.tile(np.eye(20), (8, 1, 1)),
    }
    peer = mixture.GaussianMixture(
        8, max_iter=20, tol=0, reg_covar=0, init_params="random_from_data", **start
    )
    own = gencls.GaussianMixture(8, n_init=1, solver=gencls.solvers.EM(max_iter=20, tol=0), random_state=0)
    fits = partial(own.fit, X), {"given a start": partial(peer.fit, X)}
    return [
        contest("mixture, 20 EM steps", 5, *fits, lambda model: model.score_samples(X[:5000]), 1e-6, rounds)
    ]


def logistic(n_classes: int, method: str, is_badly_scaled: bool, target: float, rounds: int) -> list[Row]:
    """The MAP is under scikit-learn's default ridge."""
    X, y = simulate(200_000, 50, n_classes, separation=0.2)
    if is_badly_scaled:
        X = (X + 0.5 * np.roll(X, 1, 1) + 2) * np.logspace(-2, 2, 50)

    def read(model: Any) -> np.ndarray:
        return model.predict_proba(X[:5000])

    has_alpha = "alpha" in inspect.signature(linear_model.LogisticRegression).parameters
    no_ridge = {"alpha": 0} if has_alpha else {"C": np.inf}
    make = partial(linear_model.LogisticRegression, max_iter=150, **no_ridge if method == "mle" else {})
    optimum, peers = read(make(solver="newton-cholesky", tol=1e-10).fit(X, y)), {}
    for solver in "lbfgs", "newton-cholesky":  # Each at the loosest tolerance that gets there, if any does.
        for tol in 10.0 ** -np.arange(4, 11):
            peer = make(solver=solver, tol=tol).fit(X, y)
            if peer.n_iter_.max() >= peer.max_iter:
                break
            if np.abs(read(peer) - optimum).max() < SAME_OPTIMUM:
                peers[f"{solver}, tol {tol:.0e}"] = partial(peer.fit, X, y)
                break
    task = f"LR, {method.upper()}, K = {n_classes}{', badly scaled' * is_badly_scaled}"
    own = gencls.LogisticRegression(
        method=method, prior=gencls.priors.Gaussian(0.5) if method == "map" else None
    )
    return [contest(task, target, partial(own.fit, X, y), peers, read, SAME_OPTIMUM, rounds)]


def nuts(rounds: int) -> list[Row]:
    """Effective draws a second of the worst parameter, in one cold run of 4 chains of 500 + 1,000 steps."""
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.diagnostics import effective_sample_size

    X, y = simulate(10_000, 5, 3, separation=1)

    def plain_lda(X: Any, y: Any) -> None:
        pi = numpyro.sample("pi", dist.Dirichlet(np.ones(3)))
        mu = numpyro.sample("mu", dist.Normal(0, 10).expand([3, 5]).to_event())
        sd = numpyro.sample("sd", dist.HalfNormal(5).expand([5]).to_event())
        root = sd[:, None] * numpyro.sample("correlation_root", dist.LKJCholesky(5))
        numpyro.deterministic("Sigma", root @ root.T)
        with numpyro.plate("rows", len(y)):
            numpyro.sample("y", dist.Categorical(pi), obs=y)
            numpyro.sample("x", dist.MultivariateNormal(mu[y], scale_tril=root), obs=X)

    def plain() -> dict[str, np.ndarray]:
        with jax.enable_x64(True):
            sampler = numpyro.infer.NUTS(plain_lda)
            mcmc = numpyro.infer.MCMC(
                sampler, num_warmup=500, num_samples=1000, num_chains=4, progress_bar=False
            )
            mcmc.run(jax.random.key(0), X, y)
            return jax.tree.map(np.asarray, mcmc.get_samples(group_by_chain=True))

    model = gencls.LDA(method="bayes", solver="nuts", random_state=0)
    timings = race({"gencls": lambda: model.fit(X, y).draws_, "plain": plain}, 0)
    draws = [
        np.concatenate([timing.answer[name].reshape(4, 1000, -1) for name in ("pi", "mu", "Sigma")], 2)
        for timing in timings.values()
    ]
    gap = float((np.abs(draws[0].mean((0, 1)) - draws[1].mean((0, 1))) / draws[0].std((0, 1))).max())
    require_agreement("NUTS, in posterior sd", gap, 0.3)
    ess = [effective_sample_size(one).min() for one in draws]
    ours, theirs = (timing._replace(answer=None) for timing in timings.values())
    warm = race({"gencls": lambda: model.fit(X, y)}, rounds)["gencls"]
    task, peer = f"NUTS on LDA, ESS {ess[0]:,.0f}", f"plain NumPyro, ESS {ess[1]:,.0f}"
    ratio = ess[0] / ours.cold / (ess[1] / theirs.cold)
    return [Row(task, 20, ours._replace(warm=warm.warm, peak=warm.peak), peer, theirs, gap, ratio)]


TASKS: dict[str, Callable[[int], list[Row]]] = {
    "gnb": partial(closed_form, "GaussianNB", 8, 8),
    "lda": partial(closed_form, "LDA", 5, 2),
    "qda": partial(closed_form, "QDA", 2.5, 3),
    "mixture": mixture_by_em,
    "lr2": partial(logistic, 2, "mle", False, 1.5),
    "lr2_map": partial(logistic, 2, "map", False, 1.5),
    "lr10": partial(logistic, 10, "mle", False, 2.5),
    "lr10_map": partial(logistic, 10, "map", False, 2.5),
    "lr10_scaled": partial(logistic, 10, "mle", True, 10),
    "nuts": nuts,
    "small_gnb": partial(small, "GaussianNB"),
    "small_lda": partial(small, "LDA"),
    "small_qda": partial(small, "QDA"),
}


def run(task: str, rounds: int) -> list[Row]:
    warnings.simplefilter("ignore", ConvergenceWarning)  # EM is stopped early on purpose.
    warnings.filterwarnings("ignore", "There are not enough devices|Setting penalty")
    return TASKS[task](rounds)


def main() -> None:
    tasks, rounds = chosen(__doc__, TASKS, rounds=3)
    print_machine()
    print_row("task", "cold", "warm", "peak", "peer", "its peak", "ratio", "target", "gap", header=True)
    for task in tasks:
        for row in in_new_process(run, task, rounds):
            print_row(
                row.task,
                duration(row.own.cold),
                duration(row.own.warm),
                f"{row.own.peak:.0f} MB",
                duration(row.peer.warm) + f" ({row.peer_name})" * bool(row.peer_name),
                f"{row.peer.peak:.0f} MB",
                f"{row.ratio:.1f}×" + " **missed**" * bool(row.ratio < row.target),
                f"{row.target:g}×",
                f"{row.gap:.0e}",
            )


if __name__ == "__main__":
    main()
