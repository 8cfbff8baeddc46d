"""One sizeable fit of every model, for the benchmarks that time them all."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from race import simulate
from sklearn import discriminant_analysis, linear_model, naive_bayes

from gencls import (
    LDA,
    QDA,
    Classifier,
    GaussianMixture,
    GaussianNB,
    LogisticRegression,
    MixtureDiscriminant,
    NaiveBayes,
    Pool,
    priors,
    solvers,
)

TEN_STEPS = solvers.EM(max_iter=10, tol=0)
SHORT_RUN = {"warmup": 200, "draws": 250}


class Workload(NamedTuple):
    title: str
    model: Any
    shape: tuple[int, int, int]
    """Rows, columns and classes."""
    peer: Any = None
    """scikit-learn's estimator of the same probabilities, if it has one."""
    tolerance: float = 1e-8
    """How far a probability may lie from another route's. A sampler's is its Monte Carlo error."""
    reshape: Callable[[np.ndarray], np.ndarray] = np.asarray
    separation: float = 0.2

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        X, y = simulate(*self.shape, self.separation)
        return self.reshape(X), y


def counts(X: np.ndarray) -> np.ndarray:
    return np.floor(np.exp(X / 2))


def with_holes(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X)


def logistic_program(X: Any, y: Any) -> None:
    import numpyro
    import numpyro.distributions as dist

    w = numpyro.sample("w", dist.Normal().expand([X.shape[1], 1]).to_event())
    b = numpyro.sample("b", dist.Normal())
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Categorical(logits=(X @ w + b) * np.arange(2)), obs=y)


def logistic_peer(**settings: Any) -> Any:
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10, **settings)


LARGE, MEDIUM = (1_000_000, 50, 10), (500_000, 20, 4)
RIDGE = {"method": "map", "prior": priors.Gaussian(0.5)}
WORKLOADS = {
    "gnb": Workload("GaussianNB", GaussianNB(), LARGE, naive_bayes.GaussianNB(var_smoothing=0)),
    "lda": Workload("LDA", LDA(), LARGE, discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr")),
    "qda": Workload("QDA", QDA(), LARGE),
    "qda100": Workload("QDA, 100 classes", QDA(), (200_000, 50, 100)),
    "exact": Workload("QDA, exact posterior", QDA(method="bayes"), LARGE),
    "structure": Workload("QDA, VEV", QDA(covariance_type="VEV"), MEDIUM),
    "holes": Workload(
        "QDA, 5% of cells missing", QDA(solver=TEN_STEPS), (100_000, 20, 4), reshape=with_holes
    ),
    "student": Workload("QDA, Student-t", QDA(df=5, solver=TEN_STEPS), MEDIUM),
    "poisson": Workload("NaiveBayes, Poisson", NaiveBayes(families="poisson"), LARGE, reshape=counts),
    "gamma": Workload("NaiveBayes, gamma", NaiveBayes(families="gamma"), MEDIUM, reshape=np.exp),
    "lr2": Workload("LR, MAP", LogisticRegression(**RIDGE), (1_000_000, 50, 2), logistic_peer(), 1e-7),
    "lr10": Workload("LR, MAP", LogisticRegression(**RIDGE), LARGE, tolerance=1e-7),
    "lasso": Workload(
        "LR, lasso", LogisticRegression(method="map", prior=priors.Lasso(50)), MEDIUM, tolerance=1e-6
    ),
    "firth": Workload(
        "LR, Firth",
        LogisticRegression(method="map", prior=priors.Jeffreys()),
        (200_000, 20, 2),
        tolerance=1e-6,
    ),
    "mixture": Workload(
        "mixture, 4 starts", GaussianMixture(8, n_init=4, solver=TEN_STEPS), (500_000, 20, 8), separation=1
    ),
    "mda": Workload("MixtureDiscriminant", MixtureDiscriminant(2, n_init=1, solver=TEN_STEPS), MEDIUM),
    "blend": Workload("LDA, blended", LDA(generative_weight=0.5), (200_000, 20, 4), tolerance=1e-6),
    "program": Workload(
        "Classifier, MAP", Classifier(logistic_program, method="map"), (500_000, 20, 2), tolerance=1e-6
    ),
    "pool": Workload("Pool", Pool(), (100_000, 20, 3), tolerance=1e-4),
    "hmc": Workload(
        "LR, HMC",
        LogisticRegression(method="bayes", solver=solvers.HMC(**SHORT_RUN)),
        (100_000, 20, 2),
        tolerance=5e-3,
    ),
    "nuts": Workload(
        "LR, NUTS",
        LogisticRegression(method="bayes", solver=solvers.NUTS(**SHORT_RUN)),
        (100_000, 20, 2),
        tolerance=5e-3,
    ),
    "small": Workload("LR, MAP", LogisticRegression(**RIDGE), (200, 5, 3), logistic_peer(), 1e-7),
}
