import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from gencls import LDA, QDA, GaussianMixture, GaussianNB, LogisticRegression, Pool, compare, plots

iris = load_iris()
X = pd.DataFrame(iris.data[50:, :2], columns=[r"$\length$", "width"])
y = np.array(["", "_first", r"$\second$"])[iris.target[50:]]


@pytest.fixture
def ax():
    ax = Figure().add_subplot()
    yield ax
    ax.figure.draw_without_rendering()  # A label taken for mathematics would fail here.


@pytest.fixture(scope="module")
def result():
    return compare(X, y, models=["lda", "gnb"], train_sizes=[10, 60])


def boundaries(ax):
    lines = [one for one in ax.collections if isinstance(one, ContourSet) and not one.filled]
    return [one.get_paths()[0].vertices for one in lines]


def legend(ax):
    return [text.get_text().strip().replace(r"\$", "$") for text in ax.get_legend().get_texts()]


def test_a_pool_has_regions_but_no_draws_of_its_boundary(ax):
    pool = Pool([LDA(), QDA()]).fit(X, y)
    plots.decision_regions(pool, X, y, ax=ax)
    on_boundary = pd.DataFrame(boundaries(ax)[0], columns=X.columns)
    np.testing.assert_allclose(pool.predict_proba(on_boundary), 0.5, atol=1e-3)
    with pytest.raises(ValueError, match="over its weights alone"):
        plots.boundary_uncertainty(pool, X, y)


def test_the_boundary_is_where_scikit_learn_is_undecided(ax):
    assert plots.decision_regions(LDA().fit(X, y), X[X.columns[::-1]], y, ax=ax) is ax
    (line,) = boundaries(ax)
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(X.to_numpy(), y)
    np.testing.assert_allclose(oracle.decision_function(line), 0, atol=1e-8)
    assert ax.get_ylabel() == "width"
    assert legend(ax) == [r"$\second$", "_first", "95% ellipse"]


@pytest.mark.parametrize(("model", "mask"), [(QDA(), np.ones((2, 2))), (GaussianNB(), np.eye(2))])
def test_ellipses_hold_95_percent(ax, model, mask):
    plots.decision_regions(model.fit(X, y), X, y, ax=ax)
    angles = np.linspace(0, 6, 7)
    for label, ellipse in zip(model.classes_, ax.patches, strict=True):
        rows = X[y == label].to_numpy()
        edge = ellipse.get_patch_transform().transform(np.c_[np.cos(angles), np.sin(angles)]) - rows.mean(0)
        distances = (edge @ np.linalg.inv(mask * np.cov(rows.T, ddof=0)) * edge).sum(1)
        np.testing.assert_allclose(distances, stats.chi2(2).ppf(0.95))


@pytest.mark.parametrize("shape", ["spherical", "tied"])
def test_a_mixture_needs_no_labels(ax, shape):
    plots.decision_regions(GaussianMixture(2, covariance_type=shape, random_state=0).fit(X), X, ax=ax)
    assert len(ax.patches) == 2


def test_each_thin_boundary_belongs_to_a_posterior_draw(ax):
    model = LDA(method="bayes", random_state=0, class_prior=[0.3, 0.7]).fit(X, y)
    assert plots.boundary_uncertainty(model, X, y, draws=3, ax=ax) is ax
    *thin, _ = boundaries(ax)
    mu, Sigma = model.draws_["mu"].reshape(-1, 2, 2), model.draws_["Sigma"].reshape(-1, 2, 2)
    slope = np.linalg.solve(Sigma, (mu[:, 1] - mu[:, 0])[..., None])[..., 0]
    offset = np.log(0.7 / 0.3) - (slope * mu.mean(1)).sum(1)
    misses = np.array([np.abs(line @ slope.T + offset).max(0) for line in thin])
    assert misses.min(1).max() < 1e-8
    assert len(set(misses.argmin(1))) == 3


def test_reliability_draws_the_chosen_rows(result, ax):
    assert plots.reliability(result, model="lda", method="mle", fewest_rows=1, ax=ax) is ax
    bins = result.calibration.query("model == 'lda' and method == 'mle'")
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), bins[["confidence", "accuracy"]])
    assert legend(ax) == ["MLE"]


def test_bins_too_small_to_stand_alone_are_merged(result, ax):
    plots.reliability(result, model="lda", method="mle", fewest_rows=60, ax=ax)
    assert ax.lines[-1].get_ydata().tolist() == pytest.approx([result.table["accuracy"][0]])


def test_learning_curves_draw_scores_with_their_errors(result, ax):
    assert plots.learning_curves(result, "brier", method="bayes", ax=ax) is ax
    rows = result.curves.query("model == 'gnb' and method == 'bayes'")
    np.testing.assert_array_equal(ax.lines[1].get_xydata(), rows[["n_train", "brier"]])
    np.testing.assert_allclose(np.ptp(ax.collections[1].get_segments(), axis=1)[:, 1], 2 * rows["brier_se"])
    assert legend(ax) == ["lda Bayes, Conjugate", "gnb Bayes, Conjugate"]


def test_estimates_in_the_datas_units(ax):
    fits = [LDA().fit(X, y), LDA(method="bayes", random_state=0).fit(X, y)]
    assert plots.estimates(fits, "mu", ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xdata(), X.groupby(y).mean().to_numpy().ravel())
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    want = np.quantile(fits[1].draws_["mu"].reshape(-1, 4), [0.025, 0.975], axis=0).T
    np.testing.assert_allclose(ends, want, atol=0.02)
    assert legend(ax) == ["MLE", "Bayes, Conjugate"]


def test_relative_estimates_keep_the_largest_gaps(result, ax):
    fits = {"point": result.fits["gnb", "mle", "none"], "posterior": result.fits["gnb", "bayes", "Conjugate"]}
    plots.estimates(fits, relative=True, most=2, ax=ax)
    point, posterior = (fit.summary() for fit in fits.values())
    gaps = ((point["estimate"] - posterior["estimate"]) / posterior["std_error"]).abs()
    np.testing.assert_allclose(sorted(np.abs(ax.lines[0].get_xdata())), sorted(gaps)[-2:])


def test_without_axes_a_figure_is_made(result):
    ax = plots.estimates(result, model="lda")
    assert ax.figure is pyplot.gcf()
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda _: plots.decision_regions(LDA().fit(iris.data, iris.target), iris.data), "two features"),
        (lambda _: plots.decision_regions(LDA().fit(X, y), X, iris.target[50:]), "training classes"),
        (lambda _: plots.decision_regions(LDA().fit(X, y), X.add_prefix("a")), "lacks the training column"),
        (lambda _: plots.decision_regions(LogisticRegression(), X), "not fitted"),
        (lambda _: plots.boundary_uncertainty(LDA().fit(X, y), X), "method='bayes'"),
        (lambda _: plots.learning_curves(compare(X, y, models="lda", methods="mle")), "train_sizes"),
        (lambda _: plots.estimates([LDA().fit(X, y)], relative=True), "method='bayes'"),
        (lambda result: plots.reliability(result, model="qda"), "Choose from"),
        (lambda result: plots.estimates(result), "Say which model"),
        (lambda result: plots.estimates(result, "coef", model="lda"), "Choose from"),
    ],
)
def test_misuse_names_the_fix_and_opens_no_figure(result, draw, message):
    before = pyplot.get_fignums()
    with pytest.raises(ValueError, match=message):
        draw(result)
    assert pyplot.get_fignums() == before
