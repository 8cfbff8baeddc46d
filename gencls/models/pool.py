"""The pool: each member's evidence for a class, beyond the class's share, counts by the member's weight."""

from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from gencls.models.program import rows


def pool(X: Any, y: Any, rate: Any, *, n_members: int) -> None:
    """A row of X holds the log class shares, and then each member's log probabilities."""
    weight = numpyro.sample("weight", dist.Exponential(rate).expand([n_members]).to_event(1))
    log_shares, *members = jnp.split(X, n_members + 1, 1)
    scores = log_shares + sum(w * (member - log_shares) for w, member in zip(weight, members, strict=True))

    with rows(X, y):
        numpyro.sample("y", dist.Categorical(logits=scores), obs=y)
