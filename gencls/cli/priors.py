"""Options become priors. An option that would have no effect is refused."""

import inspect
from typing import Any

from gencls.cli import known

DEFAULT_LAM = 0.5


def make_prior(name: str | None, lam: float | None) -> Any:
    """The prior, or None for the model's default. A λ alone asks for the Gaussian one."""
    from gencls import priors

    name = name or ("default" if lam is None else "gaussian")
    if name in ("gaussian", "gaussian-raw"):
        return priors.Gaussian(DEFAULT_LAM if lam is None else lam, standardize=name == "gaussian")
    if lam is not None and not takes_lam(name):
        raise ValueError(f"--lam is the strength of the Gaussian prior; omit it or --prior {name}.")
    if kind := known.coefficient_priors().get(name):
        # A prior's own default strength stands, if it has one.
        strength = getattr(kind, "lam", DEFAULT_LAM) if lam is None else lam
        return kind(**({"lam": strength} if takes_lam(name) else {}))
    return priors.Conjugate() if name == "conjugate" else None


def takes_lam(prior: str) -> bool:
    kind = known.coefficient_priors().get(prior.removesuffix("-raw"))
    return kind is not None and "lam" in inspect.signature(kind).parameters


def refuse_prior_without_use(methods: list[str], *options: object) -> None:
    if methods == ["mle"] and any(option is not None for option in options):
        raise ValueError("--prior and --lam have no effect on the MLE; add --method map or --method bayes.")
