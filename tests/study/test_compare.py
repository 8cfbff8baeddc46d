import json

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats
from scipy.special import log_softmax
from sklearn import linear_model, mixture
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from studies import FOLDS, QUICK, SK_GNB, SK_LDA, X, losses, said, y

from gencls import LDA, Classifier, GaussianNB, compare, priors, solvers


def rows_of(result):
    return list(result.table[["model", "method", "prior"]].itertuples(index=False, name=None))


def spy():
    """A baseline, and the list of (X, y) that it is fitted to."""
    seen = []

    class Spy(DummyClassifier):
        def fit(self, X, y):
            seen.append((np.asarray(X), np.asarray(y)))
            return super().fit(X, y)

    return Spy(), seen


class Fussy(ClassifierMixin, BaseEstimator):
    """Fails whenever it trains on the row with the longest sepal."""

    def fit(self, X, y):
        if np.asarray(X).max() == 7.9:
            raise RuntimeError("too long")
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.full((len(X), 3), 1 / 3)


def test_scores_and_paired_errors_match_scikit_learn():
    cv = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=3)
    result = compare(X, y, models=["gnb", "lda"], methods="mle", repeats=2, random_state=3)
    table, splits = result.table.set_index("model"), result.splits.set_index("model")
    scoring = {"accuracy": "accuracy", "log_loss": "neg_log_loss", "brier": "neg_brier_score"}
    for name, oracle in {"gnb": SK_GNB, "lda": SK_LDA}.items():
        found = cross_validate(oracle, X, y, cv=cv, scoring=scoring)
        for score in scoring:
            want = np.abs(found[f"test_{score}"])
            np.testing.assert_allclose(splits.loc[name, score], want)
            assert table.loc[name, score] == pytest.approx(want.mean())
            assert table.loc[name, f"{score}_se"] == pytest.approx(want.std(ddof=1) * np.sqrt(1 / 10 + 1 / 4))
    gaps = losses(SK_GNB, cv=cv) - losses(SK_LDA, cv=cv)
    assert result.best["model"] == "lda"
    assert table["difference"].tolist() == pytest.approx([gaps.mean(), 0])
    assert table["difference_se"].tolist() == pytest.approx([gaps.std(ddof=1) * np.sqrt(0.35), 0])


def test_calibration_error_pools_the_folds():
    proba = np.empty((150, 3))
    for train, test in FOLDS.split(X, y):
        proba[test] = SK_GNB.fit(X[train], y[train]).predict_proba(X[test])
    gaps = pd.Series((proba.argmax(1) == y) - proba.max(1)).groupby(np.ceil(10 * proba.max(1))).sum()
    assert compare(X, y, **QUICK).table["ece"][0] == pytest.approx(gaps.abs().sum() / 150)


def test_default_rows_evidence_and_fits():
    result = compare(X, y, models="lda")
    assert rows_of(result) == [
        ("lda", "mle", "none"),
        ("lda", "map", "Gaussian(0.5)"),
        ("lda", "map", "Conjugate"),
        ("lda", "bayes", "Conjugate"),
    ]
    np.testing.assert_allclose(
        result.table["log_evidence"], [np.nan] * 3 + [LDA(method="bayes").fit(X, y).log_evidence_]
    )
    np.testing.assert_allclose(result.fits["lda", "mle", "none"].params_["mu"], SK_LDA.fit(X, y).means_)
    assert result.diagnostics is None
    assert result.curves is None


def test_a_sweep_of_lam_is_standardised_ridge_and_repeats_no_prior():
    result = compare(X, y, models="lr", methods="map", lam=[0.5, 8])
    assert result.table["prior"].tolist() == ["Gaussian(0.5)", "Gaussian(8)"]
    # At its default penalty scikit-learn minimises loss + ½‖θ‖²; shrinking X by 4 makes that 8‖θ‖².
    for row, shrink in enumerate([1, 4]):
        found = []
        for train, test in FOLDS.split(X, y):
            Z = StandardScaler().fit(X[train]).transform(X) / shrink
            oracle = linear_model.LogisticRegression(tol=1e-10).fit(Z[train], y[train])
            found.append(log_loss(y[test], oracle.predict_proba(Z[test])))
        assert result.table["log_loss"][row] == pytest.approx(np.mean(found), rel=1e-5)


