"""Options that several commands share."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

ESTIMATORS = {
    "lr": "LogisticRegression",
    "lda": "LDA",
    "qda": "QDA",
    "gnb": "GaussianNB",
    "nb": "NaiveBayes",
    "mda": "MixtureDiscriminant",
    "gmm": "GaussianMixture",
    "pool": "Pool",
}
MODELS = tuple(ESTIMATORS)
METHODS = ("mle", "map", "bayes")

MODEL_HELP = (
    "lr (logistic regression), lda, qda, gnb (Gaussian naive Bayes), nb (naive Bayes with a family for "
    "each column), mda (a mixture in each class), gmm (Gaussian mixture) or pool (a calibrated combination "
    "of classifiers)."
)
PRIOR_HELP = (
    "default (conjugate; for lr, gaussian), conjugate, gaussian (exp(-lam*|theta|^2) on standardised "
    "columns) or gaussian-raw (the same in the columns' own units). For lr also evidence (gaussian, "
    "with lam from the data), jeffreys, lasso, horseshoe or independent."
)

DATA_HELP = "A CSV, TSV, ARFF, Parquet or xlsx file, or iris, wine, breast_cancer, digits or penguins."
Data = Annotated[str, Argument(metavar="DATA", help=DATA_HELP)]
DataSets = Annotated[list[str], Argument(metavar="DATA...", help=f"{DATA_HELP} Or several.")]
ModelFile = Annotated[str, Argument(metavar="FILE", help="A model saved by `gencls fit`.")]
CsvOut = Annotated[
    str | None, Option("--out", "-o", metavar="FILE", help="Write the CSV here, not to stdout.")
]
Lam = Annotated[float | None, Option(metavar="X", help="For gaussian, lasso: the strength. Default: 0.5.")]
Components = Annotated[
    int | None, Option(metavar="K", min=1, help="For gmm, and for each class of mda (default: 2).")
]
COVARIANCE_HELP = (
    "For qda, mda and gmm: full (the default), tied, diag or spherical; for qda and gmm also one of the 14 "
    "codes from EII to VVV."
)
DF_HELP = "For lda and qda: Student-t classes with this many degrees of freedom, or auto."
Df = Annotated[str | None, Option(metavar="X", help=DF_HELP)]
CovarianceType = Annotated[str | None, Option(metavar="NAME", help=COVARIANCE_HELP)]
BLEND_HELP = "For generative classifiers: from 1, the usual fit, to 0, which fits only p(y | x)."
GenerativeWeight = Annotated[float | None, Option(metavar="X", help=BLEND_HELP)]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same numbers.")]


def several(flag: str, metavar: str, text: str) -> Any:
    """An option that may be repeated, or given a list with commas."""
    return Option(flag, metavar=f"{metavar},...", help=text)


Models = Annotated[
    list[str] | None,
    several("--model", "NAME", f"{MODEL_HELP} Default: lr, lda, qda and gnb, and nb if a column has levels."),
]
Members = Annotated[
    list[str] | None,
    several("--members", "NAME", "For pool: lr, lda, qda, gnb or nb. Default: those that suit the columns."),
]
Prior = Annotated[str | None, Option(metavar="NAME", help=PRIOR_HELP)]


Drop = Annotated[list[str] | None, several("--drop", "COL", "Leave out columns such as IDs.")]
Categorical = Annotated[
    list[str] | None,
    several("--categorical", "COL", "Columns whose values are levels, whatever they look like."),
]
Weight = Annotated[
    str | None, Option(metavar="COL", help="A column of row weights; weight k counts as k copies.")
]


@dataclass(frozen=True)
class Columns:
    """The part that each column plays."""

    target: Annotated[
        str | None, Option(metavar="COL", help="The column of classes. An empty cell is an unlabelled row.")
    ] = None
    drop: Drop = None
    categorical: Categorical = None
    weight: Weight = None


@dataclass(frozen=True)
class StudyColumns:
    """The part that each column plays, in one data set or several."""

    target: Annotated[
        list[str] | None,
        Option(
            metavar="COL",
            help="The column of classes. An empty cell is an unlabelled row. With several files, give it "
            "once for all, or once for each in order.",
        ),
    ] = None
    drop: Drop = None
    categorical: Categorical = None
    weight: Weight = None
    group: Annotated[
        str | None, Option(metavar="COL", help="A column such as patient or site. No fold splits a group.")
    ] = None


@dataclass(frozen=True)
class Reading:
    """What a file cannot say about itself."""

    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Another spelling of a missing cell, like -999. May be repeated."),
    ] = None
    not_missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A usual one, like NA or ?, that is a label here.")
    ] = None
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="The decimal mark, if the numbers do not show it.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="For text that is not UTF-8, UTF-16 or Windows-1252.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet, if a workbook has several.")] = None
    header_row: Annotated[
        int | None, Option(metavar="N", min=1, help="The line of column names, if it is not found.")
    ] = None
    no_header: Annotated[
        bool, Option("--no-header", help="No line names the columns; call them V1, V2 and so on.")
    ] = False


@dataclass(frozen=True)
class Sampling:
    """How long a sampler runs."""

    warmup: Annotated[int | None, Option(metavar="N", help="Steps to discard from each chain.")] = None
    draws: Annotated[int | None, Option(metavar="N", help="Draws to keep, per chain if any.")] = None
    chains: Annotated[int | None, Option(metavar="N", help="Independent chains, as of nuts.")] = None


@dataclass(frozen=True)
class Descent:
    """How an optimiser runs."""

    steps: Annotated[
        int | None, Option(metavar="N", help="Steps to take (adam, sgd, svi), or at most (lbfgs, em).")
    ] = None
    batch_size: Annotated[int | None, Option(metavar="N", help="Rows per step (adam, sgd, svi).")] = None
    learning_rate: Annotated[
        float | None, Option(metavar="X", help="The peak learning rate (adam, sgd, svi).")
    ] = None


@dataclass(frozen=True)
class Variational:
    """The same settings, where only svi takes them."""

    steps: Annotated[int | None, Option(metavar="N", help="Steps to take (svi).")] = None
    batch_size: Annotated[int | None, Option(metavar="N", help="Rows per step (svi).")] = None
    learning_rate: Annotated[float | None, Option(metavar="X", help="The peak learning rate (svi).")] = None


def given(group: Any) -> dict[str, Any]:
    """The options of a group that the user set."""
    return {
        name: value
        for name, value in dataclasses.asdict(group).items()
        if value is not None and value is not False
    }


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def split(values: Iterable[str] | None) -> list[str]:
    """`--model lda,qda --model gnb` as one list."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def choice(option: str, value: str, known: Sequence[str]) -> str:
    for name in known:
        if name.lower() == value.lower():
            return name
    raise ValueError(f"{option} cannot be {value!r}; choose from {', '.join(known)}.")


def choices(option: str, values: Iterable[str] | None, known: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(choice(option, value, known) for value in split(values)))


def numbers(option: str, values: Iterable[str] | None) -> list[Any]:
    """Whole numbers stay whole, since a training size of 1 is not the fraction 1.0."""
    for value in values or ():
        if re.search("(^|,)0,[0-9]+(,|$)", value):  # It would silently become two values.
            raise ValueError(f"{option} takes a decimal point, as in 0.5; for a list from zero, write 0.0.")
    parsed: list[Any] = []
    for value in split(values):
        try:
            parsed.append(int(value) if value.isdecimal() else float(value))
        except ValueError:
            raise ValueError(f"{option} takes numbers separated by commas, not {value!r}.") from None
    return parsed


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter as its fields, and hand the command the dataclass."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in signature.parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(
                **{field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            )
        command(**values)

    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
