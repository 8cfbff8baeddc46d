"""`gencls sample`."""

from typing import Annotated, Any

from typer import Option

import gencls
from gencls.cli import settings
from gencls.cli.options import CsvOut, ModelFile, Seed
from gencls.cli.output import check_csv_destination, write_rows


def sample(
    file: ModelFile,
    *,
    rows: Annotated[int, Option("--rows", "-n", metavar="N", min=1, help="How many rows to draw.")] = 10,
    label: Annotated[
        str | None, Option("--class", metavar="LABEL", help="Draw from this class or component only.")
    ] = None,
    out: CsvOut = None,
    seed: Seed = 0,
) -> None:
    """Draw new rows from a saved generative model.

    Writes CSV with the training data's columns and levels, and the class last. Logistic regression
    has no model of the features, so it cannot do this.

    \b
    Examples:
      gencls sample penguins.gencls -n 5
      gencls sample iris.gencls -n 1000 --class setosa --seed 7 -o setosa.csv
    """
    check_csv_destination(out, file)
    import pandas as pd

    model, classes = settings.load_model(file)
    if not hasattr(model, "sample"):
        kind = "a pool" if isinstance(model, gencls.Pool) else "a logistic regression"
        raise ValueError(
            f"{file} is {kind}, which has no model of the features to draw from; "
            "fit lda, qda, gnb, nb or gmm."
        )
    X, y = model.sample(rows, y=None if label is None else _find_class(label, classes), random_state=seed)

    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    target = "component" if isinstance(model, gencls.GaussianMixture) else model.target_name_ or "class"
    while target in frame.columns:
        target = f"{target}_"
    frame[target] = list(y)
    write_rows([frame], out)


def _find_class(typed: str, classes: Any) -> Any:
    from gencls.data.files.names import find_name, tidy_name

    by_name = {tidy_name(label): label for label in classes}
    return by_name[find_name(typed, list(by_name), "The model", "class")]