def test_estimators_keep_their_settings():
    models = [GaussianNB(shared_variance=True), LDA(method="map", prior=priors.Conjugate(kappa=5))]
    result = compare(X, y, models=models, methods=["mle", "map"], priors=priors.Gaussian(2))
    assert rows_of(result) == [
        ("gnb(shared_variance)", "mle", "none"),
        ("gnb(shared_variance)", "map", "Gaussian(2, raw)"),
        ("lda", "mle", "none"),
        ("lda", "map", "Gaussian(2, raw)"),
        ("lda", "map", "Conjugate(kappa=5)"),
    ]
    assert result.table["log_loss"][0] == pytest.approx(losses(models[0]).mean())
    assert result.table["log_loss"][4] == pytest.approx(losses(models[1]).mean())


def test_a_solver_serves_the_methods_it_can():
    result = compare(X, y, models={"own": LDA(solver="em")}, methods=["mle", "bayes"], folds=2)
    assert result.table["solver"].tolist() == ["em", "closed_form"]
    assert "own uses its own solver for mle only" in said(result)


@pytest.mark.slow
def test_own_program():
    def softmax(X, y):
        coef = numpyro.sample("coef", dist.Normal(0, 1).expand([3, 2]).to_event(2))
        with numpyro.plate("rows", len(X)):
            numpyro.sample("y", dist.Categorical(logits=X @ coef.T), obs=y)

    result = compare(X, y, models=Classifier(softmax), methods="map")
    assert rows_of(result) == [("softmax", "map", "program")]
    oracle = linear_model.LogisticRegression(fit_intercept=False, tol=1e-10)
    assert result.table["log_loss"][0] == pytest.approx(losses(oracle).mean(), rel=1e-5)


@pytest.mark.slow
def test_bad_chains_are_a_note_and_the_seed_fixes_them():
    options = {"models": "lr", "methods": "bayes", "folds": 2, "sampler": solvers.NUTS(5, 8, 2)}
    first, again = compare(X, y, **options), compare(X, y, **options)
    assert first.table["status"][0] == "badly mixed"
    assert first.diagnostics[["fits", "badly_mixed"]].to_numpy().tolist() == [[3, 3]]
    assert "2 chains of 8 draws" in said(first)
    pd.testing.assert_frame_equal(first.splits.drop(columns="seconds"), again.splits.drop(columns="seconds"))


def test_a_drawn_seed_is_recorded_and_reaches_baselines():
    options = QUICK | {"baselines": [make_pipeline(StandardScaler(), RandomForestClassifier(3))]}
    first = compare(X, y, random_state=None, **options)
    again = compare(X, y, random_state=first.record["random_state"], **options)
    assert first.splits["brier"].tolist() == again.splits["brier"].tolist()
    assert first.splits["brier"].tolist() != compare(X, y, **options).splits["brier"].tolist()


def test_a_failed_fit_keeps_its_row_and_reports_no_partial_mean():
    result = compare(X, y, baselines={"fussy": Fussy()}, **QUICK)
    good, bad = result.table.to_dict("records")
    assert (good["status"], good["best"]) == ("ok", True)
    assert (bad["status"], bad["note"]) == ("failed", "Failed in 4 of 5 fits: RuntimeError: too long")
    assert np.isnan([bad[score] for score in ("accuracy", "log_loss", "brier", "ece", "difference")]).all()
    assert result.splits.query("model == 'fussy'")["log_loss"].dropna().tolist() == pytest.approx([np.log(3)])


def test_a_degenerate_fit_is_a_note_not_a_warning():
    row = compare(np.column_stack([X[:, 0], y]), y, **QUICK).table.iloc[0]
    assert (row["status"], row["accuracy"]) == ("degenerate", 1)
    assert row["note"].startswith("Degenerate in 5 of 5 fits: ")


def test_baselines_without_or_with_impossible_probabilities():
    baselines = {"svm": LinearSVC(), "nearest": KNeighborsClassifier(1)}
    table = compare(X, y, baselines=baselines, **QUICK).table.set_index("model")
    assert table.loc["svm", "accuracy"] == pytest.approx(cross_val_score(LinearSVC(), X, y, cv=FOLDS).mean())
    assert np.isnan(table.loc["svm", "log_loss"])
    assert table.loc["nearest", ["log_loss", "difference"]].tolist() == [np.inf, np.inf]
    assert "probability 0" in table.loc["nearest", "note"]


