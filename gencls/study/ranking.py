"""Choosing among mixtures."""

import warnings
from collections.abc import Iterable
from itertools import product
from typing import Any

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from gencls.analytic.partitions import sharing_partitions
from gencls.checks import listing
from gencls.estimators.access import criteria_of, fit_of
from gencls.estimators.mixture import GaussianMixture
from gencls.exceptions import DegenerateFitWarning
from gencls.families.covariance import spelled_out
from gencls.progress import progress


def rank_mixtures(
    X: Any,
    n_components: int | Iterable[int] = range(1, 7),
    covariance_type: str | Iterable[str] = ("full", "tied", "diag", "spherical"),
    *,
    sample_weight: Any = None,
    **settings: Any,
) -> pd.DataFrame:
    """Fit a mixture to X, shape (n, d), for each component count and covariance type, and rank them by BIC.

    The type `"all"` stands for the 14 codes, and `settings` go to `GaussianMixture`. The result has a row
    for each, best first: `n_components`, `covariance_type`, `bic`, `icl`, `aic`, `log_likelihood`,
    `n_parameters`, `converged`, `degenerate`, and the fitted mixture as `model`. A degenerate fit comes last,
    since its likelihood is unbounded. `plots.mixture_criteria` draws it.
    """
    counts = list(n_components) if isinstance(n_components, Iterable) else [n_components]
    types = spelled_out([covariance_type] if isinstance(covariance_type, str) else covariance_type)
    if not counts or not types:
        raise ValueError("n_components and covariance_type must each hold at least one value.")
    rows: list[dict[str, Any]] = []
    with (
        progress("Mixtures", len(counts) * len(types)) as advance,
        warnings.catch_warnings(),
        sharing_partitions(),
    ):
        for category in DegenerateFitWarning, ConvergenceWarning:
            warnings.simplefilter("ignore", category)  # The table says so instead.
        for count, kind in product(counts, types):
            model = GaussianMixture(count, covariance_type=kind, **settings).fit(
                X, sample_weight=sample_weight
            )
            rows.append(
                {
                    "n_components": count,
                    "covariance_type": kind,
                    **criteria_of(model, X, sample_weight),
                    "log_likelihood": model.report_.log_likelihood,
                    "n_parameters": model.n_parameters_,
                    "converged": model.report_.converged,
                    "degenerate": model.report_.degenerate is not None,
                    "model": model,
                }
            )
            advance(1)
    _refuse_unequal_columns([row["model"] for row in rows])
    return pd.DataFrame(rows).sort_values(["degenerate", "bic"], kind="stable", ignore_index=True)


def _refuse_unequal_columns(models: list[GaussianMixture]) -> None:
    """A covariance matrix leaves out a redundant column, and variances do not."""
    kept = [set(fit_of(model).model.kept) for model in models]
    if disputed := set.union(*kept) - set.intersection(*kept):
        names = [fit_of(models[0]).schema.feature_names[j] for j in sorted(disputed)]
        raise ValueError(
            f"The other columns determine {listing(names)}, so these mixtures are densities of different "
            "columns and their BICs cannot be ranked. Leave it out of X."
        )
