import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler
from studies import SK_LDA, X, y

from gencls import LDA, compare, priors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "svm"}, "model must be one of 'lr'"),
        ({"models": []}, "models is empty"),
        ({"models": ["lda", LDA()]}, "both called 'lda'"),
        ({"models": ["lda", "gmm"], "n_components": 2}, "separately"),
        ({"models": "lda", "n_components": 2}, "only to 'gmm' and 'mda'"),
        ({"models": "lr", "methods": "map", "priors": "conjugate"}, "no conjugate prior"),
        ({"models": LDA(solver="nuts"), "methods": "mle"}, "serves none of"),
        ({"models": LDA(prior=priors.Gaussian(1)), "methods": "mle"}, "has a prior"),
        ({"methods": "ml"}, "method must be one of"),
        ({"methods": "mle", "lam": 1}, "'mle' has none"),
        ({"methods": "bayes", "lam": 1}, "which no row uses"),
        ({"lam": -1}, "lam must be"),
        ({"methods": "mle", "sampler": "nuts"}, "no row needs"),
        ({"sampler": "lbfgs"}, "sampler must be"),
        ({"folds": 1}, "folds must be"),
        ({"folds": 51}, "largest class"),
        ({"folds": 3, "test": (X, y)}, "not both"),
        ({"repeats": 2, "test": (X, y)}, "nothing to repeat"),
        ({"test": X}, "must be a tuple"),
        ({"test": (X, y + 1)}, "In the test set: y holds 3"),
        ({"test": (X[:, :1], y)}, "In the test set: X has 1 features"),
        ({"train_sizes": [121]}, "from 3 to 120"),
        ({"train_sizes": [2.5]}, "whole numbers"),
        ({"sample_weight": -np.ones(150)}, "row 0"),
        ({"sample_weight": np.ones(150), "baselines": [SK_LDA]}, "does not take sample_weight"),
        ({"baselines": [StandardScaler()]}, "not a classifier"),
        ({"random_state": -1}, "random_state"),
        ({"y": None}, "number of components"),
        ({"y": None, "models": "lda"}, "needs class labels"),
        ({"y": y[1:]}, "149 labels"),
        ({"y": np.zeros(150)}, "at least two classes"),
        ({"y": X[:, 0]}, "continuous"),
        ({"y": np.arange(150)}, "identifier"),
        ({"X": X[:, 0]}, "Reshape"),
        ({"X": np.where(X == 7.9, np.inf, X)}, "Column 0 holds inf in row 131"),
    ],
)
def test_bad_input_is_refused_before_any_fit(options, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"X": X, "y": y} | options)


def test_a_foreign_model_is_pointed_to_baselines():
    with pytest.raises(TypeError, match="as baselines"):
        compare(X, y, models=[SK_LDA])