def test_far_tails_are_exact_for_models_and_baselines():
    far = np.array([[500.0, 3.0], [400.0, 3.0]])
    want = -log_softmax(SK_LDA.fit(X, y).decision_function(far), axis=1)[:, 0]
    result = compare(X, y, models="lda", methods="mle", baselines=[SK_LDA], test=(far, [0, 0]))
    assert want.min() > 1000
    np.testing.assert_allclose(
        result.table[["log_loss", "log_loss_se"]], [[want.mean(), stats.sem(want)]] * 2
    )


def test_a_test_set_is_matched_by_column_name_and_weighted():
    frame, weights = pd.DataFrame(X, columns=["a", "b"]), np.arange(75.0)
    result = compare(frame[::2], y[::2], test=(frame[1::2][["b", "a"]], y[1::2], weights), **QUICK)
    proba = SK_GNB.fit(X[::2], y[::2]).predict_proba(X[1::2])
    assert result.table["log_loss"][0] == pytest.approx(log_loss(y[1::2], proba, sample_weight=weights))


def test_weights_reach_fits_and_scores_and_zero_is_no_row():
    weights = np.random.default_rng(0).uniform(0.2, 3, 150)
    want = [
        log_loss(
            y[test],
            SK_GNB.fit(X[train], y[train], weights[train]).predict_proba(X[test]),
            sample_weight=weights[test],
        )
        for train, test in FOLDS.split(X, y)
    ]
    result = compare(
        np.vstack([[[99, 99]], X]),
        np.r_[7, y],
        sample_weight=np.r_[0, weights],
        baselines=[make_pipeline(StandardScaler(), SK_GNB)],
        **QUICK,
    )
    np.testing.assert_allclose(result.splits["log_loss"], want * 2)


def test_learning_curves_use_nested_subsets_with_every_class():
    baseline, seen = spy()
    labels = np.where(np.arange(150) < 5, 9, y)
    result = compare(X, labels, baselines=[baseline], train_sizes=[4, 0.25, 1.0], **QUICK)
    assert result.curves["n_train"].tolist() == [4, 30, 120] * 2
    assert result.curves["log_loss"][2] == result.table["log_loss"][0]
    assert len(seen) == 15  # A subset of full size is the split itself.
    for (small, classes), (larger, _), (full, _) in zip(seen[5:10], seen[10:15], seen[:5], strict=True):
        assert sorted(classes) == [0, 1, 2, 9]
        assert set(map(tuple, small)) <= set(map(tuple, larger)) <= set(map(tuple, full))


def test_rare_classes_are_in_every_training_set():
    baseline, seen = spy()
    labels = np.array(["one", "two", "two", *map(str, y[3:])])
    result = compare(X, labels, models="gnb", methods="bayes", baselines=[baseline])
    assert all({"one", "two"} <= set(classes) for _, classes in seen)
    assert result.splits.groupby("model")["n_test"].sum().tolist() == [149, 149]
    assert np.isfinite(result.table["log_loss"]).all()
    assert "never scored: 'one'" in said(result)


def test_mixtures_are_ranked_by_held_out_density():
    oracle = mixture.GaussianMixture(1, reg_covar=0)
    result = compare(X, n_components=[1, 2], methods="mle", baselines={"sklearn": oracle})
    want = cross_val_score(oracle, X, cv=RepeatedKFold(n_splits=5, n_repeats=1, random_state=0)).mean()
    one, two, baseline = result.table["log_density"]
    assert [one, baseline] == pytest.approx([want, want])
    assert result.best["model"] == "gmm(2, full)"
    assert result.table["difference"][0] == pytest.approx(one - two)
    assert one < two


def test_a_density_on_a_subspace_is_cautioned_against():
    result = compare(np.column_stack([X[:, 0], 2 * X[:, 0]]), n_components=1, methods="mle")
    assert "linear function of others" in said(result)


def test_a_mixture_says_that_it_ignores_labels():
    with_labels, without = (
        compare(X, labels, models="gmm", n_components=1, methods="mle") for labels in (y, None)
    )
    assert with_labels.table["log_density"][0] == without.table["log_density"][0]
    assert "do not use the labels" in said(with_labels)


def test_the_record_is_strict_json_and_tells_data_apart():
    first, second = (compare(X + shift, y, models="gnb", methods="bayes").record for shift in (0, 1))
    assert json.loads(json.dumps(first, allow_nan=False)) == first
    assert first["data"]["fingerprint"] != second["data"]["fingerprint"]
    assert first["rows"][0]["prior_on_all_rows"]["blocks"][0]["mean"] == pytest.approx(X.mean(0))
    assert first["versions"]["numpy"] == np.__version__
