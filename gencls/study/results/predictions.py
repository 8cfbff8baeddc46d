"""What each row of a study's table said of each held-out row of the data."""

from typing import Any

import numpy as np
import pandas as pd

from gencls.study.design.plan import Plan, Split
from gencls.study.results.tables import keys_of
from gencls.study.running.outcome import Outcome
from gencls.study.running.study import Study


def probability_column(label: object) -> str:
    return f"p_{label}"


def labels_of(classes: np.ndarray) -> list[Any]:
    """As a data frame holds them. NumPy's own list would turn some dates into integers."""
    return (pd.Index(classes) if classes.dtype.kind in "mM" else classes).tolist()


def predictions_table(study: Study) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The table, in which a fit that failed has no lines; and its probabilities' exact logarithms."""
    plan, frames = study.plan, []
    for record in study.records:
        said = [_of_fit(plan, *pair) for pair in zip(plan.splits, record.outcomes, strict=True)]
        columns = {name: np.concatenate([one[name] for one in said]) for name in said[0]}
        frames.append(pd.DataFrame(keys_of(record) | columns))
    table, classes = pd.concat(frames, ignore_index=True), plan.data.classes
    if classes is None:
        return table, None
    names = list(map(probability_column, labels_of(classes)))
    log_proba, chosen = table[names].to_numpy(copy=True), table.pop("predicted").to_numpy()
    table[names] = np.exp(log_proba)
    # A choice is worth a column only where the probabilities do not tell it.
    if np.isnan(log_proba).any() or (chosen != log_proba.argmax(1)).any():
        table["predicted"] = classes[chosen]
    return table, log_proba


def _of_fit(plan: Plan, split: Split, outcome: Outcome) -> dict[str, Any]:
    data, classes = plan.scored, plan.data.classes
    if outcome.by_row is None:
        scores, worked = outcome.scores, np.full(len(split.test), outcome.status != "failed")
    else:
        scores, worked = (
            outcome.by_row.scores,
            np.array([fit.status != "failed" for fit in outcome.by_row.fits]),
        )
    rows = split.test[worked]

    def kept(name: str, *shape: int) -> np.ndarray:
        return scores[name][worked] if name in scores else np.full((len(rows), *shape), np.nan)

    fold = data.positions[rows] if plan.leaves_one_out else np.full(len(rows), split.fold)
    columns = {"repeat": np.full(len(rows), split.repeat), "fold": fold, "row": data.positions[rows]}
    if classes is None:
        columns["log_density"] = kept("log_density")
    else:
        columns["y"] = classes[data.codes[rows]]
        names = map(probability_column, labels_of(classes))
        columns |= dict(zip(names, kept("log_proba", len(classes)).T, strict=True))
        columns["predicted"] = kept("predicted").astype(int)
    if data.weighted:
        columns["weight"] = data.weights[rows]
    return columns if plan.groups is None else columns | {"group": plan.groups[rows]}
