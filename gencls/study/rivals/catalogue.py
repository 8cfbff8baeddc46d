"""The models that a study can be asked for by name, and what to call the others."""

from collections.abc import Mapping
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from gencls.data.cells import FLAG, LEVELS
from gencls.estimators.classifier import Classifier
from gencls.estimators.gaussian import LDA, QDA, GaussianNB
from gencls.estimators.logistic import LogisticRegression
from gencls.estimators.mixture import GaussianMixture
from gencls.estimators.mixture_discriminant import MixtureDiscriminant
from gencls.estimators.naive_bayes import NaiveBayes
from gencls.estimators.pool import Pool
from gencls.estimators.pool_members import named
from gencls.families.covariance import CODE_OF, CODES, covariance_types, spelled_out
from gencls.fitting.blend import check_weight
from gencls.messages import say
from gencls.study.design.dataset import StudyData
from gencls.study.options import one_of, one_or_many, whole_number
from gencls.study.rivals.pipelines import last_step, steps_of, with_settings

MODELS: dict[str, Any] = {
    "lr": LogisticRegression,
    "lda": LDA,
    "qda": QDA,
    "gnb": GaussianNB,
    "nb": NaiveBayes,
    "mda": MixtureDiscriminant,
    "gmm": GaussianMixture,
    "pool": Pool,
}
MIXTURES = {"gmm": CODES, "mda": list(CODE_OF)}
"""Each with the covariance types that "all" stands for."""


def named_models(data: StudyData, models: Any, n_components: Any, covariance_type: Any) -> dict[str, Any]:
    """An unfitted estimator under each display name."""
    if models is None:
        models = _default_models(data, n_components)
    entries = (
        models.items() if isinstance(models, Mapping) else [(None, m) for m in one_or_many("models", models)]
    )
    pairs, shaped = [], False
    for name, model in entries:
        if not isinstance(model, str):
            pairs.append((name or _name_of(_checked(model)), _checked(model)))
        elif (key := one_of("model", model, list(MODELS))) not in MIXTURES:
            pairs.append((name or key, MODELS[key]()))
        else:
            shaped = True
            pairs += _mixtures(key, name or key, n_components, covariance_type)
    if not shaped and (n_components is not None or covariance_type is not None):
        raise ValueError(
            say("{n_components} and {covariance_type} apply only to 'gmm' and 'mda'. Add one, or drop them.")
        )
    if not pairs:
        raise ValueError("models is empty. Give at least one, or leave it out for the default.")
    return by_unique_name(pairs, "models")


def along_the_blend(models: dict[str, Any], generative_weight: Any) -> dict[str, Any]:
    """Each generative classifier at each weight. One that has a weight of its own stays as it is."""
    if generative_weight is None:
        return models
    weights = list(dict.fromkeys(map(check_weight, one_or_many("generative_weight", generative_weight))))
    swept = [
        name for name, model in models.items() if getattr(last_step(model), "generative_weight", None) == 1
    ]
    if not swept:
        template = "{generative_weight} is for generative classifiers, and no model here can take it."
        raise ValueError(say(template))
    pairs = []
    for name, model in models.items():
        for weight in weights if name in swept else [1]:
            variant = model if weight == 1 else with_settings(model, generative_weight=weight)
            pairs.append((_at_weight(name, weight), variant))
    return by_unique_name(pairs, "models")


def _at_weight(name: str, weight: Any) -> str:
    start = f"{name[:-1]}, " if name.endswith(")") else f"{name}("
    return name if weight == 1 else f"{start}{setting_name('generative_weight', weight)})"


def by_unique_name(pairs: list[tuple[Any, Any]], what: str) -> dict[str, Any]:
    by_name: dict[str, Any] = {}
    for name, estimator in pairs:
        if str(name) in by_name:
            raise ValueError(f"Two {what} are both called {name!r}. Drop one, or name them in a dict.")
        by_name[str(name)] = estimator
    return by_name


def _default_models(data: StudyData, n_components: Any) -> list[str]:
    if data.classes is None or n_components is not None:
        return ["gmm"]
    if sparse.issparse(data.X):
        return ["nb"]
    # On plain numbers NaiveBayes would only repeat GaussianNB.
    mixed = {FLAG, LEVELS} & set(data.schema.kinds)
    return ["lr", "lda", "qda", "gnb", *(["nb"] if mixed else [])]


def _mixtures(key: str, name: str, n_components: Any, covariance_type: Any) -> list[tuple[str, Any]]:
    if n_components is None and key == "mda":
        if covariance_type is None:
            return [(name, MixtureDiscriminant())]
        n_components = MixtureDiscriminant().n_components
    if n_components is None:
        raise ValueError(
            "Give class labels to compare classifiers, or a number of components to compare mixtures."
        )
    counts = [whole_number("n_components", count, 1) for count in one_or_many("n_components", n_components)]
    given = one_or_many("covariance_type", "full" if covariance_type is None else covariance_type)
    known = covariance_types() if key == "gmm" else MIXTURES[key]
    shapes = spelled_out(
        (one_of("covariance_type", shape, [*known, "all"]) for shape in given), MIXTURES[key]
    )
    return [
        (f"{name}({count}, {shape})", MODELS[key](count, covariance_type=shape))
        for shape, count in product(shapes, counts)
    ]


def _checked(model: Any) -> Any:
    if not isinstance(last_step(model), (*MODELS.values(), Classifier)):
        raise TypeError(
            f"models takes the names {', '.join(MODELS)}, gencls estimator objects such as LDA(), and "
            f"pipelines that end in one, not {model!r}. Pass scikit-learn's estimators as baselines."
        )
    return model


def _name_of(model: Any) -> str:
    if isinstance(model, Pipeline):
        *first, last = steps_of(model)
        return "+".join([*(type(step).__name__ for step in first), _name_of(last)])
    if isinstance(model, Pool):
        return "pool" if model.estimators is None else f"pool({', '.join(named(model.estimators))})"
    if isinstance(model, Classifier):
        return _at_weight(getattr(model.program, "__name__", "program"), model.generative_weight)
    key, kind = next((key, kind) for key, kind in MODELS.items() if isinstance(model, kind))
    if key in MIXTURES:
        name = f"{key}({model.n_components}, {model.covariance_type})"
        return _at_weight(name, getattr(model, "generative_weight", 1))
    given, usual = model.get_params(), kind().get_params()
    changed = [
        setting_name(name, given[name])
        for name in usual
        if name not in ("method", "prior", "random_state") and not np.array_equal(given[name], usual[name])
    ]
    return f"{key}({', '.join(changed)})" if changed else key


def setting_name(name: str, value: Any) -> str:
    if isinstance(value, bool | str):
        return name if value is True else f"{name}={value}"
    return f"{name}={value:g}" if isinstance(value, Real) else name
