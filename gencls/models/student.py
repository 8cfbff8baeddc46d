"""Student-t classes: a story of normal classes, in which each row's covariance is divided by a gamma weight.

The weight is summed out. Its shape and rate are both df/2, so the fewer degrees of freedom, the wilder a row.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import gammaln
from numpyro.distributions import constraints
from numpyro.distributions.transforms import AffineTransform, Transform
from numpyro.primitives import Messenger

from gencls.hyperparameters import Flat, GenerativePrior
from gencls.models.distributions import ByClass, Compound, log_density_by_class
from gencls.models.priors import Penalised
from gencls.tails import DF_RATE, DF_SHAPE, FEWEST_DF, MOST_DF, Tails


def student(
    X: Any,
    y: Any,
    prior: GenerativePrior,
    *,
    n_classes: int,
    tails: Tails,
    story: Callable[..., None],
    **more: Any,
) -> None:
    df: Any = tails.df
    if df is None:
        df = numpyro.sample("df", _degrees_of_freedom(prior).expand(tails.shapes(n_classes)["df"]).to_event())
    with heavy_tails(df):
        story(X, y, prior, n_classes=n_classes, **more)


def _degrees_of_freedom(prior: GenerativePrior) -> dist.Distribution:
    if isinstance(prior.pi, Flat):
        return Penalised(constraints.interval(FEWEST_DF, MOST_DF), jnp.array(10.0), 0.0)
    moved = AffineTransform(FEWEST_DF, 1.0, domain=constraints.positive)
    return dist.TransformedDistribution(dist.Gamma(DF_SHAPE, DF_RATE), moved)


class heavy_tails(Messenger):
    """Turn the normal classes of the site `x` into Student-t ones."""

    def __init__(self, df: Any) -> None:
        self.df = df
        super().__init__()

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "sample" and msg["name"] == "x":
            msg["fn"] = ByClass(StudentT(msg["fn"].classes, self.df), msg["fn"].y)


class StudentT(Compound):
    """The t with the centre and the scale matrix of a `normal`. Its marginals are t with the same `df`."""

    pytree_data_fields = ("normal", "df")

    def __init__(self, normal: dist.Distribution, df: Any) -> None:
        self.normal, self.df = normal, df
        super().__init__(normal.batch_shape, normal.event_shape, validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        for_row, for_weight = jax.random.split(key)
        weight = jax.random.gamma(for_weight, self.df / 2, sample_shape + self.batch_shape) / (self.df / 2)
        offset = self.normal.sample(for_row, sample_shape) - self.normal.mean
        return self.normal.mean + offset / jnp.sqrt(weight)[..., None]

    def by_class(self, X: Any, skip_missing: bool) -> Any:
        X, df = jnp.asarray(X), self.df
        holes = 0 * X if skip_missing else jnp.zeros((1, X.shape[-1]))
        # The normal's height at its centre holds the determinant, and its fall from there the distance.
        peak = log_density_by_class(self._at_origin(), holes, skip_missing)
        squared = 2 * (peak - log_density_by_class(self.normal, X, skip_missing))
        half = (~jnp.isnan(holes)).sum(-1, keepdims=True) / 2
        exact = gammaln(df / 2 + half) - gammaln(df / 2) - half * jnp.log(df / 2)
        constant = jnp.where(df > 1e8, half * (half - 1) / df, exact)  # The log gammas would cancel to noise.
        return peak + constant - (df / 2 + half) * jnp.log1p(squared / df)

    def _at_origin(self) -> dist.Distribution:
        origin = jnp.zeros(self.shape())
        if isinstance(self.normal, dist.Independent):
            return dist.Normal(origin, self.normal.base_dist.scale).to_event(1)
        return type(self.normal)(origin, self.normal.covariance_matrix)


class FoldedDegrees(Transform):
    """u ↦ df, where 1/df swings between its bounds as a squared sine. It is for optimisers only.

    An estimate on a bound, as on normal data, is then an ordinary peak, and not one at infinity.
    """

    domain, codomain = constraints.real, constraints.interval(FEWEST_DF, MOST_DF)
    START, RANGE = 0.3, 1 / FEWEST_DF - 1 / MOST_DF

    def __call__(self, u: Any) -> Any:
        return 1 / (1 / MOST_DF + self.RANGE * jnp.sin(self.START + u / 4) ** 2)

    def _inverse(self, df: Any) -> Any:
        return 4 * (jnp.arcsin(jnp.sqrt(jnp.clip((1 / df - 1 / MOST_DF) / self.RANGE, 0, 1))) - self.START)

    def log_abs_det_jacobian(self, u: Any, value: Any, intermediates: Any = None) -> Any:
        return 0.0  # No optimiser reads it.

    def tree_flatten(self) -> tuple[Any, Any]:
        return (), ((), {})
