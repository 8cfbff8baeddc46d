"""Class labels, levels and row weights."""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from gencls.checks import listing
from gencls.data.cells import as_pandas
from gencls.data.encoding import differ_in_type
from gencls.data.matching import as_objects, match
from gencls.exceptions import warn
from gencls.messages import AboutTheData, Row, Wording, say

MOST_LEVELS = 10_000
FEW_LEVELS = 50  # Up to this many are never taken for identifiers.
MOST_FRACTIONAL_CLASSES = 20
LABELS_AT_A_TIME = 2**18


def read_labels(y: Any, n_rows: int, name: str = "y") -> np.ndarray:
    """A 1-d array in which whatever `pandas.isna` finds is a missing label."""
    if isinstance(y, str):
        raise TypeError(
            f"{name} must be the labels themselves, not a column's name. Use {name} = X.pop({y!r})."
        )
    if not isinstance(y, np.ndarray | pd.Series) and nw.dependencies.is_into_series(y):
        y = as_pandas(nw.from_native(y, series_only=True))
    if isinstance(y, pd.Series | pd.Categorical) and not isinstance(y.dtype, np.dtype):
        codes, found = pd.factorize(y)  # Far faster than making a new object for each row.
        y = np.fromiter([*found.astype(object), None], object)[codes]
    if np.ma.isMaskedArray(y):
        y = y.tolist()
    # Left to itself, NumPy would turn a NaN among strings into the label "nan".
    labels = np.asarray(y, object if isinstance(y, list | tuple) else None)
    if labels.dtype.kind == "U" and (labels == "nan").any():
        labels = np.where(labels == "nan", np.array(None), labels)
    labels = labels.astype(labels.dtype.newbyteorder("="), copy=False)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = column_or_1d(labels, warn=True)
    if labels.ndim != 1:
        raise ValueError(f"{name} should be a 1d array with one label per row, but has shape {labels.shape}.")
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(labels)} labels.")
    return labels


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's index among them, or −1 if its label is missing."""
    if labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < MOST_LEVELS:
        occurs = np.zeros(int(labels.max()) + 1, bool)  # The usual case needs no hashing.
        occurs[labels] = True
        return np.flatnonzero(occurs).astype(labels.dtype), (occurs.cumsum(dtype=np.int32) - 1)[labels]
    starts = range(0, max(len(labels), 1), LABELS_AT_A_TIME)
    parts = [_factorised(labels[start : start + LABELS_AT_A_TIME]) for start in starts]
    ranks, found = pd.factorize(np.concatenate([found for _, found in parts]))
    order = sorted_order(found)
    classes = found[order]
    if labels.dtype != object:
        classes = classes.astype(labels.dtype)
    elif pd.api.types.infer_dtype(classes) in ("integer", "floating", "mixed-integer-float", "boolean"):
        classes = np.array(classes.tolist())
    ranks = np.split(np.argsort(order)[ranks], np.cumsum([len(found) for _, found in parts])[:-1])
    codes = np.empty(len(labels), np.int32)
    for start, rank, (own, _) in zip(starts, ranks, parts, strict=True):
        codes[start : start + len(own)] = np.append(rank, -1).astype(np.int32)[own]
    return classes, codes


