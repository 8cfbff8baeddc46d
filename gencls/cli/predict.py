"""`gencls predict`."""

from typing import Annotated, Any

import gencls
from gencls.cli import settings
from gencls.cli.inputs import find_columns, open_data, refuse_missing_cells
from gencls.cli.options import CsvOut, Data, ModelFile, Reading, several
from gencls.cli.output import check_csv_destination, write_rows


def predict(
    file: ModelFile,
    data: Data,
    *,
    out: CsvOut = None,
    keep: Annotated[
        list[str] | None, several("--keep", "COL", "Copy columns of DATA, such as an ID, to the result.")
    ] = None,
    reading: Reading,
) -> None:
    """Classify rows with a saved model.

    Writes CSV with a line for each row of DATA: the predicted class, and each class's probability as
    p_CLASS. A mixture predicts its components, and adds each row's log density. Columns are found by
    name and read as they were in training; any others are ignored.

    \b
    Examples:
      gencls predict iris.gencls iris
      gencls predict my.gencls new.xlsx --keep id -o predictions.csv
    """
    check_csv_destination(out, file, data)
    import pandas as pd

    settings.use_compile_cache()
    model = gencls.load(file)
    names = list(getattr(model, "feature_names_in_", []))
    table, own_target = open_data(data, reading, names)
    kept = [table.verbatim(name) for name in find_columns(table, keep)]
    if names:
        X = table.as_fitted(names, model.levels_)
        if isinstance(model, gencls.LogisticRegression):
            refuse_missing_cells(table, X)
    else:
        X = _by_position(model, table, {own_target, *(column.name for column in kept)})

    probabilities = model.predict_proba(X)
    is_mixture = isinstance(model, gencls.GaussianMixture)
    classes = range(model.n_components) if is_mixture else model.classes_
    result = pd.DataFrame(probabilities, columns=[f"p_{label}" for label in classes])
    result.insert(0, "predicted", model.predict(X))
    if is_mixture:
        result["log_density"] = model.score_samples(X)
    for column in kept:
        if column.name in result.columns:
            raise ValueError(f"The result has its own column {column.name!r}; rename the one to --keep.")
    write_rows(pd.concat([*kept, result], axis=1), out)


def _by_position(model: Any, table: Any, set_aside: set[object]) -> Any:
    """A model that was fitted to an array in Python knows its columns only by their order."""
    names = [name for name in table.columns if name not in set_aside]
    if len(names) != model.n_features_in_:
        raise ValueError(
            f"The model has {model.n_features_in_} features without names, and {table.source} has "
            f"{len(names)} columns; give just the features, in order, and set others aside with --keep."
        )
    levels = {names[int(position)]: known for position, known in model.levels_.items()}
    return table.as_fitted(names, levels).set_axis(range(len(names)), axis=1)
