"""`gencls verify`."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Exit, Option

import gencls
from gencls.cli import known, options, settings
from gencls.cli.options import Columns, Data, Descent, Reading, Sampling, Seed, choice, choices, several
from gencls.cli.output import WIDTH, counted, show, tell
from gencls.cli.priors import PriorSettings, make_prior, refuse_prior_without_use
from gencls.cli.rows import Batch, Rows, open_rows
from gencls.cli.terms import Terms, speaking


@dataclass(frozen=True)
class Check:
    """One estimator to verify, and what its rows of the table are called."""

    model: str
    method: str
    prior: str
    estimator: Any


def verify(
    data: Data,
    *,
    columns: Columns,
    model: options.Models = None,
    method: Annotated[
        list[str] | None,
        several("--method", "NAME", "mle, map, bayes. Default: mle and map, or bayes with a sampler."),
    ] = None,
    solver: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The solver on trial, such as lbfgs (the default), adam or sgd for mle and map; "
            "nuts (the default), hmc, svi or laplace for bayes.",
        ),
    ] = None,
    prior: options.Prior = None,
    lam: options.Lam = None,
    of_prior: PriorSettings,
    components: options.Components = None,
    covariance_type: options.CovarianceType = None,
    df: options.Df = None,
    generative_weight: options.GenerativeWeight = None,
    descent: Descent,
    sampling: Sampling,
    seed: Seed = 0,
    reading: Reading,
) -> None:
    """Prove the solvers against exact answers.

    Each model is fitted twice. The witness is a closed form, EM, an exact posterior, Gibbs or, for
    logistic regression, Newton's method. The solver on trial starts cold and sees only the model's
    NumPyro program. The table gives the gap for each parameter; the exit status is 1 if any is too wide.

    \b
    Examples:
      gencls verify iris                       L-BFGS: each model, MLE and MAP
      gencls verify iris --model lda --solver adam
      gencls verify iris --model gnb --method bayes       NUTS, exact posterior
      gencls verify iris --model qda --steps 3            too few: see it fail
    """
    from gencls.families.coefficients import is_for_logistic_regression

    models = choices("--model", model, options.MODELS)
    if "pool" in models:
        raise ValueError("A pool is verified through its members; name them in --model, as in lr,lda,qda.")
    solver = None if solver is None else choice("--solver", solver, _on_trial())
    prior = None if prior is None else choice("--prior", prior, known.priors())
    asked = choices("--method", method, options.METHODS) or ["bayes"] * (prior == "horseshoe")
    methods = _methods(asked, solver, (prior, lam) != (None, None))
    refuse_prior_without_use(methods, prior, lam)
    arguments = settings.model_settings(models, components, covariance_type, df, generative_weight)
    solvers = _solvers(methods, solver, descent, sampling)
    given = make_prior(prior, lam, of_prior)  # Its faults should not wait for the data to be read.
    if not models and is_for_logistic_regression(given):
        models = ["lr"]

    rows = open_rows(data, columns, reading, needs_target=models != ["gmm"])
    whole = rows.whole()
    checks = []
    for name in models or _default_models(rows):
        for how in methods:
            if name == "lr" and not models and (obstacle := _obstacle_to_lr(whole, how, prior)):
                tell(f"Left out lr by {how}: {obstacle}.")
                continue
            for prior_name in _priors(name, how, prior, lam):
                estimator = settings.make_estimator(
                    name,
                    method=how,
                    prior=None if how == "mle" else make_prior(prior_name, lam, of_prior),
                    solver=solvers[how],
                    random_state=seed,
                    **arguments[name],
                )
                checks.append(Check(name, how, prior_name, estimator))

    with speaking(Terms(rows.lines_of(whole))):
        outcomes = _run(checks, whole)
    show(_table(rows.name, checks, outcomes))
    if not all(outcome.passed for outcome in outcomes):
        raise Exit(1)


def _on_trial(method: str | None = None) -> list[str]:
    """Only a solver that sees nothing but the program can be put on trial."""
    routes = known.routes().items()
    return [name for name, route in routes if route.is_generic and method in (None, *route.methods)]


def _methods(asked: list[str], solver: str | None, has_prior: bool) -> list[str]:
    possible = ["mle", "map"] if solver is None else known.routes()[solver].methods
    for method in asked:
        if solver is not None and method not in possible:
            able = _on_trial(method)
            raise ValueError(f"--solver {solver} cannot do --method {method}; choose {', '.join(able)}.")
    return asked or [method for method in possible if method != "mle" or not has_prior]


def _solvers(methods: list[str], solver: str | None, descent: Descent, sampling: Sampling) -> dict[str, Any]:
    if solver is None and "bayes" in methods and len(methods) > 1:  # Each takes the settings meant for it.
        optimiser = settings.make_solver("lbfgs", descent)
        return {"mle": optimiser, "map": optimiser, "bayes": settings.make_solver("nuts", sampling)}
    name = solver or ("nuts" if "bayes" in methods else "lbfgs")
    return dict.fromkeys(methods, settings.make_solver(name, descent, sampling))


def _default_models(rows: Rows) -> list[str]:
    return ["lda", "qda", "gnb", *(["nb"] if rows.categorical else []), "lr"]


def _obstacle_to_lr(rows: Batch, method: str, prior: str | None) -> str | None:
    if rows.X.isna().to_numpy().any():
        return "it cannot skip missing cells"
    return "it has no conjugate prior" if prior == "conjugate" and method != "mle" else None


def _priors(model: str, method: str, prior: str | None, lam: float | None) -> list[str]:
    default = "gaussian" if model == "lr" else "conjugate"
    if method == "mle":
        return ["none"]
    if prior is not None or lam is not None:
        return [default if prior == "default" else prior or "gaussian"]
    return list(dict.fromkeys([default, "gaussian"] if method == "map" else [default]))


def _run(checks: list[Check], rows: Batch) -> list[Any]:
    from gencls.progress import progress

    settings.use_compile_cache()
    outcomes = []
    with progress("Verifying", len(checks)) as advance:
        for check in checks:
            y = None if check.model == "gmm" else rows.y
            outcomes.append(gencls.verify(check.estimator, rows.X, y, sample_weight=rows.weights))
            advance(1)
    return outcomes


def _table(name: str, checks: list[Check], outcomes: list[Any]) -> Any:
    from rich import box
    from rich.console import Group
    from rich.constrain import Constrain
    from rich.table import Table
    from rich.text import Text

    from gencls.text import printable

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in ("model", "method", "prior", "witness", "solver", "parameter"):
        table.add_column(heading, no_wrap=True)
    table.add_column("measure", overflow="fold")
    for heading in ("gap", "limit", ""):
        table.add_column(heading, justify="right", no_wrap=True)
    for check, outcome in zip(checks, outcomes, strict=True):
        for position, row in enumerate(outcome.table.itertuples()):
            fit = ("", "", "") if position else (check.model, check.method, check.prior)
            cells = (*fit, row.witness, row.solver, row.parameter, row.measure)
            table.add_row(
                *(Text(printable(cell)) for cell in cells),
                f"{row.gap:.1e}" if 0 < row.gap < 0.01 else f"{row.gap:.4g}",
                f"{row.tolerance:.3g}",
                Text("ok", "green") if row.passed else Text("MISS", "bold red"),
            )
    passed = sum(bool(outcome.passed) for outcome in outcomes)
    verdict = f"{passed} of {counted(len(outcomes), 'fit')} on {printable(name)} passed."
    return Constrain(Group(table, "", Text(verdict, "bold")), WIDTH)
