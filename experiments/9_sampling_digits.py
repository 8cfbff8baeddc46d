"""What do digits drawn from each generative model look like, and do they pass for real ones?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from common import LOOKS, arguments, panels, publish
from matplotlib.figure import Figure
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from gencls import LDA, QDA, GaussianMixture, GaussianNB, NaiveBayes, load_bundled

REAL, MIXTURE = "real digits", "mixture, no labels"
Data = tuple[np.ndarray, np.ndarray]


def sample(train: Data, labels: np.ndarray, seed: int, quick: bool) -> Iterator[tuple[str, np.ndarray]]:
    """One image for each label, from each model."""
    # By MAP, since a pixel that never varies within a class leaves no MLE.
    models = {
        "Poisson NB": NaiveBayes(families="poisson", method="map"),
        "GNB": GaussianNB(method="map"),
        "LDA": LDA(method="map"),
        "QDA": QDA(method="map"),
        MIXTURE: GaussianMixture(10, n_init=2, method="map", random_state=seed),
    }
    for name in ["GNB", "QDA"] if quick else models:
        images, _ = models[name].fit(*train).sample(len(labels), y=labels, random_state=seed)
        # A real pixel is a whole number from 0 to 16, and anything else would give a sample away.
        yield name, np.clip(np.round(images), 0, 16)


def share(name: str, hits: np.ndarray) -> dict[str, float]:
    return {name: hits.mean(), f"{name}_se": np.sqrt(hits.var() / len(hits))}


def measure(seed: int, quick: bool) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    X, y = (part.to_numpy() for part in load_bundled("digits"))
    X_train, X_real, y_train, labels = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
    images = {REAL: X_train[: len(labels)]} | dict(sample((X_train, y_train), labels, seed, quick))
    # Both judges learn from the real digits that the models never saw.
    reader = SVC().fit(X_real, labels)
    rows: list[dict[str, Any]] = []
    gallery = {}
    for name, drawn in images.items():
        meant = y_train[: len(drawn)] if name == REAL else labels
        is_drawn = np.repeat([False, True], [len(X_real), len(drawn)])
        known, unknown, truth, answer = train_test_split(
            np.vstack([X_real, drawn]), is_drawn, test_size=0.5, stratify=is_drawn, random_state=seed
        )
        detective = ExtraTreesClassifier(random_state=seed).fit(known, truth)
        row = {"source": name} | share("told_apart", detective.predict(unknown) == answer)
        rows.append(row if name == MIXTURE else row | share("read_as_meant", reader.predict(drawn) == meant))
        gallery[name] = np.stack([drawn[meant == digit][0].reshape(8, 8) for digit in range(10)])
    return pd.DataFrame(rows), gallery


def draw(table: pd.DataFrame, gallery: dict[str, np.ndarray]) -> Figure:
    figure, (sheet, scores) = panels(1, 2)
    figure.set_size_inches(11.7, 1.1 + 0.45 * len(table))
    framed = np.pad(np.stack(list(gallery.values())), [(0, 0), (0, 0), (1, 1), (1, 1)])
    sheet.imshow(
        np.block([list(row) for row in framed]), cmap="gray_r", extent=(-0.5, 9.5, len(table) - 0.5, -0.5)
    )
    sheet.set(title="The first draw of each digit", xlabel="Digit asked for (for a mixture, the component)")
    sheet.set(xticks=range(10), ylabel="Source")
    meanings = {
        "read_as_meant": "read as the digit asked for",
        "told_apart": "told from real (0.5 is chance)",
    }
    for (score, label), look, offset in zip(meanings.items(), LOOKS, (-0.1, 0.1), strict=False):
        scores.errorbar(
            table[score], table.index + offset, xerr=table[f"{score}_se"], label=label, linestyle="", **look
        )
    scores.set(title="Two judges", xlabel="Share of images", ylim=sheet.get_ylim())
    scores.set_box_aspect(len(table) / 10)
    scores.grid(axis="y", color="#EEEEEE")
    scores.legend(fontsize="small", frameon=False, loc="lower left")
    for ax in sheet, scores:
        ax.set_yticks(table.index, table["source"])
    return figure


def findings(table: pd.DataFrame) -> Iterator[str]:
    for row in table.itertuples():
        told = f"{row.source}: told from real {row.told_apart:.3f} ± {row.told_apart_se:.3f}"
        read = f"read as meant {row.read_as_meant:.3f} ± {row.read_as_meant_se:.3f}"
        yield f"{told}." if row.source == MIXTURE else f"{told}; {read}."
    hardest = table[table["source"] != REAL].sort_values("told_apart").iloc[0]
    yield f"The lowest share told from real is that of {hardest['source']}; chance is 0.5."


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    table, gallery = measure(options.seed, options.quick)
    publish(options.out, table, draw(table, gallery), findings(table))
