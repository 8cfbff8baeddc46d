"""Options become solvers and estimators. An option that would have no effect is refused."""

import dataclasses
from typing import Any

import gencls
from gencls.cli import known
from gencls.cli.options import ESTIMATORS, choice, flag, given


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


def mixture_settings(
    models: list[str], components: int | None, covariance_type: str | None
) -> dict[str, Any]:
    if "gmm" not in models:
        if components is not None or covariance_type is not None:
            raise ValueError("--components and --covariance-type are for --model gmm; omit them.")
        return {}
    if components is None:
        raise ValueError("--model gmm needs the number of components, as in --components 3.")
    shape = choice("--covariance-type", covariance_type or "full", known.covariance_types())
    return {"n_components": components, "covariance_type": shape}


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
