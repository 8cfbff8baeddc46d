"""NumPyro's distributions of one number, as names and numbers and back again."""

import inspect
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import constraints

from gencls.hyperparameters import Named


def check_scalar(what: str, given: Any) -> None:
    if not isinstance(given, dist.Distribution):
        raise ValueError(
            f"{what} must be a NumPyro distribution, such as dist.Normal(0, 2.5), but is {given!r}."
        )
    name = type(given).__name__
    if shape := given.shape():
        raise ValueError(
            f"{what} must be a distribution of one number, but this {name} has shape {shape}. "
            "To give columns different ones, name them in columns=."
        )
    if isinstance(given, dist.Delta | dist.ImproperUniform | dist.Unit) or given.support.is_discrete:
        raise ValueError(f"{what} must have a proper, continuous density, which {name} has not.")
    low, high = bounds(given)
    is_interval = np.isfinite([low, high]).any() or given.support == constraints.real
    if not (is_interval and low < high) or any(np.isnan(leaf).any() for leaf in jax.tree.leaves(given)):
        raise ValueError(f"{what} must be a distribution on an interval, which {described(given)} is not.")


def bounds(distribution: dist.Distribution) -> tuple[float, float]:
    support = distribution.support
    return float(getattr(support, "lower_bound", -np.inf)), float(getattr(support, "upper_bound", np.inf))


def named(distribution: dist.Distribution) -> Named | None:
    """None unless it is one of NumPyro's own, made of numbers and of others like it."""
    kind = type(distribution)
    if getattr(dist, kind.__name__, None) is not kind:
        return None
    arguments: dict[str, Any] = {}
    for name in inspect.signature(kind).parameters:
        if name == "validate_args":
            continue
        value = getattr(distribution, name, None)
        if isinstance(value, dist.Distribution) and (inner := named(value)):
            arguments[name] = inner
        elif isinstance(value, int | float | np.number | np.ndarray | jax.Array) and np.ndim(value) == 0:
            arguments[name] = float(value)
        else:
            return None
    return Named(kind.__name__, **arguments)


def portable(distribution: dist.Distribution) -> Named | dist.Distribution:
    """A pytree in float64, whatever JAX's precision was when the distribution was made."""
    return named(distribution) or jax.tree.map(lambda leaf: np.asarray(leaf, float), distribution)


def built(one: Named | dist.Distribution) -> dist.Distribution:
    """The name may come from a file, so nothing but a distribution is ever called."""
    if isinstance(one, dist.Distribution):
        return one
    kind = getattr(dist, one.name, None)
    if not (isinstance(kind, type) and issubclass(kind, dist.Distribution)):
        raise ValueError(f"NumPyro has no distribution called {one.name!r}.")
    arguments = one.arguments.items()
    return kind(**{name: built(value) if isinstance(value, Named) else value for name, value in arguments})


def described(one: Named | dist.Distribution) -> str:
    """In short, as `Normal(0, 2.5)`."""
    if not isinstance(found := one if isinstance(one, Named) else named(one), Named):
        return f"{type(one).__name__}(...)"
    values: Any = found.arguments.values()
    return f"{found.name}({', '.join(described(v) if isinstance(v, Named) else f'{v:g}' for v in values)})"
