"""The models behind the files in `saved/`, and the answers kept beside each. None may ever change."""

import datetime
import warnings
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import polars as pl
import scipy.sparse
from examples import clusters, diagonal_program, mixed_table, overlapping, with_holes
from sklearn.base import clone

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

X, Y = overlapping()
MIXED, NAMES = mixed_table()
COUNTS = MIXED.assign(u=MIXED["visits"] % 3, v=np.arange(150) % 3 + 1)
EVERY_FAMILY = {"visits": "poisson", "u": "multinomial", "v": "multinomial"}
HOLED = COUNTS.mask(np.random.RandomState(1).rand(150, 6) < 0.1).astype({"smoker": "boolean"})
SOME_LABELS = np.where(np.arange(150) % 4, Y, np.nan)
CLUSTERS = clusters()[0]
IDLE = np.column_stack([X, X[:, 0] - 2 * X[:, 1], np.full(150, 7.0)])
SPARSE = scipy.sparse.csr_array(np.random.RandomState(0).poisson(0.3 + np.eye(3)[Y] @ np.eye(3, 8)))
TIMES = pd.DataFrame(
    {
        "x": X[:, 0],
        "seen": pd.Timestamp("2020-03-01", tz="Europe/Paris") + pd.to_timedelta(X[:, 1].round(2), unit="D"),
        "took": pd.to_timedelta(X[:, 2].round(2), unit="h"),
    }
)
SHORT_NUTS, FEW_DRAWS = solvers.NUTS(warmup=100, draws=20, chains=2), solvers.Laplace(draws=20)
LABELS = {
    "text": ["né", "=1+1", "日本"],
    "integer": [-1, 2**60, 5],
    "float": [1.0, 2.0, 40.0],
    "boolean": [True, False, True],
    "decimal": [Decimal("1"), Decimal("2"), Decimal("30")],
    "bytes": [b"\xff", b"ash", b"elm"],
    "tuple": [(1, "a"), (1, "b"), (2, "a")],
    "date": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
    "timestamp": list(pd.date_range("2020", periods=3)),
    "zoned": list(pd.date_range("2020", periods=3, tz="UTC")),
    "duration": list(pd.to_timedelta([1, 2, 3], unit="h")),
    "interval": list(pd.IntervalIndex.from_breaks([0.0, 1.0, 2.0, np.inf])),
    "mixed": ["a", 2, "c"],
}


def logistic_program(X, y):
    w = numpyro.sample("w", dist.Normal(0, 2).expand([4]).to_event())
    b = numpyro.sample("b", dist.Normal(0, 2))
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Categorical(logits=(X @ w + b)[:, None] * np.arange(2)), obs=y)


class Case(NamedTuple):
    """`first` picks the rows that a stream has had when it is saved. The others follow once it is opened."""

    estimator: Any
    X: Any
    y: Any = None
    weight: Any = None
    first: Any = None
    as_logistic: bool = False

    def fitted(self):
        model = clone(self.estimator).set_params(random_state=0)
        if self.first is not None:
            return model.partial_fit(self.X[self.first], self.y[self.first])
        model.fit(self.X, self.y, self.weight)
        return model.to_logistic() if self.as_logistic else model

    @property
    def program(self):
        return getattr(self.estimator, "program", None)


def _labelled(names):
    labels = pd.Series([names[k] for k in Y], name="kind")
    rows = pd.DataFrame({"x": X[:, 0], 7: labels[::-1].reset_index(drop=True).astype("category")})
    return Case(NaiveBayes(), rows, labels)


NORMAL = {
    "lda": LDA,
    "qda": QDA,
    "gnb": GaussianNB,
    "shared": lambda **settings: GaussianNB(shared_variance=True, **settings),
}
GOALS = {
    "mle": {},
    "gaussian": {"method": "map", "prior": priors.Gaussian(0.5)},
    "map": {"method": "map"},
    "bayes": {"method": "bayes"},
}
OWN_PRIOR = priors.Conjugate(mean=[0, 1, 0, 1], kappa=2, nu=8, psi=np.eye(4) + 0.1, class_concentration=3)
SMOOTHED = priors.Conjugate(level_concentration="evidence")
BY_COLUMN = priors.Independent(
    dist.StudentT(3, 0, 2.5), {"colour": dist.TruncatedNormal(0, 1, low=-3)}, intercept=dist.Normal(0, 5)
)
SKEWED = dict(enumerate(["lognormal", "gamma", "negative_binomial", "student_t"]))
POSITIVE = np.column_stack([np.exp(X[:, :2] / 2), np.round(X[:, 2] ** 2), X[:, 3]])

