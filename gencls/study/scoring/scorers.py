"""The scores that a study is asked for beyond its own, and the one that ranks its rows."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from gencls.checks import listing
from gencls.messages import Setting, say
from gencls.study.design.dataset import StudyData
from gencls.study.design.plan import Plan
from gencls.study.options import one_or_many
from gencls.study.scoring.metrics import RESPONSES, averaged_scores
from gencls.study.scoring.replay import HeldOut, is_replayable

LOSSES = ("log_loss", "brier", "ece")
"""Any other score is better when higher, as scikit-learn's scorers all are."""
OTHER_COLUMNS = (
    "data model method prior repeat fold n_train n_test best difference log_evidence "
    "seconds solver status note "
    "r_hat ess divergences confidence log_density accuracy mean_rank time Brier ECE log-loss"
)
TAKEN = {*OTHER_COLUMNS.split(), *LOSSES, *RESPONSES}


@dataclass(frozen=True)
class Scoring:
    """`classes` has, for each scorer that is replayed, what the classes are called when it is asked."""

    rank_by: str
    scorers: dict[str, Callable[..., Any]] = field(default_factory=dict)
    classes: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def as_loss(score: str, values: Any) -> Any:
    """Lower is better."""
    return values if score in LOSSES else -values


def own_scores(is_density: bool) -> list[str]:
    return averaged_scores(is_density) + ([] if is_density else ["ece"])


def read_scoring(scoring: Any, rank_by: Any, plan: Plan) -> Scoring:
    """A scorer that cannot serve these rows is refused now, and not after the fits."""
    data = plan.scored
    own = own_scores(data.classes is None)
    scorers = _by_name(scoring, own)
    if rank_by is None:
        rank_by = "log_density" if data.classes is None else "log_loss"
    if not isinstance(rank_by, str):
        raise ValueError(f"rank_by is the name of a score, not {rank_by!r}. Put a callable in scoring.")
    if rank_by not in own and rank_by not in scorers:
        scorers[rank_by] = _scorer(rank_by, "rank_by", [*own, *scorers])
    classes, notes = {}, []
    for name, scorer in scorers.items():
        if is_replayable(scorer):
            classes[name], note = _classes_for(name, scorer, data)
            _refuse_without_every_class(name, scorer, classes[name], plan)
            notes += [note] if note else []
        else:
            _check_signature(name, scorer, data)
    return Scoring(rank_by, scorers, classes, notes)


def _by_name(scoring: Any, own: list[str]) -> dict[str, Callable[..., Any]]:
    if scoring is None:
        return {}
    if isinstance(scoring, Mapping):
        pairs = list(scoring.items())
    else:
        listed = sorted(scoring, key=str) if isinstance(scoring, set) else one_or_many("scoring", scoring)
        pairs = [(one if isinstance(one, str) else _name_of(one), one) for one in dict.fromkeys(listed)]
    scorers: dict[str, Callable[..., Any]] = {}
    for name, given in pairs:
        if name in own and name == given:
            continue
        if name in TAKEN or name in scorers or not isinstance(name, str) or name.endswith("_se"):
            if name == given:
                raise ValueError(say("{scoring} cannot be {!r} here. The table has {}.", name, listing(own)))
            raise ValueError(f"A scorer cannot be called {name!r}, like another column. Name it in a dict.")
        scorers[name] = _scorer(given, "scoring", own)
    return scorers


def _name_of(scorer: Any) -> str:
    function = getattr(scorer, "_score_func", getattr(scorer, "func", scorer))
    return str(getattr(function, "__name__", type(function).__name__))


def _scorer(given: Any, argument: str, own: list[str]) -> Callable[..., Any]:
    if callable(given):
        return given
    if not isinstance(given, str):
        raise TypeError(f"scoring takes scikit-learn's scorer names and callables, not {given!r}.")
    if given not in (names := get_scorer_names()):
        near = get_close_matches(given, [*own, *names], cutoff=0.5)
        hint = f" Is it {' or '.join(map(repr, near))}?" if near else ""
        template = "{} is neither a column ({}) nor a scikit-learn scorer, such as 'roc_auc'.{}"
        raise ValueError(say(template, Setting(argument, (given,)), listing(own, most=9), hint))
    return get_scorer(given)


def _classes_for(name: str, scorer: Callable[..., Any], data: StudyData) -> tuple[np.ndarray, str]:
    """The user's labels if the scorer takes them, and else their codes."""
    if data.classes is None:
        raise ValueError(say("The scorer {!r} needs classes, and mixtures have none. Drop it.", name))
    codes = np.arange(len(data.classes))
    if (problem := _trial(scorer, data.classes, data.weighted)) is None:
        return data.classes, ""
    if _trial(scorer, codes, data.weighted) is None:
        positive = f"For {name} the positive class is {listing(data.classes[1:])}."
        return codes, positive if len(codes) == 2 else ""
    variants = [one for one in get_scorer_names() if one in (f"{name}_ovr", f"{name}_macro")]
    remedy = f" Use {variants[0]!r}." if variants and len(codes) > 2 else ""
    rows = f"{len(codes)} classes" + (" with weights" if data.weighted else "")
    raise ValueError(say("The scorer {!r} cannot score {}: {}.{}", name, rows, problem.rstrip("."), remedy))


def _refuse_without_every_class(
    name: str, scorer: Callable[..., Any], classes: np.ndarray, plan: Plan
) -> None:
    data = plan.scored
    present = np.unique(data.codes[np.concatenate([split.test for split in plan.splits])])
    if len(present) < len(classes) and _trial(scorer, classes, data.weighted, present):
        assert data.classes is not None
        raise ValueError(
            f"The scorer {name!r} needs held-out rows of every class, and there are none of "
            f"{listing(np.delete(data.classes, present))}. A class with one row is never held out. "
            "Leave out such classes, or use a scorer of the predicted class, such as 'f1_macro'."
        )


def _trial(
    scorer: Callable[..., Any], classes: np.ndarray, is_weighted: bool, present: np.ndarray | None = None
) -> str | None:
    """What goes wrong when it scores made-up predictions of the `present` classes, if anything does."""
    codes = np.tile(np.arange(len(classes)) if present is None else present, 4)
    proba = np.random.default_rng(0).dirichlet(np.ones(len(classes)), len(codes))
    replay = HeldOut({"log_proba": np.log(proba), "predicted": np.roll(codes, 1)}, classes)
    weights = {"sample_weight": np.ones(len(codes))} if is_weighted else {}
    try:
        with warnings.catch_warnings(action="ignore"):
            float(scorer(replay, np.arange(len(codes)), classes[codes], **weights))
    except (TypeError, ValueError) as error:
        return " ".join(str(error).split())
    return None


def _check_signature(name: str, scorer: Callable[..., Any], data: StudyData) -> None:
    if str(getattr(scorer, "__module__", "")).startswith("sklearn.metrics."):
        raise TypeError(f"{name} is a metric, and not a scorer. Wrap it in sklearn.metrics.make_scorer.")
    arguments = ["estimator", "X", "y"][: 2 if data.classes is None else 3]
    weights = {"sample_weight": None} if data.weighted else {}
    try:
        inspect.signature(scorer).bind(*arguments, **weights)
    except TypeError:
        raise TypeError(
            f"The scorer {name!r} must take the form scorer({', '.join([*arguments, *weights])}). "
            "make_scorer makes one of a metric(y_true, y_pred)."
        ) from None
