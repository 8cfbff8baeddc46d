"""The priors that a study can be asked for by name, and what to call the others."""

from typing import Any

from gencls import priors
from gencls.settings import Prior
from gencls.study.catalogue import setting_name
from gencls.study.options import one_of, one_or_many

DEFAULT_LAM = 0.5


def chosen_priors(given: Any, lam: Any) -> list[Any]:
    """Prior objects, with None for a model's default and `"gaussian"` expanded over `lam`."""
    chosen: list[Any] = []
    for prior in one_or_many("priors", given):
        if isinstance(prior, Prior):
            chosen.append(prior)
        elif (name := one_of("prior", prior, ("default", "gaussian", "conjugate"))) == "gaussian":
            strengths = one_or_many("lam", DEFAULT_LAM if lam is None else lam)
            chosen += [priors.Gaussian(strength, standardize=True) for strength in strengths]
        else:
            chosen.append(priors.Conjugate() if name == "conjugate" else None)
    return chosen


def prior_name(prior: Any) -> str:
    if isinstance(prior, priors.Gaussian):
        flags = ["raw"] * (not prior.standardize) + ["intercept"] * prior.penalize_intercept
        return f"Gaussian({', '.join([f'{prior.lam:g}', *flags])})"
    changed = [setting_name(name, value) for name, value in vars(prior).items() if value is not None]
    return type(prior).__name__ + (f"({', '.join(changed)})" if changed else "")
