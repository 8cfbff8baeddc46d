"""A family, a coefficient prior and a solver, each defined outside the package, are full members of it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
import scipy.optimize
from examples import mixed_table, overlapping
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import gencls
from gencls import LDA, LogisticRegression, NaiveBayes, settings
from gencls.families.by_density import ByDensity
from gencls.families.coefficients import CoefficientPrior
from gencls.families.family import FAMILIES
from gencls.fitting.routes.generic import Optimiser
from gencls.fitting.routes.route import ROUTES, register
from gencls.hyperparameters import Named
from gencls.models.priors import free_intercepts
from gencls.result import Report, Result

X, Y = overlapping()
TABLE, NAMES = mixed_table()
TABLE = TABLE[["height", "colour"]].assign(wait=np.random.RandomState(0).exponential(1 + np.arange(150) % 3))
TABLE.loc[::10, "wait"] = np.nan
WAITS = TABLE["wait"].groupby(NAMES)


class Exponential(ByDensity):
    name = "exponential"
    parameters: ClassVar = {"hazard": dist.constraints.positive}

    @staticmethod
    def likelihood(params):
        return dist.Exponential(params["hazard"])

    def check(self, table):
        table.refuse(lambda x: x < 0, "A waiting time cannot be negative.", self.columns)

    def default_prior(self, settings, statistics, is_labelled):
        return {"hazard": Named("Gamma", concentration=2.0, rate=self.means)}


del FAMILIES["exponential"]  # Only the tests here are to see it.


@dataclass(frozen=True)
class BFGS(settings.Solver):
    gtol: float = 1e-9


class BFGSRoute(Optimiser):
    def solve(self, target, start, seed):
        found = scipy.optimize.minimize(
            target.loss_and_gradient, start, jac=True, options=vars(self.settings)
        )
        params, log_likelihood = target.evaluate(found.x)
        return Result(params, Report("bfgs", np.abs(found.jac).max() < 1e-6, found.nit, log_likelihood))


@dataclass(frozen=True)
class Cauchy(settings.Prior):
    scale: float


def cauchy_sites(scale, n_scores, fit_intercept):
    coef = numpyro.sample("coef", dist.Cauchy(0, scale).expand([n_scores, len(scale)]).to_event())
    return coef, numpyro.sample("intercept", free_intercepts(n_scores)) if fit_intercept else 0.0


class CauchyCoefficients(CoefficientPrior):
    name, settings_type, sites = "cauchy", Cauchy, staticmethod(cauchy_sites)

    @classmethod
    def of(cls, settings, units, fit_intercept, data):
        return cls(np.full(len(units.kept), settings.scale))

    def in_data_units(self, units):
        return self.numbers / units.kept_scale

    def log_density(self, params):
        return dist.StudentT(1, 0, self.numbers).log_prob(params["coef"]).sum()

    def record(self):
        return {"scale": self.numbers}

    @classmethod
    def from_record(cls, record, width):
        return cls(record["scale"])


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "exponential", Exponential)
    register("bfgs", BFGSRoute(BFGS()))
    yield
    del ROUTES["bfgs"]


def with_waits(**settings):
    return NaiveBayes(families={"wait": "exponential"}, random_state=0, **settings)


def assert_saves(model, rows, folder):
    model.save(folder / "model")
    loaded = gencls.load(folder / "model")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())


def test_a_family_with_only_a_density_is_fitted_predicted_and_summarised():
    model, hazard = with_waits().fit(TABLE, NAMES), 1 / WAITS.mean().to_numpy()
    assert (model.report_.solver, model.n_parameters_) == ("lbfgs", 2 + 6 + 6 + 3)
    assert_allclose(model.params_["hazard"][:, 0], hazard, rtol=1e-7)
    others = TABLE.drop(columns="wait")
    joint = NaiveBayes().fit(others, NAMES).predict_joint_log_proba(others)
    joint += np.nan_to_num(stats.expon(scale=1 / hazard).logpdf(TABLE[["wait"]]))
    assert_allclose(model.predict_joint_log_proba(TABLE), joint, atol=1e-6)
    assert_allclose(model.summary().loc["hazard", "std_error"], hazard / np.sqrt(WAITS.count()), rtol=1e-6)
    assert_allclose(
        model.impute(TABLE)["wait"][::10], special.softmax(joint, 1)[::10] @ (1 / hazard), rtol=1e-6
    )
    assert model.sample(20_000, y="b")[0]["wait"].mean() == pytest.approx(1 / hazard[1], rel=0.05)


def test_its_default_prior_serves_map_and_bayes_and_is_saved(tmp_path):
    shape, rate = 2 + WAITS.count(), TABLE["wait"].mean() + WAITS.sum()
    mode = with_waits(method="map", solver="bfgs").fit(TABLE, NAMES)
    assert_allclose(mode.params_["hazard"][:, 0], (shape - 1) / rate, rtol=1e-5)
    posterior = with_waits(method="bayes", solver="laplace").fit(TABLE, NAMES)
    assert_allclose(posterior.params_["hazard"][:, 0], shape / rate, rtol=0.03)
    for model in mode, posterior:
        assert_saves(model, TABLE, tmp_path)
    del FAMILIES["exponential"]
    with pytest.raises(ValueError, match="needs the family 'exponential'"):
        gencls.load(tmp_path / "model")


def test_it_is_refused_what_it_cannot_have():
    with pytest.raises(ValueError, match=r"no closed form.*These can: 'lbfgs', 'adam', 'sgd', 'bfgs'"):
        with_waits(solver="em").fit(TABLE, NAMES)
    with pytest.raises(ValueError, match="'exponential' has no sufficient statistics"):
        with_waits().partial_fit(TABLE, NAMES)
    with pytest.raises(ValueError, match="no analytic witness"):
        gencls.verify(with_waits(), TABLE, NAMES)
    with pytest.raises(ValueError, match=r"'wait' holds -1 in row 0\. A waiting time"):
        with_waits().fit(TABLE.fillna(-1), NAMES)


def test_a_solver_is_verified_compared_and_saved(tmp_path):
    model = LDA(solver=BFGS(1e-10))
    assert gencls.verify(model, X, Y).table[["solver", "passed"]].drop_duplicates().values.tolist() == [
        ["bfgs", True]
    ]
    assert gencls.compare(X, Y, models=[model], folds=2).table["solver"].tolist()[::3] == [
        "bfgs",
        "closed_form",
    ]
    assert_saves(model.fit(X, Y), X, tmp_path)


def test_a_coefficient_prior_gives_its_mode_and_is_saved(tmp_path):
    Z, sign = stats.zscore(X), np.where(Y > 0, 1, -1)

    def loss(theta):
        return (
            -special.log_expit(sign * (Z @ theta[1:] + theta[0])).sum()
            - stats.cauchy(0, 0.5).logpdf(theta[1:]).sum()
        )

    model = LogisticRegression(method="map", prior=Cauchy(0.5)).fit(X, Y > 0)
    assert_allclose(model.coef_[0] * X.std(0), scipy.optimize.minimize(loss, np.zeros(5)).x[1:], atol=1e-5)
    assert_saves(model, X, tmp_path)
    with pytest.raises(ValueError, match="prior for logistic regression"):
        LDA(method="map", prior=Cauchy(0.5)).fit(X, Y)


@pytest.mark.slow
def test_passes_over_many_rows_fit_a_family_whose_support_lacks_zero(monkeypatch):
    monkeypatch.setattr(Exponential, "likelihood", staticmethod(lambda at: dist.LogNormal(0.0, at["hazard"])))
    logs = np.random.default_rng(0).normal(size=(600_000, 2)) * [1, 2]
    model = NaiveBayes(families="exponential").fit(np.exp(logs).reshape(-1, 1), np.arange(logs.size) % 2)
    sigma = np.sqrt((logs**2).mean(0))
    assert_allclose(model.params_["hazard"][:, 0], sigma, rtol=1e-6)
    assert_allclose(model.summary().loc["hazard", "std_error"], sigma / np.sqrt(2 * len(logs)), rtol=1e-5)
