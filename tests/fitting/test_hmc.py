"""HMC against quadrature and exact posteriors, and its place among the samplers."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from examples import overlapping
from scipy.special import log_expit, softmax
from sklearn.exceptions import ConvergenceWarning

import gencls
from gencls import Classifier, GaussianNB, LogisticRegression, priors, solvers
from gencls.inference import hmc
from gencls.result import Result

X, Y = overlapping()


def test_the_default_posterior_matches_quadrature_where_it_is_far_from_normal():
    x, grid = np.array([-3.0, -1, -0.4, 0.3, 0.8, 2]), np.linspace(-30, 40, 701)
    slope, intercept = np.meshgrid(grid, grid, indexing="ij")
    log_density = log_expit(np.sign(x) * (slope[..., None] * x + intercept[..., None])).sum(-1)
    mass = softmax(log_density - 0.02 * (slope**2 + intercept**2))
    prior = priors.Gaussian(0.02, penalize_intercept=True)
    model = LogisticRegression(method="bayes", prior=prior, random_state=0).fit(x[:, None], x > 0)
    assert model.report_.solver == "hmc"
    for name, values in ("coef", slope), ("intercept", intercept):
        draws, mean = model.draws_[name].reshape(4, 1000), (mass * values).sum()
        sd = np.sqrt((mass * (values - mean) ** 2).sum())
        assert abs(draws.mean() - mean) < 4 * sd / np.sqrt(model.report_.ess)
        assert draws.std() == pytest.approx(sd, rel=0.08)


def test_it_finds_an_exact_posterior():
    result = gencls.verify(GaussianNB(method="bayes", solver="hmc"), X[:30], Y[:30])
    assert result.passed
    assert set(result.table["witness"] + " " + result.table["solver"]) == {"closed_form hmc"}


def test_it_runs_on_until_enough_draws_are_effective():
    def fit(**settings):
        solver = solvers.HMC(warmup=100, draws=100, max_leaps=1, **settings)
        return LogisticRegression(method="bayes", solver=solver, random_state=0).fit(X, Y)

    with pytest.warns(ConvergenceWarning, match="have not mixed"):
        assert fit().report_.ess < 100
    longer = fit(min_ess=250)
    assert longer.report_.ess >= 250
    assert longer.report_.n_iter > 200
    assert longer.draws_["coef"].shape[:2] == (4, 100)


def test_the_same_seed_gives_the_same_draws():
    one, same, other = (
        LogisticRegression(method="bayes", random_state=seed).fit(X, Y).draws_["coef"] for seed in (0, 0, 1)
    )
    assert (one == same).all()
    assert (one != other).any()


def test_auto_and_compare_go_on_to_nuts_where_it_does_not_mix(monkeypatch):
    """Each sampler is a stand-in: HMC's chains never move, and NUTS's are HMC's."""
    real = hmc.fit

    def stuck(*arguments):
        result = real(*arguments)
        return Result(result.params, result.report, {k: 0 * v for k, v in result.draws.items()})

    def as_nuts(objective, settings, start, seed):
        return real(objective, solvers.HMC(), start, seed).reporting(solver="nuts")

    monkeypatch.setattr("gencls.inference.hmc.fit", stuck)
    monkeypatch.setattr("gencls.inference.nuts.fit", as_nuts)
    assert LogisticRegression(method="bayes", random_state=0).fit(X, Y).report_.solver == "nuts"
    table = gencls.compare(X, Y, models="lr", methods="bayes", folds=2).table
    assert table[["solver", "status"]].values.tolist() == [["nuts", "ok"]]
    with pytest.warns(ConvergenceWarning, match="solver='nuts'"):
        assert LogisticRegression(method="bayes", solver="hmc").fit(X, Y).report_.solver == "hmc"


@pytest.mark.slow
def test_a_funnel_with_no_peak_is_reported():
    def funnel(X, y):
        scale = numpyro.sample("scale", dist.HalfNormal(1))
        effects = numpyro.sample("effects", dist.Normal(0, scale).expand([4]).to_event())
        with numpyro.plate("rows", len(y)):
            numpyro.sample("y", dist.Bernoulli(logits=0 * X @ effects), obs=y)

    with pytest.warns(ConvergenceWarning, match="have not mixed"):
        Classifier(funnel, method="bayes", solver="hmc", random_state=0).fit(X, Y > 0)


def test_too_many_parameters_are_left_to_nuts():
    wide = np.random.RandomState(0).normal(size=(20, 1300))
    with pytest.raises(ValueError, match=r"at most 1,200 parameters\. These can: 'nuts'"):
        LogisticRegression(method="bayes", solver="hmc").fit(wide, np.arange(20) % 2)
