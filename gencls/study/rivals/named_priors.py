"""The priors that a study can be asked for by name, and what to call the others."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpyro.distributions as dist

from gencls import priors
from gencls.scalar_distributions import described
from gencls.settings import Prior
from gencls.study.options import one_of, one_or_many
from gencls.study.rivals.catalogue import setting_name

DEFAULT_LAM = 0.5
SWEPT: dict[str, Callable[..., Prior]] = {"gaussian": priors.Gaussian, "lasso": priors.Lasso}
"""The names that `lam` applies to."""
FIXED = {
    "default": None,
    "conjugate": priors.Conjugate(),
    "evidence": priors.Gaussian("evidence", standardize=True),
    "jeffreys": priors.Jeffreys(),
    "horseshoe": priors.Horseshoe(),
}


def usual_independent() -> priors.Independent:
    return priors.Independent(dist.Cauchy(0.0, 2.5))


def chosen_priors(given: Any, lam: Any) -> list[Any]:
    """Prior objects, with None for a model's default, and `"gaussian"` and `"lasso"` expanded over `lam`."""
    chosen: list[Any] = []
    for prior in one_or_many("priors", given):
        if isinstance(prior, Prior):
            chosen.append(prior)
        elif (name := one_of("prior", prior, (*FIXED, *SWEPT, "independent"))) in SWEPT:
            strengths = one_or_many("lam", DEFAULT_LAM if lam is None else lam)
            chosen += [SWEPT[name](strength, standardize=True) for strength in strengths]
        else:
            chosen.append(usual_independent() if name == "independent" else FIXED[name])
    return chosen


def prior_name(prior: Any) -> str:
    own = {name: value for name, value in vars(prior).items() if value is not None}
    for field in fields(prior) if is_dataclass(prior) else ():
        if own.get(field.name) == field.default:
            own.pop(field.name, None)
    units = {True: [], False: ["raw"], "numeric": ["numeric"]}[getattr(prior, "standardize", True)]
    own.pop("standardize", None)
    if isinstance(prior, priors.Gaussian):
        parts = [_short(prior.lam), *units, *["intercept"] * prior.penalize_intercept]
    else:
        first = [_short(own.pop(name)) for name in ("lam", "distribution") if name in own]
        parts = [*first, *(setting_name(name, value) for name, value in own.items()), *units]
    return type(prior).__name__ + (f"({', '.join(parts)})" if parts else "")


def _short(value: Any) -> str:
    if isinstance(value, dist.Distribution):
        return described(value)
    return value if isinstance(value, str) else f"{value:g}"
