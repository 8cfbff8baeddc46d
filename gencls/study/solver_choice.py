"""Which solver each row of a study uses."""

from typing import Any

from gencls import solvers
from gencls.checks import check_choice
from gencls.estimators.goal import SAMPLERS, SOLVERS
from gencls.study.dataset import StudyData
from gencls.study.internals import needs_sampler

# A held-out score needs far fewer draws than a reported interval, and a study repeats each fit.
SHORT_NUTS = solvers.NUTS(warmup=300, draws=500, chains=2)
Sampler = solvers.NUTS | solvers.SVI | solvers.Laplace


def share_solver(name: str, solver: Any, estimators: list[Any]) -> list[str]:
    """Leave a model's own solver to the methods that it can serve, and "auto" to the rest."""
    if isinstance(solver, str):
        check_choice("solver", solver, ("auto", *SOLVERS))
        if solver == "auto":
            return []
        solver = SOLVERS[solver]
    if isinstance(solver, solvers.ClosedForm):
        return []
    unserved = [one for one in estimators if (one.method == "bayes") != isinstance(solver, Sampler)]
    if len(unserved) == len(estimators):
        raise ValueError(
            f"The solver of {name} serves none of the methods asked for. Change one or the other."
        )
    for estimator in unserved:
        estimator.set_params(solver="auto")
    served = dict.fromkeys(one.method for one in estimators if one.solver != "auto")
    return [f"{name} uses its own solver for {' and '.join(served)} only."] if unserved else []


def assign_sampler(named: list[tuple[str, Any]], data: StudyData, sampler: Any) -> list[str]:
    """Give `sampler` to each Bayesian estimator that has neither a closed form nor a solver of its own."""
    chosen = _read_sampler(sampler)
    needy = [
        (name, estimator)
        for name, estimator in named
        if estimator.method == "bayes"
        and estimator.solver == "auto"
        and needs_sampler(estimator, data.X, data.labels, data.weights)
    ]
    if not needy:
        if sampler is not None:
            raise ValueError("sampler is for posteriors with no closed form, and no row needs one. Drop it.")
        return []
    for _, estimator in needy:
        estimator.set_params(solver=chosen)
    how = type(chosen).__name__
    if isinstance(chosen, solvers.NUTS):
        how += f", {chosen.chains} chains of {chosen.draws} draws after {chosen.warmup} of warm-up"
    else:
        how += ", an approximation"
    return [f"Bayes for {', '.join(dict.fromkeys(name for name, _ in needy))}: {how}."]


def _read_sampler(sampler: Any) -> Any:
    if sampler is None or isinstance(sampler, Sampler):
        return sampler or SHORT_NUTS
    check_choice("sampler", sampler, SAMPLERS)
    return SOLVERS[sampler]
