"""A table with a column for each family of skewed, overdispersed or heavy-tailed values."""

import numpy as np
import pandas as pd

FAMILIES = {"income": "lognormal", "wait": "gamma", "claims": "negative_binomial", "error": "student_t"}


def skewed_table(seed=0, n=150):
    """Its last column is left Gaussian."""
    rng, y = np.random.RandomState(seed), np.arange(n) % 3
    columns = {
        "income": rng.lognormal(3 + y / 2, 0.5 + y / 4),
        "wait": rng.gamma(2 + 2 * y, 3),
        "claims": rng.negative_binomial(2, 1 / (2 + y)),
        "error": 5 + y + (1 + y) * rng.standard_t(4, n),
        "height": rng.normal(y),
    }
    return pd.DataFrame(columns), y
