"""What logistic regression's plan does differently for sparse X."""

import numpy as np

from gencls.analytic.moments import Moments
from gencls.compute.memory import TooLargeError
from gencls.data.dataset import Dataset
from gencls.fitted.logistic_model import MOST_COLUMNS_TO_WHITEN
from gencls.fitted.scoring import refuse_holes
from gencls.fitting.plan import Plan
from gencls.inference.curvature import MOST_DENSE_PARAMETERS
from gencls.messages import say
from gencls.sparse import Centred


@np.errstate(over="ignore", invalid="ignore")
def sparse_moments(data: Dataset, finds_redundant: bool) -> Moments:
    """Of all rows as one class. Covariances are worked out only if they are wanted, and not too many."""
    X, _, weight = data.batches.local_rows()
    if not np.isfinite(X.data).all():
        data.check(lambda table: refuse_holes(table, "LogisticRegression"))
    total, width = weight.sum(), X.shape[1]
    pivot = weight / total @ X
    Z = Centred.of(X, pivot, np.ones(width))
    # The second pass leaves a constant column no variance, whatever the first one rounded.
    rest = weight / total @ Z.cells
    is_diagonal = not finds_redundant or width > MOST_COLUMNS_TO_WHITEN
    scatter = Centred(Z.cells, rest).gram(weight, is_diagonal)
    seen = np.full((1, width if is_diagonal else 1), total)
    return Moments(seen, (pivot - Z.offset + rest)[None], scatter[None])


def refuse_large_posterior(plan: Plan) -> None:
    """Sparse rows are cheap to hold, but their draws are not, and no sampler can whiten so many."""
    is_left_open = plan.goal.method == "bayes" and plan.goal.solver is None
    if is_left_open and plan.data.schema.container == "sparse" and plan.n_parameters > MOST_DENSE_PARAMETERS:
        template = (
            "A posterior of {:,} parameters is too large to sample in reasonable time and memory. Use "
            "{method} with a Gaussian or lasso prior, or keep fewer columns, for at most {:,} parameters. "
            "To sample it even so, name a {solver}."
        )
        raise TooLargeError(say(template, plan.n_parameters, MOST_DENSE_PARAMETERS, method="map"))
