"""Options become solvers and estimators. An option that would have no effect is refused."""

import dataclasses
import math
from contextlib import suppress
from typing import Any

import gencls
from gencls.cli import known
from gencls.cli.options import ESTIMATORS, choice, choices, flag, given

OWNERS = {
    "components": ("gmm", "mda"),
    "n_init": ("gmm", "mda"),
    "covariance_type": ("gmm", "mda", "qda"),
    "df": ("lda", "qda"),
    "shared_variance": ("gnb",),
    "family": ("nb",),
    "generative_weight": ("lda", "qda", "gnb", "nb", "mda"),
    "members": ("pool",),
}
"""The models that each option is for."""


def use_compile_cache() -> None:
    from gencls.compute.cache import enable_compile_cache

    enable_compile_cache()


def load_model(file: str) -> tuple[Any, list[Any]]:
    """A saved model, and its classes or components."""
    use_compile_cache()
    model = gencls.load(file)
    is_mixture = isinstance(model, gencls.GaussianMixture)
    return model, list(range(model.n_components) if is_mixture else model.classes_)


def make_estimator(model: str, **settings: Any) -> Any:
    return getattr(gencls, ESTIMATORS[model])(**settings)


def model_settings(
    models: list[str],
    components: int | None,
    covariance_type: str | None,
    df: str | None,
    generative_weight: float | None,
) -> dict[str, dict[str, Any]]:
    """For each model, the arguments that these options give it."""
    refuse_without_owner(models, components=components, covariance_type=covariance_type, df=df)
    if models:  # The default ones can take it.
        refuse_without_owner(models, generative_weight=generative_weight is not None)
    if "gmm" in models and components is None:
        raise ValueError("--model gmm needs the number of components, as in --components 3.")
    found = {
        ("components", "n_components"): components,
        ("covariance_type",) * 2: covariance_type
        and choice("--covariance-type", covariance_type, known.covariance_types()),
        ("df",) * 2: df and read_df(df),
        ("generative_weight",) * 2: generative_weight,
    }
    return {
        model: {
            name: value
            for (option, name), value in found.items()
            if value not in (None, "") and model in OWNERS[option]
        }
        for model in ESTIMATORS
    }


def refuse_without_owner(models: list[str], **options: object) -> None:
    for option, value in options.items():
        if value and not set(models) & set(OWNERS[option]):
            raise ValueError(f"{flag(option)} is for --model {' or '.join(OWNERS[option])}; omit it.")


def read_members(members: list[str] | None) -> list[str] | None:
    from gencls.estimators.pool_members import USUAL

    return choices("--members", members, list(USUAL)) or None


def read_df(text: str) -> float | str | None:
    if (word := text.strip().lower()) in ("auto", "none"):
        return "auto" if word == "auto" else None
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ValueError(f"--df takes a positive number, auto or none, not {text!r}.")


def make_solver(name: str, *groups: Any) -> Any:
    """The solver `name`, with the settings that the user gave in these groups of options."""
    options = {option: value for group in groups for option, value in given(group).items()}
    if not options:
        return name
    if name == "auto":
        raise ValueError(f"{flag(next(iter(options)))} is a solver's setting; name the --solver too.")
    solver: Any = known.routes()[name].settings
    for option, value in options.items():
        field = "max_iter" if option == "steps" and hasattr(solver, "max_iter") else option
        if not hasattr(solver, field):
            raise ValueError(f"{flag(option)} is not a setting of the solver {name}; omit it.")
        solver = dataclasses.replace(solver, **{field: value})
    return solver
