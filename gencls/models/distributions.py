"""Distributions of a row's features."""

from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import multigammaln
from numpyro.distributions import constraints

from gencls import linalg
from gencls.models.counts import Flags
from gencls.sparse import log_multinomial_coefficient, missing_as_zero

MOST_MARGINAL_CELLS = 2**20  # In the covariances of the rows that are marginalised at once.


class Compound(dist.Distribution):
    """Classes that are built from others, whose densities they combine."""

    support = constraints.real_vector

    def by_class(self, X: Any, skip_missing: bool) -> Any:
        raise NotImplementedError


class ByClass(dist.Distribution):
    """Row i follows `classes[y[i]]`, where `classes` has one batch entry per class.

    It equals indexing the parameters by y, but factorises each covariance once and not once per row.
    """

    support = constraints.real_vector
    pytree_data_fields = ("classes", "y")

    def __init__(self, classes: dist.Distribution, y: Any) -> None:
        self.classes, self.y = classes, jnp.asarray(y)
        super().__init__(jnp.shape(y), classes.event_shape, validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        by_class = self.classes.sample(key, sample_shape + self.batch_shape)
        chosen = jnp.broadcast_to(self.y, by_class.shape[:-2])[..., None, None]
        return jnp.take_along_axis(by_class, chosen, -2)[..., 0, :]

    def log_prob(self, value: Any) -> Any:
        return of_own_class(log_density_by_class(self.classes, value), self.y)


class SideBySide(dist.Distribution):
    """Independent blocks of columns, joined into one row."""

    support = constraints.real_vector
    pytree_data_fields = ("blocks",)

    def __init__(self, blocks: list[dist.Distribution]) -> None:
        self.blocks = blocks
        width = sum(block.event_shape[0] for block in blocks)
        super().__init__(blocks[0].batch_shape, (width,), validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        keys = jax.random.split(key, len(self.blocks))
        parts = [block.sample(key, sample_shape) for block, key in zip(self.blocks, keys, strict=True)]
        return jnp.concatenate([part.astype(float) for part in parts], -1)

    def split(self, X: Any) -> list[tuple[dist.Distribution, Any]]:
        ends = list(accumulate(block.event_shape[0] for block in self.blocks))
        parts = jnp.split(X, ends[:-1], -1) if len(ends) > 1 else [X]  # A sparse X is one block.
        return list(zip(self.blocks, parts, strict=True))


class Counts(dist.Distribution):
    """A multinomial given each row's own total. Rows that it draws have `total` counts."""

    support = constraints.real_vector
    pytree_data_fields = ("probs",)
    pytree_aux_fields = ("total",)

    def __init__(self, probs: Any, total: int) -> None:
        self.probs, self.total = probs, total
        super().__init__(probs.shape[:-1], probs.shape[-1:], validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        return jax.random.multinomial(key, self.total, self.probs, shape=self.shape(sample_shape))


class MultivariateNormal(dist.Distribution):
    """As NumPyro's, but factorised by `gencls.linalg`, which cannot hang and has a cheaper gradient."""

    support = constraints.real_vector
    pytree_data_fields = ("loc", "covariance_matrix")

    def __init__(self, loc: Any, covariance_matrix: Any) -> None:
        self.loc, self.covariance_matrix = jnp.asarray(loc), jnp.asarray(covariance_matrix)
        batch_shape = jnp.broadcast_shapes(self.loc.shape[:-1], self.covariance_matrix.shape[:-2])
        super().__init__(batch_shape, self.covariance_matrix.shape[-1:], validate_args=False)

    @property
    def mean(self) -> Any:
        return self.loc

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        noise = jax.random.normal(key, self.shape(sample_shape))
        return self.loc + jnp.einsum("...ij,...j->...i", linalg.cholesky(self.covariance_matrix), noise)

    def log_prob(self, value: Any) -> Any:
        W = linalg.whitener(self.covariance_matrix)
        white = jnp.einsum("...ij,...j->...i", W, value - self.loc)
        return -((white**2).sum(-1) + linalg.log_det_from(W) + W.shape[-1] * jnp.log(2 * jnp.pi)) / 2


class InverseWishart(dist.InverseWishart):
    """NumPyro's, with its density factorised in the same way."""

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        nu, root, d = self.concentration, self.scale_tril, value.shape[-1]
        log_normaliser = multigammaln(nu / 2, d) - nu * jnp.log(jnp.diagonal(root, 0, -2, -1) / 2**0.5).sum(
            -1
        )
        return -linalg.normal_misfit(nu + d + 1, value, root @ root.mT) / 2 - log_normaliser


class SmoothBernoulli(dist.BernoulliLogits):
    """NumPyro's own has a wrong gradient at a logit of exactly 0, which is where every fit starts."""

    def log_prob(self, value: Any) -> Any:
        return jax.nn.log_sigmoid(jnp.where(value == 1, self.logits, -self.logits))


class ClassFirstCategorical(dist.CategoricalLogits):
    """NumPyro's own sums over a short last axis, which does not vectorise, and scatters its gradient."""

    def log_prob(self, value: Any) -> Any:
        shape = jnp.broadcast_shapes(jnp.shape(value), self.batch_shape)
        logits = jnp.moveaxis(jnp.broadcast_to(self.logits, (*shape, self.logits.shape[-1])), -1, 0)
        is_own = value == jnp.arange(len(logits)).reshape(-1, *[1] * len(shape))
        return jnp.where(is_own, logits, 0.0).sum(0) - jax.nn.logsumexp(logits, 0)


def of_own_class(by_class: Any, y: Any) -> Any:
    return jnp.where(y[..., None] == jnp.arange(by_class.shape[-1]), by_class, 0.0).sum(-1)


def log_density_by_class(classes: dist.Distribution, X: Any, skip_missing: bool = False) -> Any:
    """log p(x | y = k), shape (n, K); with `skip_missing`, the marginal of the cells that are not NaN."""
    if isinstance(classes, Compound):
        return classes.by_class(X, skip_missing)
    if isinstance(classes, SideBySide):
        return sum(log_density_by_class(block, part, skip_missing) for block, part in classes.split(X))
    if isinstance(classes, Flags):
        return classes.log_prob_by_class(X)
    if isinstance(classes, Counts):
        X = missing_as_zero(X)
        log_probs = jnp.log(jnp.maximum(classes.probs, jnp.finfo(classes.probs.dtype).tiny))
        return X @ log_probs.T + log_multinomial_coefficient(X)[:, None]
    X = jnp.asarray(X)[..., None, :]
    if isinstance(classes, dist.Independent):
        seen = ~jnp.isnan(X)
        # Fill before masking: a masked NaN would still poison the gradient.
        if isinstance(classes.base_dist, dist.CategoricalProbs):
            cells = jnp.where(seen, X, 0.0).astype(int)
        else:
            cells = jnp.where(seen, X, classes.base_dist.support.feasible_like(jnp.zeros(())))
        return jnp.where(seen, classes.base_dist.log_prob(cells), 0.0).sum(-1)
    return _marginal_in_groups(classes, X) if skip_missing else classes.log_prob(X)


def _marginal_in_groups(normal: MultivariateNormal, X: Any) -> Any:
    """Each row has covariances of its own, so derivatives work them out again rather than keep them."""
    most_rows = max(1, MOST_MARGINAL_CELLS // normal.covariance_matrix.size)
    rows = X.reshape(-1, *X.shape[-2:])
    if len(rows) <= most_rows:
        return _marginal_normal(normal, X)
    n_groups = -(-len(rows) // most_rows)
    groups = jnp.pad(rows, ((0, -len(rows) % n_groups), (0, 0), (0, 0))).reshape(n_groups, -1, *X.shape[-2:])
    # A gradient uses up one checkpoint, and a Hessian another.
    of_group = jax.checkpoint(jax.checkpoint(lambda group: _marginal_normal(normal, group)))
    by_class = jax.lax.map(of_group, groups)
    return by_class.reshape(-1, by_class.shape[-1])[: len(rows)].reshape(*X.shape[:-2], -1)


def _marginal_normal(normal: MultivariateNormal, X: Any) -> Any:
    """Swap each missing cell for an independent standard normal at its mode, then take those out."""
    seen = ~jnp.isnan(X)
    residual = jnp.where(seen, jnp.where(seen, X, 0.0) - normal.loc, 0.0)
    both_seen = seen[..., :, None] & seen[..., None, :]
    covariance = jnp.where(both_seen, normal.covariance_matrix, jnp.eye(X.shape[-1]))
    padded = MultivariateNormal(0.0, covariance).log_prob(residual)
    return padded + (~seen).sum(-1) * jnp.log(2 * jnp.pi) / 2
