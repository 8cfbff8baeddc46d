"""Drawing rows from a fitted generative model."""

from typing import Any

import numpy as np

from gencls.checks import check_count, listing, seed_from
from gencls.compute.memory import require_memory
from gencls.data.cells import FLAG
from gencls.data.labels import class_codes
from gencls.fitted.fit import EXACT_CHAINS, EXACT_DRAWS, Fitted
from gencls.fitted.model import Simulable
from gencls.result import Params, pool_chains

MOST_NUMBERS_DRAWN = 2**22


def sample(fitted: Fitted[Simulable], n: int, y: Any, random_state: Any) -> tuple[Any, np.ndarray]:
    check_count("n", n)
    model, schema, rng = fitted.model, fitted.schema, np.random.RandomState(seed_from(random_state))
    is_sparse = schema.container == "sparse"
    require_memory(
        n * (4 if is_sparse else 6 * schema.width), f"A sample of {n:,} rows", "Draw fewer at a time."
    )
    draws = _draws(fitted, n, rng)
    pi = model.class_probabilities(draws)
    overall = pi.mean(0) if fitted.class_prior is None else fitted.class_prior
    if y is None:
        codes = rng.choice(model.n_classes, n, p=overall / overall.sum())
    else:
        codes = _codes(y, n, fitted.classes)
    which = np.zeros(n, int)
    if len(pi) > 1:  # Given a label, a draw is likely in proportion to its own π for that label.
        for k in np.unique(codes):
            which[codes == k] = rng.choice(len(pi), (codes == k).sum(), p=pi[:, k] / pi[:, k].sum())
    X, discrete = model.simulate(draws, which, codes, schema, rng), model.discrete_features(schema)
    if schema.container == "array" and set(schema.kinds) == {FLAG} and discrete.all():
        X = X.astype(bool)
    return X if is_sparse else schema.decode(X, discrete), fitted.classes[codes]


def _draws(fitted: Fitted[Simulable], n: int, rng: np.random.RandomState) -> Params:
    """With one leading axis. A point estimate is a single draw, and a large exact posterior gives few."""
    result = fitted.result
    if result.is_point:
        return {name: value[None] for name, value in result.params.items()}
    room = MOST_NUMBERS_DRAWN // sum(value.size for value in result.params.values())
    if result.posterior is not None and room < EXACT_CHAINS * EXACT_DRAWS:
        return fitted.model.draw_exactly(result.posterior, max(1, min(n, room)), rng)
    return pool_chains(fitted.with_draws.draws or {})


def _codes(y: Any, n: int, classes: np.ndarray) -> np.ndarray:
    labels = np.fromiter([y] * n if np.ndim(y) == 0 else y, object)
    if len(labels) != n:
        raise ValueError(f"y must be one label, or one for each of the {n} rows, but has {len(labels)}.")
    codes = class_codes(labels, classes)
    if (codes < 0).any():
        unknown = listing(labels[codes < 0][:1])
        raise ValueError(f"y holds {unknown}, but the classes are {listing(classes, most=10)}.")
    return codes
