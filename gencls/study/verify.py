"""The proof that a generic solver finds what the mathematics says it should."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from gencls.estimators import witness
from gencls.estimators.base import Estimator
from gencls.estimators.classifier import Classifier
from gencls.estimators.fitted import Fitted
from gencls.estimators.goal import seed_from
from gencls.solvers import EM, LBFGS, NUTS, ClosedForm
from gencls.study import gaps, internals
from gencls.study.gaps import Gap

EXACT_TOLERANCE, FIRST_ORDER_TOLERANCE = 1e-6, 1e-2
COLUMNS = ["parameter", "measure", "witness", "solver", "gap", "tolerance", "passed"]


@dataclass(frozen=True, eq=False)
class Verification:
    """What `verify` returns. It is true if it passed.

    Attributes:
        table: A data frame with a row for each check: `parameter`, `measure`, `witness`, `solver`, `gap`,
            `tolerance` and `passed`.
    """

    table: pd.DataFrame

    @property
    def passed(self) -> bool:
        """Whether every gap is within its tolerance."""
        return bool(self.table["passed"].all())

    def __bool__(self) -> bool:
        return self.passed

    @property
    def _verdict(self) -> str:
        return "Passed." if self.passed else "Failed."

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False, float_format='{:.3g}'.format)}\n{self._verdict}"

    def _repr_html_(self) -> str:
        return f"{self.table.to_html(index=False, float_format='{:.3g}'.format)}<p>{self._verdict}</p>"


def verify(estimator: Estimator, X: Any, y: Any = None, sample_weight: Any = None) -> Verification:
    """Check a generic solver against an independent witness, on X (n, d), y (n,) and weights (n,).

    The solver is the estimator's own if it names a generic one, and else L-BFGS, or NUTS under Bayes. It is
    told nothing of the witness's answer. The estimator itself is not changed.

    | fit | witness | passes within |
    |---|---|---|
    | MLE, MAP | closed form, EM or Newton | a relative 1e-6 for L-BFGS, and 1e-2 for other optimisers |
    | NUTS | exact posterior, or else Stein's identities | Monte Carlo error |
    | SVI, Laplace | exact posterior, or else NUTS | half a posterior sd |
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(f"verify takes a gencls estimator, such as LDA(), but was given {estimator!r}.")
    goal = internals.goal_of(estimator)
    solver = goal.solver
    if isinstance(solver, ClosedForm | EM | None):
        solver = NUTS() if goal.method == "bayes" else LBFGS()
    seed = seed_from(0 if goal.random_state is None else goal.random_state)
    trial = _Trial(clone(estimator).set_params(solver=solver, random_state=seed), X, y, sample_weight)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The table says so instead.
        rows = trial.of_posterior() if goal.method == "bayes" else trial.of_point()
    table = pd.DataFrame(rows)
    return Verification(table.assign(passed=table["gap"] <= table["tolerance"])[COLUMNS])


@dataclass(frozen=True)
class _Trial:
    estimator: Any
    X: Any
    y: Any
    sample_weight: Any

    def fit(self, **settings: Any) -> Fitted:
        estimator = clone(self.estimator).set_params(**settings)
        return internals.state_of(estimator.fit(self.X, self.y, self.sample_weight))

    def data(self) -> Any:
        return internals.training_rows(self.estimator, self.X, self.y, self.sample_weight)

    def plan(self) -> Any:
        seed = self.estimator.random_state
        return internals.planned_fit(self.estimator, self.X, self.y, self.sample_weight, seed)

    def of_point(self) -> list[dict[str, Any]]:
        solver, plan = self.estimator.solver, self.plan()
        tolerance = EXACT_TOLERANCE if isinstance(solver, LBFGS) else FIRST_ORDER_TOLERANCE

        def rows(pair: witness.Pair) -> list[dict[str, Any]]:
            both = [result.params for result in (pair.witness, pair.found)]
            exact, params = (
                both
                if plan is None
                else (witness.readable(plan.model, plan.data.schema, one) for one in both)
            )
            found = gaps.between_points(exact, params, pair.measure, tolerance)
            return _rows(found, pair.witness.report.solver, pair.found.report.solver)

        if isinstance(self.estimator, Classifier):
            self._refuse_without_witness(isinstance(solver, LBFGS))
            return rows(witness.Pair("relative error", self.fit(solver="lbfgs").result, self.fit().result))
        if plan is None:
            return rows(witness.by_newton(self.fit()))
        if internals.has_closed_form(plan):
            return rows(
                witness.Pair("relative error", self.fit(solver="closed_form").result, self.fit().result)
            )
        plan.choose_solver()
        together, apart = witness.by_em(plan, solver)
        if all(row["gap"] <= tolerance for row in rows(together)):
            return rows(together)
        return [row for pair in apart for row in rows(pair)]

    def of_posterior(self) -> list[dict[str, Any]]:
        plan, is_nuts = self.plan(), isinstance(self.estimator.solver, NUTS)
        is_exact = internals.has_closed_form(plan)
        self._refuse_without_witness(is_nuts and isinstance(self.estimator, Classifier))
        found = self.fit()
        report = found.result.report
        if is_nuts and not is_exact:
            scores = witness.posterior_scores(found, found.model.rows(self.data()))
            return _rows([*gaps.from_scores(*scores), *gaps.of_mixing(report)], "score", report.solver)
        reference = self.fit(solver="closed_form" if is_exact else "nuts")
        # Another seed than the solver's, so that the two sets of draws are independent.
        result = replace(reference, seed=reference.seed ^ 1).with_draws
        expected, draws = (
            witness.readable(found.model, found.schema, one.draws or {}) for one in (result, found.result)
        )
        if is_nuts:
            measured = [*gaps.from_exact_draws(expected, draws), *gaps.of_mixing(report)]
        else:
            measured = [
                *gaps.of_approximation(expected, draws),
                *(() if is_exact else gaps.of_mixing(result.report)),
            ]
        return _rows(measured, result.report.solver, report.solver)

    def _refuse_without_witness(self, lacks_one: bool) -> None:
        if lacks_one:
            raise ValueError(
                "A program of your own has no analytic witness. "
                "verify can check its 'adam' or 'sgd' fit against "
                "L-BFGS, and its 'svi' or 'laplace' fit against NUTS."
            )


def _rows(measured: Iterable[Gap], witness: str, solver: str) -> list[dict[str, Any]]:
    return [gap._asdict() | {"witness": witness, "solver": solver} for gap in measured]
