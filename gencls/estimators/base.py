"""What every estimator shares: fitting, the fitted attributes, and a classifier's predictions."""

import os
from abc import ABCMeta, abstractmethod
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from gencls.data.labels import class_codes, read_labels, read_weights
from gencls.data.order import warn_of_row_order
from gencls.estimators.nested_params import fold_nested
from gencls.exceptions import warn
from gencls.families.records import ContradictionError, Record
from gencls.fitted import scoring
from gencls.fitted.design import design_matrix
from gencls.fitted.fit import Fitted
from gencls.fitted.inference_data import to_arviz
from gencls.fitted.ledger import Unfinished
from gencls.fitted.summary import summary, summary_html
from gencls.fitted.uncertainty import probability_draws, probability_interval
from gencls.fitting.batched import Source, fit_twice_read
from gencls.fitting.fit import fit, read_goal
from gencls.fitting.goal import Goal
from gencls.fitting.plan import Recipe
from gencls.fitting.stream import Stream
from gencls.inference.reading import Program
from gencls.result import Params, Report
from gencls.settings import Prior
from gencls.store import archive, layout


class Estimator(BaseEstimator, metaclass=ABCMeta):
    _default_prior: ClassVar[Prior | None] = None
    _state: Fitted | Stream
    """After `partial_fit` it is a `Stream`, which makes a fit when one is first needed."""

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
        super().set_params(**fold_nested(params, vars(self), self._default_prior))
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this raises, an earlier fit stays as it was.

        Args:
            X: An array or a pandas or polars frame, shape (n, d). NaN is a missing cell. A memory-mapped
                array, or a JAX array on one device or sharded by row, is read where it lies.
            y: Labels of any type, shape (n,). None, NaN and `pd.NA` mark an unlabelled row.
            sample_weight: Shape (n,). A weight of k counts as k copies of the row.
        """
        self._state = fit(self._recipe(), X, y, sample_weight)
        return self

    @abstractmethod
    def _recipe(self) -> Recipe: ...

    @classmethod
    @abstractmethod
    def _forms(cls) -> tuple[str, ...]:
        """Those that its model can have."""

    def _goal(self) -> Goal:
        return read_goal(self.method, self.prior, self.solver, self.random_state, self._default_prior)

    def _fit_batches(self, batches: Source) -> None:
        self._state = fit_twice_read(self._recipe(), batches)

    def _resume(self, stream: Unfinished) -> None:
        raise ContradictionError(f"a {type(self).__name__} cannot be an unfinished stream")

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self) and (isinstance(self._state, Fitted) or not self._state.shortage)

    @property
    def _seen(self) -> Fitted | Stream:
        """The columns and classes so far, which a stream knows before it has a model."""
        if "_state" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    @property
    def _fitted(self) -> Fitted:
        state = self._seen
        return state if isinstance(state, Fitted) else state.fitted

    @property
    def params_(self) -> Params:
        """The estimate, or the posterior mean: arrays in the data's units, shaped as the class says."""
        return self._fitted.public_params()

    @property
    def draws_(self) -> Params:
        """A copy of the posterior draws, named as in `params_`, with leading (chain, draw) axes."""
        if self._fitted.method != "bayes":
            raise AttributeError("A point estimate has no posterior draws. Fit with method='bayes'.")
        return self._fitted.public_draws()

    @property
    def report_(self) -> Report:
        """How the fit went: the solver, whether it converged, the log-likelihood and diagnostics."""
        report = self._fitted.result.report
        return replace(report, trace=report.trace.copy())

    @property
    def program_(self) -> Program:
        """The NumPyro program, for `design_matrix(X)`, shape (n, d), and class codes y (n,)."""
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

    def design_matrix(self, X: Any) -> Any:
        """The numbers that `program_` takes for X (n, d): a pandas frame with a named column for each.

        Text becomes indicators, or codes for `NaiveBayes`, and a missing cell or an unseen level NaN. The
        units are the data's own. A sparse X gives a CSR array.
        """
        return design_matrix(self._fitted, X)

    def predict_proba_draws(self, X: Any) -> np.ndarray:
        """p(y | x, θ) for each draw of θ, shape (chain, draw, n, K).

        Under Bayes they are the draws in `draws_`. A point estimate gives one chain of 4,096, whose log odds
        are normal around its own, with the errors that the objective's curvature implies.
        """
        return probability_draws(self._fitted, X)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bounds of a central interval for each of `predict_proba`, each shape (n, K).

        They are quantiles of the distribution that `predict_proba_draws` draws from, found a few rows at a
        time. They allow for error in the parameters, and not for a wrong model.
        """
        return probability_interval(self._fitted, X, level)

    def summary(self, level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """A row per parameter, indexed by (parameter, class, feature).

        The columns are `estimate`, `std_error`, and `lower` and `upper` of an interval. For MLE and MAP
        these come from the objective's curvature; under Bayes they are the posterior's sd and quantiles.

        Args:
            level: The interval's probability, between 0 and 1.
            exponentiate: For logistic regression: odds ratios, and for the intercept the odds at x = 0.
        """
        return summary(self._fitted, level, exponentiate)

    def to_arviz(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, *, posterior_predictive: bool = False
    ) -> Any:
        """The posterior in the installed ArviZ's own container, with each training row's log-likelihood.

        The posterior holds `draws_`, and the log-likelihood has shape (chain, draw, n). A loaded model, or
        one fitted on over a million cells, has not kept its rows: pass X (n, d), y (n,) and any weights (n,).

        Args:
            posterior_predictive: Add that group, whose `y` has a class code for each draw and row, drawn
                from p(y | x, θ); and `observed_data`, with the rows' own codes. A mixture has `x` in
                their place, with new rows for each draw.
        """
        if self._fitted.method != "bayes":
            raise ValueError("A point estimate has no posterior to export. Fit with method='bayes'.")
        return to_arviz(self._fitted, X, y, sample_weight, posterior_predictive)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `gencls.load` opens. It holds no pickle and no rows."""
        archive.write(self._record(), path)

    def _record(self) -> Record:
        # A stream that has too few rows for a model is saved as it stands, so that it can go on.
        state = self._fitted.without_rows() if self.__sklearn_is_fitted__() else self._seen
        return self._settings(state.seed) | layout.record_of(state)

    def _settings(self, seed: int) -> Record:
        """The built-in class, and its constructor's arguments without those that are code or a generator."""
        kind = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("gencls.estimators."))
        assert issubclass(kind, Estimator)
        names = (name for name in kind._get_param_names() if name not in ("program", "coordinates"))
        settings = {name: getattr(self, name) for name in names}
        if not isinstance(self.random_state, Integral | None):
            settings["random_state"] = seed
        if not isinstance(getattr(self.solver, "optimizer", ""), str):
            warn(
                "An optax object cannot be saved. The fit is saved whole, "
                "but a refit of it will use solver='auto'."
            )
            settings["solver"] = "auto"
        return {"estimator": kind.__name__, "settings": settings}

    def _html_repr(self) -> str:
        html: str = super()._html_repr()
        return html + summary_html(self._fitted) if self.__sklearn_is_fitted__() else html


class ClassifierBase(ClassifierMixin, Estimator):
    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels, shape (K,)."""
        return self._seen.classes.copy()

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
        """The log odds of the second class, shape (n,); with more classes, log scores of shape (n, K).

        Those are a linear model's own, and else log probabilities. A probability of zero scores −750.
        """
        return self._fitted.decision_scores(X)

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
