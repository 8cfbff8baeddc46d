"""Which priors each model of a study runs under."""

from typing import Any

from gencls import priors
from gencls.estimators.access import usual_prior
from gencls.estimators.base import Estimator
from gencls.estimators.classifier import Classifier
from gencls.estimators.logistic import LogisticRegression
from gencls.estimators.pool import Pool
from gencls.families.coefficients import coefficient_prior, is_for_logistic_regression
from gencls.messages import say
from gencls.study.options import one_or_many
from gencls.study.rivals.named_priors import SWEPT, chosen_priors, prior_name


def priors_label(model: Estimator, method: str) -> str:
    """What to call the prior of an estimator as it is set."""
    if method == "mle":
        return "none"
    return "program" if isinstance(model, Classifier) else prior_name(usual_prior(model))


def priors_by_method(models: list[Any], methods: list[str], given: Any, lam: Any) -> dict[str, list[Any]]:
    with_prior = [method for method in methods if method != "mle"]
    takes_prior = with_prior and not all(isinstance(model, Classifier | Pool) for model in models)
    if not takes_prior and (given is not None or lam is not None):
        has_pool = any(isinstance(model, Pool) for model in models)
        reason = "a pool's members have their own" if has_pool else "a Classifier's program states its own"
        reason = reason if with_prior else "the method 'mle' has none"
        raise ValueError(say("{priors} and {lam} choose a prior, but {}. Drop them.", reason))
    if given is None:
        names = {"map": ["gaussian", "default"], "bayes": ["default"]}
    else:
        names = dict.fromkeys(with_prior, one_or_many("priors", given))
    in_use = [prior.lower() for method in with_prior for prior in names[method] if isinstance(prior, str)]
    if lam is not None and SWEPT.keys().isdisjoint(in_use):
        template = "{lam} applies to the prior 'gaussian' or 'lasso', which no row uses. "
        raise ValueError(say(template + "Add it to {priors}, or drop {lam}."))
    return {method: chosen_priors(names[method], lam) for method in with_prior}


def priors_for(model: Any, method: str, wanted: list[Any]) -> dict[str, Any]:
    """The distinct priors that `model` can take, by display name."""
    if method == "mle" or isinstance(model, Classifier):
        return {priors_label(model, method): None}
    distinct: list[Any] = []
    for prior in [*wanted, *([] if model.prior is None else [None])]:  # A model's own prior always runs.
        prior = usual_prior(model) if prior is None else prior
        if _takes(model, method, prior) and prior not in distinct:
            distinct.append(prior)
    names = [prior_name(prior) for prior in distinct]
    return {
        name if names.count(name) == 1 else f"{name} #{names[: index + 1].count(name)}": prior
        for index, (name, prior) in enumerate(zip(names, distinct, strict=True))
    }


def _takes(model: Estimator, method: str, prior: Any) -> bool:
    if isinstance(model, LogisticRegression):
        return (kind := coefficient_prior(prior)) is not None and method in kind.methods
    return not is_for_logistic_regression(prior)


def why_no_row(name: str, wanted: list[Any], methods: list[str]) -> str:
    if all(isinstance(prior, priors.Conjugate) for prior in wanted):
        return f"{name} has no conjugate prior"
    return f"{name} cannot take {' or '.join(map(prior_name, wanted))} under {' or '.join(methods)}"


def refuse_unused(wanted: dict[str, list[Any]], used: list[Any]) -> None:
    for prior in next(iter(wanted.values()), []):
        if is_for_logistic_regression(prior) and prior not in used:
            methods = getattr(coefficient_prior(prior), "methods", ("map", "bayes"))
            template = (
                "No row can take the prior {}, which is for the model lr under {}. Add that, or drop it."
            )
            raise ValueError(say(template, prior_name(prior), " or ".join(methods)))
