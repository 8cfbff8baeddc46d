"""What every estimator shares: fitting, the fitted attributes, and a classifier's predictions."""

import os
import time
from abc import ABCMeta, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from gencls.compute.batches import Place
from gencls.compute.devices import device_name
from gencls.compute.processes import from_each
from gencls.data.cells import Cells
from gencls.data.dataset import Dataset
from gencls.data.intake import Intake
from gencls.data.labels import class_codes, read_labels, read_weights
from gencls.data.order import warn_of_row_order
from gencls.estimators import scoring
from gencls.estimators.degeneracy import RIDGE, refuse_all_constant
from gencls.estimators.fitted import Fitted
from gencls.estimators.goal import SOLVERS, Goal, Prior, seed_from
from gencls.estimators.inference_data import to_arviz
from gencls.estimators.summary import summary, summary_html
from gencls.exceptions import DegenerateFitWarning, warn
from gencls.nested_params import fold_nested
from gencls.result import Params, Report


class Estimator(BaseEstimator, metaclass=ABCMeta):
    _default_prior: ClassVar[Prior | None] = None
    _remedy: ClassVar[str] = "Use method='map' or 'bayes' with the default prior."
    _state: Any
    """A `Fitted`; or after `partial_fit` a `Stream`, which makes one when it is first needed."""

    def __init__(
        self,
        *,
        method: str = "mle",
        prior: Prior | None = None,
        solver: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.prior = prior
        self.solver = solver
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `prior__lam` or `solver__tol` makes a new prior or solver with that field."""
        super().set_params(**fold_nested(params, vars(self), self._default_prior, SOLVERS))
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this raises, an earlier fit stays as it was.

        Args:
            X: An array or a pandas or polars frame, shape (n, d). NaN is a missing cell. A memory-mapped
                array, or a JAX array on one device or sharded by row, is read where it lies.
            y: Labels of any type, shape (n,). None, NaN and `pd.NA` mark an unlabelled row.
            sample_weight: Shape (n,). A weight of k counts as k copies of the row.
        """
        started, goal = time.perf_counter(), self._goal()
        self._fit_to(self._dataset(X, y, sample_weight), goal, name_of(y), started)
        return self

    def _fit_to(self, data: Dataset, goal: Goal, target_name: str | None, started: float) -> None:
        refuse_all_constant(data.schema.width)
        seed = seed_from(self.random_state)
        if data.batches.place is not Place.PROCESSES:
            fields = self._fit(data, goal, seed)
            self._state = self._finish(data, goal, seed, target_name, started, fields)
            return
        seed = int(from_each(lambda: seed)[0])
        fitted = self._finish(data, goal, seed, target_name, started, self._fit(data, goal, seed))
        # A later summary or save on one process must not need the others.
        self._state = fitted.without_rows()

    def _finish(
        self,
        data: Dataset,
        goal: Goal,
        seed: int,
        target_name: str | None,
        started: float,
        fields: dict[str, Any],
    ) -> Fitted:
        fitted = Fitted(
            type(self).__name__,
            data.schema,
            data.classes,
            target_name,
            goal.method,
            goal.prior,
            seed,
            **fields,
        )
        if not all(np.isfinite(value).all() for value in fitted.result.params.values()):
            raise ValueError(
                "The solver left the range of float64. Use a smaller learning rate, or a stronger prior."
            )
        report = fitted.result.report
        result = fitted.result.reporting(
            converged=report.converged and not report.degenerate,
            seconds=time.perf_counter() - started,
            device=device_name(),
        )
        _warn_about(report, self._remedy)
        return replace(fitted, result=result)

    @abstractmethod
    def _fit(self, data: Dataset, goal: Goal, seed: int) -> dict[str, Any]:
        """The fields of `Fitted` from `model` on."""

    def _goal(self) -> Goal:
        return Goal.checked(self.method, self.prior, self.solver, self.random_state, self._default_prior)

    def _intake(self) -> Intake:
        return Intake(type(self).__name__, self._column_kinds)

    def _dataset(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        return self._intake().whole(X, y, sample_weight)

    def _column_kinds(self, cells: Cells) -> dict[int, str]:
        """Overrides of how columns are read."""
        if cells.container == "sparse":
            raise TypeError(
                f"{type(self).__name__} does not take sparse X. Use X.toarray(), "
                "or NaiveBayes for sparse counts."
            )
        return {}

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self) and (isinstance(self._state, Fitted) or not self._state.shortage)

    @property
    def _seen(self) -> Any:
        """The columns and classes so far, which a stream knows before it has a model."""
        if "_state" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    @property
    def _fitted(self) -> Fitted:
        return self._seen if isinstance(self._seen, Fitted) else self._seen.fitted

    @property
    def params_(self) -> Params:
        """The estimate, or the posterior mean: arrays in the data's units, shaped as the class says."""
        fitted = self._fitted
        return {
            name: np.array(value)
            for name, value in fitted.model.publish(fitted.params, fitted.schema).items()
        }

    @property
    def draws_(self) -> Params:
        """Posterior draws, named as in `params_`, with leading (chain, draw) axes."""
        if self._fitted.method != "bayes":
            raise AttributeError("A point estimate has no posterior draws. Fit with method='bayes'.")
        return self._fitted.public_draws

    @property
    def report_(self) -> Report:
        """How the fit went: the solver, whether it converged, the log-likelihood and diagnostics."""
        return self._fitted.result.report

    @property
    def program_(self) -> Any:
        """The NumPyro program, for numeric X (n, d) in the data's units and class codes y (n,)."""
        return self._fitted.model.program()

    @property
    def prior_(self) -> Prior | None:
        """The prior in force: the one given, or the model's default. None under MLE."""
        return self._fitted.prior

    @property
    def n_parameters_(self) -> int:
        """Free parameters. Constant and redundant columns add none."""
        return self._fitted.model.n_parameters

    @property
    def log_evidence_(self) -> float | None:
        """log p(x, y) of the training rows under an exact posterior, given its tuned prior; or None."""
        return self._fitted.result.log_evidence

    @property
    def n_features_in_(self) -> int:
        """How many columns the training X had, before any dummy coding."""
        return len(self._seen.schema.kinds)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, shape (n_features_in_,), if X was a frame and all are strings."""
        if not self._seen.schema.is_named:
            raise AttributeError("This model was fitted on columns without names. Fit it to a frame.")
        return np.array(self._seen.schema.names, object)

    @property
    def levels_(self) -> dict[Any, list[Any]]:
        """The levels seen in each text or category column, in the order of their codes."""
        schema = self._seen.schema
        return {
            j if schema.names is None else schema.names[j]: list(levels)
            for j, levels in schema.levels.items()
        }

    @property
    def target_name_(self) -> str | None:
        """The name of the training y, if it was a named series."""
        return self._seen.target_name

    def summary(self) -> pd.DataFrame:
        """A row per parameter, indexed by (parameter, class, feature).

        The columns are `estimate`, `std_error`, and `lower` and `upper` of a 95% interval. For MLE and MAP
        these come from the objective's curvature; under Bayes they are the posterior's sd and quantiles.
        """
        return summary(self._fitted)

    def to_arviz(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Any:
        """The posterior in the installed ArviZ's own container, with each training row's log-likelihood.

        The posterior holds `draws_`, and the log-likelihood has shape (chain, draw, n). A loaded model, or
        one fitted on over a million cells, has not kept its rows: pass X (n, d), y (n,) and any weights (n,).
        """
        if self._fitted.method != "bayes":
            raise ValueError("A point estimate has no posterior to export. Fit with method='bayes'.")
        return to_arviz(self._fitted, X, y, sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `gencls.load` opens. It holds no pickle and no rows."""
        from gencls.estimators.saving import save  # It imports every estimator.

        save(self, path)

    def _html_repr(self) -> str:
        html: str = super()._html_repr()
        return html + summary_html(self._fitted) if self.__sklearn_is_fitted__() else html


class ClassifierBase(ClassifierMixin, Estimator):
    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels, shape (K,)."""
        return self._seen.classes

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row, shape (n,)."""
        return self.classes_[self._fitted.scores(X, scoring.as_is).argmax(1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """p(y | x), shape (n, K). Under Bayes it is the posterior predictive."""
        return self._fitted.scores(X, scoring.probabilities)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """log p(y | x), shape (n, K), exact where the probability itself would round to 0 or 1."""
        return self._fitted.scores(X, scoring.log_probabilities)

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class, shape (n,); with more classes, log scores of shape (n, K)."""
        scores = self._fitted.scores(X, scoring.as_is)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on X (n, d), over the rows that have a label in y (n,), with optional weights (n,)."""
        predicted = class_codes(self.predict(X), self.classes_)
        labels, weight = read_labels(y, len(predicted)), read_weights(sample_weight, len(predicted))
        warn_of_row_order(X, y, sample_weight)
        known = ~pd.isna(labels) & (weight > 0)
        if not known.any():
            raise ValueError("y has no labels to score against. Give rows whose class is known.")
        codes = class_codes(labels[known], self.classes_)
        is_text = {isinstance(label, str) for label in self.classes_}
        if codes[0] < 0 and isinstance(labels[known][0], str) not in is_text:
            raise ValueError(
                f"y holds labels such as {labels[known][:1].tolist()[0]!r}, but the classes are like "
                f"{self.classes_.tolist()[0]!r}. Write y as it was written in fit."
            )
        return float(np.average(predicted[known] == codes, weights=weight[known]))


def name_of(y: Any) -> str | None:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else None


def _warn_about(report: Report, remedy: str) -> None:
    if report.degenerate:
        reached = (
            "is the fit" if report.converged else f"is where {report.n_iter} steps stopped, short of the fit"
        )
        warn(
            f"No estimate exists: {report.degenerate}. This model {reached} under a ridge of {RIDGE:g} "
            f"in standardised units, and is likely to be overconfident. {remedy}",
            DegenerateFitWarning,
        )
    elif not report.converged and report.r_hat is not None:
        warn(
            f"The chains have not mixed: R-hat {report.r_hat:.3f}, effective sample size {report.ess:.0f}, "
            f"{report.divergences} divergence(s). Give solvers.NUTS more warmup and draws or a higher "
            "target_accept, or use a stronger prior.",
            ConvergenceWarning,
        )
    elif not report.converged:
        warn(
            f"Solver {report.solver!r} had not converged after {report.n_iter} steps. "
            "Allow it more steps, or use a standardised prior. "
            "If that does not help, the optimum may not exist.",
            ConvergenceWarning,
        )
