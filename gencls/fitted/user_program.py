"""The user's own NumPyro program, traced once to check its sites and to tell it from any other."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from numbers import Real

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.extend.core import ClosedJaxpr
from jax.tree_util import register_static
from numpyro.distributions.transforms import biject_to

from gencls.compute.precision import in_float64
from gencls.inference import reading
from gencls.inference.reading import ContractError, Site

CONTRACT = "A program is program(X, y), and observes the site 'y' inside numpyro.plate('rows', len(X))."
ODD_ROW_COUNTS = 37, 41  # No other axis is likely to have these lengths, and surely not both.


class FailedProgramError(ContractError, TypeError):
    """JAX raises either of those for shapes that do not go together, so either catches this."""


@register_static
@dataclass(frozen=True)
class UserProgram:
    """Equal to another if it computes the same thing, so that an edited global cannot reuse stale code.

    Attributes:
        observed: Its sites in the plate `rows` that observe something other than the label.
        stray: Those outside it that observe a value for each row.
        discrete: Those of `observed` that take whole numbers only.
        deterministic: Its `numpyro.deterministic` sites.
    """

    function: Callable[..., object] = field(compare=False)
    fingerprint: str
    observed: tuple[str, ...]
    stray: tuple[str, ...]
    discrete: tuple[str, ...] = ()
    deterministic: tuple[str, ...] = ()

    def __call__(self, X: jax.Array | None, y: jax.Array) -> object:
        return self.function(X, y)


@in_float64
def identify(function: Callable[..., object], n_columns: int) -> UserProgram:
    """Trace the program's whole density, and hash the computation along with its constants."""
    (traced, sites, shapes), (_, _, other_shapes) = (_trace(function, n, n_columns) for n in ODD_ROW_COUNTS)
    by_row = {name: np.flatnonzero(np.not_equal(shape, other_shapes[name])) for name, shape in shapes.items()}
    observed: list[str] = []
    stray: list[str] = []
    for name, site in reading.of_type("sample", sites).items():
        axis, is_data = reading.row_axis(site), site["is_observed"] and not isinstance(site["fn"], dist.Unit)
        if axis is not None and by_row[name].tolist() != [len(shapes[name]) + axis]:
            shape = ", ".join(
                "n" if at in by_row[name] else str(size) for at, size in enumerate(shapes[name])
            )
            raise ContractError(
                f"The site {name!r} does not have one value for each row of X: for n rows its log "
                f"probability has shape ({shape}). Parameters of shape (n, 1) broadcast against values of "
                "shape (n,), so drop such an axis; and a site for several columns needs .to_event(1)."
            )
        if is_data and name != "y" and len(by_row[name]):
            (stray if axis is None else observed).append(name)
    digest = hashlib.sha256(f"{list(sites)} {traced.jaxpr}".encode())
    for constant in traced.consts:
        digest.update(np.asarray(constant).tobytes())
    discrete = tuple(name for name in observed if _is_discrete(sites[name]["fn"]))
    deterministic = tuple(reading.of_type("deterministic", sites))
    return UserProgram(function, digest.hexdigest(), tuple(observed), tuple(stray), discrete, deterministic)


def _is_discrete(distribution: dist.Distribution) -> bool:
    """A user's own distribution need not state its support."""
    return getattr(getattr(distribution, "support", None), "is_discrete", False) is True


def _trace(
    function: Callable[..., object], n_rows: int, n_columns: int
) -> tuple[ClosedJaxpr, dict[str, Site], dict[str, tuple[int, ...]]]:
    """Its density, its sites, and the shape of each one's log probability."""
    sites: dict[str, Site] = {}
    shapes: dict[str, tuple[int, ...]] = {}

    def density(X: jax.Array, y: jax.Array, noise: jax.Array) -> list[jax.Array]:
        offsets = count(1)  # Were two sites one variable, swapping them would leave the trace as it was.

        def fill(shape: tuple[int, ...]) -> jax.Array:
            return jnp.full(shape, noise + next(offsets))

        sites.update(reading.all_sites(function, X, y, partial(some_value, fill=fill)))
        _check_sites(sampled := reading.of_type("sample", sites))
        terms = [reading.log_prob(site) for site in sampled.values()]
        shapes.update(zip(sampled, map(jnp.shape, terms), strict=True))
        return terms + list(deterministic_values(sites).values())

    try:
        traced = jax.make_jaxpr(density)(np.ones((n_rows, n_columns)), np.zeros(n_rows, np.int32), 0.0)
    except jax.errors.JAXTypeError as error:
        raise ContractError(
            "The program needs the values in X or y while it is compiled, as int(y.max()) or a NumPy "
            "function does. Use jax.numpy, and fix the number of classes outside the program."
        ) from error
    except ContractError:
        raise
    except (AssertionError, IndexError, TypeError, ValueError) as error:
        raise FailedProgramError(
            f"The program fails on a trial X of shape ({n_rows}, {n_columns}) and y of shape ({n_rows},). "
            f"It must take any number of rows, and the data has {n_columns} numeric column(s), with text "
            f"dummy-coded. {type(error).__name__}: {error}"
        ) from error
    return traced, sites, shapes


def deterministic_values(sites: dict[str, Site]) -> dict[str, jax.Array]:
    """Those that are arrays or numbers. A site may hold anything."""
    values = {name: site["value"] for name, site in reading.of_type("deterministic", sites).items()}
    return {
        name: jnp.asarray(v) for name, v in values.items() if isinstance(v, jax.Array | np.ndarray | Real)
    }


def some_value(site: Site, fill: Callable[[tuple[int, ...]], jax.Array]) -> jax.Array:
    """A value in the site's support, from unconstrained numbers of a given shape."""
    if site["fn"].support.is_discrete:
        raise ContractError(
            f"The program's parameter {site['name']!r} is discrete. Sum it out, with logsumexp."
        )
    transform = biject_to(site["fn"].support)
    return transform(fill(transform.inverse_shape(site["fn"].shape(site["kwargs"]["sample_shape"]))))


def _check_sites(sites: dict[str, Site]) -> None:
    if "y" not in sites or not sites["y"]["is_observed"] or reading.row_axis(sites["y"]) is None:
        raise ContractError(f"The program does not observe 'y' in a plate named 'rows'. {CONTRACT}")
    if not any(map(reading.is_parameter, sites.values())):
        raise ContractError(
            "The program has no parameter to fit. Draw each with numpyro.sample, outside the plate 'rows'."
        )
    for name, site in sites.items():
        if name == "x" and reading.row_axis(site) is None:
            raise ContractError(
                "The program observes 'x' outside the plate 'rows', where it would count as prior. "
                f"{CONTRACT}"
            )
