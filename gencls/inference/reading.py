"""Running a program under NumPyro's handlers, and splitting its sites into prior and likelihood.

The likelihood is the observed sites inside the plate `rows`. Everything else is prior.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax.numpy as jnp
import numpyro
from numpyro import handlers

from gencls.result import Params

Site = dict[str, Any]
Program = Callable[..., Any]
_handler_stack = threading.RLock()


class ContractError(ValueError):
    """The program is not one that gencls can read."""


@contextmanager
def exclusive_tracing() -> Iterator[None]:
    """NumPyro keeps one handler stack for all threads. Compiled code runs outside this lock."""
    with _handler_stack, numpyro.validation_enabled(False):
        yield


def run(
    program: Program, X: Any, y: Any, value_of: Callable[[Site], Any], key: Any = None
) -> dict[str, Site]:
    """The sample sites of one run, with each parameter set to `value_of(site)`."""
    return of_type("sample", all_sites(program, X, y, value_of, key))


def of_type(kind: str, sites: dict[str, Site]) -> dict[str, Site]:
    return {name: site for name, site in sites.items() if site["type"] == kind}


def all_sites(
    program: Program, X: Any, y: Any, value_of: Callable[[Site], Any], key: Any = None
) -> dict[str, Site]:
    def substitute(site: Site) -> Any:
        if site["type"] == "param":
            raise ContractError(
                f"The program declares {site['name']!r} with numpyro.param. "
                "Give it a prior with numpyro.sample, so that every method can read it."
            )
        return value_of(site) if site["type"] == "sample" and is_parameter(site) else None

    with exclusive_tracing():
        model = handlers.substitute(program, substitute_fn=substitute)
        model = model if key is None else handlers.seed(model, key)
        with handlers.block():  # Hidden from any program that is running this one.
            return handlers.trace(model).get_trace(X, y)


def run_at(program: Program, X: Any, y: Any, params: Params, key: Any = None) -> dict[str, Site]:
    return run(program, X, y, lambda site: params[site["name"]], key)


def row_axis(site: Site) -> int | None:
    return next((frame.dim for frame in site["cond_indep_stack"] if frame.name == "rows"), None)


def is_parameter(site: Site) -> bool:
    return not site["is_observed"] and row_axis(site) is None


def log_prob(site: Site) -> Any:
    with exclusive_tracing():
        value = site["fn"].log_prob(site["value"])
    return value if site["scale"] is None else site["scale"] * value


def log_prior(sites: dict[str, Site]) -> Any:
    return sum(jnp.sum(log_prob(site)) for site in sites.values() if row_axis(site) is None)


def row_log_likelihood(sites: dict[str, Site]) -> Any:
    """One number for each row."""
    total: Any = 0.0
    for site in sites.values():
        if (axis := row_axis(site)) is not None:
            by_row = jnp.moveaxis(log_prob(site), axis, 0)
            total += by_row.reshape(len(by_row), -1).sum(1)
    return total
