"""Opening a saved model as the estimator that saved it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from gencls.estimators.base import Estimator
from gencls.estimators.classifier import Classifier
from gencls.estimators.gaussian import LDA, QDA, GaussianNB
from gencls.estimators.logistic import LogisticRegression
from gencls.estimators.mixture import GaussianMixture
from gencls.estimators.mixture_discriminant import MixtureDiscriminant
from gencls.estimators.naive_bayes import NaiveBayes
from gencls.estimators.pool import Pool, with_each_member
from gencls.estimators.pool_members import named
from gencls.families.records import Record, defined, require
from gencls.fitted.fit import Fitted
from gencls.fitted.pool import Member, PoolFit
from gencls.messages import Wording, say
from gencls.store import archive, layout

ESTIMATORS: dict[str, type[Estimator]] = {
    kind.__name__: kind
    for kind in (
        LogisticRegression,
        LDA,
        QDA,
        GaussianNB,
        NaiveBayes,
        GaussianMixture,
        MixtureDiscriminant,
        Classifier,
        Pool,
    )
}


Program = Callable[..., Any]


def load(path: str | os.PathLike[str], program: Program | Mapping[str, Program] | None = None) -> Any:
    """Open a model that `save` wrote, in this release or any earlier one.

    Args:
        program: For a `Classifier`, the program that it was fitted with, since code is never saved. For a
            `Pool` that holds several, a dict of them by the members' names.
    """
    estimator, record = archive.read(path, lambda record: (_estimator(record), record))
    if _needs_program(record) != (program is not None):
        how = Wording(": load(path, program=...)", ", so it opens only in Python")
        need = say("needs its program again{}", how) if program is None else "takes no program"
        raise ValueError(say("{!r} holds a {}, which {}.", os.fspath(path), type(estimator).__name__, need))
    if program is not None:
        _give(program, estimator, record, os.fspath(path))
    return estimator


def _estimator(record: Record) -> Estimator:
    estimator, state = _unfitted(record), layout.state_from(record)
    if not isinstance(state, Fitted):
        estimator._resume(state)
        return estimator
    require(state.model.form in estimator._forms(), f"its model is not that of a {record['estimator']}")
    if isinstance(estimator, Pool):
        members = tuple(Member(_unfitted(one), _estimator(one)._fitted) for one in record["members"])
        are_alike = all(np.array_equal(one.fitted.classes, state.classes) for one in members)
        require(are_alike and len(members) == len(state.model.names), "its members are not those of its pool")
        state = PoolFit(**vars(state), members=members)
    estimator._state = state
    return estimator


def _unfitted(record: Record) -> Estimator:
    kind, settings = defined(record["estimator"], ESTIMATORS, "estimator"), record["settings"]
    if kind is Pool:
        settings = settings | {"estimators": with_each_member(settings["estimators"], _unfitted)}
    return kind(**settings | ({"program": None} if kind is Classifier else {}))


def _needs_program(record: Record) -> bool:
    return record["estimator"] == Classifier.__name__ or any(map(_needs_program, record.get("members", ())))


def _give(program: Any, estimator: Estimator, record: Record, path: str) -> None:
    if isinstance(estimator, Pool):
        _give_to_members(program, estimator, record, path)
        return
    fitted = estimator._fitted
    model = fitted.model.running(program, fitted.schema.width)
    try:
        scores = model.probe_scores(fitted.result, fitted.schema.width)
        is_same = np.allclose(scores, record.get("probe_scores", np.empty(0)), rtol=1e-8, equal_nan=True)
    except (KeyError, TypeError, ValueError):
        is_same = False
    if not is_same:
        raise ValueError(f"This program is not the one that {path!r} was fitted with.")
    estimator.set_params(program=program)._state = replace(fitted, model=model)


def _give_to_members(programs: Any, pool: Pool, record: Record, path: str) -> None:
    members, settings = pool.estimators_, named(pool.estimators) if pool.estimators else {}
    for (name, member), own in zip(members.items(), record["members"], strict=True):
        if not _needs_program(own):
            continue
        if isinstance(programs, Mapping) and name not in programs:
            raise ValueError(f"The pool in {path!r} needs the program of its member {name!r}.")
        _give(programs[name] if isinstance(programs, Mapping) else programs, member, own, path)
        if type(settings.get(name)) is type(member):  # So that the pool can be fitted again.
            settings[name].set_params(**members[name].get_params(deep=False))
    pool._state = replace(
        pool._fitted, members=tuple(Member(clone(one), one._fitted) for one in members.values())
    )