CASES = {
    **{
        f"{name}_{goal}": Case(make(**settings), X, Y)
        for name, make in NORMAL.items()
        for goal, settings in GOALS.items()
    },
    **{
        f"families_{goal}": Case(NaiveBayes(families=EVERY_FAMILY, **settings), HOLED, NAMES)
        for goal, settings in GOALS.items()
    },
    **{
        f"mixture_{kind}": Case(GaussianMixture(3, covariance_type=kind, n_init=2), CLUSTERS)
        for kind in ("full", "tied", "diag", "spherical")
    },
    **{f"labels_{kind}": _labelled(names) for kind, names in LABELS.items()},
    **{f"structure_{code}": Case(QDA(covariance_type=code), X, Y) for code in ("VEI", "EEE", "EVE")},
    "structure_bayes": Case(QDA(covariance_type="VEV", method="bayes", solver=FEW_DRAWS), X, Y),
    "mixture_structure": Case(GaussianMixture(3, covariance_type="EEV", n_init=2, method="map"), CLUSTERS),
    "student_fixed": Case(QDA(df=4, covariance_type="diag"), with_holes(X), SOME_LABELS),
    "student_shared": Case(LDA(df="auto", method="bayes", solver=FEW_DRAWS), X, Y),
    "student_own": Case(QDA(df="auto", method="map"), IDLE, Y),
    "discriminant_tied": Case(
        MixtureDiscriminant(3, covariance_type="tied", n_init=2), CLUSTERS, np.arange(150) % 2
    ),
    "discriminant_gibbs": Case(
        MixtureDiscriminant(method="bayes", solver=solvers.Gibbs(20, 10, 2)), MIXED, NAMES
    ),
    "mixture_nuts": Case(
        GaussianMixture(3, covariance_type="diag", n_init=2, method="bayes", solver=SHORT_NUTS), CLUSTERS
    ),
    "solver_closed_form": Case(LDA(method="bayes", prior=OWN_PRIOR, solver=solvers.ClosedForm()), X, Y),
    "solver_em": Case(QDA(method="map", solver=solvers.EM(tol=1e-8)), with_holes(X), SOME_LABELS),
    "solver_lbfgs": Case(GaussianNB(solver=solvers.LBFGS(memory=10)), X, Y),
    "solver_adam": Case(LogisticRegression(solver=solvers.Optax("adam", steps=500)), X, Y),
    "solver_sgd": Case(LogisticRegression(solver=solvers.Optax("sgd", steps=500, batch_size=32)), X, Y),
    "solver_hmc": Case(LogisticRegression(method="bayes", solver=solvers.HMC(100, 20, 2)), X, Y),
    "solver_nuts": Case(LogisticRegression(method="bayes", solver=SHORT_NUTS), X, Y),
    "solver_gibbs": Case(
        QDA(method="bayes", solver=solvers.Gibbs(20, 10, 2, min_ess=5)), with_holes(X), SOME_LABELS
    ),
    "solver_svi": Case(LogisticRegression(method="bayes", solver=solvers.SVI(steps=300, draws=20)), X, Y),
    "solver_laplace": Case(LDA(method="bayes", solver=FEW_DRAWS, predictive="average"), X, SOME_LABELS),
    "families_laplace": Case(
        NaiveBayes(families=EVERY_FAMILY, method="bayes", prior=priors.Gaussian(0.1), solver=FEW_DRAWS),
        COUNTS,
        NAMES,
    ),
    "families_unlabelled": Case(NaiveBayes(families=EVERY_FAMILY, method="map"), COUNTS, SOME_LABELS),
    "lr_binary": Case(
        LogisticRegression(method="map", prior=priors.Gaussian(2, penalize_intercept=True)), MIXED, Y == 1
    ),
    "lr_evidence": Case(
        LogisticRegression(method="map", prior=priors.Gaussian("evidence", "numeric")), MIXED, Y
    ),
    "lr_jeffreys": Case(LogisticRegression(method="map", prior=priors.Jeffreys()), X, Y),
    "lr_lasso": Case(LogisticRegression(method="map", prior=priors.Lasso(3, ridge=0.5)), X, Y),
    "lr_horseshoe": Case(
        LogisticRegression(method="bayes", prior=priors.Horseshoe(), solver=SHORT_NUTS), X, Y
    ),
    "lr_independent": Case(LogisticRegression(method="map", prior=BY_COLUMN), MIXED, Y == 1),
    "lr_sparse": Case(LogisticRegression(method="map"), SPARSE, Y),
    "sparse_bernoulli": Case(NaiveBayes(families="bernoulli", method="bayes", prior=SMOOTHED), SPARSE > 0, Y),
    **{
        f"skewed_{goal}": Case(NaiveBayes(families=SKEWED, **GOALS[goal]), POSITIVE, Y)
        for goal in ("mle", "gaussian", "map")
    },
    "skewed_laplace": Case(NaiveBayes(families=SKEWED, method="bayes", solver=FEW_DRAWS), POSITIVE, Y),
    "lognormal_bayes": Case(NaiveBayes(families="lognormal", method="bayes"), POSITIVE[:, :2], Y),
    "stream_skewed": Case(NaiveBayes(families={0: "lognormal", 1: "gamma"}), POSITIVE, Y, first=Y > 0),
    "lr_no_intercept": Case(LogisticRegression(method="map", fit_intercept=False), X, Y),
    "lr_separated": Case(LogisticRegression(), CLUSTERS, Y),
    "lr_idle_columns": Case(LogisticRegression(), IDLE, Y),
    "lr_from_lda": Case(LDA(), X, Y, as_logistic=True),
    "lda_idle_columns": Case(LDA(), IDLE, Y),
    "lda_dummies": Case(LDA(method="bayes", class_prior=[0.2, 0.3, 0.5]), MIXED, NAMES),
    "lda_times": Case(LDA(), TIMES, Y, weight=np.arange(150) % 3 + 0.5),
    "qda_singular": Case(QDA(), X[:9], Y[:9]),
    "gnb_polars": Case(GaussianNB(), pl.DataFrame(X, schema=list("abcd")), Y),
    "sparse": Case(NaiveBayes(method="bayes"), SPARSE, Y),
    "program_generative": Case(Classifier(diagonal_program, method="bayes", solver=FEW_DRAWS), X, Y),
    "program_discriminative": Case(Classifier(logistic_program, method="map"), X, Y == 1),
    "program_standardised": Case(
        Classifier(
            logistic_program, method="bayes", solver=FEW_DRAWS, standardize=True, dims={"w": ["feature"]}
        ),
        pd.DataFrame(10 * X + 3, columns=list("abcd")),
        Y == 1,
    ),
    "program_blend": Case(Classifier(diagonal_program, method="map", generative_weight=0.5), X, Y),
    "blend_discriminant": Case(
        MixtureDiscriminant(covariance_type="tied", n_init=1, method="map", generative_weight=0.5), X, Y
    ),
    "blend_student": Case(QDA(df=4, covariance_type="diag", generative_weight=0.5), X, Y),
    "blend_families": Case(
        NaiveBayes(families=EVERY_FAMILY, method="map", generative_weight=0), COUNTS, NAMES
    ),
    "solver_quadrature": Case(Pool(["lda", "gnb"], solver=solvers.Quadrature(256, 64)), X, Y),
    "blend": Case(LDA(generative_weight=0.3), X, Y),
    "blend_laplace": Case(GaussianNB(method="bayes", solver=FEW_DRAWS, generative_weight=0.3), X, Y),
    "pool": Case(Pool(), MIXED, NAMES),
    "pool_of_two": Case(Pool({"first": "lr", "second": "nb"}), SPARSE, Y),
    "stream_lda": Case(LDA(), MIXED, NAMES, first=(MIXED["colour"] != "blue").to_numpy()),
    "stream_one_class_qda": Case(QDA(), X, Y, first=Y == 1),
    "stream_one_class_families": Case(NaiveBayes(families=EVERY_FAMILY), HOLED, NAMES, first=NAMES == "b"),
    "stream_short_of_a_class": Case(GaussianNB(class_prior=[0.2, 0.3, 0.5]), X, Y, first=Y > 0),
}


def answers(model, case):
    """All that the model says of itself and of a few rows, as JSON. A stream first gets its other rows."""
    if case.first is not None:
        model.partial_fit(case.X[~case.first], case.y[~case.first])
    rows, report = case.X[:3], model.report_
    with warnings.catch_warnings(action="ignore"):
        summary = model.summary()
    numbers = {
        "proba": model.predict_proba(rows),
        "summary": summary.to_numpy(),
        "report": [report.log_likelihood, report.r_hat, report.ess, report.trace.sum(), model.log_evidence_],
        **{f"params.{name}": value for name, value in model.params_.items()},
    }
    if hasattr(model, "score_samples"):
        numbers["log_density"] = model.score_samples(rows)
    texts = {
        "classes": repr(getattr(model, "classes_", np.empty(0)).tolist()),
        "levels": repr(model.levels_),
        "names": repr([model.target_name_, list(getattr(model, "feature_names_in_", [])), *summary.index]),
        "facts": repr(
            [report.solver, report.converged, report.n_iter, report.degenerate, model.n_parameters_]
        ),
    }
    return {"texts": texts, "numbers": {key: np.asarray(one, float).tolist() for key, one in numbers.items()}}
