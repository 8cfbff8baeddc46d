"""A generative model's prior, with every number filled in."""

from dataclasses import replace
from typing import TypeVar

from gencls.analytic.smoothing import best_concentration
from gencls.checks import listing
from gencls.families.coefficients import is_for_logistic_regression
from gencls.families.counting import OnSimplex
from gencls.families.family import Family
from gencls.families.survey import Surveyed
from gencls.hyperparameters import Dirichlet, Flat, Gamma, GenerativePrior, Penalty
from gencls.priors import Conjugate, Gaussian
from gencls.settings import Prior

T = TypeVar("T")


def filled_in(
    settings: Prior | None, found: list[Surveyed[Family]], is_labelled: bool, method: str
) -> GenerativePrior:
    if isinstance(settings, Conjugate):
        settings = _with_smoothing(settings, found, method)
        _check_conjugate(settings, found, method)
        blocks = tuple(one.family.default_prior(settings, one.statistics, is_labelled) for one in found)
        return GenerativePrior(Dirichlet(float(settings.class_concentration or 1)), blocks)
    if not isinstance(settings, Gaussian | None) or is_for_logistic_regression(settings):
        raise ValueError(f"{settings!r} is a prior for logistic regression, and not for a generative model.")
    if settings is not None and settings.penalize_intercept:
        raise ValueError(
            "penalize_intercept=True is for logistic regression; a generative model has no intercept."
        )
    pi = Penalty(float(settings.lam)) if settings and settings.lam else Flat(0.0)
    return GenerativePrior(pi, tuple(one.family.gaussian_prior(settings) for one in found))


def with_interior_mode(prior: GenerativePrior) -> GenerativePrior:
    """The prior times the Jacobian of its probabilities and rates, whose mode is never at zero."""

    def raised(part: T) -> T:
        return type(part)(part[0] + 1, *part[1:]) if isinstance(part, Dirichlet | Gamma) else part

    return GenerativePrior(raised(prior.pi), tuple(map(raised, prior.blocks)))


def _with_smoothing(settings: Conjugate, found: list[Surveyed[Family]], method: str) -> Conjugate:
    """The value found is often below 1, so a mode takes one more, and is then the posterior mean."""
    if not isinstance(settings.level_concentration, str):
        return settings
    counts = [one.statistics.counts for one in found if isinstance(one.family, OnSimplex)]
    return replace(settings, level_concentration=best_concentration(counts) + (method == "map"))


def _check_conjugate(settings: Conjugate, found: list[Surveyed[Family]], method: str) -> None:
    given = {name: value for name, value in vars(settings).items() if value is not None}
    used = {"class_concentration"}.union(*(one.family.conjugate_settings for one in found))
    if unused := [name for name in given if name not in used]:
        raise ValueError(f"The prior sets {listing(unused)}, but the model has no column of that family.")
    for name in "class_concentration", "level_concentration", "poisson_shape":
        if method == "map" and given.get(name, 1) < 1:
            raise ValueError(
                f"With {name} below 1 the posterior may have no mode. Raise it, or use method='bayes'."
            )
