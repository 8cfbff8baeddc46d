"""`gencls fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gencls.cli import options, settings
from gencls.cli.inputs import Rows, read_rows
from gencls.cli.options import Columns, Data, Descent, Reading, Sampling, Seed, choice
from gencls.cli.output import check_csv_destination, check_destination, counted, show, tell, write_rows

SOLVERS = ("auto", "closed_form", "em", *options.OPTIMISERS, *options.SAMPLERS)


def fit(
    data: Data,
    *,
    model: Annotated[str, Option(metavar="NAME", help=options.MODEL_HELP)],
    out: Annotated[str, Option("--out", "-o", metavar="FILE", help="Where to save the model.")],
    columns: Columns,
    method: Annotated[
        str, Option(metavar="NAME", help="mle, map (the posterior's mode) or bayes (the whole posterior).")
    ] = "mle",
    prior: Annotated[str | None, Option(metavar="NAME", help=options.PRIOR_HELP)] = None,
    lam: options.Lam = None,
    components: options.Components = None,
    covariance_type: options.CovarianceType = None,
    shared_variance: Annotated[
        bool, Option("--shared-variance", help="For gnb: one variance per column for all classes.")
    ] = False,
    family: Annotated[
        list[str] | None,
        Option(metavar="COL=NAME", help="For nb: a column's distribution, as in visits=poisson."),
    ] = None,
    summary: Annotated[
        str | None, Option(metavar="FILE", help="Also write the estimates and their intervals as CSV.")
    ] = None,
    solver: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto (exact where possible) or closed_form; em, lbfgs, adam or sgd for mle and map; "
            "nuts, svi or laplace for bayes.",
        ),
    ] = "auto",
    descent: Descent,
    sampling: Sampling,
    seed: Seed = 0,
    reading: Reading,
) -> None:
    """Fit one model and save it.

    Text columns, missing cells and unlabelled rows are used as they are; only lr needs every cell.
    Where the MLE does not exist, a warning says why, and --method map or bayes is the cure.

    \b
    Examples:
      gencls fit iris --model lda -o iris.gencls
      gencls fit my.csv --target class --drop id --model nb --method bayes -o my.gencls
      gencls fit wine --model lr --method map --lam 2 -o lr.gencls --summary lr.csv
      gencls fit my.csv --model gmm --components 3 -o clusters.gencls
    """
    model, method = choice("--model", model, options.MODELS), choice("--method", method, options.METHODS)
    prior = None if prior is None else choice("--prior", prior, options.PRIORS)
    settings.refuse_prior_without_use([method], prior, lam)
    arguments = settings.mixture_settings([model], components, covariance_type)
    if shared_variance and model != "gnb":
        raise ValueError("--shared-variance is for --model gnb; omit it.")
    if family and model != "nb":
        raise ValueError("--family is for --model nb; omit it.")
    check_destination(out, data)
    check_csv_destination(summary, data)
    if summary is not None and Path(summary).resolve() == Path(out).resolve():
        raise ValueError(f"--out and --summary are both {out}; give them different names.")
    arguments |= {
        "prior": settings.make_prior(prior, lam),
        "solver": settings.make_solver(choice("--solver", solver, SOLVERS), descent, sampling),
    }

    rows = read_rows(data, columns, reading, needs_target=model != "gmm", needs_every_cell=model == "lr")
    if shared_variance:
        arguments["shared_variance"] = True
    if family:
        arguments["families"] = _families(family, rows)
    settings.use_compile_cache()
    estimator = settings.make_estimator(model, method=method, random_state=seed, **arguments)
    estimator.fit(rows.X, rows.y, sample_weight=rows.weights)
    estimates = None if summary is None else estimator.summary()
    estimator.save(out)
    show(_account(f"{model} by {method} on {rows.name}", estimator, rows))
    tell(f"Saved the model to {out}.")
    if estimates is not None:
        write_rows(estimates.reset_index(drop=not any(estimates.index.names)), summary)


def _families(pairs: list[str], rows: Rows) -> dict[str, str]:
    from gencls.data.files.names import find_name

    families = {}
    for pair in pairs:
        column, _, family = pair.rpartition("=")
        if not column:
            raise ValueError(f"--family takes a column and a family, as in visits=poisson, not {pair!r}.")
        families[find_name(column, list(rows.X.columns), rows.name, "feature")] = family.strip().lower()
    return families


def _account(title: str, estimator: Any, rows: Rows) -> Any:
    """What was fitted to what, so that a column read the wrong way is seen at once."""
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    from gencls.data.files.names import list_names
    from gencls.text import printable

    report, categorical = estimator.report_, list(estimator.levels_)
    holes = int(rows.X.isna().to_numpy().sum())
    facts = {
        "rows": f"{len(rows.X):,}" + (f", with {counted(holes, 'missing cell')}" if holes else ""),
        "numeric": list_names([name for name in rows.X.columns if name not in categorical]),
        "categorical": list_names(categorical),
        "classes": "" if rows.y is None else _class_counts(rows.y),
        "parameters": f"{estimator.n_parameters_:,}",
        "solver": report.solver + (f", {counted(report.n_iter, 'step')}" if report.n_iter else ""),
        "converged": "yes" if report.converged else "no",
        "log-likelihood": f"{report.log_likelihood:.3f}",
    }
    if getattr(estimator, "log_evidence_", None) is not None:
        facts["log evidence"] = f"{estimator.log_evidence_:.3f}"
    if report.r_hat is not None:
        facts["chains"] = (
            f"R-hat at most {report.r_hat:.3f}, ESS at least {report.ess:.0f}, "
            f"{counted(report.divergences or 0, 'divergence')}"
        )
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for name, fact in facts.items():
        if fact:
            table.add_row(name, Text(printable(fact)))
    return Group(Text(printable(title), style="bold"), table)


def _class_counts(y: Any) -> str:
    return ", ".join(f"{label} ({count:,})" for label, count in y.value_counts().sort_index().items())
