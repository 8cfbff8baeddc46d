"""The rows of the table: each model under each method and prior, and the baselines."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from gencls import priors
from gencls.estimators.access import usual_prior
from gencls.estimators.base import Estimator
from gencls.estimators.classifier import Classifier
from gencls.estimators.logistic import LogisticRegression
from gencls.estimators.mixture import GaussianMixture
from gencls.estimators.naive_bayes import NaiveBayes
from gencls.estimators.pool import Pool
from gencls.families.coefficients import coefficient_prior, is_for_logistic_regression
from gencls.fitting.fit import read_goal
from gencls.fitting.goal import METHODS
from gencls.messages import Wording, say
from gencls.settings import Solver
from gencls.study.design.dataset import StudyData
from gencls.study.options import one_of, one_or_many
from gencls.study.rivals.baselines import baseline_preparation, check_baseline
from gencls.study.rivals.catalogue import by_unique_name
from gencls.study.rivals.named_priors import SWEPT, chosen_priors, prior_name
from gencls.study.rivals.preparation import Preparation
from gencls.study.rivals.solver_choice import assign_sampler, share_solver

BASELINE = "baseline"


@dataclass(frozen=True)
class Candidate:
    """One row of the table, and the unfitted estimator behind it."""

    model: str
    method: str
    prior: str
    estimator: Any
    preparation: Preparation
    next_solver: Solver | None = None
    """For a fit whose chains have not mixed, if the study chose its sampler."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.model, self.method, self.prior

    @property
    def is_baseline(self) -> bool:
        return self.method == BASELINE

    @property
    def is_own_program(self) -> bool:
        """Or whether it may hold one."""
        return isinstance(self.estimator, Classifier) or (
            self.is_pool and self.estimator.estimators is not None
        )

    @property
    def is_pool(self) -> bool:
        return isinstance(self.estimator, Pool)

    @property
    def is_density(self) -> bool:
        return isinstance(self.estimator, GaussianMixture)

    @property
    def takes_unlabelled(self) -> bool:
        """A `Classifier` takes them, and drops them itself if its program does not model x."""
        return not (self.is_baseline or isinstance(self.estimator, LogisticRegression))

    @property
    def dummy_codes(self) -> bool:
        return (
            self.preparation.encode if self.is_baseline else not isinstance(self.estimator, NaiveBayes | Pool)
        )


def choose_candidates(
    data: StudyData,
    named: dict[str, Any],
    methods: Any,
    given_priors: Any,
    lam: Any,
    baselines: Any,
    sampler: Any,
) -> tuple[list[Candidate], list[str]]:
    """The candidates, gencls's own first, and notes on the choices made."""
    for_density = _check_kinds(named, data)
    asked = one_or_many("methods", METHODS if methods is None else methods)
    methods = list(dict.fromkeys(one_of("method", method, METHODS) for method in asked))
    wanted = _priors_by_method(named, methods, given_priors, lam)
    candidates, notes = [], []
    for name, model in named.items():
        if isinstance(model, Pool):  # Its members have their own methods and priors.
            candidates.append(Candidate(name, model.method, "members", clone(model), Preparation()))
            continue
        if getattr(model, "prior", None) is not None and not wanted:
            raise ValueError(
                f"{name} has a prior, which the method 'mle' does not use. Add 'map' or 'bayes'."
            )
        rows = [
            _candidate(name, model, method, label, prior)
            for method in methods
            for label, prior in _priors_for(model, method, wanted.get(method, [])).items()
        ]
        if absent := [method for method in methods if method not in {row.method for row in rows}]:
            reason = _why_no_row(name, wanted[absent[0]], absent)
            if not rows:
                raise ValueError(f"{reason}. Add the prior 'gaussian', or drop the model.")
            notes.append(f"{reason}, so it has no {' or '.join(absent)} row.")
        if model.method != "mle" and methods != [model.method]:
            notes.append(f"{name} runs under each method, not only its own {model.method!r}.")
        notes += share_solver(name, model.solver, [row.estimator for row in rows])
        candidates += rows
    _refuse_unused(wanted, candidates)
    next_solvers, on_samplers = assign_sampler(
        [(one.model, one.estimator, one.preparation) for one in candidates], data, sampler
    )
    candidates = [replace(one, next_solver=next_solvers.get(at)) for at, one in enumerate(candidates)]
    notes += on_samplers
    return candidates + _baselines(baselines, named, data, for_density), notes


