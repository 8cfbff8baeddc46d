"""The bundled sets, against their published sizes and class counts."""

import pytest

from gencls.data.bundled import BUNDLED, load_bundled

PUBLISHED = {
    "iris": (4, {"setosa": 50, "versicolor": 50, "virginica": 50}),
    "wine": (13, {"class_0": 59, "class_1": 71, "class_2": 48}),
    "breast_cancer": (30, {"benign": 357, "malignant": 212}),
    "digits": (64, dict(enumerate([178, 182, 177, 183, 181, 182, 181, 179, 174, 180]))),
    "penguins": (6, {"Adelie": 152, "Chinstrap": 68, "Gentoo": 124}),
}


@pytest.mark.parametrize("name", BUNDLED)
def test_sizes_and_class_counts(name):
    n_features, counts = PUBLISHED[name]
    X, y = load_bundled(name)
    assert X.shape == (sum(counts.values()), n_features)
    assert y.value_counts().to_dict() == counts
    assert y.index.equals(X.index)
    assert y.name not in X.columns


def test_labels_stay_with_their_rows():
    X, y = load_bundled("iris")
    # Fisher (1936), table II.
    assert X["petal length (cm)"].groupby(y).mean()[["setosa", "versicolor"]].tolist() == pytest.approx(
        [1.462, 4.260]
    )


def test_penguins_keeps_its_text_and_its_holes():
    X, y = load_bundled("penguins")
    assert y.name == "species"
    assert "year" not in X.columns
    assert set(X["island"]) == {"Biscoe", "Dream", "Torgersen"}
    assert X.isna().sum()[["bill_length_mm", "sex"]].tolist() == [2, 11]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'irises'.*iris, wine"):
        load_bundled("irises")
