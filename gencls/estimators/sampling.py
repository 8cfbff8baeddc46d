"""Drawing rows from a fitted generative model, by running its program forwards."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from gencls.checks import check_count, listing
from gencls.compute.memory import require_memory
from gencls.estimators.fitted import Fitted
from gencls.estimators.goal import seed_from
from gencls.inference.predictive import simulate
from gencls.result import Params, pool_chains


def sample(fitted: Fitted, n: int, y: Any, random_state: Any) -> tuple[Any, np.ndarray]:
    check_count("n", n)
    model: Any = fitted.model
    rng, draws = np.random.RandomState(seed_from(random_state)), draws_of(fitted)
    is_sparse = fitted.schema.container == "sparse"
    require_memory(
        0 if is_sparse else 4 * n * fitted.schema.width, f"A sample of {n:,} rows", "Draw fewer at a time."
    )
    pi = model.class_probabilities(draws)
    overall = pi.mean(0) if fitted.class_prior is None else fitted.class_prior
    codes = (
        rng.choice(model.n_classes, n, p=overall / overall.sum())
        if y is None
        else _codes(y, n, fitted.classes)
    )
    which = np.zeros(n, int)
    if len(pi) > 1:  # Given a label, a draw is likely in proportion to its own π for that label.
        for k in np.unique(codes):
            which[codes == k] = rng.choice(len(pi), (codes == k).sum(), p=pi[:, k] / pi[:, k].sum())
    chunks = map(model.restore, simulate(model.working_program(), draws, which, codes, rng.randint(2**31)))
    if is_sparse:
        return scipy.sparse.vstack([scipy.sparse.csr_array(chunk) for chunk in chunks], "csr")[
            :n
        ], fitted.classes[codes]
    return fitted.schema.decode(
        np.concatenate(list(chunks))[:n], model.discrete_features(fitted.schema)
    ), fitted.classes[codes]


def draws_of(fitted: Fitted) -> Params:
    """With one leading axis. A point estimate is a single draw."""
    draws = fitted.with_draws.draws
    return (
        {name: value[None] for name, value in fitted.result.params.items()}
        if draws is None
        else pool_chains(draws)
    )


def _codes(y: Any, n: int, classes: np.ndarray) -> np.ndarray:
    labels = [y] * n if np.ndim(y) == 0 else list(y)
    if len(labels) != n:
        raise ValueError(f"y must be one label, or one for each of the {n} rows, but has {len(labels)}.")
    codes = pd.Index(classes, object).get_indexer(pd.Index(labels, object))
    if (codes < 0).any():
        raise ValueError(
            f"y holds {labels[codes.argmin()]!r}, but the classes are {listing(classes, most=10)}."
        )
    return codes
