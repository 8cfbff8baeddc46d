"""The library's own lists of what an option may name. Asking loads JAX, so `--help` must not."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gencls.fitting.routes.route import Route
    from gencls.settings import Prior, Solver


def routes() -> dict[str, Route[Solver]]:
    from gencls.fitting.routes.route import ROUTES

    return ROUTES


def samplers() -> list[str]:
    return [name for name, route in routes().items() if route.is_sampler]


def covariance_types() -> list[str]:
    from gencls.families import covariance

    return covariance.covariance_types()


def spelled_out(covariance_types: list[str]) -> list[str]:
    from gencls.families import covariance

    return covariance.spelled_out(covariance_types)


def coefficient_priors() -> dict[str, type[Prior]]:
    from gencls.families.coefficients import COEFFICIENT_PRIORS

    return {name: kind.settings_type for name, kind in COEFFICIENT_PRIORS.items()}


def priors() -> list[str]:
    usual = "default", "conjugate", "gaussian", "gaussian-raw", "evidence"
    return list(dict.fromkeys([*usual, *coefficient_priors()]))