def lone_candidate(estimator: Any, data: StudyData) -> Candidate:
    """An estimator as it is set, be it gencls's or scikit-learn's."""
    name = type(estimator).__name__
    if isinstance(estimator, Estimator):
        _check_kinds({name: estimator}, data)
        return Candidate(
            name,
            read_goal(
                estimator.method, estimator.prior, estimator.solver, estimator.random_state, None
            ).method,
            "",
            estimator,
            _preparation(estimator),
        )
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise TypeError(f"estimator must be an estimator object, such as LDA(), not {estimator!r}.")
    _check_kinds({name: estimator}, data)
    return _baselines({name: estimator}, {}, data, for_density=False)[0]


def _check_kinds(named: dict[str, Any], data: StudyData) -> bool:
    classifiers = [name for name, model in named.items() if not isinstance(model, GaussianMixture)]
    if classifiers and len(classifiers) < len(named):
        raise ValueError("A mixture is scored by p(x) and a classifier by p(y | x). Compare them separately.")
    if classifiers and data.classes is None:
        how = Wording("as y", "with --target")
        raise ValueError(say("{} needs class labels. Give them {}, or use a mixture.", classifiers[0], how))
    return not classifiers


def _priors_by_method(
    named: dict[str, Any], methods: list[str], given: Any, lam: Any
) -> dict[str, list[Any]]:
    with_prior = [method for method in methods if method != "mle"]
    takes_prior = with_prior and not all(isinstance(model, Classifier | Pool) for model in named.values())
    if not takes_prior and (given is not None or lam is not None):
        has_pool = any(isinstance(model, Pool) for model in named.values())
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


def _priors_for(model: Any, method: str, wanted: list[Any]) -> dict[str, Any]:
    """The distinct priors that `model` can take, by display name."""
    if method == "mle":
        return {"none": None}
    if isinstance(model, Classifier):
        return {"program": None}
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


def _why_no_row(name: str, wanted: list[Any], methods: list[str]) -> str:
    if all(isinstance(prior, priors.Conjugate) for prior in wanted):
        return f"{name} has no conjugate prior"
    return f"{name} cannot take {' or '.join(map(prior_name, wanted))} under {' or '.join(methods)}"


def _refuse_unused(wanted: dict[str, list[Any]], candidates: list[Candidate]) -> None:
    used = [getattr(one.estimator, "prior", None) for one in candidates]
    for prior in next(iter(wanted.values()), []):
        if is_for_logistic_regression(prior) and prior not in used:
            methods = getattr(coefficient_prior(prior), "methods", ("map", "bayes"))
            template = (
                "No row can take the prior {}, which is for the model lr under {}. Add that, or drop it."
            )
            raise ValueError(say(template, prior_name(prior), " or ".join(methods)))


def _candidate(name: str, model: Any, method: str, label: str, prior: Any) -> Candidate:
    estimator = clone(model).set_params(method=method)
    if not isinstance(model, Classifier):
        estimator.set_params(prior=prior)
    return Candidate(name, method, label, estimator, _preparation(model))


def _preparation(model: Estimator) -> Preparation:
    return Preparation(fill=isinstance(model, LogisticRegression | Classifier))


def _baselines(baselines: Any, models: dict[str, Any], data: StudyData, for_density: bool) -> list[Candidate]:
    if baselines is None:
        return []
    if isinstance(baselines, Mapping):
        pairs = list(baselines.items())
    else:
        listed = one_or_many("baselines", baselines)
        pairs = [(type(one[-1] if isinstance(one, Pipeline) else one).__name__, one) for one in listed]
    candidates = []
    for name, estimator in by_unique_name(pairs, "baselines").items():
        if name in models:
            raise ValueError(f"A model and a baseline are both called {name!r}. Rename the baseline.")
        check_baseline(name, estimator, data, for_density)
        candidates.append(
            Candidate(name, BASELINE, "none", estimator, baseline_preparation(estimator, data, for_density))
        )
    return candidates
