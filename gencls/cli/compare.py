"""`gencls compare`."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Exit, Option

import gencls
from gencls.cli import known, options, settings
from gencls.cli.data_sets import DataSet, open_set, open_sets
from gencls.cli.options import Reading, Sampling, Seed, choices, numbers, several
from gencls.cli.output import check_destination, show, tell
from gencls.cli.priors import PriorSettings, refuse_prior_without_use, study_priors


def compare(
    data: options.DataSets,
    *,
    columns: options.StudyColumns,
    out: Annotated[
        str | None,
        Option("--out", "-o", metavar="DIR", help="Also write CSV, LaTeX, figures and report.html here."),
    ] = None,
    model: options.Models = None,
    method: Annotated[list[str] | None, several("--method", "NAME", "mle, map, bayes. Default: all.")] = None,
    prior: Annotated[
        list[str] | None,
        several("--prior", "NAME", f"{options.PRIOR_HELP} Each is used for both map and bayes."),
    ] = None,
    lam: Annotated[
        list[str] | None, several("--lam", "X", "Strengths of gaussian or lasso to try. Default: 0.5.")
    ] = None,
    of_prior: PriorSettings,
    generative_weight: Annotated[
        list[str] | None, several("--generative-weight", "X", options.BLEND_HELP)
    ] = None,
    members: options.Members = None,
    folds: Annotated[
        str | None, Option(metavar="N", help="Stratified folds, or loo to leave out each row. Default: 5.")
    ] = None,
    repeats: Annotated[int, Option(metavar="N", min=1, help="Reshuffle the folds this many times.")] = 1,
    test: Annotated[str | None, Option(metavar="FILE", help="Score on this file instead of folds.")] = None,
    scoring: Annotated[
        list[str] | None,
        several("--scoring", "NAME", "More scores, by scikit-learn's names: roc_auc, balanced_accuracy..."),
    ] = None,
    rank_by: Annotated[
        str | None, Option(metavar="NAME", help="The score that chooses the best row. Default: log_loss.")
    ] = None,
    train_sizes: Annotated[
        list[str] | None,
        several("--train-sizes", "N", "Learning curves at these numbers of rows, or fractions like 0.25."),
    ] = None,
    components: Annotated[
        list[str] | None, several("--components", "K", "Sizes of gmm, which needs no target, or of mda.")
    ] = None,
    covariance_type: Annotated[
        list[str] | None, several("--covariance-type", "NAME", f"{options.COVARIANCE_HELP} Or all.")
    ] = None,
    df: Annotated[
        list[str] | None, several("--df", "X", f"{options.DF_HELP} none keeps them normal.")
    ] = None,
    sampler: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Where bayes has no closed form: gibbs, hmc, nuts, svi or laplace. By default, a short run "
            "of gibbs or hmc; or nuts, if a sampling option is given.",
        ),
    ] = None,
    sampling: Sampling,
    descent: options.Variational,
    seed: Seed = 0,
    reading: Reading,
) -> None:
    """Rank models and methods on held-out rows.

    Fits each model by MLE, by MAP (under the Gaussian prior and under its default) and by Bayes, on the
    same folds. Log-loss, Brier score and calibration error (ECE) are better when lower; "vs best" is the
    paired difference in log-loss, with its standard error. Mixtures are ranked by held-out log density.
    Several data sets get one table, with mean ranks and a test of them.

    Bayes takes the most time where it needs a sampler: for lr, for lda and qda with missing cells, and
    for every model once a label is missing. For a first look, use --method mle,map.

    \b
    Examples:
      gencls compare wine
      gencls compare my.csv --target class --drop id --out results
      gencls compare train.csv --target class --test test.csv --model lda,qda
      gencls compare my.csv --target class --group patient --rank-by roc_auc
      gencls compare iris wine penguins --method map --out study
      gencls compare iris --method map --lam 0.01,0.1,1,10
      gencls compare wine --model lr,gnb --train-sizes 15,30,60,120 --out curves
      gencls compare iris --model lda,mda --df none,auto --components 2,3
      gencls compare wine --model lda,qda,pool --method bayes --folds loo
      gencls compare wine --model gnb --method map --generative-weight 1,0.1,0.01
      gencls compare my.csv --model gmm --components 2,3
    """
    models = choices("--model", model, options.MODELS)
    if models == ["gmm"] and not components:
        raise ValueError("--model gmm needs the number of components, as in --components 2,3.")
    methods = choices("--method", method, options.METHODS)
    refuse_prior_without_use(methods, prior, lam)
    if out is not None:
        _check_folder(out, *data, test)
    shapes = choices("--covariance-type", covariance_type, [*known.covariance_types(), "all"])
    settings.refuse_without_owner(models, df=df, members=members)
    is_for_qda = "qda" in models and "mda" not in models
    study: dict[str, Any] = {
        "models": _variants(models, shapes * is_for_qda, options.split(df), members) or None,
        "generative_weight": numbers("--generative-weight", generative_weight) or None,
        "folds": _folds(folds),
        "repeats": repeats,
        "random_state": seed,
        "scoring": options.split(scoring) or None,
        "rank_by": rank_by,
        "methods": methods or None,
        "train_sizes": numbers("--train-sizes", train_sizes) or None,
        "n_components": numbers("--components", components) or None,
        "covariance_type": None if is_for_qda else shapes or None,
        **study_priors(choices("--prior", prior, known.priors()), numbers("--lam", lam), of_prior),
    }
    if sampler is not None or options.given(sampling) or options.given(descent):
        name = options.choice("--sampler", sampler or "nuts", known.samplers())
        study["sampler"] = settings.make_solver(name, sampling, descent)

    needs_target = models != ["gmm"] if models else not components
    if len(data) == 1:
        _on_one(open_set(data[0], columns, reading, needs_target=needs_target, test=test), study, out)
    elif test is None:
        _on_several(open_sets(data, columns, reading, needs_target=needs_target), study, out)
    else:
        raise ValueError("--test goes with one data set. Compare each training file with its own test file.")


def _on_one(data: DataSet, study: dict[str, Any], out: str | None) -> None:
    settings.use_compile_cache()
    comparison = data.compare(study)
    show(comparison)
    if out is not None:
        written = [path.name for path in comparison.save(out) if path.parent == Path(out)]
        tell(f"Wrote {', '.join(written)} and the figures to {out}.")
    elif study["train_sizes"]:
        tell("Add --out DIR to keep the learning curves, in curves.csv and report.html.")
    if (comparison.table["status"] == "failed").all():
        raise Exit(1)


def _on_several(sets: dict[str, DataSet | Exception], study: dict[str, Any], out: str | None) -> None:
    from gencls.study.compare_many import Keeper, compare_each

    def run(name: str, place: int) -> "gencls.Comparison":
        if isinstance(data := sets[name], Exception):
            raise data
        tell(f"Comparing on {name} ({place} of {len(sets)}).")
        return data.compare(study | {"name": name})

    settings.use_compile_cache()
    keeper = Keeper(out)
    result = compare_each({name: partial(run, name, place) for place, name in enumerate(sets, 1)}, keeper)
    show(result)
    if keeper.error is not None:
        raise keeper.error
    if out is not None:
        tell(f"Wrote results.csv, ranks.csv, results.tex, report.html and each set's own results to {out}.")
    if result.unfinished:
        raise KeyboardInterrupt
    if result.failures:
        raise Exit(1)


def _folds(text: str | None) -> int | str | None:
    if text is None or text.strip().lower() == "loo":
        return text and "loo"
    with suppress(ValueError):
        if int(text) >= 2:
            return int(text)
    raise BadParameter(f"{text!r} is neither loo nor a whole number of at least 2.", param_hint="'--folds'")


def _variants(
    models: list[str], shapes: list[str], dfs: Iterable[str], members: list[str] | None
) -> list[Any]:
    """lda and qda once for each of the `dfs`, and qda for each of the `shapes`."""
    degrees = list(dict.fromkeys(map(settings.read_df, dfs))) or [None]
    shapes = known.spelled_out(shapes or ["full"])
    variants: list[Any] = []
    for name in models:
        if name == "qda":
            variants += [gencls.QDA(covariance_type=shape, df=df) for shape in shapes for df in degrees]
        elif name == "pool":
            variants.append(gencls.Pool(settings.read_members(members)))
        else:
            variants += [gencls.LDA(df=df) for df in degrees] if name == "lda" else [name]
    return variants


def _check_folder(out: str, *inputs: str | None) -> None:
    folder = Path(out)
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"{nearest} is a file; give --out a folder for the results.")
    if not os.access(nearest, os.W_OK):
        raise PermissionError(f"Cannot write in {nearest}: permission denied; choose another --out.")
    if folder.is_dir():
        from gencls.study.results.files import TABLES

        for name in TABLES:
            check_destination(str(folder / name), *inputs)
        for source in filter(None, inputs):
            path = Path(source).resolve()
            if path.name in TABLES and path.parent.parent == folder.resolve() / "sets":
                raise ValueError(f"Writing to {out} could replace the input {source}; choose another --out.")
