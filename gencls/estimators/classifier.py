"""A classifier from the user's own NumPyro program."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpyro.distributions.transforms import Transform
from scipy.special import logsumexp
from sklearn.utils.metaestimators import available_if

from gencls.compute.batches import stack
from gencls.data.dataset import Dataset
from gencls.data.intake import warn_unlabelled
from gencls.estimators import scoring
from gencls.estimators.base import ClassifierBase
from gencls.estimators.goal import Goal
from gencls.estimators.model import Rows
from gencls.estimators.sampling import sample
from gencls.estimators.training import ManyRows, are_few, objective, to_keep
from gencls.estimators.user_model import CONTRACT, PROBE_ROWS, inspect, nudge
from gencls.inference.solve import solve


def _models_x(classifier: "Classifier") -> bool:
    return not classifier.__sklearn_is_fitted__() or classifier._fitted.model.likelihood_of == "xy"


def _some_rows(data: Dataset) -> Rows:
    """A few real rows to try the program on, the same on every process."""
    thinned = data.batches.thinned(max(1, data.census.rows.sum() // (2 * PROBE_ROWS)))
    X, _, weight = thinned.scan(lambda part: part, stack)
    return Rows(X, np.zeros(len(X), np.int32), weight)


class Classifier(ClassifierBase):
    """MLE, MAP, the posterior and predictions for any NumPyro program.

    Args:
        program: `program(X, y)`, for float X (n, d) and class codes y (n,). Its likelihood is the observed
            sites inside `numpyro.plate("rows", n)`: `y`, and `x` too if it is generative. Everything else,
            factors included, is its prior.
        method: `"mle"`, `"map"` or `"bayes"`.
        prior: Must be None, since the program states its own.
        solver: `"auto"`, a generic solver's name, or settings from `gencls.solvers`.
        random_state: Seeds a sampler or minibatches.
        coordinates: Optional whitening: for a site's name, a NumPyro transform from unconstrained values onto
            its support. Solvers start near zero and work best where a step of 1 is a moderate change.

    `params_` holds the program's own sites, in their own shapes.
    """

    def __init__(
        self,
        program: Callable[..., Any],
        *,
        method: str = "mle",
        prior: None = None,
        solver: Any = "auto",
        random_state: Any = None,
        coordinates: Mapping[str, Transform] | None = None,
    ) -> None:
        super().__init__(method=method, prior=prior, solver=solver, random_state=random_state)
        self.program = program
        self.coordinates = coordinates

    def _fit(self, data: Dataset, goal: Goal, seed: int) -> dict[str, Any]:
        if not callable(self.program):
            raise ValueError(f"program must be a function, but is {self.program!r}. {CONTRACT}")
        if goal.prior is not None:
            raise ValueError(
                "A Classifier takes no prior, since its program states one. Leave prior as None."
            )
        solver = goal.choose_solver((), "a program of your own")
        data.check(lambda table: scoring.refuse_holes(table, "Classifier"))
        probe = _some_rows(data)
        model = inspect(self.program, probe, len(data.classes), dict(self.coordinates or {}))
        if not model.is_generative and not data.census.is_labelled:
            warn_unlabelled("A program without the site 'x'", data.census.rows[-1])
            data = data.labelled()
        if model.prior_reads_rows and getattr(solver, "batch_size", None):
            raise ValueError(
                "The program's prior is computed from X or y, so it cannot be fitted by minibatches. "
                "Leave batch_size as None."
            )
        rows = model.rows(data) if are_few(data) or model.prior_reads_rows else ManyRows(data, probe)
        result = solve(objective(model, rows, goal.method, solver), solver, seed, nudge(model.size))
        return {
            "model": model,
            "result": result,
            "rows": to_keep(model, rows, goal.method, result.report.log_likelihood),
        }

    @available_if(_models_x)
    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """log p(x, y = k), shape (n, K), if the program observes `x`. Under Bayes it is the predictive."""
        return self._fitted.scores(X, scoring.as_is)

    @available_if(_models_x)
    def score_samples(self, X: Any) -> np.ndarray:
        """log p(x), shape (n,), if the program observes `x`."""
        return logsumexp(self.predict_joint_log_proba(X), 1)

    @available_if(_models_x)
    def sample(self, n: int, y: Any = None, random_state: Any = None) -> tuple[Any, np.ndarray]:
        """Draw X (n, d) and y (n,). The program must observe `x`, and run as `program(None, y)`."""
        try:
            return sample(self._fitted, n, y, random_state)
        except (AttributeError, TypeError) as error:
            if "NoneType" not in str(error):
                raise
            raise ValueError(
                "To be sampled, the program must run with X=None: size its plate by len(y)."
            ) from error
