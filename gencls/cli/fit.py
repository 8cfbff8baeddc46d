"""`gencls fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gencls.cli import known, options, settings
from gencls.cli.account import account
from gencls.cli.options import Columns, Data, Descent, Reading, Sampling, Seed, choice
from gencls.cli.output import check_csv_destination, check_destination, show, tell, write_rows
from gencls.cli.priors import PriorSettings, make_prior, refuse_prior_without_use
from gencls.cli.rows import Rows, open_rows
from gencls.cli.terms import Lines, Terms, speaking

MOST_CELLS_AT_ONCE = 2**22  # 32 MB of numbers. More are fitted batch by batch.


def fit(
    data: Data,
    *,
    model: Annotated[str, Option(metavar="NAME", help=options.MODEL_HELP)],
    out: Annotated[str, Option("--out", "-o", metavar="FILE", help="Where to save the model.")],
    columns: Columns,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="mle (the default), map (the posterior's mode) or bayes (all of it)."),
    ] = None,
    prior: options.Prior = None,
    lam: options.Lam = None,
    of_prior: PriorSettings,
    components: options.Components = None,
    covariance_type: options.CovarianceType = None,
    df: options.Df = None,
    generative_weight: options.GenerativeWeight = None,
    members: options.Members = None,
    n_init: Annotated[
        int | None, Option(metavar="N", min=1, help="For gmm and mda: how many starts to try. Default: 10.")
    ] = None,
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
            help="auto (exact where possible), or one such as closed_form; em, lbfgs, adam or sgd for mle "
            "and map; gibbs, hmc, nuts, svi or laplace for bayes.",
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
    A large CSV or Parquet file is read in batches, so it need not fit in memory.

    \b
    Examples:
      gencls fit iris --model lda -o iris.gencls
      gencls fit my.csv --target class --drop id --model nb --method bayes -o my.gencls
      gencls fit wine --model lr --method map --lam 2 -o lr.gencls --summary lr.csv
      gencls fit iris --model qda --covariance-type VEV --df auto -o robust.gencls
      gencls fit penguins --model pool -o pool.gencls
      gencls fit my.csv --model gmm --components 3 -o clusters.gencls
    """
    model = choice("--model", model, options.MODELS)
    method = choice("--method", method or ("bayes" if model == "pool" else "mle"), options.METHODS)
    if model == "pool" and (method != "bayes" or (prior, lam) != (None, None) or options.given(of_prior)):
        raise ValueError("A pool's members have their own methods and priors; omit --method and the prior.")
    prior = None if prior is None else choice("--prior", prior, known.priors())
    refuse_prior_without_use([method], prior, lam)
    arguments = settings.model_settings([model], components, covariance_type, df, generative_weight)[model]
    settings.refuse_without_owner(
        [model], n_init=n_init, shared_variance=shared_variance, family=family, members=members
    )
    check_destination(out, data)
    check_csv_destination(summary, data)
    if summary is not None and Path(summary).resolve() == Path(out).resolve():
        raise ValueError(f"--out and --summary are both {out}; give them different names.")
    if model == "pool":
        arguments["estimators"] = settings.read_members(members)
    else:
        arguments |= {"method": method, "prior": make_prior(prior, lam, of_prior)}
    solver = choice("--solver", solver, ["auto", *known.routes()])
    arguments["solver"] = settings.make_solver(solver, descent, sampling)

    rows = open_rows(data, columns, reading, needs_target=model != "gmm", needs_every_cell=model == "lr")
    if n_init:
        arguments["n_init"] = n_init
    if shared_variance:
        arguments["shared_variance"] = True
    if family:
        arguments["families"] = _families(family, rows)
    settings.use_compile_cache()
    estimator = settings.make_estimator(model, random_state=seed, **arguments)
    with speaking(Terms(Lines(rows.table.place, rows.line_of))):
        _fit(estimator, rows)
    estimates = None if summary is None else estimator.summary()
    estimator.save(out)
    show(account(f"{model} by {method} on {rows.name}", estimator, rows))
    tell(f"Saved the model to {out}.")
    if estimates is not None:
        write_rows([estimates.reset_index(drop=not any(estimates.index.names))], summary)


def _fit(estimator: Any, rows: Rows) -> None:
    if rows.n_rows * len(rows.features) <= MOST_CELLS_AT_ONCE:
        estimator.fit(*rows.whole())
    else:
        from gencls.estimators.access import fit_batches

        fit_batches(estimator, rows.batches)


def _families(pairs: list[str], rows: Rows) -> dict[str, str]:
    from gencls.data.files.names import find_name

    families = {}
    for pair in pairs:
        column, _, family = pair.rpartition("=")
        if not column:
            raise ValueError(f"--family takes a column and a family, as in visits=poisson, not {pair!r}.")
        families[find_name(column, rows.features, rows.name, "feature")] = family.strip().lower()
    return families
