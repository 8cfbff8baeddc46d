"""Options become priors, solvers and estimators. An option that would have no effect is refused."""

import dataclasses
import inspect
from typing import Any

import gencls
from gencls.cli import known
from gencls.cli.options import ESTIMATORS, choice, flag, given

DEFAULT_LAM = 0.5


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
