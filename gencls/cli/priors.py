"""Options become priors. An option that would have no effect is refused."""

import dataclasses
import inspect
import re
from collections.abc import Iterable
from typing import Annotated, Any

from typer import Option

from gencls.cli import known
from gencls.cli.options import choice, flag, given

DEFAULT_LAM = 0.5
STANDARDIZE = {"all": True, "numeric": "numeric", "none": False}


@dataclasses.dataclass(frozen=True)
class PriorSettings:
    """Each is the field of that name, in whichever prior has one."""

    standardize: Annotated[
        str | None,
        Option(metavar="WHICH", help="For a named prior: all columns (the default), numeric (lr), or none."),
    ] = None
    ridge: Annotated[float | None, Option(metavar="X", help="For lasso: a ridge beside it.")] = None
    effects: Annotated[
        float | None, Option(metavar="N", help="For horseshoe: how many columns should matter.")
    ] = None
    slab_scale: Annotated[
        float | None, Option(metavar="X", help="For horseshoe: a large effect's size. Default: 2.5.")
    ] = None
    slab_df: Annotated[
        float | None, Option(metavar="X", help="For horseshoe: the slab's degrees of freedom. Default: 4.")
    ] = None
    distribution: Annotated[
        list[str] | None,
        Option(
            metavar="DIST",
            help="For independent: NumPyro's, as in 'Cauchy(0,2.5)' (the default), or one column's, as in "
            "'dose=HalfNormal(1)'. May be repeated.",
        ),
    ] = None
    intercept: Annotated[
        str | None, Option(metavar="DIST", help="For independent: the intercept's. Default: flat.")
    ] = None


def make_prior(name: str | None, lam: float | None, own: PriorSettings | None = None) -> Any:
    """The prior, or None for the model's default. A λ alone asks for the Gaussian one."""
    name = name or ("default" if lam is None else "gaussian")
    return with_settings([(name, _usual(name, lam))], own or PriorSettings())[0]


def _usual(name: str, lam: float | None) -> Any:
    from gencls import priors
    from gencls.study.rivals.named_priors import FIXED, usual_independent

    if name in ("gaussian", "gaussian-raw"):
        return priors.Gaussian(DEFAULT_LAM if lam is None else lam, standardize=name == "gaussian")
    if lam is not None and not takes_lam(name):
        raise ValueError(
            f"--lam is the strength of the Gaussian prior or the lasso; omit it or --prior {name}."
        )
    if name in FIXED or name == "independent":
        return FIXED[name] if name in FIXED else usual_independent()
    kind = known.coefficient_priors()[name]
    # A prior's own default strength stands, if it has one.
    strength = getattr(kind, "lam", DEFAULT_LAM) if lam is None else lam
    return kind(**({"lam": strength} if takes_lam(name) else {}))


def with_settings(named: list[tuple[str, Any]], own: PriorSettings) -> list[Any]:
    """Each of these priors, with those of the settings that it has."""

    def has(name: str, prior: Any, option: str) -> bool:
        return dataclasses.is_dataclass(prior) and hasattr(prior, option) and name != "gaussian-raw"

    for option in given(own):
        if not any(has(*pair, option) for pair in named):
            asked = " or ".join(dict.fromkeys(name for name, _ in named)) or "default"
            raise ValueError(
                f"{flag(option)} is not a setting of the prior {asked}; omit it, or change --prior."
            )
    made = []
    for name, prior in named:
        for option, value in given(own).items():
            if has(name, prior, option):
                prior = dataclasses.replace(prior, **_fields(option, value))
        made.append(prior)
    return made


def _fields(option: str, value: Any) -> dict[str, Any]:
    if option == "standardize":
        return {option: STANDARDIZE[choice(flag(option), value, list(STANDARDIZE))]}
    if option == "distribution":
        return _distributions(value)
    return {option: _distribution(flag(option), value) if option == "intercept" else value}


def _distributions(texts: Iterable[str]) -> dict[str, Any]:
    by_column: dict[str, Any] = {}
    for text in texts:
        # A column's name may hold "=" and brackets, and a distribution's arguments may hold "=".
        column = text[: max(text.rfind("("), 0)].rpartition("=")[0]
        if column.strip() in by_column:
            raise ValueError(
                f"--distribution is given twice for {column or 'the columns that are not named'}."
            )
        by_column[column.strip()] = _distribution("--distribution", text[len(column) + bool(column) :])
    rest = {"distribution": by_column.pop("")} if "" in by_column else {}
    return rest | {"columns": by_column or None}


def _distribution(option: str, text: str) -> Any:
    """A name and numbers are read from the text. Nothing in it is run."""
    import numpyro.distributions as dist

    found = re.fullmatch(r"\s*([A-Z]\w*)\((.*)\)\s*", text)
    if not found or not hasattr(dist, found[1]):
        raise ValueError(
            f"{option} takes one of NumPyro's distributions, as in 'Normal(0,2.5)', not {text!r}."
        )
    arguments = [part.rpartition("=") for part in found[2].split(",") if part.strip()]
    try:
        return getattr(dist, found[1])(
            *(float(number) for name, _, number in arguments if not name),
            **{name.strip(): float(number) for name, _, number in arguments if name},
        )
    except (TypeError, ValueError, AssertionError, AttributeError) as error:
        raise ValueError(f"{option} cannot be {text!r}: {str(error).rstrip('.')}.") from None


def takes_lam(prior: str) -> bool:
    kind = known.coefficient_priors().get(prior.removesuffix("-raw"))
    return kind is not None and "lam" in inspect.signature(kind).parameters


def study_priors(names: list[str], strengths: list[float], own: PriorSettings) -> dict[str, Any]:
    """The arguments for `compare`."""
    if not names and not given(own):
        return {"lam": strengths or None}
    if names and strengths and not any(map(takes_lam, names)):
        raise ValueError("--lam is a prior's strength; add gaussian to --prior, or lasso, or omit it.")
    swept: list[Any] = strengths or [None]
    named = [(name, _usual(name, lam)) for name in names for lam in (swept if takes_lam(name) else [None])]
    return {"priors": [prior or "default" for prior in with_settings(named, own)]}


def refuse_prior_without_use(methods: list[str], *options: object) -> None:
    if methods == ["mle"] and any(option is not None for option in options):
        raise ValueError("--prior and --lam have no effect on the MLE; add --method map or --method bayes.")
