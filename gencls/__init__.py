"""Generative and discriminative classifiers by MLE, MAP and full posterior, from one NumPyro program each."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from gencls.version import VERSION as _VERSION

if _TYPE_CHECKING:
    from gencls import plots, priors, solvers
    from gencls.data.bundled import load_bundled
    from gencls.data.files import FileWarning, read_table
    from gencls.data.sharded import shard_rows
    from gencls.estimators.classifier import Classifier
    from gencls.estimators.gaussian import LDA, QDA, GaussianNB
    from gencls.estimators.leave_one_out import leave_one_out
    from gencls.estimators.logistic import LogisticRegression
    from gencls.estimators.mixture import GaussianMixture
    from gencls.estimators.mixture_discriminant import MixtureDiscriminant
    from gencls.estimators.naive_bayes import NaiveBayes
    from gencls.estimators.pool import Pool
    from gencls.estimators.saving import load
    from gencls.exceptions import DegenerateFitWarning
    from gencls.fitted.boundary import Boundary
    from gencls.result import Report
    from gencls.study.compare import compare
    from gencls.study.compare_many import compare_many
    from gencls.study.comparison import Comparison
    from gencls.study.learning_curve import learning_curve
    from gencls.study.multi_comparison import MultiComparison
    from gencls.study.ranking import rank_mixtures
    from gencls.study.verify import Verification, verify

__version__ = _VERSION
__all__ = [
    "LDA",
    "QDA",
    "Boundary",
    "Classifier",
    "Comparison",
    "DegenerateFitWarning",
    "FileWarning",
    "GaussianMixture",
    "GaussianNB",
    "LogisticRegression",
    "MixtureDiscriminant",
    "MultiComparison",
    "NaiveBayes",
    "Pool",
    "Report",
    "Verification",
    "compare",
    "compare_many",
    "learning_curve",
    "leave_one_out",
    "load",
    "load_bundled",
    "plots",
    "priors",
    "rank_mixtures",
    "read_table",
    "shard_rows",
    "solvers",
    "verify",
]

# Names load on first use, so that `gencls --help` does not wait for JAX.
_HOMES = {
    "data.bundled": ["load_bundled"],
    "data.files": ["FileWarning", "read_table"],
    "data.sharded": ["shard_rows"],
    "fitted.boundary": ["Boundary"],
    "estimators.classifier": ["Classifier"],
    "estimators.gaussian": ["LDA", "QDA", "GaussianNB"],
    "estimators.leave_one_out": ["leave_one_out"],
    "estimators.logistic": ["LogisticRegression"],
    "estimators.mixture": ["GaussianMixture"],
    "estimators.mixture_discriminant": ["MixtureDiscriminant"],
    "estimators.naive_bayes": ["NaiveBayes"],
    "estimators.pool": ["Pool"],
    "estimators.saving": ["load"],
    "exceptions": ["DegenerateFitWarning"],
    "result": ["Report"],
    "study.compare": ["compare"],
    "study.compare_many": ["compare_many"],
    "study.comparison": ["Comparison"],
    "study.multi_comparison": ["MultiComparison"],
    "study.learning_curve": ["learning_curve"],
    "study.ranking": ["rank_mixtures"],
    "study.verify": ["Verification", "verify"],
}


def __getattr__(name: str) -> _Any:
    if name not in __all__:
        raise AttributeError(f"module 'gencls' has no attribute {name!r}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(_import_module(f"gencls.{home}"), name)
    return _import_module(f"gencls.{name}")


def __dir__() -> list[str]:
    return list(__all__)
