"""The data and oracles that the tests of `compare` share."""

from sklearn import discriminant_analysis, naive_bayes
from sklearn.datasets import load_iris
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

# The sepals alone leave the classes overlapping, so that scikit-learn's clipping never acts.
X, y = load_iris(return_X_y=True)
X = X[:, :2]
FOLDS = RepeatedStratifiedKFold(n_splits=5, n_repeats=1, random_state=0)
SK_LDA = discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr")
SK_GNB = naive_bayes.GaussianNB(var_smoothing=0)
QUICK = {"models": "gnb", "methods": "mle"}


def losses(estimator, X=X, y=y, cv=FOLDS):
    return -cross_val_score(estimator, X, y, cv=cv, scoring="neg_log_loss")


def said(result):
    return " ".join(result.notes)
