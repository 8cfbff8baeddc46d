"""The rows of the table: each model under each method and prior, and the baselines."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gencls.estimators.base import Estimator
from gencls.estimators.classifier import Classifier
from gencls.estimators.logistic import LogisticRegression
from gencls.estimators.mixture import GaussianMixture
from gencls.estimators.naive_bayes import NaiveBayes
from gencls.estimators.pool import Pool
from gencls.fitting.fit import read_goal
from gencls.fitting.goal import METHODS
from gencls.messages import Wording, say
from gencls.settings import Solver
from gencls.study.design.dataset import StudyData
from gencls.study.options import one_of, one_or_many
from gencls.study.rivals.baselines import baseline_preparation, check_baseline
from gencls.study.rivals.catalogue import by_unique_name
from gencls.study.rivals.pipelines import last_step, parts_of, steps_of, with_settings
from gencls.study.rivals.preparation import Preparation
from gencls.study.rivals.prior_choice import (
    priors_by_method,
    priors_for,
    priors_label,
    refuse_unused,
    why_no_row,
)
from gencls.study.rivals.solver_choice import assign_sampler, share_solver

BASELINE, AS_GIVEN = "baseline", "as_given"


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
    def last_step(self) -> Any:
        """The gencls estimator itself, though it end a pipeline. A baseline has none."""
        return None if self.is_baseline else last_step(self.estimator)

    @property
    def is_own_program(self) -> bool:
        """Or whether it may hold one."""
        return isinstance(self.last_step, Classifier) or (
            self.is_pool and self.last_step.estimators is not None
        )

    @property
    def is_pool(self) -> bool:
        return isinstance(self.last_step, Pool)

    @property
    def is_density(self) -> bool:
        return isinstance(last_step(self.estimator), GaussianMixture)

    @property
    def takes_unlabelled(self) -> bool:
        """A `Classifier` takes them, and drops them itself if its program does not model x."""
        if self.is_baseline or isinstance(self.last_step, LogisticRegression):
            return False
        first = parts_of(steps_of(self.estimator)[:-1])
        return not any(
            get_tags(part).target_tags.required for part in first if isinstance(part, BaseEstimator)
        )

    @property
    def dummy_codes(self) -> bool:
        if self.is_baseline or isinstance(self.estimator, Pipeline):
            return self.preparation.encode
        return not isinstance(self.estimator, NaiveBayes | Pool)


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
    methods = list(dict.fromkeys(one_of("method", method, (*METHODS, AS_GIVEN)) for method in asked))
    notes: list[str] = []
    if AS_GIVEN in methods:
        unused = {
            "another method": methods[1:] or None,
            "priors": given_priors,
            "lam": lam,
            "sampler": sampler,
        }
        candidates = _as_given(named, data, unused)
    else:
        candidates, notes = _under_each_method(named, data, methods, given_priors, lam)
        next_solvers, on_samplers = assign_sampler(
            [(one.model, one.estimator, one.preparation) for one in candidates], data, sampler
        )
        candidates = [replace(one, next_solver=next_solvers.get(at)) for at, one in enumerate(candidates)]
        notes += on_samplers
    return candidates + _baselines(baselines, named, data, for_density), notes


def _as_given(named: dict[str, Any], data: StudyData, unused: dict[str, Any]) -> list[Candidate]:
    for setting, value in unused.items():
        if value is not None:
            raise ValueError(f"methods='as_given' runs each estimator as it is set, so drop {setting}.")
    candidates = []
    for name, given in named.items():
        model = last_step(given)
        method = read_goal(model.method, model.prior, model.solver, model.random_state, None).method
        label = "members" if isinstance(model, Pool) else priors_label(model, method)
        candidates.append(Candidate(name, method, label, clone(given), _preparation(given, data)))
    return candidates


def _under_each_method(
    named: dict[str, Any], data: StudyData, methods: list[str], given_priors: Any, lam: Any
) -> tuple[list[Candidate], list[str]]:
    wanted = priors_by_method([last_step(given) for given in named.values()], methods, given_priors, lam)
    candidates, notes = [], []
    for name, given in named.items():
        model, preparation = last_step(given), _preparation(given, data)
        if isinstance(model, Pool):  # Its members have their own methods and priors.
            candidates.append(Candidate(name, model.method, "members", clone(given), preparation))
            continue
        if getattr(model, "prior", None) is not None and not wanted:
            raise ValueError(
                f"{name} has a prior, which the method 'mle' does not use. Add 'map' or 'bayes'."
            )
        rows = [
            Candidate(name, method, label, _under(given, method, prior), preparation)
            for method in methods
            for label, prior in priors_for(model, method, wanted.get(method, [])).items()
        ]
        if absent := [method for method in methods if method not in {row.method for row in rows}]:
            reason = why_no_row(name, wanted[absent[0]], absent)
            if not rows:
                raise ValueError(f"{reason}. Add the prior 'gaussian', or drop the model.")
            notes.append(f"{reason}, so it has no {' or '.join(absent)} row.")
        if model.method != "mle" and methods != [model.method]:
            notes.append(f"{name} runs under each method, not only its own {model.method!r}.")
        notes += share_solver(name, model.solver, [row.last_step for row in rows])
        candidates += rows
    refuse_unused(wanted, [one.last_step.prior for one in candidates])
    return candidates, notes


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
            _preparation(estimator, data),
        )
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise TypeError(f"estimator must be an estimator object, such as LDA(), not {estimator!r}.")
    _check_kinds({name: estimator}, data)
    return _baselines({name: estimator}, {}, data, for_density=False)[0]


def _check_kinds(named: dict[str, Any], data: StudyData) -> bool:
    classifiers = [name for name, model in named.items() if not isinstance(last_step(model), GaussianMixture)]
    if classifiers and len(classifiers) < len(named):
        raise ValueError("A mixture is scored by p(x) and a classifier by p(y | x). Compare them separately.")
    if not classifiers and (piped := [name for name, model in named.items() if len(steps_of(model)) > 1]):
        raise ValueError(
            f"The density of {piped[0]} would be of its transformed columns, and could not be set beside "
            "another. Transform X first, and compare bare mixtures."
        )
    if classifiers and data.classes is None:
        how = Wording("as y", "with --target")
        raise ValueError(say("{} needs class labels. Give them {}, or use a mixture.", classifiers[0], how))
    return not classifiers


def _under(given: Any, method: str, prior: Any) -> Any:
    is_program = isinstance(last_step(given), Classifier)
    return with_settings(given, method=method, **({} if is_program else {"prior": prior}))


def _preparation(given: Any, data: StudyData) -> Preparation:
    first, *later = steps_of(given)
    if not later:
        return Preparation(fill=isinstance(first, LogisticRegression | Classifier))
    if isinstance(first, BaseEstimator) and get_tags(first).input_tags.categorical:  # An encoder.
        return Preparation()
    return baseline_preparation(given, data, for_density=False)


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
