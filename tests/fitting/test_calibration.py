"""Simulation-based calibration: parameters drawn from the prior rank uniformly among their posterior's draws.

A simulated table may be thrown away for what it shows, since that changes no other table's posterior.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, ndtri

from gencls import LDA, QDA, GaussianNB, LogisticRegression, NaiveBayes, priors, solvers
from gencls.analytic.covariance_steps import CovarianceSteps

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")]

FALSE_ALARM_RATE = 1e-3
N_ROWS, N_DRAWS, NU, KAPPA, PSI = 16, 31, 6.0, 0.5, 3.0
NORMAL_PRIOR = {"mean": 0.0, "kappa": KAPPA, "nu": NU, "psi": PSI, "class_concentration": 3.0}
GIBBS = solvers.Gibbs(warmup=25, draws=4, chains=N_DRAWS)  # The last draw of each chain is used.


def smallest_p_value(simulate, fit, n_tables=120):
    """Of the mean and the spread of each quantity's normal scores, times how many tests those are."""
    rng, scores = np.random.default_rng(0), []
    while len(scores) < n_tables:
        truth, X, y, misfit = simulate(rng)
        if len(set(y[~np.isnan(y)])) < 2 or (pd.DataFrame(X).nunique() < 2).any():
            continue
        draws = fit(X, y, len(scores)).draws_
        size = draws[next(iter(truth))].shape[0] * draws[next(iter(truth))].shape[1]
        spaced = size - 1 - np.arange(N_DRAWS) * (size // N_DRAWS)
        spaced_draws = {name: draws[name].reshape(size, *np.shape(truth[name]))[spaced] for name in truth}
        each = [truth] + [{name: spaced_draws[name][i] for name in truth} for i in range(N_DRAWS)]
        # The misfit reads the rows, so that a sampler cannot pass by returning the prior.
        values = np.array([np.r_[*map(np.ravel, one.values()), misfit(one)] for one in each])
        scores.append(ndtri(((values[1:] < values[0]).sum(0) + rng.random(values.shape[1])) / (N_DRAWS + 1)))
    of_mean = stats.norm.cdf(np.sum(scores, 0) / np.sqrt(n_tables))
    tails = np.r_[of_mean, stats.chi2.cdf(np.square(scores).sum(0), n_tables)]
    return 2 * np.minimum(tails, 1 - tails).min() * len(tails)


def hidden(values, share, rng):
    return np.where(rng.random(values.shape) < share, np.nan, values)


def classes(rng):
    pi = rng.dirichlet([3.0, 3.0])
    return pi, rng.choice(2, N_ROWS, p=pi)


def normal_table(model, holes, unlabelled, rng):
    pi, y = classes(rng)
    if model is GaussianNB:
        spread = {"var": PSI / rng.chisquare(NU, (2, 3))}
        covariances = spread["var"][..., None] * np.eye(3)
    else:
        spread = {"Sigma": stats.invwishart.rvs(NU, PSI * np.eye(3), 1 if model is LDA else 2, rng)}
        covariances = np.broadcast_to(spread["Sigma"], (2, 3, 3))
    roots = np.linalg.cholesky(covariances)
    mu = (roots @ rng.standard_normal((2, 3, 1)))[..., 0] / np.sqrt(KAPPA)
    X = hidden(mu[y] + (roots[y] @ rng.standard_normal((N_ROWS, 3, 1)))[..., 0], holes, rng)
    labels = hidden(y, unlabelled, rng)

    def misfit(params):
        return np.nansum((X - params["mu"][y])[~np.isnan(labels)] ** 2)

    return {"pi": pi, "mu": mu} | spread, X, labels, misfit


def normal_fit(model, solver, X, y, seed, weight=1.0):
    estimator = model(
        method="bayes", prior=priors.Conjugate(**NORMAL_PRIOR), solver=solver, random_state=seed
    )
    return estimator.fit(X, y, sample_weight=np.full(len(y), weight))


def test_the_exact_posterior():
    fit = partial(normal_fit, QDA, "closed_form")
    assert smallest_p_value(partial(normal_table, QDA, 0, 0), fit) > FALSE_ALARM_RATE


@pytest.mark.parametrize(
    ("model", "holes", "unlabelled"), [(LDA, 0.3, 0), (QDA, 0, 0.3), (QDA, 0.15, 0.2), (GaussianNB, 0.2, 0.3)]
)
def test_gibbs_on_normal_classes(model, holes, unlabelled):
    fit = partial(normal_fit, model, GIBBS)
    assert smallest_p_value(partial(normal_table, model, holes, unlabelled), fit, 80) > FALSE_ALARM_RATE


def test_gibbs_on_levels_and_counts():
    def simulate(rng):
        (pi, y), probs, rate = classes(rng), rng.dirichlet([2.0, 2.0], 2), rng.gamma(3.0, 1.0, (2, 1))
        X = hidden(np.c_[rng.random(N_ROWS) < probs[y, 1], rng.poisson(rate[y, 0])], 0.15, rng)
        labels = hidden(y, 0.4, rng)

        def misfit(params):
            return np.nansum((X[:, 1] - params["rate"][y, 0])[~np.isnan(labels)] ** 2)

        return {"pi": pi, "p": probs[:, 1:], "rate": rate}, X, labels, misfit

    def fit(X, y, seed):
        prior = priors.Conjugate(
            class_concentration=3.0, level_concentration=2.0, poisson_shape=3.0, poisson_rate=1.0
        )
        families = {0: "bernoulli", 1: "poisson"}
        return NaiveBayes(
            families=families, method="bayes", prior=prior, solver=GIBBS, random_state=seed
        ).fit(X, y)

    assert smallest_p_value(simulate, fit) > FALSE_ALARM_RATE


def test_the_default_sampler_of_logistic_regression():
    def simulate(rng):
        X, coef, intercept = rng.standard_normal((N_ROWS, 2)), rng.normal(0, 2, (1, 2)), rng.normal(0, 2, 1)
        y = (rng.random(N_ROWS) < expit(X @ coef[0] + intercept)).astype(float)

        def misfit(params):
            return np.logaddexp(0, (1 - 2 * y) * (X @ params["coef"][0] + params["intercept"])).sum()

        return {"coef": coef, "intercept": intercept}, X, y, misfit

    def fit(X, y, seed):
        prior = priors.Gaussian(1 / 8, penalize_intercept=True, standardize=False)  # A variance of 4.
        return LogisticRegression(method="bayes", prior=prior, random_state=seed).fit(X, y)

    assert smallest_p_value(simulate, fit, 60) > FALSE_ALARM_RATE


def test_it_catches_a_posterior_that_counts_each_row_twice():
    fit = partial(normal_fit, QDA, "closed_form", weight=2.0)
    assert smallest_p_value(partial(normal_table, QDA, 0, 0), fit, 60) < FALSE_ALARM_RATE


def test_it_catches_a_gibbs_sampler_that_fills_holes_with_means(monkeypatch):
    def fill(steps, known, params, membership, rng):
        steps.filled = np.where(steps.missing, membership.mT @ params["mu"], steps.X)

    monkeypatch.setattr(CovarianceSteps, "fill", fill)
    fit = partial(normal_fit, LDA, GIBBS)
    assert smallest_p_value(partial(normal_table, LDA, 0.3, 0), fit, 80) < FALSE_ALARM_RATE
