"""The pool estimator."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags, get_tags

from gencls.data.dataset import Dataset
from gencls.estimators.base import ClassifierBase
from gencls.estimators.pool_members import USUAL, named, own_entrant, suited_to, usual_entrant
from gencls.families.records import Record
from gencls.fitted.pool import PoolFit
from gencls.fitting.batched import Source
from gencls.fitting.pool import Entrant, PoolRecipe


class Pool(ClassifierBase):
    """A calibrated combination of classifiers, weighted by how well they predict rows that they never saw.

    log p = log π + Σ w_m (log p_m − log π), normalised, where π is the class shares. A priori the M weights
    are exponential with mean 1/M. Their likelihood is the leave-one-out log score, and a prediction averages
    over their posterior. With one member, the pool only tempers it.

    Args:
        estimators: A list of gencls classifiers or of (name, classifier), or a dict. In a classifier's place,
            `"lr"`, `"lda"`, `"qda"`, `"gnb"` or `"nb"` is the usual member of that kind, which takes text and
            holes. Default: the usual members that suit the columns.
        solver: For the weights: `"auto"`, `"quadrature"`, a sampler's name, or a `gencls.solvers` object.
        random_state: Seeds that sampler, and any member with no seed of its own.

    `params_` holds `weight`, shape (M,).
    """

    def __init__(self, estimators: Any = None, *, solver: Any = "auto", random_state: Any = None) -> None:
        self.estimators = estimators
        self.solver = solver
        self.random_state = random_state

    @property
    def method(self) -> str:  # type: ignore[override]
        """Always `"bayes"`, which is how the weights are fitted."""
        return "bayes"

    @property
    def prior(self) -> None:  # type: ignore[override]
        """None, since that of the weights is fixed."""
        return None

    def _recipe(self) -> PoolRecipe:
        goal, asked = self._goal(), {} if self.estimators is None else named(self.estimators)
        own = {
            name: own_entrant(member, self.random_state)
            for name, member in asked.items()
            if not isinstance(member, str)
        }

        def choose(data: Dataset) -> dict[str, Entrant]:
            members = asked or {name: name for name in suited_to(data)}
            return {name: own.get(name) or usual_entrant(member, data) for name, member in members.items()}

        return PoolRecipe(type(self).__name__, goal, tuple(one.recipe for one in own.values()), choose)

    @classmethod
    def _forms(cls) -> tuple[str, ...]:
        return ("pool",)

    def _fit_batches(self, batches: Source) -> None:
        """Every row is scored by every member, so all are held."""
        X, y, weight = (
            None if parts[0] is None else _joined(parts) for parts in zip(*batches(), strict=True)
        )
        self.fit(X, y, weight)

    @property
    def _fitted(self) -> PoolFit:
        fitted = super()._fitted
        assert isinstance(fitted, PoolFit)
        return fitted

    @property
    def weights_(self) -> pd.Series:
        """Each member's posterior mean weight, by name. Their sum is below 1 if they were overconfident."""
        return pd.Series(self.params_["weight"], list(self._fitted.model.names), name="weight")

    @property
    def estimators_(self) -> dict[str, Any]:
        """The members by name, fitted to all rows. A usual member fills holes as it does in the pool."""
        fitted, members = self._fitted, {}
        for name, (estimator, state) in zip(fitted.model.names, fitted.members, strict=True):
            members[name] = copy(estimator)
            members[name]._state = state
        return members

    @property
    def n_parameters_(self) -> int:
        """Those of all its members, and a weight for each."""
        return sum(1 + member.n_parameters_ for member in self.estimators_.values())

    def _settings(self, seed: int) -> Record:
        record = super()._settings(seed)
        record["settings"]["estimators"] = with_each_member(self.estimators, lambda one: one._settings(seed))
        return record

    def _record(self) -> Record:
        return super()._record() | {"members": [member._record() for member in self.estimators_.values()]}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        try:
            members = ["lr"] if self.estimators is None else list(named(self.estimators).values())
        except ValueError:  # `fit` will say what is wrong.
            return tags
        inputs = [get_tags(USUAL.get(one) if isinstance(one, str) else one).input_tags for one in members]
        pairs = zip(members, inputs, strict=True)
        tags.input_tags.allow_nan = all(isinstance(one, str) or own.allow_nan for one, own in pairs)
        tags.input_tags.sparse = all(own.sparse for own in inputs)
        tags.input_tags.positive_only = any(own.positive_only for own in inputs)
        return tags


def with_each_member(estimators: Any, change: Callable[[Any], Any]) -> Any:
    """`estimators` in the same form, with everything changed that is not a name."""

    def changed(entry: Any) -> Any:
        if isinstance(entry, list | tuple):
            return type(entry)(map(changed, entry))
        return entry if isinstance(entry, str | None) else change(entry)

    if isinstance(estimators, Mapping):
        return {name: changed(member) for name, member in estimators.items()}
    return changed(estimators)


def _joined(parts: tuple[Any, ...]) -> Any:
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pd.concat(parts, ignore_index=True)
