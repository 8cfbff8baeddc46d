"""The `class_prior` setting, as a probability for each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gencls.checks import listing
from gencls.data.labels import sorted_order
from gencls.data.matching import as_objects, match


def read_class_prior(given: Any, classes: np.ndarray) -> np.ndarray | None:
    if given is None:
        return None
    if isinstance(given, Mapping | pd.Series):
        given = _in_class_order(dict(given.items()), classes)
    values = np.asarray(given)
    if values.shape != classes.shape or values.dtype.kind not in "iuf":
        raise ValueError(
            f"class_prior must hold a probability for each of the classes {listing(classes)}, "
            f"but is {given!r}."
        )
    if not (values > 0).all() or not abs(values.sum() - 1) < 1e-6:
        raise ValueError(f"class_prior must be positive and sum to 1, but is {values.tolist()}.")
    return values.astype(float) / values.sum(dtype=float)


def _in_class_order(by_label: dict[Any, Any], classes: np.ndarray) -> list[Any]:
    labels, shares = list(by_label), list(by_label.values())
    places = match(as_objects(classes), labels)
    if sorted(places) == list(range(len(labels))):
        return [shares[place] for place in places]
    message = f"class_prior names {listing(labels)}, but the classes are {listing(classes)}."
    # Codes do not say who made them, or in which order, so the labels' order is offered and never assumed.
    if classes.tolist() == list(range(len(labels))):
        in_order = listing((shares[at] for at in sorted_order(np.fromiter(labels, object))), len(shares))
        message += (
            " scikit-learn's cross_val_predict and ensembles recode y as 0, 1, … in the labels' sorted "
            f"order. Inside them, give a list in that order: class_prior=[{in_order}]."
        )
    raise ValueError(message)
