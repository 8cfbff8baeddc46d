"""Which of a comparison's held-out predictions a figure by class draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from gencls.study.figures import style
from gencls.study.results.predictions import probability_column
from gencls.study.results.tables import KEYS
from gencls.study.scoring.scorers import as_loss
from gencls.text import for_matplotlib

if TYPE_CHECKING:
    from gencls.study.comparison import Comparison

Names = str | Sequence[str] | None
MOST_CLASSES_DRAWN = len(style.COLOURS)


@dataclass(frozen=True)
class Contest:
    """One class against the rest, in one row of a comparison, pooled over the splits."""

    name: str
    look: dict[str, Any]
    keys: dict[str, Any]
    is_member: np.ndarray
    log_odds: np.ndarray
    """Rows whose probabilities round to 1 still have an order in these."""
    weights: np.ndarray
    repeats: int


def held_out(
    comparison: "Comparison", choice: tuple[Names, Names, Names], *, with_probabilities: bool
) -> tuple[pd.DataFrame, dict[tuple[str, ...], pd.DataFrame]]:
    """The chosen rows of the table that have predictions, best first, and those predictions by key."""
    classes = getattr(comparison, "classes", None)
    if classes is None:
        raise ValueError("This figure needs the result of compare(X, y), with classes to predict.")
    table, lines = style.chosen(comparison.table, *choice), comparison.predictions
    if with_probabilities:
        lines = lines[lines[probability_column(classes[0])].notna()]
    lines = lines[pd.MultiIndex.from_frame(lines[KEYS]).isin(keys_of(table))]
    said = dict(iter(lines.assign(weight=lines.get("weight", 1.0)).groupby(KEYS, sort=False)))
    table = table[[key in said for key in keys_of(table)]]
    if table.empty:
        what = "probabilities" if with_probabilities else "predictions"
        raise ValueError(f"None of these rows of the comparison gave {what}, so there is nothing to draw.")
    rank_by = comparison.rank_by
    return table.sort_values(rank_by, key=lambda scores: as_loss(rank_by, scores), kind="stable"), said


def keys_of(table: pd.DataFrame) -> list[tuple[str, ...]]:
    return list(table[KEYS].itertuples(index=False, name=None))


def caveat(row: pd.Series) -> str:
    return {"failed": " (some fits failed)", "degenerate": " (degenerate)"}.get(row["status"], "")


def contests(
    comparison: "Comparison",
    label: Any,
    choice: tuple[Names, Names, Names],
    merit: Callable[[Contest], float],
) -> tuple[list[Contest], str]:
    """The curves to draw, and a title. Of very many classes, those of least `merit`."""
    table, said = held_out(comparison, choice, with_probabilities=True)
    classes = comparison.classes or []
    if label is not None and label not in classes:
        raise ValueError(f"Cannot draw the class {label!r}. Choose from {classes}.")
    if label is None and len(classes) > 2:
        return _of_each_class(comparison, table.iloc[0], said[keys_of(table)[0]], merit)
    code = 1 if label is None else classes.index(label)
    if table["model"].nunique() > 1:
        table = table.drop_duplicates("model")
    named, model = style.series(table.sort_index())
    drawn = [
        _contest(comparison, name + caveat(row.iloc[0]), look, said[keys_of(row)[0]], code)
        for (name, row), look in zip(named.items(), style.line_looks(named, comparison.table), strict=True)
    ]
    return _two_sided(
        drawn
    ), f"{model}{': ' if model else ''}class {for_matplotlib(style.short(classes[code]))}"


def _of_each_class(
    comparison: "Comparison", row: pd.Series, lines: pd.DataFrame, merit: Callable[[Contest], float]
) -> tuple[list[Contest], str]:
    classes = comparison.classes or []
    drawn = _two_sided(
        [
            _contest(comparison, style.short(label), style.look(at), lines, at)
            for at, label in enumerate(classes)
        ]
    )
    title = for_matplotlib(style.series_name(*row[KEYS])) + caveat(row)
    if len(classes) > MOST_CLASSES_DRAWN:
        worst = sorted(drawn, key=merit)[:MOST_CLASSES_DRAWN]
        drawn = [replace(contest, look=style.look(at)) for at, contest in enumerate(worst)]
        title += f"\nthe {len(drawn)} worst of {len(classes)} classes"
    return drawn, title


def _contest(
    comparison: "Comparison", name: str, look: dict[str, Any], lines: pd.DataFrame, code: int
) -> Contest:
    assert comparison.classes is not None
    assert comparison._log_proba is not None
    label, log_proba = comparison.classes[code], comparison._log_proba[lines.index]
    log_odds = log_proba[:, code] - logsumexp(np.delete(log_proba, code, 1), 1)
    return Contest(
        name,
        look,
        {**lines[KEYS].iloc[0], "class": label},
        (lines["y"] == label).to_numpy(),
        log_odds.clip(-1e300, 1e300),  # scikit-learn's curves take no infinity.
        lines["weight"].to_numpy(),
        lines["repeat"].nunique(),
    )


def _two_sided(drawn: list[Contest]) -> list[Contest]:
    """A class with no held-out row, or with all of them, has no curve."""
    kept = [one for one in drawn if one.weights[one.is_member].any() and one.weights[~one.is_member].any()]
    if not kept:
        raise ValueError("A curve needs held-out rows both of the class and of another. There are none.")
    return kept
