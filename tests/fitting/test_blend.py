"""The blend, log p(y | x) + α log p(x), against SciPy's optimum of the same sum and against its two ends."""

import numpy as np
import pytest
import scipy.optimize
from examples import diagonal_program, mixed_table, overlapping, with_holes
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp
from scipy.stats import norm
from sklearn import linear_model
from sklearn.preprocessing import PolynomialFeatures

import gencls
from gencls import LDA, QDA, Classifier, DegenerateFitWarning, GaussianNB, MixtureDiscriminant, NaiveBayes

X, Y = overlapping()
RNG = np.random.default_rng(0)
LABELS = np.arange(60) % 2
LINE = (RNG.exponential(size=60) + 0.8 * LABELS)[:, None]


def by_scipy(alpha, x, y, weight):
    """Two normal classes of one column. A row with no label counts only through p(x)."""

    def loss(theta):
        joint = np.log(expit([-theta[0], theta[0]])) + norm.logpdf(x, theta[1:3], np.exp(theta[3:] / 2))
        marginal = logsumexp(joint, 1)
        conditional = np.where(y >= 0, joint[np.arange(len(y)), y] - marginal, 0)
        return -weight @ (conditional + alpha * marginal)

    theta = scipy.optimize.minimize(loss, [0, 1, 2, 0, 0], jac="3-point", tol=1e-10).x
    return expit(theta[0]), theta[1:3], np.exp(theta[3:])


@pytest.mark.parametrize("unlabelled", [0, 15])
def test_it_maximises_the_blend(unlabelled):
    weight, y = 1 + np.arange(60) % 3, np.where(np.arange(60) < unlabelled, -1, LABELS)
    found = GaussianNB(generative_weight=0.2).fit(LINE, np.where(y < 0, np.nan, y), weight).params_
    for got, want in zip(
        (found["pi"][1], found["mu"], found["var"]), by_scipy(0.2, LINE, y, weight), strict=True
    ):
        assert_allclose(np.ravel(got), want, rtol=1e-5)


@pytest.mark.parametrize(("model", "degree"), [(LDA, 1), (QDA, 2)])
@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_at_zero_it_is_logistic_regression(model, degree):
    rows = PolynomialFeatures(degree, include_bias=False).fit_transform(LINE)
    peer = linear_model.LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-12).fit(rows, LABELS)
    found = model(generative_weight=0).fit(LINE, LABELS)
    assert_allclose(found.predict_proba(LINE), peer.predict_proba(rows), atol=1e-6)
    with pytest.warns(UserWarning, match="leave the parameters open"):
        assert found.summary()["std_error"].isna().all()


def test_a_program_of_your_own_gets_it_too(tmp_path):
    own = Classifier(diagonal_program, generative_weight=0.2).fit(X, Y)
    assert_allclose(
        own.predict_proba(X), GaussianNB(generative_weight=0.2).fit(X, Y).predict_proba(X), atol=1e-6
    )
    own.save(tmp_path / "own")
    assert_allclose(gencls.load(tmp_path / "own", diagonal_program).predict_proba(X), own.predict_proba(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (NaiveBayes(method="map"), mixed_table()[0]),
        (LDA(), with_holes(X)),
        (QDA(covariance_type="VEE"), X),
        (LDA(df=4), X),
        (MixtureDiscriminant(method="map", n_init=1, random_state=0), X),
    ],
    ids=["text", "holes", "parts", "student", "mda"],
)
def test_it_trades_the_rows_for_the_labels(model, rows):
    heights = []
    for weight in 1, 0.3:
        model.set_params(generative_weight=weight).fit(rows, Y)
        assert model.report_.converged
        heights.append(
            [model.predict_log_proba(rows)[np.arange(150), Y].sum(), model.score_samples(rows).sum()]
        )
        assert model.report_.log_likelihood == pytest.approx(sum(heights[-1]))
    assert heights[1][0] > heights[0][0]
    assert heights[1][1] < heights[0][1]


def test_verify_passes_it_and_can_fail_it():
    assert gencls.verify(LDA(generative_weight=0.2), X, Y)
    assert not gencls.verify(LDA(generative_weight=0.2, solver=gencls.solvers.LBFGS(max_iter=2)), X, Y)


@pytest.mark.slow
def test_its_posterior_is_that_of_a_grid():
    """One unknown mean, so that the posterior can be summed."""
    import numpyro
    import numpyro.distributions as dist

    def program(X, y):
        shift = numpyro.sample("shift", dist.Normal(0, 2))
        with numpyro.plate("rows", len(X)):
            numpyro.sample("y", dist.Bernoulli(0.5), obs=y)
            numpyro.sample("x", dist.Normal(shift * y, 1), obs=X[:, 0])

    grid = np.linspace(-3, 5, 2001)
    joint = norm.logpdf(LINE[:, :, None], np.outer([0, 1], grid))
    density = (joint[np.arange(60), LABELS] - 0.8 * logsumexp(joint, 1)).sum(0) + norm.logpdf(grid, 0, 2)
    share = np.exp(density - logsumexp(density))
    mean, sd = share @ grid, np.sqrt(np.cov(grid, aweights=share, ddof=0))
    model = Classifier(program, method="bayes", generative_weight=0.2, random_state=0).fit(LINE, LABELS)
    draws = model.draws_["shift"]
    assert abs(draws.mean() - mean) < 4 * sd / np.sqrt(model.report_.ess)
    assert draws.std() == pytest.approx(sd, rel=0.1)
    assert list(model.to_arviz().log_likelihood.data_vars) == ["blend"]


def test_separated_classes_have_no_estimate_at_zero():
    with pytest.warns(DegenerateFitWarning, match="separated"):
        model = LDA(generative_weight=0).fit(LINE + 10 * LABELS[:, None], LABELS)
    assert model.score(LINE + 10 * LABELS[:, None], LABELS) == 1


@pytest.mark.parametrize("weight", [-0.1, 1.5, np.nan, "half", None, True])
def test_a_weight_is_from_zero_to_one(weight):
    with pytest.raises(ValueError, match="generative_weight must be a number from 0 to 1"):
        LDA(generative_weight=weight).fit(X, Y)


def test_what_needs_statistics_is_refused():
    assert not hasattr(LDA(generative_weight=0.5), "partial_fit")
    with pytest.raises(ValueError, match="generative_weight below 1 leaves no closed form"):
        LDA(generative_weight=0.5, solver="closed_form").fit(X, Y)
