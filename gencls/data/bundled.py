"""Small public data sets that need no download."""

from importlib import resources

import pandas as pd
from sklearn import datasets

BUNDLED = ("iris", "wine", "breast_cancer", "digits", "penguins")

_SCIKIT_LEARN = {
    "iris": (datasets.load_iris, "species"),
    "wine": (datasets.load_wine, "cultivar"),
    "breast_cancer": (datasets.load_breast_cancer, "diagnosis"),
    "digits": (datasets.load_digits, "digit"),
}


def load_bundled(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The features (n, d) and class labels (n,) of iris, wine, breast_cancer, digits or penguins.

    The first four are scikit-learn's, labelled by class name. Penguins keeps its text columns and
    missing cells; `penguins.md`, beside the data, gives its source.
    """
    if name == "penguins":
        with resources.files(__package__).joinpath("penguins.csv").open("rb") as file:
            penguins = pd.read_csv(file)
        # The year of the survey says nothing about the bird.
        return penguins.drop(columns=["species", "year"]), penguins["species"]
    if name not in _SCIKIT_LEARN:
        raise ValueError(f"There is no bundled data set named {name!r}; choose from {', '.join(BUNDLED)}.")
    load, target = _SCIKIT_LEARN[name]
    bunch = load(as_frame=True)
    return bunch.data, pd.Series(bunch.target_names[bunch.target], name=target)
