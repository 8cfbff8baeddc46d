"""Who is in a pool: the classifiers that were given, and the usual ones for the columns."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from gencls.checks import listing
from gencls.compute.matrix import extent, read, widest
from gencls.data.cells import FLAG, LEVELS
from gencls.data.dataset import Dataset
from gencls.estimators.base import ClassifierBase
from gencls.estimators.gaussian import LDA, QDA, GaussianNB
from gencls.estimators.leave_one_out import checked_classifier
from gencls.estimators.logistic import LogisticRegression
from gencls.estimators.naive_bayes import NaiveBayes
from gencls.fitting.filling import Filling
from gencls.fitting.pool import Entrant
from gencls.priors import Conjugate, Gaussian

USUAL: dict[str, ClassifierBase] = {
    "lr": LogisticRegression(method="map", prior=Gaussian("evidence", standardize=True)),
    "lda": LDA(method="bayes"),
    "qda": QDA(method="bayes"),
    "gnb": GaussianNB(method="bayes"),
    "nb": NaiveBayes(method="bayes"),
}
MOST_COVARIANCE_ENTRIES = 4_000_000


def named(estimators: Any) -> dict[str, Any]:
    """By name: each a classifier, or the name of a usual member."""
    if isinstance(estimators, Mapping):
        estimators = list(estimators.items())
    if not isinstance(estimators, list | tuple) or not estimators:
        raise ValueError(
            f"estimators must be a list of classifiers, such as [LDA()], or None, but is {estimators!r}."
        )
    members, seen = {}, Counter[str]()
    for entry in estimators:
        if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str):
            name, member = entry
        else:
            name, member = entry if isinstance(entry, str) else type(entry).__name__, entry
            seen[name] += 1
            name += f"-{seen[name]}" * (seen[name] > 1)
        if name in members:
            raise ValueError(f"The pool has two members named {name!r}. Give each its own name.")
        if isinstance(member, str) and member not in USUAL:
            raise ValueError(f"A pool has no usual member {member!r}. It has {listing(USUAL)}.")
        members[name] = member
    return members


def own_entrant(member: Any, random_state: Any) -> Entrant:
    """A member with no seed of its own takes the pool's."""
    member = clone(checked_classifier(member, "A Pool"))
    if member.random_state is None:
        member.set_params(random_state=random_state)
    return Entrant(member, member._recipe())


def usual_entrant(name: str, data: Dataset) -> Entrant:
    """On labelled rows, and with holes filled where skipping them would cost a member its closed form."""
    member = clone(USUAL[name]).set_params(random_state=0)
    if name == "nb" and (data.schema.container == "sparse" or _has_levels(data)):
        member.set_params(prior=Conjugate(level_concentration="evidence"))
    recipe = member._recipe()
    if name in ("lr", "lda", "qda"):
        recipe = Filling(recipe.owner, recipe.goal, recipe, every_column=name == "lr")
    return Entrant(member, recipe, labelled_only=True)


def suited_to(data: Dataset) -> list[str]:
    schema = data.schema
    if schema.container == "sparse":
        return ["lr", "nb"] if data.batches.fold(lambda batch: _holds_counts(batch.X), min) else ["lr"]
    entries = (schema.width + sum(len(levels) - 2 for levels in schema.levels.values())) ** 2
    fits = {
        "lda": entries <= MOST_COVARIANCE_ENTRIES,
        "qda": len(data.classes) * entries <= MOST_COVARIANCE_ENTRIES,
    }
    fits["nb"] = _has_levels(data) or not fits["qda"]
    return ["lr", *(name for name, is_suited in fits.items() if is_suited)]


def _has_levels(data: Dataset) -> bool:
    """Whether any column of text or flags varies among the labelled rows."""
    columns = np.flatnonzero(np.isin(data.schema.kinds, (LEVELS, FLAG)))
    lowest, highest = data.labelled().batches.columns(columns).fold(lambda batch: extent(batch.X), widest)
    return bool((lowest < highest).any())


def _holds_counts(X: Any) -> bool:
    values = read(X).data
    return not ((values < 0) | (values % 1 > 0)).any()
