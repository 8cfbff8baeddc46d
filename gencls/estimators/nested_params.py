"""scikit-learn's `prior__lam` and `solver__tol`, for settings that are frozen and may be shared."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from gencls.checks import listing
from gencls.fitting.routes.route import ROUTES
from gencls.priors import Gaussian
from gencls.settings import Prior

USUAL_GAUSSIAN = Gaussian(0.5, standardize=True)


def fold_nested(
    params: Mapping[str, Any],
    current: Mapping[str, Any],
    default_prior: Prior | None,
) -> dict[str, Any]:
    """`params`, with the fields given for the prior or the solver folded into a new one."""
    folded = dict(params)
    for name in "prior", "solver":
        keys = [key for key in params if key.startswith(f"{name}__")]
        if not (changes := {key.removeprefix(f"{name}__"): folded.pop(key) for key in keys}):
            continue
        settings = params.get(name, current.get(name))
        if name == "prior" and settings is None:
            settings = USUAL_GAUSSIAN if changes.keys() & vars(USUAL_GAUSSIAN) else default_prior
        elif name == "solver" and isinstance(settings, str) and settings in ROUTES:
            settings = ROUTES[settings].settings
        folded[name] = _changed(name, settings, changes)
    return folded


def _changed(name: str, settings: object, changes: dict[str, Any]) -> object:
    if not is_dataclass(settings) or isinstance(settings, type):
        raise ValueError(
            f"{name}__{next(iter(changes))} cannot be set while {name} is {settings!r}. "
            f"Choose a {name} too, from gencls.{name}s."
        )
    known = [field.name for field in fields(settings)]
    if unknown := [key for key in changes if key not in known]:
        raise ValueError(
            f"Invalid parameter '{name}__{unknown[0]}': the {name} is {type(settings).__name__}, "
            f"which has {listing(known, most=10) or 'no settings'}."
        )
    return replace(settings, **changes)