def class_codes(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's index among a fit's classes, or −1 if it is missing or none of them."""
    codes, found = pd.factorize(labels)
    return np.append(match(as_objects(found), as_objects(classes)), -1)[codes]


def _factorised(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, found = pd.factorize(labels)
    return codes.astype(np.min_scalar_type(-len(found) - 1)), found


def join_classes(earlier: np.ndarray, new: np.ndarray) -> np.ndarray:
    if len(earlier) == 0 or len(new) == 0:
        return earlier if len(earlier) else new
    is_rounded = {earlier.dtype.kind, new.dtype.kind} == {"f"} and earlier.dtype != new.dtype
    if not differ_in_type(earlier.tolist(), new.tolist()) and not (is_rounded and (new % 1).any()):
        with suppress(TypeError):
            joined, _ = encode_labels(np.concatenate([earlier, new]))
            if all((places_among(side, joined) >= 0).all() for side in (earlier, new)):
                return joined
    raise ValueError(
        f"y held labels such as {earlier[0]!r}, but now holds {new[0]!r}. "
        "Give it the same type in every batch."
    )


def places_among(wanted: Iterable[Any], held: Iterable[Any]) -> np.ndarray:
    """The index of each of a few labels, levels or columns among others, or −1."""
    index = {key: place for place, key in enumerate(_keys(held))}
    return np.array([index.get(key, -1) for key in _keys(wanted)], int)


def _keys(values: Iterable[Any]) -> Iterable[Any]:
    # As Python objects, the same time would be a date in one unit and a number in another.
    return values.tolist() if isinstance(values, np.ndarray) and values.dtype.kind not in "mM" else values


def check_classes(classes: np.ndarray, n_rows: float, final: bool = True) -> None:
    """Unless it is `final`, refuse only what no further rows could mend."""
    if classes.dtype.kind == "c" or (classes.dtype.kind == "f" and not np.isfinite(classes).all()):
        blank = Wording("None or NaN", "an empty cell")
        raise ValueError(say("{y} holds an infinite or complex label. Use {} for a missing one.", blank))
    is_fractional = classes.dtype.kind == "f" and (classes != classes.round()).any()
    if is_fractional and len(classes) > min(MOST_FRACTIONAL_CLASSES, n_rows / 2 if final else np.inf):
        template = "Unknown label type: {y} holds {} continuous values, and a classifier needs classes."
        raise ValueError(say(template, len(classes)))
    refuse_identifiers(say("{y}"), len(classes), n_rows if final else None)
    if final and len(classes) < 2:
        none = Wording("no labels (all are None or NaN)", "no labels")
        found = f"only one class, {classes.tolist()[0]!r}" if len(classes) else none
        raise ValueError(
            say("{y} has {}, and a classifier needs at least two classes with some weight.", found)
        )


def is_categorical(y: Any) -> bool:
    """Then the user has said that its values are classes."""
    return isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)


def warn_of_fractions(classes: np.ndarray) -> None:
    """Labels from 0 to 1 look like shares. Others, such as the grades 1.5 and 2.5, are more likely meant."""
    numbers = classes.tolist() if classes.dtype.kind in "fO" else []
    could_be_shares = all(
        isinstance(one, int | float | Decimal | Fraction) and 0 <= one <= 1 for one in numbers
    )
    if could_be_shares and (fractions := [one for one in numbers if one % 1]):
        template = (
            "{y} holds fractions, such as {}, and each value becomes a class of its own. If they are shares "
            "of successes, give each row twice, as class 1 and class 0, weighted by its successes and "
            "failures. If they are classes, give them as text{}."
        )
        warn(AboutTheData(say(template, listing(fractions, most=2), Wording(" or a pandas category", ""))))


def sorted_order(values: Any) -> np.ndarray:
    try:
        return np.argsort(values)
    except TypeError:  # Mixed types have no order of their own.
        return np.argsort([f"{type(value).__name__} {value}" for value in values])


def refuse_identifiers(what: str, n_levels: int, n_rows: float | None) -> None:
    """With `n_rows` None, more rows may follow, and only the limit for any number of them applies."""
    limit = MOST_LEVELS if n_rows is None else int(min(MOST_LEVELS, max(FEW_LEVELS, 0.9 * n_rows)))
    if n_levels > limit:
        among, for_these = ("", "") if n_rows is None else (f" in {n_rows:,.0f} rows", " for this many rows")
        template = (
            "{} has {:,} different values{}, so it looks like an identifier or a measurement and not a "
            "category. The limit{} is {:,}. Leave it out, or group its values."
        )
        raise ValueError(say(template, what, n_levels, among, for_these, limit))


def read_weights(sample_weight: Any, n_rows: int, may_all_be_zero: bool = False) -> np.ndarray:
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    try:
        weight = np.array(np.asarray(sample_weight), float)
    except (TypeError, ValueError):
        raise ValueError("sample_weight must hold numbers.") from None
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise ValueError(f"X has {n_rows} rows, but sample_weight has shape {weight.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(weight) | (weight < 0))):
        template = "{sample_weight} must be finite and non-negative, but is {}{}."
        raise ValueError(say(template, weight[bad[0]], Row(int(bad[0]))))
    if not may_all_be_zero:
        refuse_no_weight(int(np.count_nonzero(weight)))
    return weight


def refuse_no_weight(n_rows_with_weight: int) -> None:
    if n_rows_with_weight == 0:
        raise ValueError(say("{sample_weight} is zero for every row, so there is nothing to fit."))
