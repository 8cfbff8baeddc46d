"""`gencls predict`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Annotated, Any

from typer import Option

import gencls
from gencls.cli import settings
from gencls.cli.inputs import find_columns, open_data, refuse_missing_cells
from gencls.cli.options import CsvOut, Data, ModelFile, Reading, several
from gencls.cli.output import check_csv_destination, write_rows
from gencls.cli.terms import Lines, Terms, speaking


def predict(
    file: ModelFile,
    data: Data,
    *,
    out: CsvOut = None,
    keep: Annotated[
        list[str] | None, several("--keep", "COL", "Copy columns of DATA, such as an ID, to the result.")
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add the bounds of an interval, such as 0.95, for each probability."),
    ] = None,
    reading: Reading,
) -> None:
    """Classify rows with a saved model.

    Writes CSV with a line for each row of DATA: the predicted class, and each class's probability as
    p_CLASS. With --interval, its bounds follow as lower_CLASS and upper_CLASS. A mixture predicts its
    components, and adds each row's log density. Columns are found by name and read as they were in
    training; any others are ignored. A file of any size is read and scored in batches.

    \b
    Examples:
      gencls predict iris.gencls iris
      gencls predict iris.gencls iris --interval 0.95
      gencls predict my.gencls new.xlsx --keep id -o predictions.csv
    """
    check_csv_destination(out, file, data)
    from gencls.cli.times import time_readers
    from gencls.data.files import Readers
    from gencls.estimators.access import fit_of
    from gencls.fitted.uncertainty import require_uncertainty, tails_of

    model, classes = settings.load_model(file)
    is_mixture = isinstance(model, gencls.GaussianMixture)
    headings = ["predicted", *(f"p_{label}" for label in classes), *(["log_density"] if is_mixture else [])]
    if interval is not None:  # Neither refusal should wait for a large file to be checked.
        with speaking(Terms()):
            tails_of(interval, "interval")
            require_uncertainty(fit_of(model))
        headings += [f"{end}_{label}" for label in classes for end in ("lower", "upper")]
    names = list(getattr(model, "feature_names_in_", []))
    table, own_target = open_data(data, reading, names)
    kept = find_columns(table, keep)
    for name in kept:
        if name in headings:
            raise ValueError(f"The result has its own column {name!r}; rename the one to --keep.")
    for name in names:
        table.find(name)  # A column that is absent should not wait for a large file to be checked.

    levels = model.levels_
    readers = Readers(table, labels=levels if names or not levels else table.names)
    titles = {}
    if not names:
        names = _by_position(
            model, table, [name for name in readers.columns if name not in (own_target, *kept)]
        )
        titles = {str(position): repr(name) for position, name in enumerate(names)}
        levels = {names[int(position)]: known for position, known in levels.items()}
    times = time_readers(fit_of(model).schema, readers, table, names)
    features = readers.as_fitted([name for name in names if name not in times], levels) | times
    columns = [*(features[name] for name in names), *map(readers.verbatim, kept)]

    def results(frames: Iterable[Any]) -> Iterator[Any]:
        for frame in frames:
            X = frame.iloc[:, : len(names)].set_axis(names, axis=1)
            if isinstance(model, gencls.LogisticRegression):
                refuse_missing_cells(table, X)
            with speaking(Terms(Lines(table.place, X.index.__getitem__), columns=titles)):
                given = X if hasattr(model, "feature_names_in_") else frame.iloc[:, : len(names)]
                scores = _scores(model, given) + _bounds(model, given, interval)
            result = frame.iloc[:, len(names) :].set_axis(kept, axis=1)
            yield result.assign(**dict(zip(headings, scores, strict=True)))

    doing = None if out is None and sys.stdout.isatty() else "Scoring"  # A bar would run into the rows.
    with closing(table.frames(dict(enumerate(columns)), doing)) as frames:
        write_rows(results(frames), out)


def _scores(model: Any, X: Any) -> list[Any]:
    """The columns of the result, all from one scoring of the rows."""
    from scipy.special import logsumexp, softmax

    if isinstance(model, gencls.GaussianMixture):
        joint = model.predict_joint_log_proba(X)
        return [joint.argmax(1), *softmax(joint, 1).T, logsumexp(joint, 1)]
    probabilities = model.predict_proba(X)
    return [model.classes_[probabilities.argmax(1)], *probabilities.T]


def _bounds(model: Any, X: Any, level: float | None) -> list[Any]:
    if level is None:
        return []
    lower, upper = model.predict_interval(X, level)
    return [column for pair in zip(lower.T, upper.T, strict=True) for column in pair]


def _by_position(model: Any, table: Any, names: list[str]) -> list[str]:
    """A model that was fitted to an array in Python knows its columns only by their order."""
    if len(names) != model.n_features_in_:
        raise ValueError(
            f"The model has {model.n_features_in_} features without names, and {table.title} has "
            f"{len(names)} columns; give just the features, in order, and set others aside with --keep."
        )
    return names
