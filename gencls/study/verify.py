"""The proof that a generic solver finds what the mathematics says it should."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from gencls.checks import seed_from
from gencls.estimators.access import fit_of, recipe_of
from gencls.estimators.base import Estimator
from gencls.families.family import Rows
from gencls.fitted.fit import Fitted
from gencls.fitting import witness
from gencls.fitting.plan import Need, Plan
from gencls.fitting.routes.generic import OnProgram, with_care
from gencls.fitting.routes.route import ROUTES, Route, choose, open_routes, route_of
from gencls.result import Result
from gencls.study import gaps
from gencls.study.gaps import Gap

EXACT_TOLERANCE, FIRST_ORDER_TOLERANCE = 1e-6, 1e-2
Row = dict[str, Any]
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
    told nothing of the witness's answer. An estimator's own Gibbs sampler is checked too: as the witness, or
    against the exact posterior where there is one. The estimator itself is not changed.

    | fit | witness | passes within |
    |---|---|---|
    | MLE, MAP | closed form, EM, Newton, KKT | a relative 1e-6 for L-BFGS, and 1e-2 for other optimisers |
    | NUTS | exact posterior, or else Gibbs, or else Stein's identities | Monte Carlo error |
    | SVI, Laplace | exact posterior, or else Gibbs, or else NUTS | half a posterior sd |
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(f"verify takes a gencls estimator, such as LDA(), but was given {estimator!r}.")
    goal = recipe_of(estimator).goal
    route = goal.solver and route_of(goal.solver)
    own_sampler = route if route and route.is_sampler and not route.is_generic else None
    if not isinstance(route, OnProgram):
        route = ROUTES["nuts" if goal.method == "bayes" else "lbfgs"]
        assert isinstance(route, OnProgram)
    seed = seed_from(0 if goal.random_state is None else goal.random_state)
    estimator = clone(estimator).set_params(solver=(own_sampler or route).settings, random_state=seed)
    recipe = recipe_of(estimator)
    plan = recipe.plan(recipe.intake.whole(X, y, sample_weight), seed)
    choose(plan)  # It refuses a solver that cannot serve.
    if route.settings is not goal.solver:
        route = replace(route, settings=with_care(route.settings, plan))
    trial = _Trial(estimator, route, plan, (X, y, sample_weight))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The table says so instead.
        rows = trial.of_posterior(own_sampler) if goal.method == "bayes" else trial.of_point()
    table = pd.DataFrame(rows)
    return Verification(table.assign(passed=table["gap"] <= table["tolerance"])[COLUMNS])


@dataclass(frozen=True)
class _Trial:
    estimator: Estimator
    route: OnProgram
    plan: Plan
    rows: tuple[Any, Any, Any]

    def fit(self, route: Route) -> Fitted:
        return fit_of(clone(self.estimator).set_params(solver=route.settings).fit(*self.rows))

    def reference(self, is_generic: bool) -> Route | None:
        """The first exact route that does, or does not, see the program."""
        return next(
            (one for _, one in open_routes(self.plan) if one.is_exact and one.is_generic == is_generic), None
        )

    def exact_twin(self) -> Route:
        """With no witness, an approximate solver can still be set beside an exact one."""
        if self.route.is_exact or (route := self.reference(is_generic=True)) is None:
            raise ValueError(
                f"{self.plan.situation.capitalize()} has no analytic witness. verify can check its 'adam' or "
                "'sgd' fit against L-BFGS, and its 'svi' or 'laplace' fit against NUTS."
            )
        return route

    def of_point(self) -> list[Row]:
        if (analytic := self.reference(is_generic=False)) and self.plan.lacks(Need.STATISTICS):
            together, apart = witness.by_em(self.plan, self.route)
            rows = self._between(together)
            has_passed = all(row["gap"] <= row["tolerance"] for row in rows)
            return rows if has_passed else [row for pair in apart for row in self._between(pair)]
        found = self.fit(self.route)
        expected = None if analytic else self.plan.witness(found.model, found.result.params)
        expected = expected or self.fit(analytic or self.exact_twin()).result
        return self._between(witness.Pair("relative error", expected, found.result))

    def _between(self, pair: witness.Pair) -> list[Row]:
        tolerance = EXACT_TOLERANCE if self.route.is_exact else FIRST_ORDER_TOLERANCE
        expected, found = (self.plan.model.readable(one.params, self.plan.data.schema) for one in pair[1:])
        return _rows(gaps.between_points(expected, found, pair.measure, tolerance), pair.witness, pair.found)

    def of_posterior(self, own_sampler: Route | None) -> list[Row]:
        analytic, model = self.reference(is_generic=False), self.plan.model
        if analytic is None and self.route.is_exact and (density := model.analytic_density(self._rows)):
            result = self.fit(self.route).result
            scores = witness.posterior_scores(model, self._rows, density, result.draws or {})
            return _rows([*gaps.from_scores(*scores), *gaps.of_mixing(result.report)], None, result)
        if own_sampler and analytic and analytic.is_sampler:
            return self._beside(self.fit(own_sampler), self.route)
        reference = self.fit(route_of((analytic or self.exact_twin()).for_witness()))
        return [row for route in (self.route, own_sampler) if route for row in self._beside(reference, route)]

    def _beside(self, reference: Fitted, route: Route) -> list[Row]:
        model, result = self.plan.model, self.fit(route).result
        # Another seed than the solver's, so that the two sets of draws are independent.
        expected = replace(reference, seed=reference.seed ^ 1).with_draws
        draws = (model.readable(one.draws or {}, self.plan.data.schema) for one in (expected, result))
        measured = [*(gaps.from_exact_draws if route.is_exact else gaps.of_approximation)(*draws)]
        if result.report.r_hat is not None:
            measured += gaps.of_mixing(result.report)
        if expected.report.r_hat is not None:
            measured += (
                gap._replace(measure=f"witness's {gap.measure}") for gap in gaps.of_mixing(expected.report)
            )
        return _rows(measured, expected, result)

    @cached_property
    def _rows(self) -> Rows:
        return self.plan.model.rows(self.plan.data)


def _rows(measured: Iterable[Gap], expected: Result | None, found: Result) -> list[Row]:
    names = {
        "witness": "score" if expected is None else expected.report.solver,
        "solver": found.report.solver,
    }
    return [gap._asdict() | names for gap in measured]
